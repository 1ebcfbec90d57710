//! Counts pairs in two dimensions, across and along a line of sight: by (rp, pi) or by (s, mu).
//!
//! ```text
//! for each pair of leaves:
//!     compute both values of every pair, and pack those that are within the last edges
//!     find their bins by comparing with the edges between their least and greatest values
//!     add each to its bin
//! ```
//!
//! The first value is a key: the square of rp or of s. `docs/contract.md` defines the rounding.

use std::ops::RangeInclusive;

use fearless_simd::prelude::*;

use super::bins::{Bins, PairWeights};
use crate::cpu::{Bounds, Join, LeafPair, Visitor};
use crate::metric::{Formula, WideKey};
use crate::support::error::Result;
use crate::support::float::{FloatExt, Real};
use crate::support::memory::collect_vec;
use crate::support::simd::{at_most, dispatch, extent, pack};
use crate::tree::{LEAF, LeafColumn, Node, TreeView};

/// With more edges than this among the values of two leaves, each is found by binary search.
const MAX_COMPARED: usize = 64;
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
    let of_value = |&radius: &f64| Formula::Manhattan.limit::<T>(radius).min(T::LARGEST);
    let firsts = collect_vec(radii[0].iter().map(|&radius| context.finite_limit(radius)))?;
    let seconds = collect_vec(radii[1].iter().map(of_value))?;
    let [across, along] = radii.map(|radii| radii[radii.len() - 1]);
    // A sphere that holds every pair of the last bins, whatever the rounding.
    let radius = match axis {
        SecondAxis::Pi => across.hypot(along) * 1.001,
        SecondAxis::Mu => across,
    };
    let mut limit = context.finite_limit(radius);
    if (axis, sight) == (SecondAxis::Pi, LineOfSight::LastColumn) {
        (join.cylinder, limit) = (Some(seconds[seconds.len() - 1]), firsts[firsts.len() - 1]);
    }
    // Mu is a ratio, so it needs the distance of even the closest pair.
    let least = match axis {
        SecondAxis::Pi => radius,
        SecondAxis::Mu => radii[0][0].max(0.0),
    };
    let shared = Shared {
        join,
        axis,
        sight,
        radii,
        limits: [&firsts, &seconds],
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
            packed: None,
        },
        |counter| counter.bins,
    )
}

struct Shared<'a, T: Real> {
    join: Join<'a, T>,
    axis: SecondAxis,
    sight: LineOfSight,
    radii: [&'a [f64]; 2],
    limits: [&'a [T]; 2],
    /// The traversal's.
    limit: T,
    distances: RangeInclusive<f64>,
    weights: PairWeights<'a>,
}

struct Counter<'a, T: Real> {
    shared: &'a Shared<'a, T>,
    leaf: usize,
    bins: Bins,
    /// Held only during a leaf, since finished counters wait to be merged.
    packed: Option<Box<Packed<T>>>,
}

/// The pairs of two leaves that fall in a bin.
struct Packed<T> {
    values: [[T; SLOTS]; 2],
    weights: [f64; SLOTS],
    bins: [u32; SLOTS],
}

