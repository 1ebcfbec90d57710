//! Quantizes whole rows to 8-bit codes with a scale each, and bounds the error of doing so.
//!
//! `docs/filter.md` has the proof. All values here are relative to a [`Frame`], and in f32.

use fearless_simd::{f32x16, i32x16, prelude::*};

use crate::support::float::{FloatExt, ROUNDER, Real};
use crate::support::simd::is_narrow;

pub(super) const LANES: usize = 16;
/// The codes in a word.
pub(super) const PACKED: usize = 4;
pub(super) const MAX_QUERY_CODE: i32 = 127;
/// The share by which the terms of the test are widened, which covers its own rounding.
const SLACK: f32 = 1.0 / (1 << 18) as f32;
/// A row with a larger value is not quantized, and always passes.
const MAX_VALUE: f32 = (1u64 << 40) as f32;
/// A smaller row gets the scale of this value, so that no product underflows.
const MIN_VALUE: f32 = 1.0 / (1 << 30) as f32;
/// The queries whose median is the centre.
const SAMPLE: usize = 31;

/// The largest code of a point. It is stored with this plus 1 added, so that it is not negative.
/// Without AVX-512 two products must fit 16 bits, which leaves a point only 7 bits.
#[inline(always)]
pub(super) const fn max_point_code<S: Simd>() -> i32 {
    if is_narrow::<S>() { 63 } else { 127 }
}

/// A shift and a scale that bring typical coordinates near 1.
pub(super) struct Frame<T> {
    center: Vec<T>,
    scale: T,
}

/// What the test needs of 16 quantized rows.
pub(super) struct Quantized<S: Simd> {
    /// The value of code 1.
    pub step: f32x16<S>,
    /// The squared length of the row that the codes stand for. It is minus infinity for a row that
    /// was not quantized.
    pub squares: f32x16<S>,
    /// A bound on the distance from that row to the true one.
    pub error: f32x16<S>,
    pub code_sum: i32x16<S>,
}

impl<T: Real> Frame<T> {
    /// A frame that suits these packed queries. Medians keep outliers from spoiling it.
    pub fn fit(queries: &[T], columns: usize) -> Self {
        let count = queries.len() / columns;
        let sample = Vec::from_iter(
            queries
                .chunks_exact(columns)
                .step_by(count.div_ceil(SAMPLE)),
        );
        let median = |value: &dyn Fn(&[T]) -> T| {
            let mut values = Vec::from_iter(sample.iter().map(|row| value(row).widen()));
            T::narrow(
                *values
                    .select_nth_unstable_by(sample.len() / 2, f64::total_cmp)
                    .1,
            )
        };
        let center = Vec::from_iter((0..columns).map(|column| median(&|row| row[column])));
        let extent = median(&|row| {
            (row.iter().zip(&center)).fold(T::ZERO, |most, (&x, &c)| most.max((x - c).abs()))
        });
        let (one, usable) = (T::from_count(1), T::SMALLEST_NORMAL..T::INF);
        let scale = Some(one / extent).filter(|scale| usable.contains(scale));
        Self {
            center,
            scale: scale.unwrap_or(one),
        }
    }

