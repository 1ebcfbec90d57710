//! The hits that wait for a collector.
//!
//! The branch predictor cannot tell whether a leaf holds a hit, or how many. So the traversal
//! queues hits without a branch, and a collector takes them later.

use crate::support::float::Real;
use crate::tree::LEAF;

/// The visits that the queue has room for. A visit is one query's scan of one leaf.
const CAPACITY: usize = 64;

#[repr(C, align(64))]
pub(crate) struct HitQueue<T> {
    /// For each visit: the keys of all the leaf's points, the query, and the leaf.
    keys: [[T; LEAF]; CAPACITY],
    queries: [u32; CAPACITY],
    leaves: [u32; CAPACITY],
    /// High 32 bits: the visit's index. Low 32 bits: the leaf's points that are hits, not yet taken.
    /// [`Self::drain`] uses it as a ring buffer.
    pending: [u64; CAPACITY],
    visits: usize,
    hits: usize,
}

impl<T: Real> HitQueue<T> {
    pub fn new() -> Self {
        Self {
            keys: [[T::ZERO; LEAF]; CAPACITY],
            queries: [0; CAPACITY],
            leaves: [0; CAPACITY],
            pending: [0; CAPACITY],
            visits: 0,
            hits: 0,
        }
    }

    /// Whether to flush now, for room or to lower the thresholds. Ask after every push.
    #[inline(always)]
    pub fn needs_flush(&self) -> bool {
        self.hits >= CAPACITY / 2
    }

    #[inline(always)]
    pub fn has_room_for(&self, visits: usize) -> bool {
        self.visits + visits <= CAPACITY
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.visits == 0
    }

    /// Queues a visit to `leaf` by each of `queries`. `lanes` has a bit for each point that is a hit.
    #[inline(always)]
    pub fn push<const Q: usize>(
        &mut self,
        leaf: usize,
        queries: &[u32; Q],
        keys: &[[T; LEAF]; Q],
        lanes: [u32; Q],
    ) {
        debug_assert!(self.visits + Q <= CAPACITY);
        let (mut visits, mut hits) = (self.visits, self.hits);
        for q in 0..Q {
            // A visit without hits is written too, and then overwritten by the next.
            let visit = visits % CAPACITY;
            self.keys[visit] = keys[q];
            (self.queries[visit], self.leaves[visit]) = (queries[q], leaf as u32);
            self.pending[visit] = (visit as u64) << 32 | u64::from(lanes[q]);
            visits += usize::from(lanes[q] != 0);
            hits += lanes[q].count_ones() as usize;
        }
        (self.visits, self.hits) = (visits, hits);
    }

    /// Queues a visit to the single point at a position, if it is a hit.
    #[inline(always)]
    pub fn push_one(&mut self, query: usize, position: usize, key: T, is_hit: bool) {
        debug_assert!(self.visits < CAPACITY);
        let (visit, lane) = (self.visits % CAPACITY, position % LEAF);
        self.keys[visit][lane] = key;
        (self.queries[visit], self.leaves[visit]) = (query as u32, (position / LEAF) as u32);
        self.pending[visit] = (visit as u64) << 32 | 1 << lane;
        self.visits += usize::from(is_hit);
        self.hits += usize::from(is_hit);
    }

    /// Keeps the lanes that `allowed(query, leaf, lanes)` returns.
    #[inline(always)]
    pub fn retain(&mut self, allowed: impl Fn(usize, usize, u32) -> u32) {
        self.hits = 0;
        for visit in 0..std::mem::take(&mut self.visits) {
            let (query, leaf) = (self.queries[visit], self.leaves[visit] as usize);
            let lanes = allowed(query as usize, leaf, self.pending[visit] as u32);
            self.push(leaf, &[query], &[self.keys[visit]], [lanes]);
        }
    }

    /// Empties the queue a leaf at a time, as (query, leaf, the leaf's keys, a bit for each hit).
    #[inline(always)]
    pub fn drain_visits(&mut self) -> impl Iterator<Item = (usize, usize, &[T; LEAF], u32)> {
        self.hits = 0;
        (0..std::mem::take(&mut self.visits)).map(|visit| {
            let (query, leaf) = (self.queries[visit] as usize, self.leaves[visit] as usize);
            (query, leaf, &self.keys[visit], self.pending[visit] as u32)
        })
    }

    /// Empties the queue a hit at a time, into `take(query, key, row)`.
    ///
    /// It takes one hit from each visit in turn. Successive hits then belong to different queries,
    /// and the processor can overlap their work.
    #[inline(always)]
    pub fn drain(&mut self, rows: &[[u32; LEAF]], mut take: impl FnMut(usize, T, u32)) {
        let mut back = std::mem::take(&mut self.visits);
        for front in 0..std::mem::take(&mut self.hits) {
            let entry = self.pending[front % CAPACITY];
            let visit = (entry >> 32) as usize % CAPACITY;
            let lane = entry.trailing_zeros() as usize % LEAF;
            let rest = entry & entry.wrapping_sub(1);
            self.pending[back % CAPACITY] = rest;
            back += usize::from(rest as u32 != 0);
            let row = rows[self.leaves[visit] as usize][lane];
            take(self.queries[visit] as usize, self.keys[visit][lane], row);
        }
    }
}
