//! A sorted list of the k nearest candidates, with an insertion that has no branch.
//!
//! ```text
//! for every slot i at once:
//!     list[i] = max(list[i - 1], min(list[i], new))
//! ```
//!
//! 1. An f32 candidate is one 64-bit word: its key in the high half and its row in the low half.
//!    An f64 list holds all keys and then all rows.
//! 2. Words are compared as doubles, since only AVX-512 has a minimum of 64-bit integers.

use fearless_simd::prelude::*;

use crate::support::float::{FloatExt, Real};
use crate::support::memory::{cast, cast_mut};
use crate::support::simd::set_bits;
use crate::tree::LEAF;

/// Every list has a multiple of this many slots.
const RUN: usize = 4;
/// Sorts after every candidate, and has no real row.
pub(in crate::cpu) const EMPTY: f64 = f64::INFINITY;
/// Added to each word so that it is a normal double, which flush-to-zero leaves alone. The 1 makes
/// the row of [`EMPTY`] decode to `u32::MAX`.
const BIAS: u64 = f64::MIN_POSITIVE.to_bits() + 1;

/// Words in a slot.
pub(in crate::cpu) const fn words<T: Real>() -> usize {
    size_of::<T::Candidate>() / size_of::<f64>()
}

/// The slots of a list for `k` candidates, which fill whole vectors.
#[inline(always)]
pub(in crate::cpu) fn slots<S: Simd>(_: S, k: usize) -> usize {
    k.next_multiple_of(S::f64s::LEN.max(RUN))
}

#[inline(always)]
fn encode(bits: u64) -> f64 {
    f64::from_bits(bits + BIAS)
}

#[inline(always)]
fn decode(word: f64) -> u64 {
    word.to_bits().wrapping_sub(BIAS)
}

#[inline(always)]
pub(in crate::cpu) fn candidate<T: Real>(list: &[f64], slot: usize) -> T::Candidate {
    if words::<T>() == 1 {
        return cast(&[decode(list[slot])])[0];
    }
    let with_rows = &list[list.len() / 2..];
    key::<T>(list[slot]).candidate(decode(with_rows[slot]) as u32)
}

/// Copies all slots to `keys` and `rows`.
#[inline(always)]
pub(in crate::cpu) fn unpack<T: Real>(list: &[f64], keys: &mut [T], rows: &mut [u32]) {
    let runs = list.as_chunks::<RUN>().0;
    for (keys, run) in keys.as_chunks_mut().0.iter_mut().zip(runs) {
        *keys = run.map(key);
    }
    let with_rows = &runs[runs.len() - runs.len() / words::<T>()..];
    for (rows, run) in rows.as_chunks_mut().0.iter_mut().zip(with_rows) {
        *rows = run.map(|word| decode(word) as u32);
    }
}

#[inline(always)]
fn key<T: Real>(word: f64) -> T {
    match words::<T>() {
        1 => T::from_bits((decode(word) >> 32) as i64),
        _ => T::narrow(word),
    }
}

/// Inserts some `lanes` of a leaf. For each, the last candidate falls off the list.
#[inline(always)]
pub(in crate::cpu) fn insert<S: Simd, T: Real>(
    simd: S,
    list: &mut [f64],
    keys: &[T; LEAF],
    rows: &[u32; LEAF],
    lanes: u32,
) {
    for lane in set_bits(lanes) {
        insert_one(simd, list, keys[lane % LEAF], rows[lane % LEAF]);
    }
}

#[inline(always)]
pub(in crate::cpu) fn insert_one<S: Simd, T: Real>(simd: S, list: &mut [f64], key: T, row: u32) {
    insert_entry(simd, list, key, word(key, row));
}

/// The word that holds a candidate's row, and in f32 its key too.
#[inline(always)]
pub(in crate::cpu) fn word<T: Real>(key: T, row: u32) -> f64 {
    match words::<T>() {
        1 => encode((key.to_bits() as u64) << 32 | u64::from(row)),
        _ => encode(row.into()),
    }
}

/// Inserts the candidate with this `key` and [`word`].
#[inline(always)]
pub(in crate::cpu) fn insert_entry<S: Simd, T: Real>(simd: S, list: &mut [f64], key: T, new: f64) {
    if words::<T>() == 2 {
        return insert_pair(simd, list, key.widen(), new);
    }
    match S::f64s::LEN {
        8 => insert_word(simd, cast_mut(list), S::u64s::splat(simd, new.to_bits())),
        _ => insert_word(simd, list, S::f64s::splat(simd, new)),
    }
}

#[inline(always)]
fn insert_word<S: Simd, V: SimdBase<S>>(simd: S, list: &mut [V::Element], new: V) {
    let mut previous = V::splat(simd, Default::default());
    for run in list.chunks_exact_mut(V::LEN) {
        let old = V::from_slice(simd, run);
        shifted(previous, old).max(old.min(new)).store_slice(run);
        previous = old;
    }
}

#[inline(always)]
fn insert_pair<S: Simd>(simd: S, list: &mut [f64], key: f64, row: f64) {
    let (key, row) = (S::f64s::splat(simd, key), S::f64s::splat(simd, row));
    let (lanes, (keys, rows)) = (S::f64s::LEN, list.split_at_mut(list.len() / 2));
    let mut previous = (key, row);
    for (keys, rows) in keys
        .chunks_exact_mut(lanes)
        .zip(rows.chunks_exact_mut(lanes))
    {
        let old = (
            S::f64s::from_slice(simd, keys),
            S::f64s::from_slice(simd, rows),
        );
        let stays = old.0.simd_lt(key) | (old.0.simd_eq(key) & old.1.simd_lt(row));
        let greater = (old.0.max(key), stays.select(row, old.1));
        shifted(previous.0, greater.0).min(old.0).store_slice(keys);
        stays
            .select(old.1, shifted(previous.1, greater.1))
            .store_slice(rows);
        previous = greater;
    }
}

/// The last lane of `previous`, then all but the last of `vector`.
#[inline(always)]
fn shifted<S: Simd, V: SimdBase<S>>(previous: V, vector: V) -> V {
    match V::LEN {
        8 => previous.slide::<7>(vector),
        4 => previous.slide::<3>(vector),
        _ => previous.slide::<1>(vector),
    }
}
