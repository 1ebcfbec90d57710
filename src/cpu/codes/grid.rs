//! Turns coordinates into codes, and a radius into the limit of the kernel's sums.

use fearless_simd::{f32x16, i32x16, prelude::*, u32x16};

use super::kernel::{Line, PAIRS, Sums};
use crate::support::float::{FloatExt, ROUNDER, Real};
use crate::tree::LeafColumn;

/// The values that are encoded at once.
pub(in crate::cpu) const RUN: usize = 16;
/// The factor that covers the rounding of a sum of up to 4,096 squares, and of a few steps more.
const MARGIN: f32 = 1.001;
/// Covers the rounding of `scale * (x - center)` in up to 4,096 columns, in steps.
const SHIFT_ERROR: f32 = 0.01;

/// A grid that is equally fine in all columns.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct Grid<'a, T> {
    pub center: &'a [T],
    /// Steps in a unit of the coordinates. It comes from [`Self::usable_scale`].
    pub scale: T,
    /// The largest code, and the offset with which a point's codes are stored.
    pub max_code: i32,
}

/// The codes of [`RUN`] columns of one query, or of one column of as many queries.
pub(in crate::cpu) struct QueryCodes<S: Simd> {
    /// The low byte of each lane is what the kernel multiplies.
    pub negated: i32x16<S>,
    /// Each column's part of twice the query's bias.
    pub doubled_bias: i32x16<S>,
    pub residuals: f32x16<S>,
}

impl<T: Real> Grid<'_, T> {
    /// The nearest scale under which a difference that overflows is clamped as its exact value would be.
    pub fn usable_scale(wanted: f64) -> T {
        let least = T::SMALLEST_NORMAL.widen().sqrt();
        T::narrow(wanted.max(least).min(least.recip()))
    }

    /// Encodes a leaf's columns as its `words` and its `biases`. Returns a bound on the distance from any
    /// point's codes to its clamped coordinates, in steps.
    #[inline(always)]
    pub fn encode_leaf<S: Simd, const FORM: usize>(
        &self,
        simd: S,
        leaf: &[LeafColumn<T>],
        words: &mut [[Line; FORM]],
        biases: &mut [Line; FORM],
    ) -> f32 {
        let mut squares = [i32x16::splat(simd, 0); 2];
        let mut errors = [f32x16::splat(simd, 0.0); 2];
        for (number, word) in words.iter_mut().enumerate() {
            // A column that a word lacks has the code 0, as it has in a query.
            let mut bytes = [i32x16::splat(simd, self.max_code.wrapping_mul(0x0101_0101)); 2];
            for byte in 0..2 * FORM {
                let column = 2 * FORM * number + byte;
                let Some(values) = leaf.get(column) else {
                    break;
                };
                let center = [self.center[column]; RUN];
                for (half, values) in values.as_chunks().0.iter().enumerate() {
                    let steps = self.steps(simd, values, &center, self.range());
                    let rounded = steps + ROUNDER;
                    let residuals = steps - (rounded - ROUNDER);
                    let codes = integers(rounded);
                    errors[half] = residuals.mul_add(residuals, errors[half]);
                    squares[half] += codes * codes;
                    bytes[half] += codes << (8 * byte as u32);
                }
            }
            Sums::from_halves(bytes).store(word);
        }
        Sums::from_halves([(squares[0] + 1) >> 1, (squares[1] + 1) >> 1]).store(biases);
        code_error(errors[0].max(errors[1]).reduce_max())
    }

    /// Encodes the columns of a query from `first` on.
    #[inline(always)]
    pub fn encode_query<S: Simd>(&self, simd: S, first: usize, values: &[T; RUN]) -> QueryCodes<S> {
        let center = &self.center[first..].as_chunks().0[0];
        self.query_codes(self.steps(simd, values, center, self.range()))
    }

    /// Encodes one `column` of several queries, with codes in a `range` of their own. No point may be
    /// clamped on a side where that is wider than the points'.
    #[inline(always)]
    pub fn encode_lanes<S: Simd>(
        &self,
        simd: S,
        column: usize,
        values: &[T; RUN],
        range: [f32; 2],
    ) -> QueryCodes<S> {
        self.query_codes(self.steps(simd, values, &[self.center[column]; RUN], range))
    }

    #[inline(always)]
    fn query_codes<S: Simd>(&self, steps: f32x16<S>) -> QueryCodes<S> {
        let rounded = steps + ROUNDER;
        let codes = integers(rounded);
        QueryCodes {
            negated: -codes,
            doubled_bias: codes * (codes + 2 * self.max_code),
            residuals: steps - (rounded - ROUNDER),
        }
    }

    #[inline(always)]
    fn range(&self) -> [f32; 2] {
        [-self.max_code as f32, self.max_code as f32]
    }

    #[inline(always)]
    fn steps<S: Simd>(
        &self,
        simd: S,
        values: &[T; RUN],
        center: &[T; RUN],
        [least, greatest]: [f32; 2],
    ) -> f32x16<S> {
        let mut steps = [0.0; RUN];
        for lane in 0..RUN {
            steps[lane] = ((values[lane] - center[lane]) * self.scale).widen() as f32;
        }
        f32x16::from_slice(simd, &steps).min(greatest).max(least)
    }
}

/// The integers that `ROUNDER` has been added to.
#[inline(always)]
fn integers<S: Simd>(rounded: f32x16<S>) -> i32x16<S> {
    rounded.bitcast::<i32x16<S>>() - ROUNDER.to_bits() as i32
}

/// A query's bias, from the sum of [`QueryCodes::doubled_bias`].
#[inline(always)]
pub(in crate::cpu) fn query_bias(doubled: i32) -> i32 {
    (doubled + 1) >> 1
}

/// The bound on a code's error, from the sum of its squared residuals.
#[inline(always)]
pub(in crate::cpu) fn code_error(squares: f32) -> f32 {
    squares.sqrt() * MARGIN + SHIFT_ERROR
}

/// A distance that no pair with at most this `key` exceeds.
#[inline(always)]
pub(in crate::cpu) fn reach<T: Real>(key: T, columns: usize) -> T {
    (key + T::from_count(columns) * T::SMALLEST_NORMAL).sqrt() * T::narrow(MARGIN.into())
}

/// The greatest sum of a pair whose codes are at most `steps` apart.
#[inline(always)]
pub(in crate::cpu) fn limit<S: Simd, const FORM: usize>(steps: f32x16<S>) -> i32x16<S> {
    let greatest = match FORM {
        PAIRS => f32::from(u16::MAX),
        _ => (1 << 30) as f32,
    };
    (steps * steps)
        .mul_add(0.500_001, 1.001)
        .min(greatest)
        .to_int()
}

/// A query's word, from its 2 or 4 [negated](QueryCodes::negated) codes. A pair comes twice.
#[inline(always)]
pub(in crate::cpu) fn query_word(negated: &[i32]) -> i32 {
    i32::from_le_bytes(std::array::from_fn(|byte| {
        negated[byte % negated.len()] as u8
    }))
}

/// [`query_word`] of a pair in each lane.
#[inline(always)]
pub(in crate::cpu) fn pair_words<S: Simd>(first: i32x16<S>, second: i32x16<S>) -> i32x16<S> {
    let high = second << 24 | (first & 0xff) << 16;
    high | (high.bitcast::<u32x16<S>>() >> 16).bitcast::<i32x16<S>>()
}
