//! Keys under any p-norm, in an open or a periodic box.
//!
//! ```text
//! for each column:
//!     d = |point - query|, or to a box the least or greatest such difference
//!     if the column is periodic: d = min(d, side - d)
//!     key = key + d * d, key + d or max(key, d), for p = 2, 1 or infinity
//! ```
//!
//! Any other p needs powers, which are slow and scalar. So it first rules out lanes in vectors:
//!
//! 1. by the largest difference, which is a lower bound under every p;
//! 2. by p rounded up to a few binary digits. That norm is no greater, and needs only products and
//!    square roots.

use fearless_simd::prelude::*;

use super::interface::Distance;
use crate::metric::{Formula, Metric};
use crate::support::float::{FloatExt, Real};
use crate::support::simd::{at_most, vectorized};
use crate::tree::{BoxColumn, LEAF, LeafColumn, WIDTH};

/// The binary digits of p after the point that the vector test uses.
const FRACTION_BITS: u32 = 6;
/// The largest p that is tested by products.
const MAX_MULTIPLIED: f64 = 32.0;

/// The gap between 1 and the next float.
fn epsilon<T>() -> f64 {
    match size_of::<T>() {
        4 => f32::EPSILON.into(),
        _ => f64::EPSILON,
    }
}

/// A power rounds more than once and is not monotone, so bounds on it are widened by this share.
fn slack<T>() -> f64 {
    (8.0 * epsilon::<T>()).max(1e-11)
}

#[derive(Clone, Copy)]
pub(in crate::cpu) struct Minkowski<'a> {
    columns: usize,
    formula: Formula,
    sides: &'a [f64],
}

impl<'a> Minkowski<'a> {
    pub fn new(metric: &'a Metric, columns: usize) -> Self {
        Self {
            columns,
            formula: metric.formula(),
            sides: metric.box_sides(),
        }
    }

    /// The same norm with no periodic box, for pairs that are known not to wrap.
    pub fn open(self) -> Self {
        Self { sides: &[], ..self }
    }

    /// The absolute difference in one column alone. It takes slices that start at that column.
    pub fn of_column(metric: &'a Metric, column: usize) -> Self {
        Self {
            columns: 1,
            formula: Formula::Chebyshev,
            sides: metric.box_sides().get(column..).unwrap_or_default(),
        }
    }

    /// The difference the shorter way round, if the column is periodic. `direct` is the difference
    /// without crossing a wall, and `side - opposite` the one that crosses.
    #[inline(always)]
    fn wrap<S: Simd, T: Real>(
        self,
        column: usize,
        direct: T::Vector<S>,
        opposite: T::Vector<S>,
    ) -> T::Vector<S> {
        match self.sides.get(column) {
            Some(&side) if side > 0.0 => direct.min(-opposite + T::narrow(side)).abs(),
            _ => direct,
        }
    }

    /// The keys of a leaf's points. One above `threshold` may come back as infinity.
    #[inline(never)]
    pub fn point_keys<S: Simd, T: Real>(
        self,
        simd: S,
        leaf: &[LeafColumn<T>],
        query: &[T],
        threshold: T,
    ) -> [T; LEAF] {
        vectorized!(
            simd,
            self.accumulate(
                simd,
                threshold,
                |_| 1.0,
                #[inline(always)]
                |column, lane| {
                    let points = &leaf[column][lane..][..T::Vector::<S>::LEN];
                    let direct = (T::Vector::<S>::from_slice(simd, points) - query[column]).abs();
                    self.wrap::<S, T>(column, direct, direct)
                }
            )
        )
    }

