//! Comparing and compacting runs of up to 32 values, with a bit mask for each run.

use fearless_simd::prelude::*;

use crate::support::float::{FloatExt, Real};
use crate::support::memory::Plain;
#[cfg(target_arch = "x86_64")]
use crate::support::memory::{cast, cast_mut};

/// A run has one value for each bit of a `u32`.
const RUN: usize = 32;

/// A bit for each of 16 or 32 `values` that is at most `limit`.
#[inline(always)]
pub(crate) fn at_most<S: Simd, T: Real, const N: usize>(simd: S, values: &[T; N], limit: T) -> u32 {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = avx2::for_words::<S, T>(simd) {
        return avx2::at_most(avx2, cast(values), limit.widen() as f32);
    }
    let mut bits = 0;
    for (part, vector) in values.chunks_exact(T::Vector::<S>::LEN).enumerate() {
        let within = T::Vector::<S>::from_slice(simd, vector).simd_le(limit);
        bits |= (within.to_bitmask() as u32) << (part * T::Vector::<S>::LEN);
    }
    bits
}

/// A bit for each of the `values` that is at most its own limit.
#[inline(always)]
pub(crate) fn each_at_most<S: Simd, T: Real>(simd: S, values: &[T; RUN], limits: &[T; RUN]) -> u32 {
    let (lanes, mut bits) = (T::Vector::<S>::LEN, 0);
    for first in (0..RUN).step_by(lanes) {
        let limits = T::Vector::<S>::from_slice(simd, &limits[first..][..lanes]);
        let within = T::Vector::<S>::from_slice(simd, &values[first..][..lanes]).simd_le(limits);
        bits |= (within.to_bitmask() as u32) << first;
    }
    bits
}

/// A bit for each of the `values` that is above `floor`.
#[inline(always)]
pub(crate) fn above<S: Simd>(simd: S, values: &[u32; RUN], floor: u32) -> u32 {
    let mut bits = 0;
    for (part, vector) in values.chunks_exact(S::u32s::LEN).enumerate() {
        let is_above = S::u32s::from_slice(simd, vector).simd_gt(floor);
        bits |= (is_above.to_bitmask() as u32) << (part * S::u32s::LEN);
    }
    bits
}

/// A bit for each of the `values` that is not `value`.
#[inline(always)]
pub(crate) fn differing<S: Simd>(simd: S, values: &[u32; RUN], value: u32) -> u32 {
    let mut bits = 0;
    for (part, vector) in values.chunks_exact(S::u32s::LEN).enumerate() {
        let is_equal = S::u32s::from_slice(simd, vector).simd_eq(value);
        bits |= (is_equal.to_bitmask() as u32) << (part * S::u32s::LEN);
    }
    !bits
}

/// How many `values` are at most `limit`.
#[inline(always)]
pub(crate) fn count_at_most<S: Simd, T: Real>(simd: S, values: &[T], limit: T) -> usize {
    debug_assert!(values.len().is_multiple_of(RUN));
    let mut count = 0;
    for run in values.as_chunks::<RUN>().0 {
        count += at_most(simd, run, limit).count_ones() as usize;
    }
    count
}

/// Puts the `values` whose bit is set at the front of `into`, and gives their number. It may
/// overwrite the rest of the first 32 slots.
#[inline(always)]
pub(crate) fn pack<S: Simd, V: SimdBase<S, Element: Plain>>(
    simd: S,
    values: &[V::Element; RUN],
    bits: u32,
    into: &mut [V::Element],
) -> usize {
    let into = &mut into[..RUN];
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = avx2::for_words::<S, V::Element>(simd) {
        avx2::pack(avx2, cast(values), bits, cast_mut(into));
        return bits.count_ones() as usize;
    } else if let Some(avx2) = avx2::for_words::<S, u32>(simd)
        && size_of::<V::Element>() == 8
    {
        avx2::pack_doubles(avx2, cast(values), bits, cast_mut(into));
        return bits.count_ones() as usize;
    }
    let mut filled = 0;
    for (part, vector) in values.chunks_exact(V::LEN).enumerate() {
        let bits = u64::from(bits) >> (part * V::LEN) & ((1 << V::LEN) - 1);
        let kept = V::from_slice(simd, vector).compress(V::Mask::from_bitmask(simd, bits));
        kept.store_slice(&mut into[filled..filled + V::LEN]);
        filled += bits.count_ones() as usize;
    }
    filled
}

/// [`pack`]s runs of `values`, those whose bit in `sides` is set into `left` and the others into
/// `right`, as long as both have 32 free slots. Returns how many values went to each.
#[inline(always)]
pub(crate) fn pack_both<S: Simd, V: SimdBase<S, Element: Plain>>(
    simd: S,
    values: &[V::Element],
    sides: &[u32],
    [left, right]: [&mut [V::Element]; 2],
) -> [usize; 2] {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = avx2::for_words::<S, V::Element>(simd) {
        return avx2::pack_both(avx2, cast(values), sides, cast_mut(left), cast_mut(right));
    }
    let (mut to_left, mut to_right) = (0, 0);
    for (run, &bits) in values.as_chunks().0.iter().zip(sides) {
        if to_left + RUN > left.len() || to_right + RUN > right.len() {
            break;
        }
        to_left += pack::<S, V>(simd, run, bits, &mut left[to_left..]);
        to_right += pack::<S, V>(simd, run, !bits, &mut right[to_right..]);
    }
    [to_left, to_right]
}

