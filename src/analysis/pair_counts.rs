//! Counts pairs by their distance. Bin b holds those within radius b and beyond radius b - 1.
//!
//! 1. Two boxes whose keys all fall in one bin are added whole.
//! 2. The keys of two leaves are compared only with the limits that their boxes straddle, a limit at
//!    a time, from the largest down until no key is left.

use std::ops::RangeInclusive;

use fearless_simd::prelude::*;

use super::bins::{Bins, PairWeights};
use crate::cpu::{Bounds, Join, LeafPair, Visitor};
use crate::support::error::Result;
use crate::support::float::Real;
use crate::support::memory::collect_vec;
use crate::support::simd::dispatch;
use crate::tree::{LEAF, Node};

/// With more straddled limits than this, each key's bin is found by binary search.
const MAX_COMPARED: usize = 48;

/// Adds the pairs of a join to `bins`, which has one for each of the ascending `radii`.
pub(crate) fn count_by_distance<T: Real>(
    join: Join<T>,
    radii: &[f64],
    weights: PairWeights,
    bins: &mut Bins,
) -> Result<()> {
    let Some(&least) = radii.iter().find(|&&radius| radius >= 0.0) else {
        join.context.advance(join.queries().points, 1);
        return Ok(());
    };
    let limits = collect_vec(
        radii
            .iter()
            .map(|&radius| join.context.finite_limit(radius)),
    )?;
    let new = |bins| Counter {
        join,
        radii,
        least,
        limits: &limits,
        weights,
        leaf: 0,
        bins,
    };
    bins.add_join(join, new, |counter| counter.bins)
}

struct Counter<'a, T: Real> {
    join: Join<'a, T>,
    radii: &'a [f64],
    /// The least radius that is not negative.
    least: f64,
    limits: &'a [T],
    weights: PairWeights<'a>,
    leaf: usize,
    bins: Bins,
}

impl<T: Real> Counter<'_, T> {
    #[inline(always)]
    fn bin(&self, key: T) -> usize {
        self.limits.partition_point(|&limit| limit < key)
    }

    #[inline(always)]
    fn add_one(&mut self, bin: usize, lane: usize, position: usize) {
        let own = self.leaf * LEAF + lane;
        self.bins.add(
            bin,
            1,
            self.weights
                .map(|[ours, theirs]| ours.at(own) * theirs.at(position)),
        );
    }

    #[inline(always)]
    fn compare<S: Simd>(&mut self, simd: S, pair: &LeafPair<T>, first: usize, last: usize) {
        let is_full = (pair.leaf + 1) * LEAF <= self.join.context.tree.points;
        let mut within = match is_full && pair.bounds.max_key <= self.limits[last] {
            true => pair.keys.len() * LEAF,
            false => count_at_most(simd, pair.keys, self.limits[last]),
        };
        for bin in (first..=last).rev() {
            if within == 0 {
                break;
            }
            let low = if bin > first {
                self.limits[bin - 1]
            } else {
                T::narrow(-1.0)
            };
            let below = if bin > first {
                count_at_most(simd, pair.keys, low)
            } else {
                0
            };
            let weight = match self.weights {
                Some([ours, theirs]) if within > below => {
                    let weights = [&ours.of_leaves[self.leaf], &theirs.of_leaves[pair.leaf]];
                    Some(weigh(pair, weights, low, self.limits[bin]))
                }
                _ => None,
            };
            self.bins.add(bin, within - below, weight);
            within = below;
        }
    }
}

impl<T: Real> Visitor<T> for Counter<'_, T> {
    fn begin(&mut self, leaf: usize, limits: &mut [T; LEAF]) -> Option<RangeInclusive<f64>> {
        self.leaf = leaf;
        limits.fill(self.limits[self.limits.len() - 1]);
        Some(self.least..=self.radii[self.radii.len() - 1])
    }

    fn accept(&mut self, node: Node, bounds: Bounds<T>, lanes: u32, limits: &mut [T; LEAF]) -> u32 {
        if bounds.max_key > limits[0] {
            return lanes;
        }
        let bin = self.bin(bounds.min_key);
        if bounds.max_key > self.limits[bin] {
            return lanes;
        }
        self.bins
            .add_whole(bin, &self.join, self.weights, [Node::leaf(self.leaf), node]);
        0
    }

    fn scan(&mut self, pair: &LeafPair<T>, limits: &mut [T; LEAF]) {
        let first = self.bin(pair.bounds.min_key);
        let last = self.bin(pair.bounds.max_key).min(self.limits.len() - 1);
        if last - first <= MAX_COMPARED {
            return dispatch!(self.join.context.token, simd => self.compare(simd, pair, first, last));
        }
        let crossing = &self.limits[first..last];
        for (lane, keys) in pair.rows() {
            for (other, &key) in keys
                .iter()
                .enumerate()
                .filter(|&(_, &key)| key <= limits[0])
            {
                let bin = first + crossing.partition_point(|&limit| limit < key);
                self.add_one(bin, lane, pair.leaf * LEAF + other);
            }
        }
    }

    fn wide_pair(&mut self, lane: usize, position: usize, distance: T) {
        let bin = self
            .radii
            .partition_point(|&radius| radius < distance.widen());
        self.add_one(bin, lane, position);
    }
}

/// Counts in the lanes of vectors, which for many keys is faster than a bit mask of each run.
#[inline(always)]
fn count_at_most<S: Simd, T: Real>(simd: S, keys: &[[T; LEAF]], limit: T) -> usize {
    let lanes = T::Vector::<S>::LEN;
    let zero = T::Vector::<S>::splat(simd, T::ZERO);
    let mut counts = [zero.simd_lt(zero).to_vector(); 2];
    for keys in keys {
        for (part, vector) in keys.chunks_exact(lanes).enumerate() {
            counts[part % 2] -= T::Vector::<S>::from_slice(simd, vector)
                .simd_le(limit)
                .to_vector();
        }
    }
    let total: i64 = (counts[0] + counts[1]).reduce_sum().into();
    total as usize
}

/// The sum of the weight products of the pairs whose key is above `low` and at most `high`.
#[inline(always)]
fn weigh<T: Real>(pair: &LeafPair<T>, [ours, theirs]: [&[f64; LEAF]; 2], low: T, high: T) -> f64 {
    // For each of the other leaf's points, the weight of its partners.
    let mut partners = [0.0; LEAF];
    for (lane, keys) in pair.rows() {
        let weight = ours[lane];
        for (sum, &key) in partners.iter_mut().zip(keys) {
            *sum += if (key > low) & (key <= high) {
                weight
            } else {
                0.0
            };
        }
    }
    let mut sums = [0.0; 8];
    for (other, (&partners, &weight)) in partners.iter().zip(theirs).enumerate() {
        // An infinite weight times no partners would be NaN.
        sums[other % 8] += if partners == 0.0 {
            0.0
        } else {
            partners * weight
        };
    }
    sums.iter().sum()
}