    /// For each box a lower bound on the keys between its points and those from `low` to `high`, or
    /// with `MAX` an upper bound. One above `threshold` may come back as infinity.
    #[inline(never)]
    pub fn box_keys<S: Simd, T: Real, const MAX: bool>(
        self,
        simd: S,
        boxes: &[BoxColumn<T>],
        [low, high]: [&[T]; 2],
        threshold: T,
    ) -> [T; WIDTH] {
        let factor = |lane: usize| match MAX {
            true => 1.0 + slack::<T>(),
            // A box of identical points gets their exact key, so that ties can prune it.
            false if low == high && boxes.iter().all(|[lows, highs]| lows[lane] == highs[lane]) => {
                1.0
            }
            false => 1.0 - slack::<T>(),
        };
        vectorized!(
            simd,
            self.accumulate(
                simd,
                threshold,
                factor,
                #[inline(always)]
                |column, lane| {
                    let [lows, highs] = &boxes[column];
                    let other = [low[column], high[column]];
                    let (min, max) = differences_to(simd, [&lows[lane..], &highs[lane..]], other);
                    match self.sides.get(column) {
                        _ if !MAX => self.wrap::<S, T>(column, min, max),
                        Some(&side) if side > 0.0 => {
                            (self.wrap::<S, T>(column, max, min)).min(T::narrow(side / 2.0))
                        }
                        _ => max,
                    }
                }
            )
        )
    }

    /// For each of a leaf's points, a lower bound on its keys to the points in one child's box.
    #[inline(always)]
    pub fn keys_to_box<S: Simd, T: Real>(
        self,
        simd: S,
        leaf: &[LeafColumn<T>],
        (boxes, child): (&[BoxColumn<T>], usize),
        threshold: T,
    ) -> [T; LEAF] {
        self.accumulate(
            simd,
            threshold,
            |_| 1.0 - slack::<T>(),
            #[inline(always)]
            |column, lane| {
                let (points, [lows, highs]) = (&leaf[column][lane..], &boxes[column]);
                let (min, max) = differences_to(simd, [points; 2], [lows[child], highs[child]]);
                self.wrap::<S, T>(column, min, max)
            },
        )
    }

    /// The keys of `N` lanes, given `differences(column, first lane)`. A key computed with powers
    /// is multiplied by its lane's `factor`.
    #[inline(always)]
    fn accumulate<S: Simd, T: Real, const N: usize>(
        self,
        simd: S,
        threshold: T,
        factor: impl Fn(usize) -> f64,
        differences: impl Fn(usize, usize) -> T::Vector<S>,
    ) -> [T; N] {
        let lanes = T::Vector::<S>::LEN;
        let mut keys = [T::ZERO; N];
        // Up to four vectors go through the columns together, and share the branches in each.
        let parts = (N / lanes).min(4);
        for (group, keys) in keys.chunks_exact_mut(parts * lanes).enumerate() {
            let mut sums = [T::Vector::<S>::splat(simd, T::ZERO); 4];
            for column in 0..self.columns {
                let mut gaps = sums;
                for (part, gap) in gaps[..parts].iter_mut().enumerate() {
                    *gap = differences(column, (group * parts + part) * lanes);
                }
                for (sum, gap) in sums[..parts].iter_mut().zip(gaps) {
                    *sum = match self.formula {
                        Formula::Manhattan => *sum + gap,
                        Formula::Chebyshev | Formula::Power(_) => sum.max(gap),
                        _ => gap.mul_add_precise(gap, *sum),
                    };
                }
            }
            for (sum, keys) in sums.iter().zip(keys.chunks_exact_mut(lanes)) {
                sum.store_slice(keys);
            }
        }
        if let Formula::Power(p) = self.formula {
            let remaining = at_most(simd, &keys, threshold)
                & self.may_be_within::<S, T, N>(simd, p, threshold, &differences);
            for (lane, key) in keys.iter_mut().enumerate() {
                if remaining >> lane & 1 == 0 {
                    *key = T::INF;
                } else {
                    let of_lane =
                        |column| differences(column, lane / lanes * lanes).as_slice()[lane % lanes];
                    let power = self.formula.key((0..self.columns).map(of_lane));
                    *key = key.max(T::narrow(power.widen() * factor(lane)));
                }
            }
        }
        keys
    }

