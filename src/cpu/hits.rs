//! Points that passed a query's radius and wait to enter its best list.
//!
//! Whether a leaf holds a hit, and how many, is a coin toss to the branch predictor. So hits are
//! queued without a branch, and inserted later in one flat loop.

use crate::float::Real;
use crate::tree::LEAF;

/// Leaf visits that the queue has room for.
const CAPACITY: usize = 64;

#[repr(C, align(64))]
pub(super) struct Hits<T> {
    /// Each array has a slot for each visit of a query to a leaf.
    keys: [[T; LEAF]; CAPACITY],
    queries: [u32; CAPACITY],
    leaves: [u32; CAPACITY],
    /// A visit's slot above its lanes. A ring, so that a visit with more hits can go to the back.
    waiting: [u64; CAPACITY],
    len: usize,
    points: usize,
}

impl<T: Real> Hits<T> {
    pub fn new() -> Self {
        Self {
            keys: [[T::ZERO; LEAF]; CAPACITY],
            queries: [0; CAPACITY],
            leaves: [0; CAPACITY],
            waiting: [0; CAPACITY],
            len: 0,
            points: 0,
        }
    }

    /// Whether to empty the queue now, for room or to tighten the radii. Ask after every push.
    #[inline(always)]
    pub fn is_due(&self) -> bool {
        self.points >= CAPACITY / 2
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Queues the `lanes` of `leaf` that each of `queries` hit.
    #[inline(always)]
    pub fn push<const Q: usize>(
        &mut self,
        leaf: usize,
        queries: &[u32; Q],
        keys: &[[T; LEAF]; Q],
        lanes: [u32; Q],
    ) {
        let (mut len, mut points) = (self.len, self.points);
        for q in 0..Q {
            let slot = len % CAPACITY;
            self.keys[slot] = keys[q];
            (self.queries[slot], self.leaves[slot]) = (queries[q], leaf as u32);
            self.waiting[slot] = (slot as u64) << 32 | u64::from(lanes[q]);
            len += usize::from(lanes[q] != 0);
            points += lanes[q].count_ones() as usize;
        }
        (self.len, self.points) = (len, points);
    }

    /// Keeps the lanes that `allowed(query, leaf, lanes)` gives back.
    #[inline(always)]
    pub fn retain(&mut self, allowed: impl Fn(usize, usize, u32) -> u32) {
        let len = std::mem::take(&mut self.len);
        self.points = 0;
        for slot in 0..len {
            let (query, leaf) = (self.queries[slot], self.leaves[slot] as usize);
            let lanes = allowed(query as usize, leaf, self.waiting[slot] as u32);
            self.push(leaf, &[query], &[self.keys[slot]], [lanes]);
        }
    }

    /// Hands over each visit as (query, leaf, keys, lanes).
    #[inline(always)]
    pub fn drain_visits(&mut self) -> impl Iterator<Item = (usize, usize, &[T; LEAF], u32)> {
        self.points = 0;
        (0..std::mem::take(&mut self.len)).map(|slot| {
            let (query, leaf) = (self.queries[slot] as usize, self.leaves[slot] as usize);
            (query, leaf, &self.keys[slot], self.waiting[slot] as u32)
        })
    }

    /// Hands over each hit as (query, key, row), and then gives the visits' queries. Taking one hit
    /// from each visit in turn keeps successive insertions independent.
    #[inline(always)]
    pub fn drain(&mut self, rows: &[[u32; LEAF]], mut insert: impl FnMut(usize, T, u32)) -> &[u32] {
        let len = std::mem::take(&mut self.len);
        let mut back = len;
        for front in 0..std::mem::take(&mut self.points) {
            let visit = self.waiting[front % CAPACITY];
            let slot = (visit >> 32) as usize % CAPACITY;
            let lane = visit.trailing_zeros() as usize % LEAF;
            let rest = visit & visit.wrapping_sub(1);
            self.waiting[back % CAPACITY] = rest;
            back += usize::from(rest as u32 != 0);
            let row = rows[self.leaves[slot] as usize][lane];
            insert(self.queries[slot] as usize, self.keys[slot][lane], row);
        }
        &self.queries[..len]
    }
}