/// Whether all `values` are finite, and whether any is [tiny](FloatExt::is_tiny).
#[inline(always)]
pub(crate) fn survey<S: Simd, T: Real>(simd: S, values: &[T]) -> (bool, bool) {
    let (zero, large) = (
        T::Vector::<S>::splat(simd, T::ZERO),
        T::Vector::<S>::splat(simd, T::TINY),
    );
    let (mut zeros, mut least, mut vectors) =
        (zero, large, values.chunks_exact(T::Vector::<S>::LEN));
    for vector in &mut vectors {
        let x = T::Vector::<S>::from_slice(simd, vector);
        // The product is NaN unless the value is finite.
        zeros += x * zero;
        least = least.min(x.simd_eq(zero).select(large, x.abs()));
    }
    let rest = vectors.remainder();
    let is_finite = zeros.reduce_sum() == T::ZERO && rest.iter().all(|x| x.abs() < T::INF);
    (
        is_finite,
        least.reduce_min() < T::TINY || rest.iter().any(|x| x.is_tiny()),
    )
}

/// The positions of the set bits, lowest first.
#[inline(always)]
pub(crate) fn set_bits(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (mask != 0).then_some(mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        position
    })
}

/// The least and the greatest of `values`.
#[inline(always)]
pub(crate) fn extent<S: Simd, T: Real>(simd: S, values: &[T]) -> (T, T) {
    let mut low = T::Vector::<S>::splat(simd, values[0]);
    let mut high = low;
    let mut vectors = values.chunks_exact(T::Vector::<S>::LEN);
    for vector in &mut vectors {
        let vector = T::Vector::<S>::from_slice(simd, vector);
        (low, high) = (low.min(vector), high.max(vector));
    }
    for &value in vectors.remainder() {
        (low, high) = (low.min(value), high.max(value));
    }
    (low.reduce_min(), high.reduce_max())
}

/// AVX2 has no mask registers, and the portable forms take twice the instructions to imitate them.
#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use fearless_simd::{Avx2, f32x8, kernel, prelude::*, u32x8};
    use zerocopy::IntoBytes;

    use crate::support::simd::packing::POSITIONS;
    pub use crate::support::simd::packing::avx2::for_words;
    use crate::support::simd::packing::avx2::store_lanes;

    kernel!(
        #[inline(always)]
        pub fn at_most(avx2: Avx2, values: &[f32], limit: f32) -> u32 {
            let (mut within, limit) = ([_mm256_setzero_si256(); 4], _mm256_set1_ps(limit));
            for (within, run) in within.iter_mut().zip(values.chunks_exact(8)) {
                let run = f32x8::from_slice(avx2, run).into();
                *within = _mm256_castps_si256(_mm256_cmp_ps::<_CMP_LE_OQ>(run, limit));
            }
            let [a, b, c, d] = within;
            let bytes = _mm256_packs_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d));
            let order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
            _mm256_movemask_epi8(_mm256_permutevar8x32_epi32(bytes, order)) as u32
        }
    );

    #[inline(always)]
    pub fn pack(avx2: Avx2, values: &[u32], bits: u32, into: &mut [u32]) {
        let mut filled = 0;
        for (run, byte) in values.chunks_exact(8).zip(bits.to_le_bytes()) {
            let (run, set) = (
                u32x8::from_slice(avx2, run),
                &POSITIONS[0][usize::from(byte)],
            );
            store_lanes(avx2, run, set, &mut into[filled..]);
            filled += byte.count_ones() as usize;
        }
    }

    /// [`pack`] for values of two words each.
    #[inline(always)]
    pub fn pack_doubles(avx2: Avx2, values: &[u32], bits: u32, into: &mut [u32]) {
        /// For each four bits, the positions of the words of the set ones.
        static WORDS: [[u8; 8]; 16] = {
            let (mut table, mut bits) = ([[0; 8]; 16], 0);
            while bits < 16 {
                let doubled = (bits & 1) + (bits & 2) * 2 + (bits & 4) * 4 + (bits & 8) * 8;
                table[bits] = POSITIONS[0][3 * doubled];
                bits += 1;
            }
            table
        };
        for (part, run) in values.chunks_exact(8).enumerate() {
            let filled = (bits & ((1 << (4 * part)) - 1)).count_ones() as usize;
            let words = &WORDS[(bits >> (4 * part)) as usize % 16];
            store_lanes(
                avx2,
                u32x8::from_slice(avx2, run),
                words,
                &mut into[2 * filled..],
            );
        }
    }

    #[inline(always)]
    pub fn pack_both(
        avx2: Avx2,
        values: &[u32],
        sides: &[u32],
        left: &mut [u32],
        right: &mut [u32],
    ) -> [usize; 2] {
        let (mut to_left, mut to_right) = (0, 0);
        let (Some(last_left), Some(last_right)) =
            (left.len().checked_sub(32), right.len().checked_sub(32))
        else {
            return [0, 0];
        };
        for (run, bytes) in values
            .as_chunks::<32>()
            .0
            .iter()
            .zip(sides.as_bytes().as_chunks::<4>().0)
        {
            if to_left > last_left || to_right > last_right {
                break;
            }
            let (left, right) = (
                &mut left[to_left..to_left + 32],
                &mut right[to_right..to_right + 32],
            );
            let mut filled = 0;
            for part in 0..4 {
                let (run, byte) = (
                    u32x8::from_slice(avx2, &run[8 * part..][..8]),
                    usize::from(bytes[part]),
                );
                store_lanes(avx2, run, &POSITIONS[0][byte], &mut left[filled..]);
                store_lanes(
                    avx2,
                    run,
                    &POSITIONS[1][byte],
                    &mut right[8 * part - filled..],
                );
                filled += byte.count_ones() as usize;
            }
            (to_left, to_right) = (to_left + filled, to_right + 32 - filled);
        }
        [to_left, to_right]
    }
}
