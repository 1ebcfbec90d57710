//! Counts pairs in two dimensions, across and along a line of sight: by (rp, pi) or by (s, mu).
//!
//! ```text
//! for each pair of leaves:
//!     compute both values of every pair, and pack those that are within the last edges
//!     find their bins, a vector at a time
//!     add each to its bin
//! ```
//!
//! The first value is a key: the square of rp or of s. `docs/contract.md` defines the rounding.

use std::ops::RangeInclusive;

use fearless_simd::prelude::*;

use super::axis::Axis;
use super::bins::{Bins, PairWeights};
use crate::cpu::{Bounds, Join, LeafPair, Visitor};
use crate::metric::{Ruler, WideKey};
use crate::support::error::Result;
use crate::support::float::{FloatExt, Real};
use crate::support::simd::{at_most, dispatch, pack};
use crate::tree::{Converted, LEAF, LeafColumn, Node};

/// Bins are numbered in floats. From this on, an f32 has no room for a fraction.
pub(crate) const MAX_BINS: usize = 1 << 23;
/// Room for all pairs of two leaves, and for the run that packing may write beyond them.
const SLOTS: usize = (LEAF + 1) * LEAF;

/// The direction along which pi and mu are measured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum LineOfSight {
    /// The axis of the last column, as in a simulation box.
    #[default]
    LastColumn,
    /// From the origin to the pair's midpoint, as in a survey. It needs an open space.
    Midpoint,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum SecondAxis {
    Pi,
    Mu,
}

/// Adds the pairs of a join to `bins`, which is row-major with a bin for each of the `radii` of both
/// axes. Bin b of an axis holds the values that are at most its radius b, and above the one before.
pub(crate) fn count_by_line_of_sight<T: Real>(
    mut join: Join<T>,
    (axis, sight): (SecondAxis, LineOfSight),
    radii: [&[f64]; 2],
    weights: PairWeights,
    bins: &mut Bins,
) -> Result<()> {
    let context = join.context;
    let of_value = |radius| Ruler::IDENTITY.limit::<T>(radius).min(T::LARGEST);
    let firsts = Axis::new(radii[0], |radius| context.finite_limit(radius))?;
    let seconds = Axis::new(radii[1], of_value)?;
    let [across, along] = radii.map(|radii| radii[radii.len() - 1]);
    // A sphere that holds every pair of the last bins, whatever the rounding.
    let radius = match axis {
        SecondAxis::Pi => across.hypot(along) * 1.001,
        SecondAxis::Mu => across,
    };
    let mut limit = context.finite_limit(radius);
    if (axis, sight) == (SecondAxis::Pi, LineOfSight::LastColumn) {
        (join.cylinder, limit) = (Some(seconds.last()), firsts.last());
    }
    // Mu is a ratio, so it needs the distance of even the closest pair.
    let least = match axis {
        SecondAxis::Pi => (radii[0].iter().copied().find(|&edge| edge >= 0.0)).unwrap_or(radius),
        SecondAxis::Mu => radii[0][0].max(0.0),
    };
    let shared = Shared {
        join,
        axis,
        sight,
        radii,
        axes: [&firsts, &seconds],
        limit,
        distances: least..=radius,
        weights,
    };
    bins.add_join(
        join,
        |bins| Counter {
            shared: &shared,
            leaf: 0,
            bins,
            packed: Box::new(Packed {
                values: [[T::ZERO; SLOTS]; 2],
                weights: [0.0; SLOTS],
                bins: [T::ZERO; SLOTS],
            }),
        },
        |counter| counter.bins,
    )
}

struct Shared<'a, T: Real> {
    join: Join<'a, T>,
    axis: SecondAxis,
    sight: LineOfSight,
    radii: [&'a [f64]; 2],
    axes: [&'a Axis<T>; 2],
    /// The traversal's.
    limit: T,
    distances: RangeInclusive<f64>,
    weights: PairWeights<'a>,
}

struct Counter<'a, T: Real> {
    shared: &'a Shared<'a, T>,
    leaf: usize,
    bins: Bins,
    packed: Box<Packed<T>>,
}

/// The pairs of two leaves that fall in a bin.
#[repr(C, align(64))]
struct Packed<T> {
    values: [[T; SLOTS]; 2],
    weights: [f64; SLOTS],
    bins: [T; SLOTS],
}

