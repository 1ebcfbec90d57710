//! Keys under any p-norm, in an open or a periodic box.
//!
//! ```text
//! for each column:
//!     d = |point - query|, or to a box the least or greatest such difference
//!     if the column is periodic: d = min(d, side - d)
//!     key = key + d * d, key + d or max(key, d), for p = 2, 1 or infinity
//! ```
//!
//! Any other p needs powers, which are slow and scalar. So it first rules out lanes by the largest
//! difference, which is a lower bound under every p, and then by the bounds of `power.rs`.

use fearless_simd::prelude::*;

use super::interface::Distance;
use super::power::factor_bounds;
use crate::metric::{Formula, Metric, PowerSum};
use crate::support::float::{FloatExt, Real};
use crate::support::simd::{at_most, set_bits, vectorized};
use crate::tree::{BoxColumn, LEAF, LeafColumn, WIDTH};

/// What is asked of a lane under a p that needs powers.
#[derive(Clone, Copy)]
enum Wanted {
    Key,
    LowerBound,
    UpperBound,
}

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
    /// If only the pairs that wrap count, half of the shortest side.
    only_beyond: Option<f64>,
}

impl<'a> Minkowski<'a> {
    pub fn new(metric: &'a Metric, columns: usize) -> Self {
        Self {
            columns,
            formula: metric.formula(),
            sides: metric.box_sides(),
            only_beyond: None,
        }
    }

    /// A [`Distance`] that finds only the pairs that wrap, for thresholds that no open key of such a
    /// pair meets.
    pub fn across_walls(metric: &'a Metric) -> Self {
        Self {
            only_beyond: Some(metric.half_side()),
            ..Self::new(metric, metric.box_sides().len())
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
            only_beyond: None,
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
    #[inline(always)]
    pub fn point_keys<S: Simd, T: Real>(
        self,
        simd: S,
        leaf: &[LeafColumn<T>],
        query: &[T],
        threshold: T,
    ) -> [T; LEAF] {
        self.of_points(simd, leaf, query, threshold, Wanted::Key)
    }

    #[inline(never)]
    fn of_points<S: Simd, T: Real>(
        self,
        simd: S,
        leaf: &[LeafColumn<T>],
        query: &[T],
        threshold: T,
        wanted: Wanted,
    ) -> [T; LEAF] {
        vectorized!(
            simd,
            self.accumulate(
                simd,
                threshold,
                |_| wanted,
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
        let wanted = |lane: usize| match MAX {
            true => Wanted::UpperBound,
            // A box of identical points gets their exact key, so that ties can prune it.
            false if low == high && boxes.iter().all(|[lows, highs]| lows[lane] == highs[lane]) => {
                Wanted::Key
            }
            false => Wanted::LowerBound,
        };
        vectorized!(
            simd,
            self.accumulate(
                simd,
                threshold,
                wanted,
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
            |_| Wanted::LowerBound,
            #[inline(always)]
            |column, lane| {
                let (points, [lows, highs]) = (&leaf[column][lane..], &boxes[column]);
                let (min, max) = differences_to(simd, [points; 2], [lows[child], highs[child]]);
                self.wrap::<S, T>(column, min, max)
            },
        )
    }

    /// The keys of `N` lanes, given `differences(column, first lane)`. Where they need powers,
    /// each lane gets only what is `wanted` of it.
    #[inline(always)]
    fn accumulate<S: Simd, T: Real, const N: usize>(
        self,
        simd: S,
        threshold: T,
        wanted: impl Fn(usize) -> Wanted,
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
        let Formula::Power(p) = self.formula else {
            return keys;
        };
        if at_most(simd, &keys, threshold) == 0 {
            return [T::INF; N];
        }
        let [lows, highs] = factor_bounds(
            p,
            self.columns,
            &keys,
            #[inline(always)]
            |column| {
                let mut all = [T::ZERO; N];
                for (part, values) in all.chunks_exact_mut(lanes).enumerate() {
                    differences(column, part * lanes).store_slice(values);
                }
                all
            },
        );
        let (largest, mut ceilings) = (keys, keys);
        for lane in 0..N {
            let floor = largest[lane].max(largest[lane] * T::narrow(lows[lane].into()));
            keys[lane] = if floor <= threshold { floor } else { T::INF };
            ceilings[lane] = largest[lane] * T::narrow(highs[lane].into());
        }
        if matches!(wanted(0), Wanted::UpperBound) {
            return ceilings;
        }
        for lane in set_bits(at_most(simd, &keys, threshold)) {
            let factor = match wanted(lane) {
                _ if largest[lane] == T::ZERO || largest[lane] == T::INF => continue,
                Wanted::Key => 1.0,
                _ if ceilings[lane] < threshold => continue,
                // From afar all keys are within the bounds' margin, and only an exact one prunes.
                _ => 1.0 - slack::<T>(),
            };
            let mut sum = PowerSum::new(p, largest[lane]);
            for column in 0..self.columns {
                sum.add(differences(column, lane / lanes * lanes).as_slice()[lane % lanes]);
            }
            keys[lane] = largest[lane].max(T::narrow(sum.norm().widen() * factor));
        }
        keys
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

/// The `keys`, with infinity in each lane whose value is at most `limit`.
#[inline(always)]
fn drop_at_most<T: Real, const N: usize>(mut keys: [T; N], values: [T; N], limit: T) -> [T; N] {
    for (key, value) in keys.iter_mut().zip(values) {
        *key = if value <= limit { T::INF } else { *key };
    }
    keys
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
        std::array::from_fn(|q| {
            let keys = self.point_keys(simd, leaf, queries[q], threshold(q));
            match self.only_beyond {
                Some(_) => drop_at_most(
                    keys,
                    self.open().point_keys(simd, leaf, queries[q], T::INF),
                    threshold(q),
                ),
                None => keys,
            }
        })
    }

    #[inline(always)]
    fn key_ceilings<S: Simd>(self, simd: S, leaf: &[LeafColumn<T>], query: &[T]) -> [T; LEAF] {
        self.of_points(simd, leaf, query, T::INF, Wanted::UpperBound)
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
            let keys = self.box_keys::<S, T, false>(simd, boxes, [queries[q]; 2], threshold(q));
            let Some(half_side) = self.only_beyond else {
                return keys;
            };
            let largest = Self {
                formula: Formula::Chebyshev,
                ..self.open()
            };
            let reach = largest.box_keys::<S, T, true>(simd, boxes, [queries[q]; 2], T::INF);
            drop_at_most(keys, reach, T::narrow(half_side))
        })
    }
}
