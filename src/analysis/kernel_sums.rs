//! Each query's sum of a kernel over the points, to a guaranteed tolerance, as a logarithm.
//!
//! ```text
//! meet the nearest boxes first, and add the kernel's values
//! from time to time: lower the limit to where all the weight together would add too little to matter
//! add a box whole if the kernel is nearly constant over it
//! ```
//!
//! 1. Half of the tolerance goes to the points beyond the limit, a quarter to whole boxes, and the
//!    rest to the exponential.
//! 2. An unbounded kernel is held relative to its value at the nearest point so far. The sum
//!    therefore never underflows, however far the query is from the points.

use std::f64::consts::{FRAC_PI_2, LOG2_E};
use std::ops::RangeInclusive;

use fearless_simd::{f64x8, prelude::*, u64x8};

use super::weights::Weights;
use crate::cpu::{Bounds, Join, LeafPair, Visitor};
use crate::metric::{Formula, Ruler};
use crate::support::error::Result;
use crate::support::float::{FloatExt, Real};
use crate::support::simd::{at_most, dispatch, extent, set_bits};
use crate::tree::{LEAF, Node};

/// From this relative tolerance on, a shorter series for the exponential is accurate enough.
const COARSE: f64 = 1e-7;

/// A function of x, the distance over the bandwidth. It is 1 at 0, and is not normalised.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kernel {
    /// exp(-x^2 / 2).
    Gaussian,
    /// 1 for x below 1, and else 0.
    Tophat,
    /// 1 - x^2 for x below 1.
    Epanechnikov,
    /// exp(-x).
    Exponential,
    /// 1 - x for x below 1.
    Linear,
    /// cos(pi x / 2) for x below 1.
    Cosine,
}

impl Kernel {
    fn is_bounded(self) -> bool {
        !matches!(self, Self::Gaussian | Self::Exponential)
    }

    /// A bounded kernel's value below 1. For an unbounded one, minus the logarithm of its value.
    #[inline(always)]
    fn at(self, x: f64) -> f64 {
        match self {
            Self::Gaussian => 0.5 * x * x,
            Self::Exponential => x,
            Self::Tophat => 1.0,
            Self::Epanechnikov => (1.0 - x) * (1.0 + x),
            Self::Linear => 1.0 - x,
            Self::Cosine => (FRAC_PI_2 * x).cos(),
        }
    }
}

pub(crate) struct KernelSums<'a> {
    pub kernel: Kernel,
    pub bandwidth: f64,
    pub rtol: f64,
    pub atol: f64,
    /// All are positive.
    pub weights: &'a Weights,
    /// Takes a row of the tree of queries, and the logarithm of its sum.
    pub write: &'a (dyn Fn(usize, f64) + Sync),
}

impl KernelSums<'_> {
    pub fn run<T: Real>(&self, join: Join<T>) -> Result<()> {
        let join = Join {
            nearest_first: !self.kernel.is_bounded(),
            ..join
        };
        let new = || Summer {
            sums: self,
            join,
            ruler: join.context.metric.ruler(),
            rows: &[],
            nearest: [T::INF; LEAF],
            shifts: [0.0; LEAF],
            totals: [[0.0; 8]; LEAF],
            scans: 0,
        };
        join.run(|| Ok(new()))
    }
}

struct Summer<'a, T: Real> {
    sums: &'a KernelSums<'a>,
    join: Join<'a, T>,
    ruler: Ruler,
    rows: &'a [u32],
    /// For each lane the least key so far. Its sum is exp(-shift) times that of its totals.
    nearest: [T; LEAF],
    shifts: [f64; LEAF],
    totals: [[f64; 8]; LEAF],
    scans: usize,
}

