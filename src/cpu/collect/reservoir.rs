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
//! 2. A short reservoir goes through a sorting network, as words of 32 bits: the leading bits of a
//!    key, and its slot. Only candidates whose leading bits are equal are then compared in full.

use fearless_simd::prelude::*;

use crate::cpu::order_statistics::{bisect, with_slack};
use crate::support::float::{NO_ROW, Real};
use crate::support::simd::{MAX_SORTED_VECTORS, at_most, pack, sort};
use crate::tree::LEAF;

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

    /// [`Self::add`] for one point, if it is a hit.
    #[inline(always)]
    pub fn add_one(&mut self, key: T, row: u32, is_hit: bool) -> bool {
        self.keys[*self.filled] = key;
        self.rows[*self.filled] = row;
        *self.filled += usize::from(is_hit);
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
        // The network takes as long for any number up to the next power of two.
        let most = MAX_SORTED_VECTORS * S::i32s::LEN;
        if *self.filled > with_slack(k).max(k.next_power_of_two().min(most)) {
            self.shrink(simd, k, scratch);
        }
        let filled = *self.filled;
        match filled {
            ..=32 => self.sort_into::<S, 32>(simd, scratch),
            33..=64 => self.sort_into::<S, 64>(simd, scratch),
            65..=128 => self.sort_into::<S, 128>(simd, scratch),
            129..=256 if const { S::i32s::LEN >= 8 } => self.sort_into::<S, 256>(simd, scratch),
            257..=512 if const { S::i32s::LEN >= 16 } => self.sort_into::<S, 512>(simd, scratch),
            _ => self.candidates(scratch).sort_unstable(),
        }
        self.replace(&scratch[..filled.min(k)]);
        self.rows[filled.min(k)..k].fill(NO_ROW);
    }

    /// Writes its candidates, of which it has at most `N`, in order.
    #[inline(always)]
    fn sort_into<S: Simd, const N: usize>(&self, simd: S, sorted: &mut [T::Candidate]) {
        let (keys, rows) = (&self.keys[..*self.filled], &self.rows[..*self.filled]);
        let (mut words, slot_bits) = ([i32::MAX; N], N as i32 - 1);
        for (slot, (word, key)) in words.iter_mut().zip(keys).enumerate() {
            *word = (key.widen() as f32).to_bits() as i32 & !slot_bits | slot as i32;
        }
        sort::<S, S::i32s, N>(simd, &mut words);
        let words = &words[..keys.len()];
        for (candidate, word) in sorted.iter_mut().zip(words) {
            let slot = (word & slot_bits) as usize;
            *candidate = keys[slot].candidate(rows[slot]);
        }
        let is_tie = |a: &i32, b: &i32| a ^ b <= slot_bits;
        let neighbors = words.iter().zip(words.get(1..).unwrap_or_default());
        if neighbors.fold(false, |any, (a, b)| any | is_tie(a, b)) {
            let mut rest = sorted;
            for ties in words.chunk_by(is_tie) {
                let run;
                (run, rest) = rest.split_at_mut(ties.len());
                run.sort_unstable();
            }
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
