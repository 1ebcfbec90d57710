//! The value at a given rank, by a quickselect over vectors.

use std::cmp::Ordering;
use std::hint::select_unpredictable;

use fearless_simd::prelude::*;

use crate::support::float::{FloatExt, Real};
use crate::support::memory::cast_mut;
use crate::support::simd::{at_most, count_at_most, pack, sort};
use crate::tree::layout::LEAF;

/// With at most this many values left, a sorting network finishes the job.
const MAX_SORTED: usize = 2 * LEAF;
/// The standard library's selection, whose worst case is linear, takes over after this many rounds
/// that removed few values.
const MAX_BAD_PIVOTS: usize = 4;

/// The value that sorting the first `len` values would put at `rank`. It reorders and overwrites them.
#[inline(always)]
pub(super) fn select<S: Simd, T: Real>(
    simd: S,
    scratch: &mut [T],
    mut len: usize,
    mut rank: usize,
) -> T {
    debug_assert!(scratch.len() >= len.next_multiple_of(LEAF) && rank < len);
    let mut bad_pivots = 0;
    while len > MAX_SORTED && bad_pivots < MAX_BAD_PIVOTS {
        count_comparisons(len);
        let [a, b, c] = [len / 6, len / 2, len - 1 - len / 6].map(|position| scratch[position]);
        let pivot = a.min(b).max(a.max(b).min(c));
        let padded = len.next_multiple_of(LEAF);
        scratch[len..padded].fill(T::INF);
        let low = count_at_most(simd, &scratch[..padded], pivot).min(len);
        let (flip, kept, skipped) =
            select_unpredictable(rank < low, (0, low, 0), (u32::MAX, len - low, low));
        let mut filled = 0;
        for first in (0..padded).step_by(LEAF) {
            let run: [T; LEAF] = scratch[first..].as_chunks().0[0];
            let side = at_most(simd, &run, pivot) ^ flip;
            filled += pack::<S, T::Vector<S>>(simd, &run, side, &mut scratch[filled..]);
        }
        bad_pivots += usize::from(kept >= len - len / 8);
        (len, rank) = (kept, rank - skipped);
    }
    if len <= MAX_SORTED {
        count_comparisons(MAX_SORTED);
        let mut values = [T::INF; MAX_SORTED];
        values[..len].copy_from_slice(&scratch[..len]);
        match size_of::<T>() {
            4 => sort_floats::<S, S::i32s>(simd, cast_mut(&mut values), i32::MIN),
            _ => sort_floats::<S, S::i64s>(simd, cast_mut(&mut values), i64::MIN),
        }
        return values[rank];
    }
    let compare = |a: &T, b: &T| {
        count_comparisons(1);
        a.partial_cmp(b).unwrap_or(Ordering::Equal)
    };
    *scratch[..len].select_nth_unstable_by(rank, compare).1
}

/// Sorts the bits of floats by their values. Integer instructions keep subnormals as they are, even
/// if the caller flushes them to zero.
#[inline(always)]
fn sort_floats<S: Simd, V: SimdInt<S>>(simd: S, bits: &mut [V::Element], sign: V::Element) {
    let bits = &mut bits.as_chunks_mut::<MAX_SORTED>().0[0];
    negate_magnitudes::<S, V>(simd, bits, sign);
    sort::<S, V, MAX_SORTED>(simd, bits);
    negate_magnitudes::<S, V>(simd, bits, sign);
}

/// Turns a sign and a magnitude into two's complement, or back.
#[inline(always)]
fn negate_magnitudes<S: Simd, V: SimdInt<S>>(simd: S, bits: &mut [V::Element], sign: V::Element) {
    let (zero, sign) = (V::splat(simd, Default::default()), V::splat(simd, sign));
    for run in bits.chunks_exact_mut(V::LEN) {
        let vector = V::from_slice(simd, run);
        (vector.simd_lt(zero).select(sign - vector, vector)).store_slice(run);
    }
}

#[inline(always)]
fn count_comparisons(_more: usize) {
    #[cfg(test)]
    tests::COMPARISONS.set(tests::COMPARISONS.get() + _more as u64);
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use crate::{Index, Matrix, Options};

    thread_local! {
        /// All other work of a split depends on its size alone.
        pub static COMPARISONS: Cell<u64> = const { Cell::new(0) };
    }

    fn comparisons(points: &[[f32; 2]]) -> u64 {
        let options = Options {
            threads: 1,
            ..Options::default()
        };
        COMPARISONS.set(0);
        Index::builder()
            .options(options.clone())
            .build(Matrix::new(points.as_flattened(), points.len(), 2).unwrap())
            .unwrap();
        COMPARISONS.get()
    }

    #[test]
    fn ordered_rows_take_no_more_work_than_shuffled_ones() {
        const ROWS: usize = 90_000;
        let orders: [fn(usize) -> [usize; 2]; 4] = [
            |row| [row, row],
            |row| [ROWS - row, ROWS - row],
            |row| [row.min(ROWS - row); 2],
            |row| [row / 300, row % 300],
        ];
        for order in orders {
            let mut rows: Vec<_> = (0..ROWS).collect();
            let points = |rows: &[usize]| {
                Vec::from_iter(rows.iter().map(|&row| order(row).map(|x| x as f32)))
            };
            let ordered = comparisons(&points(&rows));
            rows.sort_by_key(|row| crc32fast::hash(row.pow(2).to_string().as_bytes()));
            let shuffled = comparisons(&points(&rows));
            assert!(
                ordered > 0 && ordered <= 4 * shuffled,
                "{ordered} against {shuffled}"
            );
        }
    }
}