    /// Quantizes 16 rows, given the lanes of each `column`, and hands each word to `store`: four
    /// columns' codes of at most `max_code`, each in a byte with `offset` added.
    #[inline(always)]
    pub fn quantize<'a, S: Simd>(
        &self,
        simd: S,
        column: impl Fn(usize) -> &'a [T; LANES],
        (max_code, offset): (i32, i32),
        mut store: impl FnMut(usize, i32x16<S>),
    ) -> Quantized<S> {
        let (columns, zero) = (self.center.len(), f32x16::splat(simd, 0.0));
        let mut most = f32x16::splat(simd, MIN_VALUE);
        for (number, &center) in self.center.iter().enumerate() {
            most = most.max(self.relative(simd, column(number), center).abs());
        }
        let is_tame = most.simd_le(MAX_VALUE);
        let step = is_tame.select(most / max_code as f32, zero + 1.0);
        let inverse = (zero + 1.0) / step;
        let (mut residuals, mut squares, mut code_sum) =
            (zero, i32x16::splat(simd, 0), i32x16::splat(simd, 0));
        for word in 0..columns.div_ceil(PACKED) {
            let mut packed = i32x16::splat(simd, 0);
            for byte in 0..PACKED {
                let number = word * PACKED + byte;
                let x = match self.center.get(number) {
                    Some(&center) => {
                        is_tame.select(self.relative(simd, column(number), center), zero)
                    }
                    None => zero,
                };
                let rounded = x * inverse + ROUNDER;
                let residual = (rounded - ROUNDER).mul_add_precise(-step, x);
                let bits: i32x16<S> = rounded.bitcast();
                let code = bits - ROUNDER.to_bits() as i32;
                residuals = residual.mul_add(residual, residuals);
                (squares, code_sum) = (squares + code * code, code_sum + code);
                packed |= ((code + offset) & 0xff) << (8 * byte as u32);
            }
            store(word, packed);
        }
        let squares = squares.to_float::<f32x16<S>>() * step * step;
        let error = residuals.sqrt() * 1.001 + squares.sqrt() * (SLACK / 4.0) + MAX_VALUE.recip();
        let squares = is_tame.select(squares, zero - f32::INFINITY);
        Quantized {
            step,
            squares,
            error,
            code_sum,
        }
    }

    #[inline(always)]
    fn relative<S: Simd>(&self, simd: S, values: &[T; LANES], center: T) -> f32x16<S> {
        let mut relative = [0.0; LANES];
        for (relative, &x) in relative.iter_mut().zip(values) {
            *relative = ((x - center) * self.scale).widen() as f32;
        }
        f32x16::from_slice(simd, &relative)
    }

    /// For a query with these `squares` and this `error`: how far a quantized point may be from it,
    /// beyond the point's own error, and the least score of a point whose key is at most `key`.
    #[inline(always)]
    pub fn limits(&self, key: T, squares: f32, error: f32) -> (f32, f32) {
        let underflow = self.center.len() as f64 * T::SMALLEST_NORMAL.widen();
        let distance = (key.widen() + underflow).sqrt() * 1.001 * self.scale.widen();
        match distance as f32 + error {
            reach if reach < 1024.0 * MAX_VALUE => (reach, -bias(reach, squares)),
            _ => (0.0, f32::NEG_INFINITY),
        }
    }
}

/// Half of `length` squared less `squares`, widened. It takes a float or a vector.
#[inline(always)]
pub(super) fn bias<V>(length: V, squares: V) -> V
where
    V: Copy
        + std::ops::Mul<Output = V>
        + std::ops::Mul<f32, Output = V>
        + std::ops::Sub<Output = V>,
{
    length * length * (0.5 + 0.5 * SLACK) - squares * (0.5 - 0.5 * SLACK)
}

/// Adds to each lane of `sums` the four products of its bytes, unsigned in `points` and signed in
/// `query`.
#[inline(always)]
pub(super) fn add_products<S: Simd>(
    simd: S,
    sums: S::i32s,
    points: S::i32s,
    query: S::i32s,
) -> S::i32s {
    macro_rules! natively {
        ($token:expr, $vector:ident, $kernel:ident) => {
            if let Some(token) = $token {
                let native = |vector: S::i32s| {
                    fearless_simd::$vector::from_slice(token, vector.as_slice()).into()
                };
                let total = $kernel(token, native(sums), native(points), native(query));
                return S::i32s::from_slice(
                    simd,
                    fearless_simd::$vector::simd_from(token, total).as_slice(),
                );
            }
        };
    }
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::*;
        fearless_simd::kernel!(
            #[inline(always)]
            fn wide(avx512: Avx512, sums: __m512i, points: __m512i, query: __m512i) -> __m512i {
                _mm512_dpbusd_epi32(sums, points, query)
            }
        );
        fearless_simd::kernel!(
            #[inline(always)]
            fn half(avx2: Avx2, sums: __m256i, points: __m256i, query: __m256i) -> __m256i {
                let pairs = _mm256_maddubs_epi16(points, query);
                _mm256_add_epi32(sums, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)))
            }
        );
        natively!(simd.level().as_avx512(), i32x16, wide);
        natively!(simd.level().as_avx2(), i32x8, half);
    }
    #[cfg(target_arch = "aarch64")]
    {
        use std::arch::aarch64::*;
        fearless_simd::kernel!(
            #[inline(always)]
            fn quarter(
                neon: Neon,
                sums: int32x4_t,
                points: int32x4_t,
                query: int32x4_t,
            ) -> int32x4_t {
                let (points, query) = (vreinterpretq_s8_s32(points), vreinterpretq_s8_s32(query));
                let low = vmull_s8(vget_low_s8(points), vget_low_s8(query));
                vpadalq_s16(sums, vpaddq_s16(low, vmull_high_s8(points, query)))
            }
        );
        natively!(simd.level().as_neon(), i32x4, quarter);
    }
    let product = |byte: u32| ((points >> (8 * byte)) & 0xff) * (query << (24 - 8 * byte) >> 24);
    sums + product(0) + product(1) + product(2) + product(3)
}
