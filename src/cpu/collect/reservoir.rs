//! An unsorted set of candidates, for a k at which a sorted list would shift too much.
//!
//! ```text
//! append each leaf's hits
//! when it is full: find a key that about k candidates meet, keep those, and lower the threshold
//! at the end: sort, and keep the first k
//! ```
//!
//! 1. Keys are stored apart from rows, so that vectors can count them. Rows matter only among equal
//!    keys.
//! 2. A short reservoir is sorted by counting, for each key, the keys below it.

use fearless_simd::prelude::*;

use crate::cpu::order_statistics::{bisect, rank, with_slack};
use crate::support::float::{NO_ROW, Real};
use crate::support::simd::{at_most, pack};
use crate::tree::LEAF;

/// Ranking compares all pairs, so it beats a sort only up to this many vectors of keys.
const RANKED_VECTORS: usize = 32;
const MOST_RANKED: usize = RANKED_VECTORS * 16;

/// One query's candidates.
pub(super) struct Reservoir<'a, T> {
    pub keys: &'a mut [T],
    pub rows: &'a mut [u32],
    filled: &'a mut usize,
}

/// The slots of a reservoir for `k` candidates. The last 32 take the leaf that fills it.
pub(super) fn slots(k: usize) -> usize {
    (k + k.min(1 << 16).max(k / 4) / 2).next_multiple_of(LEAF) + LEAF
}

impl<'a, T: Real> Reservoir<'a, T> {
    /// A query's part of arrays that have `slots` for each.
    #[inline(always)]
    pub fn of(
        query: usize,
        slots: usize,
        keys: &'a mut [T],
        rows: &'a mut [u32],
        filled: &'a mut [usize],
    ) -> Self {
        Self {
            keys: &mut keys[query * slots..][..slots],
            rows: &mut rows[query * slots..][..slots],
            filled: &mut filled[query],
        }
    }

    /// Adds some `lanes` of a leaf. Returns whether it must shrink before it takes more.
    #[inline(always)]
    pub fn add<S: Simd>(
        &mut self,
        simd: S,
        keys: &[T; LEAF],
        rows: &[u32; LEAF],
        lanes: u32,
    ) -> bool {
        pack::<S, T::Vector<S>>(simd, keys, lanes, &mut self.keys[*self.filled..]);
        *self.filled += pack::<S, S::u32s>(simd, rows, lanes, &mut self.rows[*self.filled..]);
        *self.filled + LEAF > self.keys.len()
    }

    /// Keeps the nearest `k` and a few more, and returns the new threshold.
    #[inline(always)]
    pub fn shrink<S: Simd>(
        &mut self,
        simd: S,
        k: usize,
        scratch: &mut [T::Candidate],
    ) -> T::Candidate {
        debug_assert!(*self.filled > k);
        let (filled, padded) = (*self.filled, self.filled.next_multiple_of(LEAF));
        self.keys[filled..padded].fill(T::INF);
        let bound = bisect(simd, &self.keys[..padded], filled, k);
        *self.filled = 0;
        for first in (0..padded).step_by(LEAF) {
            let keys: [T; LEAF] = self.keys[first..].as_chunks().0[0];
            let rows: [u32; LEAF] = self.rows[first..].as_chunks().0[0];
            self.add(simd, &keys, &rows, at_most(simd, &keys, bound));
        }
        *self.filled = filled.min(*self.filled);
        if *self.filled <= with_slack(k) {
            return bound.candidate(NO_ROW);
        }
        // Many keys are equal, so the rows must decide.
        let kth = *self.candidates(scratch).select_nth_unstable(k - 1).1;
        self.replace(&scratch[..k]);
        kth
    }

    /// Puts the nearest `k` first and in order, and [`NO_ROW`] in the slots that they leave empty.
    #[inline(always)]
    pub fn sort<S: Simd>(&mut self, simd: S, k: usize, scratch: &mut [T::Candidate]) {
        if *self.filled > with_slack(k) {
            self.shrink(simd, k, scratch);
        }
        let filled = *self.filled;
        if filled <= RANKED_VECTORS * T::Vector::<S>::LEN {
            self.rank(simd, &mut scratch[..filled]);
        } else {
            self.candidates(scratch).sort_unstable();
        }
        self.replace(&scratch[..filled.min(k)]);
        self.rows[filled.min(k)..k].fill(NO_ROW);
    }

    /// Sorts by writing each candidate at its rank: the number of keys below its own.
    #[inline(always)]
    fn rank<S: Simd>(&self, simd: S, sorted: &mut [T::Candidate]) {
        let (keys, rows) = (&self.keys[..sorted.len()], &self.rows[..sorted.len()]);
        let mut ranks = [0; MOST_RANKED];
        rank(simd, self.keys, keys.len(), &mut ranks);
        let (mut taken, mut has_ties) = ([0u16; MOST_RANKED], false);
        for slot in 0..keys.len() {
            let rank = usize::from(ranks[slot % MOST_RANKED]) % MOST_RANKED;
            sorted[rank + usize::from(taken[rank])] = keys[slot].candidate(rows[slot]);
            has_ties |= taken[rank] > 0;
            taken[rank] += 1;
        }
        if has_ties {
            let ties = sorted.chunk_by_mut(|a, b| T::key(*a) == T::key(*b));
            ties.for_each(<[_]>::sort_unstable);
        }
    }

    #[inline(always)]
    fn candidates<'s>(&self, scratch: &'s mut [T::Candidate]) -> &'s mut [T::Candidate] {
        let candidates = &mut scratch[..*self.filled];
        for ((candidate, key), &row) in candidates.iter_mut().zip(&*self.keys).zip(&*self.rows) {
            *candidate = key.candidate(row);
        }
        candidates
    }

    #[inline(always)]
    fn replace(&mut self, candidates: &[T::Candidate]) {
        for ((&candidate, key), row) in candidates.iter().zip(&mut *self.keys).zip(&mut *self.rows)
        {
            (*key, *row) = (T::key(candidate), T::row(candidate));
        }
        *self.filled = candidates.len();
    }
}
