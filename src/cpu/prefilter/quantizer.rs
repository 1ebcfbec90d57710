//! Quantizes coordinates to 16-bit integers, called codes, and bounds the error of doing so.
//!
//! `docs/filter.md` has the proof: if a point's key is at most w, the squared distance between its
//! codes and the query's is at most `limit(w)`.

use fearless_simd::{f32x16, i16x32, i32x16, prelude::*};

use crate::support::float::{FloatExt, ROUNDER, Real};
use crate::support::simd::{InstructionSet, Token};

pub(super) const LANES: usize = 16;

/// Steps of the grid in a typical radius. More would filter better, but span less.
const STEPS_IN_A_RADIUS: f64 = 160.0;
/// Typical radii that the grid spans on each side of its centre, at the least.
const MIN_SPAN: f64 = 4.0;

/// A grid that is equally fine in all columns.
pub(super) struct Quantizer<T> {
    center: Vec<T>,
    /// Steps in a unit of the coordinates.
    scale: T,
    /// The largest code. Squared code distances fit an `i32`.
    max_code: f32,
    slope: f64,
    floor: f64,
}

impl<T: Real> Quantizer<T> {
    /// A grid around `center` that suits these `thresholds`, unless they are too small or infinite.
    #[inline(always)]
    pub fn fit(center: &[T], thresholds: &[T::Candidate]) -> Option<Self> {
        let columns = center.len() as f64;
        // The mean of the bit patterns is close to the geometric mean, which outliers hardly move.
        let usable = T::SMALLEST_NORMAL.candidate(0)..T::INF.candidate(0);
        let (mut count, mut sum) = (0, 0);
        for &threshold in thresholds
            .iter()
            .step_by(4)
            .filter(|threshold| usable.contains(threshold))
        {
            (count, sum) = (count + 1, sum + i128::from(T::key(threshold).to_bits()));
        }
        let radius = T::from_bits(sum.checked_div(count)? as i64).widen().sqrt();
        let max_code = (f64::from(i32::MAX) / 4.0 / columns)
            .sqrt()
            .floor()
            .min(16383.0);
        let steps = (STEPS_IN_A_RADIUS * (columns / 10.0).sqrt().max(1.0)).min(max_code / MIN_SPAN);
        let scale = T::narrow(steps / radius);
        // Squares that underflow must be far below one step.
        let is_safe = scale.widen() * T::SMALLEST_NORMAL.widen().sqrt() < 0.01;
        // (a + b)^2 <= (1 + t) a^2 + (1 + 1 / t) b^2, which is tightest at t = b / a.
        let error = 1.05 * columns.sqrt();
        let t = error / steps;
        let slope = (1.0 + t) * 1.001 * scale.widen() * scale.widen();
        (is_safe && slope.is_normal()).then(|| Self {
            center: center.to_vec(),
            scale,
            max_code: max_code as f32,
            slope,
            floor: (1.0 + t.recip()) * error * error + 1.0,
        })
    }

    /// No point with a key up to `key` has a greater squared code distance.
    #[inline(always)]
    pub fn limit(&self, key: T) -> i32 {
        (key.widen() * self.slope + self.floor) as i32
    }

    /// Writes a query's codes, two columns a word, and returns their squared length.
    #[inline(always)]
    pub fn quantize_query(&self, query: &[T], codes: &mut [i16]) -> i32 {
        let mut squares = 0;
        for ((code, &x), &center) in codes.iter_mut().zip(query).zip(&self.center) {
            let steps = ((x - center) * self.scale).widen() as f32;
            *code = (steps.min(self.max_code).max(-self.max_code) + ROUNDER).to_bits() as i16;
            squares += i32::from(*code) * i32::from(*code);
        }
        squares
    }

