//! Counts pairs by their distance. Bin b holds those within radius b and beyond radius b - 1.
//!
//! 1. Two boxes whose keys all fall in one bin are added whole.
//! 2. The keys of two leaves are compared only with the limits that their boxes straddle, from the
//!    largest down until no key is left.

use std::ops::{Range, RangeInclusive};

use fearless_simd::{f64x8, prelude::*};

use super::axis::{Axis, MAX_COMPARED};
use super::bins::{Bins, PairWeights};
use crate::cpu::{Bounds, Join, LeafPair, Visitor};
use crate::support::error::Result;
use crate::support::float::Real;
use crate::support::simd::dispatch;
use crate::tree::{LEAF, Node};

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
    let axis = Axis::new(radii, |radius| join.context.finite_limit(radius))?;
    let new = |bins| Counter {
        join,
        radii,
        least,
        axis: &axis,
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
    axis: &'a Axis<T>,
    weights: PairWeights<'a>,
    leaf: usize,
    bins: Bins,
}

impl<T: Real> Counter<'_, T> {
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

    /// The limits above and below a bin, where nothing lies below the first of the `crossing`.
    #[inline(always)]
    fn band(&self, bin: usize, crossing: &Range<usize>) -> [T; 2] {
        let limits = &self.axis.limits;
        [
            if bin > crossing.start {
                limits[bin - 1]
            } else {
                T::narrow(-1.0)
            },
            limits[bin],
        ]
    }

    #[inline(always)]
    fn count<S: Simd>(&mut self, simd: S, pair: &LeafPair<T>, crossing: Range<usize>) {
        let mut bin = crossing.end;
        let [mut below, mut within] = count_at_most(simd, pair.keys, self.band(bin, &crossing));
        self.bins.pairs[bin] += (within - below) as u64;
        while below > 0 {
            (bin, within) = (bin - 1, below);
            if bin == crossing.start {
                return self.bins.pairs[bin] += within as u64;
            }
            let [lowest, middle] = count_at_most(simd, pair.keys, self.band(bin - 1, &crossing));
            self.bins.pairs[bin] += (within - middle) as u64;
            self.bins.pairs[bin - 1] += (middle - lowest) as u64;
            (bin, below) = (bin - 1, lowest);
        }
    }

    /// Each bin is summed by itself, since a difference of two sums could cancel.
    #[inline(always)]
    fn weigh<S: Simd>(
        &mut self,
        simd: S,
        pair: &LeafPair<T>,
        crossing: Range<usize>,
        weights: [&[f64; LEAF]; 2],
    ) {
        let mut bin = crossing.end;
        let [mut below, mut within] = count_at_most(simd, pair.keys, self.band(bin, &crossing));
        if within > below {
            let (_, weight) = weigh_band(simd, pair, weights, self.band(bin, &crossing));
            self.bins.add(bin, within - below, Some(weight));
        }
        while below > 0 {
            (bin, within) = (bin - 1, below);
            let (pairs, weight) = weigh_band(simd, pair, weights, self.band(bin, &crossing));
            self.bins.add(bin, pairs, Some(weight));
            below = within - pairs;
        }
    }

    fn search_each(&mut self, pair: &LeafPair<T>) {
        let axis = self.axis;
        for (lane, keys) in pair.rows() {
            for (other, &key) in keys
                .iter()
                .enumerate()
                .filter(|&(_, &key)| key <= axis.last())
            {
                self.add_one(axis.bin(key), lane, pair.leaf * LEAF + other);
            }
        }
    }
}