impl<T: Real> Summer<'_, T> {
    /// [`Kernel::at`] for a key.
    #[inline(always)]
    fn at(&self, key: T) -> f64 {
        let KernelSums {
            kernel, bandwidth, ..
        } = *self.sums;
        match (kernel, self.ruler.formula) {
            (Kernel::Gaussian, Formula::Euclidean) => key.widen() * (0.5 / bandwidth / bandwidth),
            _ => kernel.at(self.ruler.distance(key).widen() / bandwidth),
        }
    }

    /// [`Self::at`] for a row of keys. The commonest case has a loop of its own, which vectorises.
    #[inline(always)]
    fn at_each(&self, keys: &[T; LEAF]) -> [f64; LEAF] {
        let (mut values, scale) = ([0.0; LEAF], 0.5 / self.sums.bandwidth / self.sums.bandwidth);
        let slots = values.iter_mut().zip(keys);
        match (self.sums.kernel, self.ruler.formula) {
            (Kernel::Gaussian, Formula::Euclidean) => {
                slots.for_each(|(value, key)| *value = key.widen() * scale)
            }
            _ => slots.for_each(|(value, &key)| *value = self.at(key)),
        }
        values
    }

    /// Makes a lane's sum relative to the kernel at `key`, if that is its nearest so far.
    fn approach(&mut self, lane: usize, key: T) {
        if key < self.nearest[lane] {
            let shift = self.at(key);
            let factor = (shift - self.shifts[lane]).min(0.0).exp();
            self.totals[lane]
                .iter_mut()
                .for_each(|total| *total *= factor);
            (self.nearest[lane], self.shifts[lane]) = (key, shift);
        }
    }

    fn log_sum(&self, lane: usize) -> f64 {
        self.totals[lane].iter().sum::<f64>().ln() - self.shifts[lane]
    }

    fn lower_limits(&self, limits: &mut [T; LEAF]) {
        let sums = self.sums;
        let (relative, absolute) = (sums.rtol.max(f64::EPSILON).ln(), sums.atol.ln());
        let all = (2.0 * sums.weights.of_nodes.root()).ln();
        for (lane, limit) in limits.iter_mut().enumerate().take(self.rows.len()) {
            let exponent = (all - absolute.max(relative + self.log_sum(lane))).max(0.0);
            let x = if sums.kernel == Kernel::Gaussian {
                (2.0 * exponent).sqrt()
            } else {
                exponent
            };
            // The nearest point always counts, so that the logarithm is finite.
            let cutoff = self.join.context.finite_limit(x * sums.bandwidth * 1.0001);
            *limit = limit.min(cutoff.max(self.nearest[lane]));
        }
    }

    #[inline(always)]
    fn add_row<S: Simd>(
        &mut self,
        simd: S,
        lane: usize,
        keys: &[T; LEAF],
        weights: &[f64; LEAF],
        limit: T,
    ) {
        let (is_bounded, is_coarse) = (self.sums.kernel.is_bounded(), self.sums.rtol >= COARSE);
        if !is_bounded && at_most(simd, keys, self.nearest[lane]) != 0 {
            self.approach(lane, extent(simd, keys).0);
        }
        let mut values = self.at_each(keys);
        if is_bounded {
            for (value, &key) in values.iter_mut().zip(keys) {
                *value = if key <= limit { *value } else { 0.0 };
            }
        }
        let mut total = f64x8::from_slice(simd, &self.totals[lane]);
        for (values, weights) in values.chunks_exact(8).zip(weights.chunks_exact(8)) {
            let values = f64x8::from_slice(simd, values);
            let terms = match is_coarse {
                _ if is_bounded => values,
                true => exp::<S, 8>(-values + self.shifts[lane]),
                false => exp::<S, 14>(-values + self.shifts[lane]),
            };
            total = terms.mul_add(f64x8::from_slice(simd, weights), total);
        }
        total.store_slice(&mut self.totals[lane]);
    }
}

