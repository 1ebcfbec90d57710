//! Sorting networks that order each lane on its own, down an array of vectors. They sort as many
//! lists at once as a vector has lanes, with no shuffle and no branch on the values.
//!
//! ```text
//! sort:    sort each block of 8 vectors
//!          for each pair of blocks in Batcher's network: merge them, the lower half to the first
//! select:  for each block of 8 vectors:
//!              sort it, and merge it down the blocks of the least so far
//! ```
//!
//! 1. Two blocks fill the registers, so a merge makes 25 comparisons for 16 loads and stores.
//! 2. The lengths are known only at run time, so one copy of the code serves them all.
//! 3. The last block of a selection may be short, and the compiler drops what only the rest needs.

use fearless_simd::prelude::*;

use super::vectorized;

/// The vectors in a block.
pub(crate) const BLOCK: usize = 8;

type Block<S> = [<S as Simd>::u32s; BLOCK];

/// Orders these pairs of places.
macro_rules! exchange {
    ($vectors:ident: $($low:literal $high:literal),*) => {$(
        let (a, b) = ($vectors[$low], $vectors[$high]);
        ($vectors[$low], $vectors[$high]) = (a.min(b), a.max(b));
    )*};
}

/// Sorts each lane of `values`, which are whole blocks.
#[inline(never)]
pub(crate) fn sort_lanes<S: Simd>(simd: S, values: &mut [u32]) {
    vectorized!(simd, {
        let size = BLOCK * S::u32s::LEN;
        let blocks = values.len() / size;
        for block in values.chunks_exact_mut(size) {
            store::<S>(sorted(simd, block), block);
        }
        let mut run = 1;
        while run < blocks {
            let mut gap = run;
            while gap > 0 {
                for low in 0..blocks - gap {
                    let is_first_of_pair = (low & gap == 0) == (gap == run);
                    if is_first_of_pair && low ^ (low + gap) < 2 * run {
                        let (first, second) = values[low * size..].split_at_mut(gap * size);
                        let (lower, upper) = merged::<S>(load(simd, first), load(simd, second));
                        store::<S>(lower, first);
                        store::<S>(upper, second);
                    }
                }
                gap /= 2;
            }
            run *= 2;
        }
    })
}

/// The vectors that [`select_lanes`] fills if it is to find at least `wanted`.
pub(crate) fn selected(wanted: usize) -> usize {
    match wanted {
        ..=2 => 2,
        _ => wanted.next_multiple_of(BLOCK / 2),
    }
}

/// Fills each lane of `least` with the least of that lane of `values`, in order. `least` has a
/// [`selected`] number of vectors, and `values` are whole blocks with at least as many.
#[inline(always)]
pub(crate) fn select_lanes<S: Simd>(simd: S, values: &[u32], least: &mut [u32]) {
    match least.len() / S::u32s::LEN % BLOCK {
        2 => select::<S, 2>(simd, values, least),
        4 => select::<S, 4>(simd, values, least),
        _ => select::<S, BLOCK>(simd, values, least),
    }
}

#[inline(never)]
fn select<S: Simd, const LAST: usize>(simd: S, values: &[u32], least: &mut [u32]) {
    vectorized!(simd, {
        let lanes = S::u32s::LEN;
        let size = BLOCK * lanes;
        let (whole, short) = least.split_at_mut(least.len() - LAST * lanes);
        let mut blocks = values.chunks_exact(size);
        // The first blocks push nothing out.
        for (filled, block) in (0..whole.len()).step_by(size).zip(&mut blocks) {
            let (before, next) = whole.split_at_mut(filled);
            store::<S>(merge_down(simd, sorted(simd, block), before), next);
        }
        let empty = [S::u32s::splat(simd, u32::MAX); BLOCK];
        let mut last = empty;
        for block in blocks {
            let rest = match LAST {
                2 => sorted(simd, block),
                _ => merge_down(simd, sorted(simd, block), whole),
            };
            let mut upper = empty;
            upper[..LAST].copy_from_slice(&rest[..LAST]);
            let (lower, _) = merged::<S>(last, upper);
            last[..LAST].copy_from_slice(&lower[..LAST]);
        }
        for (vector, slots) in last[..LAST].iter().zip(short.chunks_exact_mut(lanes)) {
            vector.store_slice(slots);
        }
    })
}

/// Merges a sorted block into a sorted list of blocks, and returns the greatest values.
#[inline(always)]
fn merge_down<S: Simd>(simd: S, mut block: Block<S>, list: &mut [u32]) -> Block<S> {
    for slots in list.chunks_exact_mut(BLOCK * S::u32s::LEN) {
        let lower;
        (lower, block) = merged::<S>(load(simd, slots), block);
        store::<S>(lower, slots);
    }
    block
}

#[inline(always)]
fn sorted<S: Simd>(simd: S, values: &[u32]) -> Block<S> {
    let mut block = load(simd, values);
    exchange!(block: 0 2, 1 3, 4 6, 5 7, 0 4, 1 5, 2 6, 3 7, 0 1, 2 3, 4 5, 6 7);
    exchange!(block: 2 4, 3 5, 1 4, 3 6, 1 2, 3 4, 5 6);
    block
}

/// The lower and the upper half of two sorted blocks.
#[inline(always)]
fn merged<S: Simd>(first: Block<S>, second: Block<S>) -> (Block<S>, Block<S>) {
    let mut halves = [first, second];
    let both = halves.as_flattened_mut();
    exchange!(both: 0 8, 4 12, 4 8, 2 10, 6 14, 6 10, 2 4, 6 8, 10 12);
    exchange!(both: 1 9, 5 13, 5 9, 3 11, 7 15, 7 11, 3 5, 7 9, 11 13);
    exchange!(both: 1 2, 3 4, 5 6, 7 8, 9 10, 11 12, 13 14);
    halves.into()
}

#[inline(always)]
fn load<S: Simd>(simd: S, values: &[u32]) -> Block<S> {
    let lanes = S::u32s::LEN;
    let values = &values[..BLOCK * lanes];
    let mut block = [S::u32s::splat(simd, 0); BLOCK];
    for (vector, values) in block.iter_mut().zip(values.chunks_exact(lanes)) {
        *vector = S::u32s::from_slice(simd, values);
    }
    block
}

#[inline(always)]
fn store<S: Simd>(block: Block<S>, into: &mut [u32]) {
    let lanes = S::u32s::LEN;
    let into = &mut into[..BLOCK * lanes];
    for (vector, slots) in block.iter().zip(into.chunks_exact_mut(lanes)) {
        vector.store_slice(slots);
    }
}
