//! Exact keys of single pairs of a query and a point, with a pair in each lane.

use fearless_simd::prelude::*;

use crate::support::float::Real;
use crate::support::simd::{MAX_LANES, transpose};

/// The keys of as many pairs as a vector has lanes. Each lane goes through the columns in order, as
/// the definition of a key demands, so the differences are transposed a square at a time.
#[inline(always)]
pub(super) fn pair_keys<S: Simd, T: Real>(simd: S, pairs: &[[&[T]; 2]; MAX_LANES]) -> T::Vector<S> {
    let (lanes, columns) = (T::Vector::<S>::LEN, pairs[0][0].len());
    let zero = T::Vector::<S>::splat(simd, T::ZERO);
    let mut keys = zero;
    for first in (0..columns).step_by(lanes) {
        // The last square overlaps the one before.
        let start = first.min(columns - lanes);
        let mut square = [zero; MAX_LANES];
        for (differences, [point, query]) in square[..lanes].iter_mut().zip(pairs) {
            *differences = T::Vector::<S>::from_slice(simd, &point[start..start + lanes])
                - T::Vector::<S>::from_slice(simd, &query[start..start + lanes]);
        }
        for (lane, &difference) in transpose(square)[..lanes].iter().enumerate() {
            if start + lane >= first {
                keys = difference.mul_add_precise(difference, keys);
            }
        }
    }
    keys
}
