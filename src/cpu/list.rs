//! A sorted list of candidates in vectors, where an insertion is a shift, a min and a max.
//!
//! An f32 candidate is one word. For f64 a run of keys is followed by the run of their rows.

use fearless_simd::{i64x8, prelude::*};

use crate::float::Real;
use crate::memory::cast;

/// Places in one vector.
pub(super) const RUN: usize = 8;
pub(super) type Run = [i64; RUN];
/// Sorts after every candidate, and has no real row.
pub(super) const EMPTY: Run = [i64::MAX; RUN];

const fn words<T: Real>() -> usize {
    size_of::<T::Candidate>() / size_of::<i64>()
}

/// The length of a list of at least `k` places.
#[inline(always)]
pub(super) fn runs<T: Real>(k: usize) -> usize {
    k.div_ceil(RUN) * words::<T>()
}

#[inline(always)]
pub(super) fn candidate<T: Real>(list: &[Run], place: usize) -> T::Candidate {
    if words::<T>() == 1 {
        return cast(list.as_flattened())[place];
    }
    let (key, row) = entry::<T>(list, place);
    key.candidate(row)
}

/// Copies whole runs to `keys` and `rows`.
#[inline(always)]
pub(super) fn unpack<T: Real>(list: &[Run], keys: &mut [T], rows: &mut [u32]) {
    let into = keys.chunks_exact_mut(RUN).zip(rows.chunks_exact_mut(RUN));
    for (run, (keys, rows)) in list.chunks_exact(words::<T>()).zip(into) {
        for place in 0..RUN {
            (keys[place], rows[place]) = entry::<T>(run, place);
        }
    }
}

#[inline(always)]
fn entry<T: Real>(list: &[Run], place: usize) -> (T, u32) {
    let (run, lane) = (place / RUN * words::<T>(), place % RUN);
    match words::<T>() {
        1 => (
            T::from_pattern(list[run][lane] >> 32),
            list[run][lane] as u32,
        ),
        _ => (T::from_pattern(list[run][lane]), list[run + 1][lane] as u32),
    }
}

/// Each place keeps its entry, takes the new one, or takes that of the place before.
#[inline(always)]
pub(super) fn insert<S: Simd, T: Real>(simd: S, list: &mut [Run], key: T, row: u32) {
    let start = i64x8::splat(simd, i64::MIN);
    if words::<T>() == 1 {
        let new = i64x8::splat(simd, key.pattern() << 32 | i64::from(row));
        let mut previous = start;
        for run in list {
            let old = i64x8::from_slice(simd, run);
            let before = previous.slide::<{ RUN - 1 }>(old);
            before.max(new).min(old).store_slice(run);
            previous = old;
        }
        return;
    }
    let key = i64x8::splat(simd, key.pattern());
    let row = i64x8::splat(simd, i64::from(row));
    let mut previous = (start, start);
    for [keys, rows] in list.as_chunks_mut::<2>().0 {
        let old = (i64x8::from_slice(simd, keys), i64x8::from_slice(simd, rows));
        let before = (
            previous.0.slide::<{ RUN - 1 }>(old.0),
            previous.1.slide::<{ RUN - 1 }>(old.1),
        );
        let stays = old.0.simd_lt(key) | (old.0.simd_eq(key) & old.1.simd_lt(row));
        let follows = before.0.simd_lt(key) | (before.0.simd_eq(key) & before.1.simd_lt(row));
        before.0.max(key).min(old.0).store_slice(keys);
        stays
            .select(old.1, follows.select(row, before.1))
            .store_slice(rows);
        previous = old;
    }
}
