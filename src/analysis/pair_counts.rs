//! Counts the pairs of queries and points between many radii in one pass.
//!
//! Bin b holds the pairs within limit b and beyond limit b - 1.
//!
//! ```text
//! for each query: visit(root, all limits)
//! visit(node, limits):
//!     for each child:
//!         crossing = the limits between the child's min key and max key
//!         if there are none: add all of the child's points to one bin
//!         or else visit(child, crossing), or if it is a leaf put each point in its bin
//! ```
//!
//! It has a descent of its own, and is no collector, because it adds whole boxes without any hit.

use std::ops::Range;

use fearless_simd::prelude::*;

use crate::cpu::Minkowski;
use crate::query::{Batch, QueryOrder, QueryRef};
use crate::support::error::Result;
use crate::support::float::{NO_ROW, Real};
use crate::support::memory::Array;
use crate::support::parallel;
use crate::support::simd::{at_most, dispatch, set_bits, vectorized};
use crate::support::stats::{Counter, LapTimer};
use crate::tree::{KdTree, LEAF, NODE_SPLITS, WIDTH};

/// The queries in a tile. It is fixed, so that weighted sums add up in the same order on any number of threads.
const TILE: usize = 256;
/// Tiles whose bins are held at once.
const ROUND: usize = 1024;
/// If at most this many limits cross a leaf, each is compared with all its keys at once. With more,
/// each key is looked up by binary search.
const MAX_COMPARED: usize = 12;

/// One for each query and one for each point; a missing array means ones.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Weights<'a> {
    pub queries: Option<&'a [f64]>,
    pub points: Option<&'a [f64]>,
}

pub(crate) struct PairCounter<'a, T> {
    /// Ascending.
    limits: &'a [T],
    query_weights: Option<&'a [f64]>,
    /// The weights of the points in the tree's order, then of the leaves and of each level's nodes.
    point_weights: Vec<Array<f64>>,
    pub bins: Vec<PairBin>,
}

/// The pairs between two radii.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct PairBin {
    /// Their number.
    pub pairs: u64,
    /// The sum of the products of their weights.
    pub weight: f64,
}

impl<'a, T: Real> PairCounter<'a, T> {
    pub fn new(tree: &KdTree<T>, limits: &'a [T], weights: Weights<'a>) -> Result<Self> {
        let mut point_weights = vec![];
        if let Some(weights) = weights.points {
            let mut ordered = Array::zeroed(tree.rows.len())?;
            for (weight, &row) in ordered.iter_mut().zip(&tree.rows[..tree.points]) {
                *weight = weights[row as usize];
            }
            point_weights.push(ordered);
            for level in 0..tree.levels.len() {
                let groups = point_weights[level].chunks(if level == 0 { LEAF } else { WIDTH });
                let mut sums = Array::zeroed(groups.len())?;
                sums.iter_mut()
                    .zip(groups)
                    .for_each(|(sum, group)| *sum = group.iter().sum());
                point_weights.push(sums);
            }
        }
        let bins = vec![PairBin::default(); limits.len()];
        Ok(Self {
            limits,
            query_weights: weights.queries,
            point_weights,
            bins,
        })
    }

    /// Adds the pairs of some more queries to the bins.
    pub fn add(&mut self, batch: &Batch<T>) -> Result<()> {
        let context = batch.context;
        let threads = context.threads.count();
        let round = TILE * ROUND.min((1 << 22) / (self.limits.len() + 1)).max(1);
        let mut order = QueryOrder::new(round.min(batch.len()))?;
        for first in (0..batch.len()).step_by(round) {
            let part = batch.slice(first, round);
            let first = part.first_error_row();
            let tiles = order
                .sort(context.tree, part.queries, first, threads)?
                .chunks(TILE);
            context
                .stats
                .add(Counter::Workers, threads.min(tiles.len()) as u64);
            for bins in parallel::map(threads, tiles, |tile| self.count_tile(&part, tile)) {
                for (total, bin) in self.bins.iter_mut().zip(bins) {
                    total.pairs += bin.pairs;
                    total.weight += bin.weight;
                }
            }
            context.progress.check()?;
            context.check_faults()?;
        }
        Ok(())
    }

    fn count_tile(&self, batch: &Batch<T>, tile: &[QueryRef]) -> Vec<PairBin> {
        let (context, mut timer) = (batch.context, LapTimer::start());
        let mut descent = Descent {
            tree: context.tree,
            distance: Minkowski::new(context.metric, context.tree.columns),
            counter: self,
            query: &[],
            query_weight: 1.0,
            // The extra bin takes the pairs beyond every limit.
            bins: vec![PairBin::default(); self.limits.len() + 1],
            nodes: 0,
            leaves: 0,
        };
        let least = self.limits.iter().find(|&&limit| limit >= T::ZERO);
        for query in tile.iter().map(|query| query.query()) {
            if context.progress.is_cancelled() || least.is_none() {
                break;
            }
            for &limit in least.into_iter().chain(self.limits.last()) {
                if let Some(fault) = batch.fault_within(query, limit) {
                    context.record_fault(context.range_error(batch.caller_row(query), fault));
                }
            }
            descent.query = batch.queries.row(query);
            descent.query_weight = self
                .query_weights
                .map_or(1.0, |weights| weights[batch.caller_row(query)]);
            let root = context.tree.levels.len() - 1;
            dispatch!(context.token, simd => descent.visit(simd, root, 0, 0..self.limits.len()));
        }
        context
            .stats
            .add(Counter::BoxesTested, descent.nodes * WIDTH as u64);
        context
            .stats
            .add(Counter::DistancesComputed, descent.leaves * LEAF as u64);
        context.advance(tile.len(), 1);
        timer.lap(context.stats, Counter::Search);
        descent.bins
    }
}

