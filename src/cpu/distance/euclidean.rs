//! Euclidean keys to a leaf's points and to a node's boxes, for a few queries at once.
//!
//! A lane is a point or a box, and every lane goes through the columns in order with a subtraction
//! and a fused multiply-add. That is the definition of a key, so all widths give the same bits.
//! A leaf is never left after some of its columns: the best cut-off differs from table to table,
//! and a poor one loses more than a good one saves.

use fearless_simd::prelude::*;

use super::interface::Distance;
use crate::support::float::Real;
use crate::tree::{BoxColumn, LEAF, LeafColumn, WIDTH};

/// Holds the column count. `COLUMNS` is that count as a constant, or 0 for the general code.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct Euclidean<const COLUMNS: usize>(pub usize);

impl<T: Real, const COLUMNS: usize> Distance<T> for Euclidean<COLUMNS> {
    const HAS_PREFILTER: bool = COLUMNS == 0;
    const HAS_FEW_COLUMNS: bool = COLUMNS != 0;

    #[inline(always)]
    fn columns(self) -> usize {
        if COLUMNS == 0 { self.0 } else { COLUMNS }
    }

    #[inline(always)]
    fn leaf_keys<S: Simd, const Q: usize>(
        self,
        simd: S,
        leaf: &[LeafColumn<T>],
        queries: [&[T]; Q],
        _: impl Fn(usize) -> T,
    ) -> [[T; LEAF]; Q] {
        leaf_keys(simd, leaf, queries)
    }

    #[inline(always)]
    fn min_keys<S: Simd, const Q: usize>(
        self,
        simd: S,
        boxes: &[BoxColumn<T>],
        queries: [&[T]; Q],
        _: impl Fn(usize) -> T,
    ) -> [[T; WIDTH]; Q] {
        min_keys(simd, boxes, queries)
    }
}

#[inline(always)]
#[allow(
    clippy::needless_range_loop,
    reason = "one index is used for Q + 1 slices"
)]
fn leaf_keys<S: Simd, T: Real, const Q: usize>(
    simd: S,
    leaf: &[LeafColumn<T>],
    mut queries: [&[T]; Q],
) -> [[T; LEAF]; Q] {
    let lanes = T::Vector::<S>::LEN;
    let mut keys = [[T::ZERO; LEAF]; Q];
    for query in &mut queries {
        *query = &query[..leaf.len()];
    }
    let parts = (LEAF / lanes).min(4);
    for start in (0..LEAF).step_by(parts * lanes) {
        let mut sums = [[T::Vector::<S>::splat(simd, T::ZERO); 4]; Q];
        for column in 0..leaf.len() {
            for part in 0..parts {
                let points = &leaf[column][start + part * lanes..][..lanes];
                let points = T::Vector::<S>::from_slice(simd, points);
                for q in 0..Q {
                    let difference = points - queries[q][column];
                    sums[q][part] = difference.mul_add_precise(difference, sums[q][part]);
                }
            }
        }
        for q in 0..Q {
            for part in 0..parts {
                sums[q][part].store_slice(&mut keys[q][start + part * lanes..][..lanes]);
            }
        }
    }
    keys
}

/// The key to the nearest corner or face of each box. Rounding is monotone, so no point inside
/// has a lower one.
#[inline(always)]
#[allow(
    clippy::needless_range_loop,
    reason = "one index is used for Q + 1 slices"
)]
fn min_keys<S: Simd, T: Real, const Q: usize>(
    simd: S,
    boxes: &[BoxColumn<T>],
    mut queries: [&[T]; Q],
) -> [[T; WIDTH]; Q] {
    let lanes = T::Vector::<S>::LEN;
    let mut bounds = [[T::ZERO; WIDTH]; Q];
    for query in &mut queries {
        *query = &query[..boxes.len()];
    }
    let parts = (WIDTH / lanes).min(2);
    for start in (0..WIDTH).step_by(parts * lanes) {
        let mut sums = [[T::Vector::<S>::splat(simd, T::ZERO); 2]; Q];
        for column in 0..boxes.len() {
            let [lows, highs] = &boxes[column];
            for q in 0..Q {
                let x = T::Vector::<S>::splat(simd, queries[q][column]);
                for part in 0..parts {
                    let first = start + part * lanes;
                    let lows = T::Vector::<S>::from_slice(simd, &lows[first..][..lanes]);
                    let highs = T::Vector::<S>::from_slice(simd, &highs[first..][..lanes]);
                    let difference = x.min(highs).max(lows) - x;
                    sums[q][part] = difference.mul_add_precise(difference, sums[q][part]);
                }
            }
        }
        for q in 0..Q {
            for part in 0..parts {
                sums[q][part].store_slice(&mut bounds[q][start + part * lanes..][..lanes]);
            }
        }
    }
    bounds
}

/// The key from each of a leaf's points to one child's box.
#[inline(always)]
pub(in crate::cpu) fn keys_to_box<S: Simd, T: Real>(
    simd: S,
    leaf: &[LeafColumn<T>],
    boxes: &[BoxColumn<T>],
    child: usize,
) -> [T; LEAF] {
    let (lanes, mut keys) = (T::Vector::<S>::LEN, [T::ZERO; LEAF]);
    for (column, [lows, highs]) in leaf.iter().zip(boxes) {
        for (keys, points) in keys.chunks_exact_mut(lanes).zip(column.chunks_exact(lanes)) {
            let x = T::Vector::<S>::from_slice(simd, points);
            let difference = x.min(highs[child]).max(lows[child]) - x;
            let sum = T::Vector::<S>::from_slice(simd, keys);
            difference
                .mul_add_precise(difference, sum)
                .store_slice(keys);
        }
    }
    keys
}