impl<T: Real> Shared<'_, T> {
    /// Both values for the pairs of one lane of `own` and each of `others`, given their `keys`.
    #[inline(always)]
    fn values<S: Simd>(
        &self,
        simd: S,
        (own, lane): (&[LeafColumn<T>], usize),
        others: &[LeafColumn<T>],
        keys: &[T; LEAF],
        side: T,
    ) -> [[T; LEAF]; 2] {
        if self.sight == LineOfSight::Midpoint {
            return self.values_about_midpoints(simd, (own, lane), others, keys);
        }
        let (last, lanes) = (own.len() - 1, T::Vector::<S>::LEN);
        let (z, mut along) = (own[last][lane], others[last]);
        for (values, keys) in along.chunks_exact_mut(lanes).zip(keys.chunks_exact(lanes)) {
            let direct = (T::Vector::<S>::from_slice(simd, values) - z).abs();
            let mut value = direct.min((-direct + side).abs());
            if self.axis == SecondAxis::Mu {
                let keys = T::Vector::<S>::from_slice(simd, keys);
                let mu = (value / keys.sqrt()).min(T::narrow(1.0));
                value = keys.simd_gt(T::ZERO).select(mu, keys);
            }
            value.store_slice(values);
        }
        [*keys, along]
    }

    /// Two vectors go through the columns together, in f64, with no branch on a value.
    #[inline(always)]
    fn values_about_midpoints<S: Simd>(
        &self,
        simd: S,
        (own, lane): (&[LeafColumn<T>], usize),
        others: &[LeafColumn<T>],
        keys: &[T; LEAF],
    ) -> [[T; LEAF]; 2] {
        let lanes = S::f64s::LEN;
        let zero = S::f64s::splat(simd, 0.0);
        let widened = |values: &[T]| S::f64s::from_fn(simd, |lane| values[lane].widen());
        let narrow = |values: S::f64s, into: &mut [T]| {
            for (slot, &value) in into.iter_mut().zip(values.as_slice()) {
                *slot = T::narrow(value);
            }
        };
        let [mut firsts, mut seconds] = [*keys; 2];
        for first in (0..LEAF).step_by(2 * lanes) {
            let mut sums = [[zero; 3]; 2];
            for (own, others) in own.iter().zip(others) {
                let a = S::f64s::splat(simd, own[lane].widen());
                for (half, [squared, dot, sight]) in sums.iter_mut().enumerate() {
                    let b = widened(&others[first + half * lanes..][..lanes]);
                    *squared += (a - b) * (a - b);
                    *dot += (a - b) * (a + b);
                    *sight += (a + b) * (a + b);
                }
            }
            for (half, [squared, dot, sight]) in sums.into_iter().enumerate() {
                let slots = first + half * lanes..first + (half + 1) * lanes;
                let pi = sight.simd_gt(zero).select(dot.abs() / sight.sqrt(), zero);
                if self.axis == SecondAxis::Mu {
                    let mu = (pi / squared.sqrt()).min_precise(1.0);
                    narrow(squared.simd_gt(zero).select(mu, zero), &mut seconds[slots]);
                } else {
                    let keys = widened(&keys[slots.clone()]);
                    let across = (squared - pi * pi).max_precise(zero);
                    let across = keys.simd_lt(f64::INFINITY).select(across, keys);
                    narrow(across, &mut firsts[slots.clone()]);
                    narrow(pi, &mut seconds[slots]);
                }
            }
        }
        [firsts, seconds]
    }

    /// rp or s, and pi or mu, of a pair at a distance whose square is out of range.
    fn wide_values(&self, a: &[T], b: &[T], distance: T) -> [f64; 2] {
        let (metric, last, s) = (self.join.context.metric, a.len() - 1, distance.widen());
        let pi = match self.sight {
            LineOfSight::LastColumn => metric.difference(last, a[last], b[last]).widen(),
            LineOfSight::Midpoint => {
                let middles = a
                    .iter()
                    .zip(b)
                    .map(|(a, b)| a.widen() / 2.0 + b.widen() / 2.0);
                let length = middles.clone().fold(0.0, f64::hypot);
                let terms = (a.iter().zip(b).zip(middles))
                    .map(|((&a, &b), middle)| (a - b).widen() * (middle / length));
                if length > 0.0 {
                    terms.sum::<f64>().abs()
                } else {
                    0.0
                }
            }
        };
        let mu = if s > 0.0 { (pi / s).min(1.0) } else { 0.0 };
        let values = match (self.axis, self.sight) {
            (SecondAxis::Mu, _) => [s, mu],
            (_, LineOfSight::Midpoint) => [s * (1.0 - mu * mu).sqrt(), pi],
            _ => {
                let key: WideKey = metric.wide_key(a[..last].iter().copied(), b);
                [key.distance::<T>(metric.ruler()).widen(), pi]
            }
        };
        values.map(|value| T::narrow(value).widen())
    }
}