impl<T: Real> Shared<'_, T> {
    /// Both values for the pairs of one lane of `own` and each of `others`, given their `keys`.
    #[inline(always)]
    fn values(
        &self,
        own: &[LeafColumn<T>],
        lane: usize,
        others: &[LeafColumn<T>],
        keys: &[T; LEAF],
    ) -> [[T; LEAF]; 2] {
        if self.sight == LineOfSight::Midpoint {
            return self.values_about_midpoints(own, lane, others, keys);
        }
        let last = own.len() - 1;
        let side = self.join.context.metric.side(last).unwrap_or(T::INF);
        let (z, mut along) = (own[last][lane], others[last]);
        for value in &mut along {
            let direct = (*value - z).abs();
            *value = direct.min((side - direct).abs());
        }
        if self.axis == SecondAxis::Mu {
            for (value, &key) in along.iter_mut().zip(keys) {
                *value = if key > T::ZERO {
                    (*value / key.sqrt()).min(T::narrow(1.0))
                } else {
                    T::ZERO
                };
            }
        }
        [*keys, along]
    }

    #[inline(always)]
    fn values_about_midpoints(
        &self,
        own: &[LeafColumn<T>],
        lane: usize,
        others: &[LeafColumn<T>],
        keys: &[T; LEAF],
    ) -> [[T; LEAF]; 2] {
        let mut sums = [[0.0; LEAF]; 3];
        for (own, others) in own.iter().zip(others) {
            for (other, value) in others.iter().enumerate() {
                let (a, b) = (own[lane].widen(), value.widen());
                sums[0][other] += (a - b) * (a - b);
                sums[1][other] += (a - b) * (a + b);
                sums[2][other] += (a + b) * (a + b);
            }
        }
        let mut values = [*keys; 2];
        for (other, &key) in keys.iter().enumerate() {
            let (squared, dot, sight) = (sums[0][other], sums[1][other], sums[2][other]);
            let pi = if sight > 0.0 {
                dot.abs() / sight.sqrt()
            } else {
                0.0
            };
            if self.axis == SecondAxis::Mu {
                values[1][other] = T::narrow(if squared > 0.0 {
                    (pi / squared.sqrt()).min(1.0)
                } else {
                    0.0
                });
            } else if key < T::INF {
                (values[0][other], values[1][other]) =
                    (T::narrow((squared - pi * pi).max(0.0)), T::narrow(pi));
            }
        }
        values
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
                [key.distance::<T>(metric.formula()).widen(), pi]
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
        } = &mut **self.packed.get_or_insert_with(|| {
            Box::new(Packed {
                values: [[T::ZERO; SLOTS]; 2],
                weights: [0.0; SLOTS],
                bins: [0; SLOTS],
            })
        });
        let own = TreeView::new(shared.join.queries()).leaf(self.leaf, tree.columns);
        let others = TreeView::new(tree).leaf(pair.leaf, tree.columns);
        let ([first, second], mut count) =
            (shared.limits.map(|limits| limits[limits.len() - 1]), 0);
        for (lane, keys) in pair.rows() {
            let both = shared.values(own, lane, others, keys);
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
        bins[..count.next_multiple_of(LEAF)].fill(0);
        add_ranks(simd, &values[0], count, shared.limits[0], bins);
        add_ranks(simd, &values[1], count, shared.limits[1], bins);
        for &bin in &bins[..count] {
            self.bins.pairs[bin as usize] += 1;
        }
        if shared.weights.is_some() {
            for (&bin, &weight) in bins[..count].iter().zip(&*weights) {
                self.bins.sums[bin as usize].add(weight);
            }
        }
    }
}

/// Appends a digit to each of the first `count` `bins`: the number of `limits` below its value.
#[inline(always)]
fn add_ranks<S: Simd, T: Real>(
    simd: S,
    values: &[T],
    count: usize,
    limits: &[T],
    bins: &mut [u32],
) {
    let (low, high) = extent(simd, &values[..count]);
    let first = limits.partition_point(|&limit| limit < low);
    let crossing = &limits[first..limits.partition_point(|&limit| limit < high)];
    let runs = values
        .as_chunks::<LEAF>()
        .0
        .iter()
        .zip(bins.as_chunks_mut::<LEAF>().0);
    for (values, bins) in runs.take(count.div_ceil(LEAF)) {
        let mut ranks = [first as u32; LEAF];
        if crossing.len() <= MAX_COMPARED {
            for &limit in crossing {
                for (rank, &value) in ranks.iter_mut().zip(values) {
                    *rank += u32::from(limit < value);
                }
            }
        } else {
            for (rank, &value) in ranks.iter_mut().zip(values) {
                *rank += crossing.partition_point(|&limit| limit < value) as u32;
            }
        }
        for (bin, rank) in bins.iter_mut().zip(ranks) {
            *bin = *bin * limits.len() as u32 + rank;
        }
    }
}

impl<T: Real> Visitor<T> for Counter<'_, T> {
    fn begin(&mut self, leaf: usize, limits: &mut [T; LEAF]) -> Option<RangeInclusive<f64>> {
        self.leaf = leaf;
        limits.fill(self.shared.limit);
        Some(self.shared.distances.clone())
    }

    fn accept(&mut self, node: Node, bounds: Bounds<T>, lanes: u32, _: &mut [T; LEAF]) -> u32 {
        let (shared, [firsts, seconds]) = (self.shared, self.shared.limits);
        // Outside a cylinder the depths are 0, which is right for pairs of identical points.
        if bounds.max_key > shared.limit
            || (shared.join.cylinder.is_none() && bounds.max_key > T::ZERO)
        {
            return lanes;
        }
        let bin_of = |limits: &[T], [low, high]: [T; 2]| {
            let bin = limits.partition_point(|&limit| limit < low);
            limits.get(bin).filter(|&&limit| high <= limit).map(|_| bin)
        };
        let Some((first, second)) =
            bin_of(firsts, [bounds.min_key, bounds.max_key]).zip(bin_of(seconds, bounds.depths))
        else {
            return lanes;
        };
        let nodes = [Node::leaf(self.leaf), node];
        self.bins.add_whole(
            first * seconds.len() + second,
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

    fn end(&mut self) {
        self.packed = None;
    }
}