    /// A bit for each lane that a p just above does not rule out.
    #[inline(always)]
    fn may_be_within<S: Simd, T: Real, const N: usize>(
        self,
        simd: S,
        p: f64,
        threshold: T,
        differences: impl Fn(usize, usize) -> T::Vector<S>,
    ) -> u32 {
        if p > MAX_MULTIPLIED || !(T::SMALLEST_NORMAL..T::INF).contains(&threshold) {
            return u32::MAX;
        }
        let (lanes, scale) = (T::Vector::<S>::LEN, T::from_count(1) / threshold);
        let steps = (p * f64::from(1 << FRACTION_BITS)).ceil() as u32;
        let mut sums = [T::ZERO; N];
        for (part, sums) in sums.chunks_exact_mut(lanes).enumerate() {
            let mut sum = T::Vector::<S>::splat(simd, T::ZERO);
            for column in 0..self.columns {
                let ratio = differences(column, part * lanes) * scale;
                let mut power = ratio;
                for _ in 1..steps >> FRACTION_BITS {
                    power *= ratio;
                }
                let mut root = ratio;
                for digit in (steps.trailing_zeros()..FRACTION_BITS).rev() {
                    root = root.sqrt();
                    if steps >> digit & 1 == 1 {
                        power *= root;
                    }
                }
                sum += power;
            }
            sum.store_slice(sums);
        }
        // It covers the rounding here, and that of the key and its factor raised to the power.
        let error =
            (4.0 * self.columns as f64 + 64.0) * epsilon::<T>() + 4.0 * (p + 1.0) * slack::<T>();
        at_most(simd, &sums, T::narrow(1.0 + error))
    }
}

/// The least and the greatest difference from one interval to each of a vector of them.
#[inline(always)]
fn differences_to<S: Simd, T: Real>(
    simd: S,
    [lows, highs]: [&[T]; 2],
    [low, high]: [T; 2],
) -> (T::Vector<S>, T::Vector<S>) {
    let lanes = T::Vector::<S>::LEN;
    let below = T::Vector::<S>::from_slice(simd, &lows[..lanes]) - high;
    let above = -T::Vector::<S>::from_slice(simd, &highs[..lanes]) + low;
    (below.max(above).max(T::ZERO), below.abs().max(above.abs()))
}

impl<T: Real> Distance<T> for Minkowski<'_> {
    #[inline(always)]
    fn columns(self) -> usize {
        self.columns
    }

    #[inline(always)]
    fn leaf_keys<S: Simd, const Q: usize>(
        self,
        simd: S,
        leaf: &[LeafColumn<T>],
        queries: [&[T]; Q],
        threshold: impl Fn(usize) -> T,
    ) -> [[T; LEAF]; Q] {
        std::array::from_fn(|q| self.point_keys(simd, leaf, queries[q], threshold(q)))
    }

    #[inline(always)]
    fn key_ceilings<S: Simd>(self, simd: S, leaf: &[LeafColumn<T>], query: &[T]) -> [T; LEAF] {
        let Formula::Power(p) = self.formula else {
            return self.point_keys(simd, leaf, query, T::INF);
        };
        // A p-norm is at most columns^(1/p) times the largest difference.
        let factor = T::narrow((self.columns as f64).powf(p.recip()) * (1.0 + slack::<T>()));
        let formula = Formula::Chebyshev;
        let largest = Self { formula, ..self }.point_keys(simd, leaf, query, T::INF);
        // The addition covers the rounding of subnormal keys.
        largest.map(|largest| largest * factor + T::SMALLEST_NORMAL.min(largest))
    }

    #[inline(always)]
    fn min_keys<S: Simd, const Q: usize>(
        self,
        simd: S,
        boxes: &[BoxColumn<T>],
        queries: [&[T]; Q],
        threshold: impl Fn(usize) -> T,
    ) -> [[T; WIDTH]; Q] {
        std::array::from_fn(|q| {
            self.box_keys::<S, T, false>(simd, boxes, [queries[q]; 2], threshold(q))
        })
    }
}