impl<T: Real> Counter<'_, T> {
    #[inline(always)]
    fn count<S: Simd>(&mut self, simd: S, pair: &LeafPair<T>) {
        let (shared, tree) = (self.shared, self.shared.join.context.tree);
        let Packed {
            values,
            weights,
            bins,
        } = &mut *self.packed;
        let [ours, theirs] = &mut [Converted::new(), Converted::new()];
        let own = (shared.join.queries()).leaf(simd, self.leaf, tree.columns, ours);
        let others = tree.leaf(simd, pair.leaf, tree.columns, theirs);
        let side = shared
            .join
            .context
            .metric
            .side(tree.columns - 1)
            .unwrap_or(T::INF);
        let ([first, second], mut count) = (shared.axes.map(Axis::last), 0);
        for (lane, keys) in pair.rows() {
            let both = shared.values(simd, (own, lane), others, keys, side);
            let inside = at_most(simd, &both[0], first) & at_most(simd, &both[1], second);
            if let Some([ours, theirs]) = shared.weights {
                let (weight, mut products) =
                    (ours.of_leaves[self.leaf][lane], theirs.of_leaves[pair.leaf]);
                products.iter_mut().for_each(|product| *product *= weight);
                pack::<S, S::f64s>(simd, &products, inside, &mut weights[count..]);
            }
            pack::<S, T::Vector<S>>(simd, &both[0], inside, &mut values[0][count..]);
            count += pack::<S, T::Vector<S>>(simd, &both[1], inside, &mut values[1][count..]);
        }
        if count == 0 {
            return;
        }
        // A whole number plus this has that number in its lowest bits.
        let origin = T::narrow(if size_of::<T>() == 4 {
            MAX_BINS as f64
        } else {
            (1u64 << 52) as f64
        });
        let (padded, strides) = (
            count.next_multiple_of(LEAF),
            [shared.axes[1].limits.len(), 1],
        );
        bins[..padded].fill(origin);
        for ((values, axis), stride) in values.iter_mut().zip(shared.axes).zip(strides) {
            let filler = values[0];
            values[count..][..LEAF].fill(filler);
            axis.add_bins(simd, &values[..padded], stride, bins);
        }
        let bins = &bins[..count];
        let number = |bin: T| bin.to_bits() as usize % MAX_BINS;
        if shared.weights.is_some() {
            let numbers = bins.iter().map(|&bin| number(bin));
            return self.bins.add_each(simd, numbers, &weights[..count]);
        }
        let pairs = &mut self.bins.pairs[..];
        let (runs, rest) = bins.as_chunks::<8>();
        for run in runs {
            run.iter().for_each(|&bin| pairs[number(bin)] += 1);
        }
        rest.iter().for_each(|&bin| pairs[number(bin)] += 1);
    }
}

impl<T: Real> Visitor<T> for Counter<'_, T> {
    fn begin(&mut self, leaf: usize, limits: &mut [T; LEAF]) -> Option<RangeInclusive<f64>> {
        self.leaf = leaf;
        limits.fill(self.shared.limit);
        Some(self.shared.distances.clone())
    }

    fn accept(&mut self, node: Node, bounds: Bounds<T>, lanes: u32, _: &mut [T; LEAF]) -> u32 {
        let (shared, [firsts, seconds]) = (self.shared, self.shared.axes);
        // Outside a cylinder the depths are 0, which is right for pairs of identical points.
        if bounds.max_key > shared.limit
            || (shared.join.cylinder.is_none() && bounds.max_key > T::ZERO)
        {
            return lanes;
        }
        let [near, far] = bounds.depths;
        let Some((second, first)) = (seconds.shared_bin(near, far))
            .and_then(|second| Some((second, firsts.shared_bin(bounds.min_key, bounds.max_key)?)))
        else {
            return lanes;
        };
        let nodes = [Node::leaf(self.leaf), node];
        self.bins.add_whole(
            first * seconds.limits.len() + second,
            &shared.join,
            shared.weights,
            nodes,
        );
        0
    }

    fn scan(&mut self, pair: &LeafPair<T>, _: &mut [T; LEAF]) {
        dispatch!(self.shared.join.context.token, simd => self.count(simd, pair));
    }

    fn wide_pair(&mut self, lane: usize, position: usize, distance: T) {
        let (shared, own) = (self.shared, self.leaf * LEAF + lane);
        let a = Vec::from_iter(shared.join.queries().point(own));
        let b = Vec::from_iter(shared.join.context.tree.point(position));
        let (values, radii) = (shared.wide_values(&a, &b, distance), shared.radii);
        let [first, second] =
            [0, 1].map(|axis| radii[axis].partition_point(|&radius| radius < values[axis]));
        if first < radii[0].len() && second < radii[1].len() {
            let weight = shared
                .weights
                .map(|[ours, theirs]| ours.at(own) * theirs.at(position));
            self.bins.add(first * radii[1].len() + second, 1, weight);
        }
    }
}