/// One query's way down the tree.
struct Descent<'a, T: Real> {
    tree: &'a KdTree<T>,
    distance: Minkowski<'a>,
    counter: &'a PairCounter<'a, T>,
    query: &'a [T],
    query_weight: f64,
    bins: Vec<PairBin>,
    nodes: u64,
    leaves: u64,
}

impl<T: Real> Descent<'_, T> {
    #[inline(always)]
    fn add(&mut self, bin: usize, pairs: usize, weight: Option<f64>) {
        // An infinite weight times no pairs would be NaN.
        if pairs > 0 {
            self.bins[bin].pairs += pairs as u64;
            self.bins[bin].weight += self.query_weight * weight.unwrap_or(pairs as f64);
        }
    }

    /// The bin of a key, given the limits that are `crossing` its box.
    #[inline(always)]
    fn bin(&self, crossing: &Range<usize>, key: T) -> usize {
        crossing.start + self.counter.limits[crossing.clone()].partition_point(|&limit| limit < key)
    }

    #[inline(never)]
    fn visit<S: Simd>(&mut self, simd: S, level: usize, node: usize, crossing: Range<usize>) {
        vectorized!(simd, {
            let (tree, counter) = (self.tree, self.counter);
            let boxes =
                &tree.boxes[(tree.levels[level].start + node) * tree.columns..][..tree.columns];
            let widest = counter.limits[crossing.end - 1];
            let min_keys = self
                .distance
                .box_keys::<S, T, false>(simd, boxes, self.query, widest);
            let max_keys = self
                .distance
                .box_keys::<S, T, true>(simd, boxes, self.query, widest);
            self.nodes += 1;

            let span = LEAF << (NODE_SPLITS * level);
            let present = (tree.points - node * WIDTH * span)
                .div_ceil(span)
                .min(WIDTH);
            let mut children = (1u32 << present) - 1;
            if crossing.end == counter.limits.len() {
                children &= at_most(simd, &min_keys, widest);
            }
            for lane in set_bits(children) {
                let child = node * WIDTH + lane;
                let inner =
                    self.bin(&crossing, min_keys[lane])..self.bin(&crossing, max_keys[lane]);
                if inner.is_empty() {
                    let weight = counter.point_weights.get(level + 1).map(|sums| sums[child]);
                    self.add(inner.start, span.min(tree.points - child * span), weight);
                } else if level == 0 {
                    self.scan_leaf(simd, child, inner);
                } else {
                    self.visit(simd, level - 1, child, inner);
                }
            }
        });
    }

    #[inline(always)]
    fn scan_leaf<S: Simd>(&mut self, simd: S, leaf: usize, crossing: Range<usize>) {
        let (tree, counter) = (self.tree, self.counter);
        let points = &tree.coordinates.as_chunks().0[leaf * tree.columns..][..tree.columns];
        let keys =
            self.distance
                .point_keys(simd, points, self.query, counter.limits[crossing.end - 1]);
        let weights = counter
            .point_weights
            .first()
            .map(|weights| &weights[leaf * LEAF..][..LEAF]);
        let filled = tree.rows[leaf * LEAF..][..LEAF].partition_point(|&row| row != NO_ROW);
        self.leaves += 1;
        if crossing.len() > MAX_COMPARED {
            for (lane, &key) in keys[..filled].iter().enumerate() {
                self.add(
                    self.bin(&crossing, key),
                    1,
                    weights.map(|weights| weights[lane]),
                );
            }
            return;
        }
        let mut rest = u32::MAX >> (LEAF - filled);
        for bin in crossing.start..=crossing.end.min(counter.limits.len() - 1) {
            let lanes = if bin == crossing.end {
                rest
            } else {
                rest & at_most(simd, &keys, counter.limits[bin])
            };
            rest &= !lanes;
            self.add(
                bin,
                lanes.count_ones() as usize,
                weights.map(|weights| sum_of(weights, lanes)),
            );
        }
    }
}

#[inline(always)]
fn sum_of(weights: &[f64], lanes: u32) -> f64 {
    let mut sums = [0.0; 8];
    for (lane, &weight) in weights.iter().enumerate() {
        sums[lane % 8] += if lanes >> lane & 1 != 0 { weight } else { 0.0 };
    }
    sums.iter().sum()
}
