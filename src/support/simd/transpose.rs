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

/// [`transpose`] for floats. AVX2 takes half the instructions if it first stays within 128 bits.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables, unused_mut))]
pub(crate) fn transpose_floats<S: Simd, T: Real>(
    simd: S,
    mut square: [T::Vector<S>; MAX_LANES],
) -> [T::Vector<S>; MAX_LANES] {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = simd.level().as_avx2()
        && (T::Vector::<S>::LEN, size_of::<T>()) == (8, 4)
    {
        use std::arch::x86_64::*;

        use fearless_simd::f32x8;

        use crate::support::memory::cast;
        fearless_simd::kernel!(
            #[inline(always)]
            fn turn(avx2: Avx2, rows: [__m256; 8]) -> [__m256; 8] {
                let mut rows = rows;
                for _ in 0..2 {
                    let before = rows;
                    for pair in 0..4 {
                        let (a, b) = (before[pair / 2 * 2 + pair], before[pair / 2 * 2 + pair + 2]);
                        (rows[2 * pair], rows[2 * pair + 1]) =
                            (_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
                    }
                }
                for row in 0..4 {
                    let (a, b) = (rows[row], rows[row + 4]);
                    rows[row] = _mm256_permute2f128_ps::<0x20>(a, b);
                    rows[row + 4] = _mm256_permute2f128_ps::<0x31>(a, b);
                }
                rows
            }
        );
        let mut rows = [f32x8::splat(avx2, 0.0).into(); 8];
        for (row, vector) in rows.iter_mut().zip(&square) {
            *row = f32x8::from_slice(avx2, cast(vector.as_slice())).into();
        }
        for (vector, row) in square.iter_mut().zip(turn(avx2, rows)) {
            *vector =
                T::Vector::<S>::from_slice(simd, cast(f32x8::simd_from(avx2, row).as_slice()));
        }
        return square;
    }
    transpose(square)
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
            for (lane, vector) in transpose_floats::<S, T>(simd, square)[..lanes]
                .iter()
                .enumerate()
            {
                vector.store_slice(&mut into[(j + lane) * rows + i..][..lanes]);
            }
        }
    }
}