impl<T: Real> Visitor<T> for Summer<'_, T> {
    fn begin(&mut self, leaf: usize, limits: &mut [T; LEAF]) -> Option<RangeInclusive<f64>> {
        let queries = self.join.queries();
        self.rows = &queries.rows[Node::leaf(leaf).positions(queries.points)];
        (self.nearest, self.shifts, self.totals, self.scans) =
            ([T::INF; LEAF], [0.0; LEAF], [[0.0; 8]; LEAF], 0);
        limits.fill(match self.sums.kernel.is_bounded() {
            true => self
                .join
                .context
                .finite_limit(self.sums.bandwidth.next_down()),
            false => T::LARGEST,
        });
        None
    }

    fn accept(&mut self, node: Node, bounds: Bounds<T>, lanes: u32, limits: &mut [T; LEAF]) -> u32 {
        let (is_bounded, weight) = (
            self.sums.kernel.is_bounded(),
            self.sums.weights.of_nodes[node],
        );
        if bounds.max_key > if is_bounded { limits[0] } else { T::LARGEST } {
            return lanes;
        }
        let (near, far) = (self.at(bounds.min_key), self.at(bounds.max_key));
        let spread = if is_bounded {
            near / far - 1.0
        } else {
            far - near
        };
        if spread.is_nan() || spread > self.sums.rtol.min(1.0) / 4.0 {
            return lanes;
        }
        for lane in set_bits(lanes) {
            if !is_bounded {
                self.approach(lane, bounds.min_key);
            }
            self.totals[lane][0] += weight
                * if is_bounded {
                    far
                } else {
                    (self.shifts[lane] - far).exp()
                };
        }
        0
    }

    fn scan(&mut self, pair: &LeafPair<T>, limits: &mut [T; LEAF]) {
        let weights = &self.sums.weights.of_leaves[pair.leaf];
        dispatch!(self.join.context.token, simd => {
            for (lane, keys) in pair.rows() {
                if at_most(simd, keys, limits[lane]) != 0 {
                    self.add_row(simd, lane, keys, weights, limits[lane]);
                }
            }
        });
        self.scans += 1;
        if !self.sums.kernel.is_bounded()
            && (self.scans.is_power_of_two() || self.scans.is_multiple_of(128))
        {
            self.lower_limits(limits);
        }
    }

    fn end(&mut self) {
        for (lane, &row) in self.rows.iter().enumerate() {
            (self.sums.write)(row as usize, self.log_sum(lane));
        }
    }
}

/// exp(x) for x up to 0, as a power of two times `TERMS` terms of the series. Its relative error is
/// below 1e-8 with 8 terms, and a few roundings with 14. Below -700 it stays at exp(-700).
#[inline(always)]
fn exp<S: Simd, const TERMS: usize>(x: f64x8<S>) -> f64x8<S> {
    /// Adding it rounds to an integer, which the low bits then hold.
    const ROUNDER: f64 = (3u64 << 51) as f64;
    /// ln 2 in two parts. The first ends in zeros, so its product with the exponent is exact.
    const LN_2: [f64; 2] = [0.693_145_751_953_125, 1.428_606_820_309_417_3e-6];
    const SERIES: [f64; 14] = {
        let (mut series, mut term) = ([1.0; 14], 1);
        while term < 14 {
            series[term] = series[term - 1] / term as f64;
            term += 1;
        }
        series
    };
    let x = x.simd_gt(-700.0).select(x, f64x8::splat(x.simd, -700.0));
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let exponent = rounded - ROUNDER;
    let rest = exponent.mul_add(-LN_2[1], exponent.mul_add(-LN_2[0], x));
    let mut sum = f64x8::splat(x.simd, SERIES[TERMS - 1]);
    for &coefficient in SERIES[..TERMS - 1].iter().rev() {
        sum = sum.mul_add(rest, coefficient);
    }
    let (sum, exponent): (u64x8<S>, u64x8<S>) = (sum.bitcast(), rounded.bitcast());
    (sum + (exponent << 52)).bitcast()
}
