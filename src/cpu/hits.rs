//! Points that passed a query's radius and wait to enter its best list.
//!
//! Whether a leaf holds a hit, and how many, is a coin toss to the branch predictor. So hits are
//! queued without a branch, and inserted later in one flat loop.

use crate::float::Real;
use crate::tree::LEAF;

/// Leaf visits that the queue has room for.
const CAPACITY: usize = 64;

/// The hits of one query in one leaf.
#[derive(Clone, Copy, Default)]
pub(super) struct Visit {
    pub query: u32,
    pub leaf: u32,
    pub lanes: u32,
    slot: u32,
}

#[repr(C, align(64))]
pub(super) struct Hits<T> {
    keys: [[T; LEAF]; CAPACITY],
    /// A ring, so that a visit with more hits can go to the back.
    visits: [Visit; CAPACITY],
    len: usize,
    points: usize,
}

impl<T: Real> Hits<T> {
    pub fn new() -> Self {
        Self {
            keys: [[T::ZERO; LEAF]; CAPACITY],
            visits: [Visit::default(); CAPACITY],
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
            self.visits[slot] = Visit {
                query: queries[q],
                leaf: leaf as u32,
                lanes: lanes[q],
                slot: slot as u32,
            };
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
        for place in 0..len {
            let mut visit = self.visits[place];
            visit.lanes = allowed(visit.query as usize, visit.leaf as usize, visit.lanes);
            self.visits[self.len] = visit;
            self.len += usize::from(visit.lanes != 0);
            self.points += visit.lanes.count_ones() as usize;
        }
    }

    /// Empties the queue into each query's count.
    #[inline(always)]
    pub fn count(&mut self, counts: &mut [u32]) {
        for visit in &self.visits[..self.len] {
            counts[visit.query as usize] += visit.lanes.count_ones();
        }
        (self.len, self.points) = (0, 0);
    }

    /// Hands over each hit as (query, key, row). Taking one from each visit in turn keeps
    /// successive insertions independent.
    #[inline(always)]
    pub fn drain(&mut self, rows: &[[u32; LEAF]], mut insert: impl FnMut(usize, T, u32)) {
        let mut back = std::mem::take(&mut self.len);
        for front in 0..std::mem::take(&mut self.points) {
            let mut visit = self.visits[front % CAPACITY];
            let lane = visit.lanes.trailing_zeros() as usize % LEAF;
            visit.lanes &= visit.lanes.wrapping_sub(1);
            self.visits[back % CAPACITY] = visit;
            back += usize::from(visit.lanes != 0);
            let key = self.keys[visit.slot as usize % CAPACITY][lane];
            insert(visit.query as usize, key, rows[visit.leaf as usize][lane]);
        }
    }
}
