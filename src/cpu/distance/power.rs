//! Bounds on a p-norm in vectors, which spare nearly all of its exact, scalar powers.
//!
//! The norm is the largest difference times `(sum of (difference / largest)^p)^(1 / p)`. That factor
//! is computed in f32, with short series for the logarithm and the exponential. An error of a term's
//! logarithm is multiplied by p and divided by it again, so the factor's error does not grow with p.

use crate::support::float::{ROUNDER, Real};

/// Up to this whole p, a power is a product.
const MAX_MULTIPLIED: f64 = 8.0;
/// Beyond this p the factor is 1 to within rounding.
const MAX_P: f64 = 1e9;
/// A smaller power of two counts as this one, beside a largest term of 1.
const MIN_EXPONENT: f32 = -100.0;

/// For each lane, bounds on its norm over the `largest` of its `differences(column)`. They are
/// finite even where that is 0 or infinite.
#[inline(always)]
pub(super) fn factor_bounds<T: Real, const N: usize>(
    p: f64,
    columns: usize,
    largest: &[T; N],
    differences: impl Fn(usize) -> [T; N],
) -> [[f32; N]; 2] {
    let (is_whole, rounded) = (
        p <= MAX_MULTIPLIED && f64::from(p as u8) == p,
        p.min(MAX_P) as f32,
    );
    let mut sums = [0.0; N];
    for column in 0..columns {
        let (differences, mut ratios) = (differences(column), [0.0; N]);
        for lane in 0..N {
            // The minimum turns the NaN of 0 / 0 into 1.
            let ratio = (differences[lane] / largest[lane]).widen() as f32;
            ratios[lane] = if ratio < 1.0 { ratio } else { 1.0 };
        }
        let mut terms = ratios;
        if is_whole {
            for _ in 1..p as u8 {
                (0..N).for_each(|lane| terms[lane] *= ratios[lane]);
            }
        } else {
            for term in &mut terms {
                *term = exp2(rounded * log2(*term));
            }
        }
        (0..N).for_each(|lane| sums[lane] += terms[lane]);
    }
    // Each addition rounds once. All else comes to under 50 roundings.
    let margin = (columns + 256) as f32 * f32::EPSILON;
    let mut bounds = [[0.0; N]; 2];
    for (lane, sum) in sums.into_iter().enumerate() {
        let factor = exp2(log2(sum) / rounded);
        (bounds[0][lane], bounds[1][lane]) = (factor * (1.0 - margin), factor * (1.0 + margin));
    }
    bounds
}

/// Within 3e-7 of the logarithm, relatively. It gives about -127 for 0.
#[inline(always)]
fn log2(x: f32) -> f32 {
    use std::f32::consts::{FRAC_1_SQRT_2, LOG2_E};
    let exponent = (x.to_bits() as i32).wrapping_sub(FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let mantissa = f32::from_bits(x.to_bits().wrapping_sub((exponent << 23) as u32));
    let t = (mantissa - 1.0) / (mantissa + 1.0);
    let square = t * t;
    let series = 1.0 + square * (1.0 / 3.0 + square * (1.0 / 5.0 + square * (1.0 / 7.0)));
    exponent as f32 + 2.0 * LOG2_E * t * series
}

/// Within 4e-7 of the power, relatively, for exponents from `MIN_EXPONENT` to 100.
#[inline(always)]
fn exp2(exponent: f32) -> f32 {
    let exponent = if exponent > MIN_EXPONENT {
        exponent
    } else {
        MIN_EXPONENT
    };
    let whole = exponent + ROUNDER;
    let x = (exponent - (whole - ROUNDER)) * std::f32::consts::LN_2;
    let tail = 1.0 / 24.0 + x * (1.0 / 120.0 + x * (1.0 / 720.0));
    let series = 1.0 + x * (1.0 + x * (0.5 + x * (1.0 / 6.0 + x * tail)));
    f32::from_bits(series.to_bits().wrapping_add(whole.to_bits() << 23))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::metric::Formula;
    use crate::tests::Random;

    #[test]
    fn the_bounds_enclose_the_norm_tightly() {
        let mut random = Random(1);
        for case in 0..3000 {
            let p = [3.0, 8.0, 1.0 + random.magnitude(1e-9, 1e12)][case % 3];
            let (columns, least) = (
                random.magnitude(1.0, 4096.0) as usize,
                random.magnitude(1e-40, 1.0),
            );
            let mut values = Vec::from_iter((1..columns).map(|_| random.magnitude(least, 1.0)));
            values.push(1.0);
            let exact = Formula::Power(p).key(values.iter().copied());
            let [[low], [high]] = factor_bounds(p, columns, &[1.0], |column| [values[column]]);
            let (room, middle) = (f64::from(high - low), f64::from(low.midpoint(high)));
            assert!(
                (exact - middle).abs() < room / 4.0 && room < 2e-3 * exact,
                "p = {p}, {columns} columns"
            );
        }
    }
}