impl<T: Real> Visitor<T> for Counter<'_, T> {
    fn begin(&mut self, leaf: usize, limits: &mut [T; LEAF]) -> Option<RangeInclusive<f64>> {
        self.leaf = leaf;
        limits.fill(self.axis.last());
        Some(self.least..=self.radii[self.radii.len() - 1])
    }

    fn accept(&mut self, node: Node, bounds: Bounds<T>, lanes: u32, _: &mut [T; LEAF]) -> u32 {
        let Some(bin) = self.axis.shared_bin(bounds.min_key, bounds.max_key) else {
            return lanes;
        };
        self.bins
            .add_whole(bin, &self.join, self.weights, [Node::leaf(self.leaf), node]);
        0
    }

    fn scan(&mut self, pair: &LeafPair<T>, _: &mut [T; LEAF]) {
        dispatch!(self.join.context.token, simd => {
            let crossing = self.axis.crossing(simd, pair.bounds.min_key, pair.bounds.max_key);
            match self.weights {
                _ if crossing.len() > MAX_COMPARED => self.search_each(pair),
                None => self.count(simd, pair, crossing),
                Some([ours, theirs]) => {
                    let weights = [&ours.of_leaves[self.leaf], &theirs.of_leaves[pair.leaf]];
                    self.weigh(simd, pair, crossing, weights);
                }
            }
        });
    }

    fn wide_pair(&mut self, lane: usize, position: usize, distance: T) {
        let bin = self
            .radii
            .partition_point(|&radius| radius < distance.widen());
        self.add_one(bin, lane, position);
    }
}

/// The keys that are at most each of two limits. It counts in the lanes of vectors, which for many
/// keys is faster than a bit mask of each run.
#[inline(always)]
fn count_at_most<S: Simd, T: Real>(simd: S, keys: &[[T; LEAF]], limits: [T; 2]) -> [usize; 2] {
    /// Above any count, so that one horizontal sum holds both. That stays exact in f32.
    const BASE: usize = 2 * LEAF * LEAF;
    let mut counts = [[T::Vector::<S>::splat(simd, T::ZERO); 2]; 2];
    for keys in keys {
        for (part, keys) in keys.chunks_exact(T::Vector::<S>::LEN).enumerate() {
            let keys = T::Vector::<S>::from_slice(simd, keys);
            for (counts, limit) in counts.iter_mut().zip(limits) {
                let count = &mut counts[part % 2];
                *count = keys.simd_le(limit).select(*count + T::narrow(1.0), *count);
            }
        }
    }
    let [[a, b], [c, d]] = counts;
    let both = ((a + b) * T::from_count(BASE) + (c + d))
        .reduce_sum()
        .widen() as i32 as usize;
    [both / BASE, both % BASE]
}

/// The pairs whose key is above `low` and at most `high`, and the sum of their weight products. It
/// adds in the same order on every instruction set.
#[inline(always)]
fn weigh_band<S: Simd, T: Real>(
    simd: S,
    pair: &LeafPair<T>,
    [ours, theirs]: [&[f64; LEAF]; 2],
    [low, high]: [T; 2],
) -> (usize, f64) {
    // For each of the other leaf's points, the weight of its partners.
    let zero = f64x8::splat(simd, 0.0);
    let (mut partners, mut pairs) = ([zero; LEAF / 8], 0);
    for (lane, keys) in pair.rows() {
        for (sums, keys) in partners.iter_mut().zip(keys.as_chunks::<8>().0) {
            let keys = f64x8::from_fn(
                simd,
                #[inline(always)]
                |other| keys[other].widen(),
            );
            let inside = keys.simd_gt(low.widen()) & keys.simd_le(high.widen());
            *sums = inside.select(*sums + ours[lane], *sums);
            pairs += inside.to_bitmask().count_ones() as usize;
        }
    }
    let mut total = zero;
    for (sums, weights) in partners.into_iter().zip(theirs.chunks_exact(8)) {
        // An infinite weight times no partners would be NaN.
        total += sums
            .simd_eq(0.0)
            .select(zero, sums * f64x8::from_slice(simd, weights));
    }
    let [a, b, c, d, e, f, g, h] = total.to_array();
    (pairs, ((a + e) + (c + g)) + ((b + f) + (d + h)))
}