    /// Quantizes the columns of a leaf or a node, two columns a word. Each has two runs of lanes.
    #[inline(always)]
    pub fn quantize_columns<S: Simd>(
        &self,
        simd: S,
        columns: &[[[T; LANES]; 2]],
        words: &mut [[[i32; LANES]; 2]],
    ) {
        let (centers, grid) = (&self.center[..columns.len()], (self.scale, self.max_code));
        for (pair, word) in words.iter_mut().enumerate() {
            let (first, second) = (2 * pair, (2 * pair + 1).min(columns.len() - 1));
            // An odd last column pairs with zeros.
            let kept = if first == second { 0 } else { -1 };
            for run in 0..2 {
                let low = Self::quantize(simd, &columns[first][run], centers[first], grid) & 0xffff;
                let high = Self::quantize(simd, &columns[second][run], centers[second], grid) << 16;
                (low | high & kept).store_slice(&mut word[run]);
            }
        }
    }

    /// The codes, in the low half of each lane.
    #[inline(always)]
    fn quantize<S: Simd>(
        simd: S,
        values: &[T; LANES],
        center: T,
        (scale, max_code): (T, f32),
    ) -> i32x16<S> {
        let mut steps = [0.0; LANES];
        for (steps, &x) in steps.iter_mut().zip(values) {
            *steps = ((x - center) * scale).widen() as f32;
        }
        (f32x16::from_slice(simd, &steps)
            .min(max_code)
            .max(-max_code)
            + ROUNDER)
            .bitcast()
    }
}

/// Whether the prefilter pays on tiles of this many `queries`. It needs an instruction that
/// multiplies pairs of 16-bit integers, enough columns that distances are the main cost, and enough
/// queries to share the quantizing of each leaf.
pub(in crate::cpu) fn saves_time(token: Token, columns: usize, queries: usize) -> bool {
    token.set() != InstructionSet::Fallback && columns >= 6 && queries >= 16
}

/// Adds to each lane of `sums` the two products of its codes in `a` and `b`.
#[inline(always)]
pub(super) fn add_products<S: Simd>(sums: i32x16<S>, a: i16x32<S>, b: i16x32<S>) -> i32x16<S> {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::*;
        fearless_simd::kernel!(
            #[inline(always)]
            fn wide(avx512: Avx512, sums: __m512i, a: __m512i, b: __m512i) -> __m512i {
                // No sum can saturate. This form is used as LLVM splits the plain one in two.
                _mm512_dpwssds_epi32(sums, a, b)
            }
        );
        fearless_simd::kernel!(
            #[inline(always)]
            fn half(avx2: Avx2, a: __m256i, b: __m256i) -> __m256i {
                _mm256_madd_epi16(a, b)
            }
        );
        let simd = sums.simd;
        if let Some(avx512) = simd.level().as_avx512() {
            return wide(avx512, sums.into(), a.into(), b.into()).simd_into(simd);
        } else if let Some(avx2) = simd.level().as_avx2() {
            let (a, b) = (a.split(), b.split());
            let low = fearless_simd::i32x8::simd_from(simd, half(avx2, a.0.into(), b.0.into()));
            let high = fearless_simd::i32x8::simd_from(simd, half(avx2, a.1.into(), b.1.into()));
            return sums + low.combine(high);
        }
    }
    #[cfg(target_arch = "aarch64")]
    if let Some(neon) = sums.simd.level().as_neon() {
        use std::arch::aarch64::*;

        use fearless_simd::{i16x8, i32x4};
        fearless_simd::kernel!(
            #[inline(always)]
            fn quarter(neon: Neon, a: int16x8_t, b: int16x8_t) -> int32x4_t {
                vpaddq_s32(
                    vmull_s16(vget_low_s16(a), vget_low_s16(b)),
                    vmull_high_s16(a, b),
                )
            }
        );
        let mut products = [0; LANES];
        for (part, products) in products.chunks_exact_mut(4).enumerate() {
            let of = |codes: &i16x32<S>| {
                i16x8::from_slice(neon, &codes.as_slice()[8 * part..][..8]).into()
            };
            i32x4::simd_from(neon, quarter(neon, of(&a), of(&b))).store_slice(products);
        }
        return sums + i32x16::from_slice(sums.simd, &products);
    }
    let (a, b): (i32x16<S>, i32x16<S>) = (a.bitcast(), b.bitcast());
    sums + (a << 16 >> 16) * (b << 16 >> 16) + (a >> 16) * (b >> 16)
}
