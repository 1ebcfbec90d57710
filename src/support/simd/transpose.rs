//! Turns rows into columns and back, a square of vectors at a time.

use fearless_simd::prelude::*;

use crate::support::float::Real;

/// The most lanes of a vector.
pub(crate) const MAX_LANES: usize = 16;

/// Transposes the first vectors, as many as each has lanes.
#[inline(always)]
pub(crate) fn transpose<S: Simd, V: SimdBase<S>>(mut square: [V; MAX_LANES]) -> [V; MAX_LANES] {
    for _ in 0..V::LEN.ilog2() {
        let before = square;
        for row in 0..V::LEN / 2 {
            (square[2 * row], square[2 * row + 1]) =
                before[row].interleave(before[row + V::LEN / 2]);
        }
    }
    square
}

/// Writes value j of `row(i)` to `into[j * rows + i]`, for `rows` rows of `columns` values.
#[inline(always)]
pub(crate) fn transpose_rows<'a, S: Simd, T: Real>(
    simd: S,
    row: impl Fn(usize) -> &'a [T],
    [rows, columns]: [usize; 2],
    into: &mut [T],
) {
    let lanes = T::Vector::<S>::LEN;
    if rows < lanes || columns < lanes {
        for i in 0..rows {
            for (j, &value) in row(i)[..columns].iter().enumerate() {
                into[j * rows + i] = value;
            }
        }
        return;
    }
    // The last square in each direction overlaps the one before.
    for i in (0..rows).step_by(lanes).map(|i| i.min(rows - lanes)) {
        for j in (0..columns).step_by(lanes).map(|j| j.min(columns - lanes)) {
            let mut square = [T::Vector::<S>::splat(simd, T::ZERO); MAX_LANES];
            for (lane, vector) in square[..lanes].iter_mut().enumerate() {
                *vector = T::Vector::<S>::from_slice(simd, &row(i + lane)[j..j + lanes]);
            }
            for (lane, vector) in transpose(square)[..lanes].iter().enumerate() {
                vector.store_slice(&mut into[(j + lane) * rows + i..][..lanes]);
            }
        }
    }
}
