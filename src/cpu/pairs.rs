//! Counts the pairs of queries and points between many radii in one pass.
//!
//! Bin b holds the pairs within limit b and beyond limit b - 1. A box that lies in one bin is counted
//! whole, and a box that does not passes only the bins that it touches on to its children.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::general::General;
use crate::error::Result;
use crate::float::{NO_ROW, Real};
use crate::memory::Array;
use crate::parallel;
use crate::search::Search;
use crate::simd::{at_most, dispatch, vectorized};
use crate::stats::{Counter, LapTimer};
use crate::tree::{LEAF, NODE_SPLITS, Order, Placed, Tree, WIDTH};

/// Fixed, so that weighted sums add up in the same order on any number of threads.
const TILE: usize = 256;
/// Tiles whose bins are held at once.
const ROUND: usize = 1024;
/// Up to this many limits cut a leaf, each is compared with all its keys at once.
const BY_LIMIT: usize = 12;

/// One for each query and one for each point; a missing array means ones.
#[derive(Clone, Copy)]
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
    pub bins: Vec<Bin>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Bin {
    pub pairs: u64,
    pub weight: f64,
}

impl<'a, T: Real> PairCounter<'a, T> {
    pub fn new(tree: &Tree<T>, limits: &'a [T], weights: Weights<'a>) -> Result<Self> {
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
        let bins = vec![Bin::default(); limits.len()];
        Ok(Self {
            limits,
            query_weights: weights.queries,
            point_weights,
            bins,
        })
    }

    /// Adds the pairs of some more queries to the bins.
    pub fn add(&mut self, search: &Search<T>) -> Result<()> {
        let threads = search.threads.count();
        let round = TILE * ROUND.min((1 << 22) / (self.limits.len() + 1)).max(1);
        let mut order = Order::new(round.min(search.queries.rows))?;
        for first in (0..search.queries.rows).step_by(round) {
            let slab = search.band(first, round);
            let first = slab.row_offset + slab.first;
            let tiles = order
                .arrange(slab.tree, slab.queries, first, threads)?
                .chunks(TILE);
            slab.stats
                .add(Counter::Workers, threads.min(tiles.len()) as u64);
            for bins in parallel::map(threads, tiles, |tile| self.count_tile(&slab, tile)) {
                for (total, bin) in self.bins.iter_mut().zip(bins) {
                    total.pairs += bin.pairs;
                    total.weight += bin.weight;
                }
            }
            slab.progress.check()?;
            slab.faults.check::<T>()?;
        }
        Ok(())
    }

    fn count_tile(&self, search: &Search<T>, tile: &[Placed]) -> Vec<Bin> {
        let mut timer = LapTimer::start();
        let mut descent = Descent {
            tree: search.tree,
            measure: General::new(search.tree, search.norm).with_tight_bounds(),
            counter: self,
            query: &[],
            query_weight: 1.0,
            // The last takes the pairs beyond every limit.
            bins: vec![Bin::default(); self.limits.len() + 1],
            nodes: 0,
            leaves: 0,
        };
        let least = self.limits.iter().find(|&&limit| limit >= T::ZERO);
        for query in tile.iter().map(|placed| placed.row()) {
            if search.progress.is_cancelled() || least.is_none() {
                break;
            }
            for &limit in least.into_iter().chain(self.limits.last()) {
                if let Some(fault) = search.count_fault(query, limit) {
                    search.refuse(query, fault);
                }
            }
            descent.query = search.queries.row(query);
            descent.query_weight = self
                .query_weights
                .map_or(1.0, |weights| weights[search.caller_row(query)]);
            let root = search.tree.levels.len() - 1;
            dispatch!(search.token, simd => descent.visit(simd, root, 0, 0..self.limits.len()));
        }
        search
            .stats
            .add(Counter::BoxesTested, descent.nodes * WIDTH as u64);
        search
            .stats
            .add(Counter::DistancesComputed, descent.leaves * LEAF as u64);
        search.progress.advance(tile.len());
        timer.lap(search.stats, Counter::Search);
        descent.bins
    }
}

/// One query's way down the tree.
struct Descent<'a, T: Real> {
    tree: &'a Tree<T>,
    measure: General<'a, T>,
    counter: &'a PairCounter<'a, T>,
    query: &'a [T],
    query_weight: f64,
    bins: Vec<Bin>,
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

    /// The bin of a key, given the limits that `cut` its box.
    #[inline(always)]
    fn bin(&self, cut: &Range<usize>, key: T) -> usize {
        cut.start + self.counter.limits[cut.clone()].partition_point(|&limit| limit < key)
    }

    #[inline(never)]
    fn visit<S: Simd>(&mut self, simd: S, level: usize, node: usize, cut: Range<usize>) {
        vectorized!(simd, {
            let (tree, counter) = (self.tree, self.counter);
            let boxes =
                &tree.boxes[(tree.levels[level].start + node) * tree.columns..][..tree.columns];
            let widest = counter.limits[cut.end - 1];
            let near = self.measure.near(simd, boxes, self.query, widest);
            let far = self.measure.far(simd, boxes, self.query, widest);
            self.nodes += 1;

            let span = LEAF << (NODE_SPLITS * level);
            let present = (tree.points - node * WIDTH * span)
                .div_ceil(span)
                .min(WIDTH);
            let mut children = (1u32 << present) - 1;
            if cut.end == counter.limits.len() {
                children &= at_most(simd, &near, widest);
            }
            while children != 0 {
                let lane = children.trailing_zeros() as usize;
                children &= children - 1;
                let child = node * WIDTH + lane;
                let inner = self.bin(&cut, near[lane])..self.bin(&cut, far[lane]);
                if inner.is_empty() {
                    let weight = counter.point_weights.get(level + 1).map(|sums| sums[child]);
                    self.add(inner.start, span.min(tree.points - child * span), weight);
                } else if level == 0 {
                    self.measure_leaf(simd, child, inner);
                } else {
                    self.visit(simd, level - 1, child, inner);
                }
            }
        });
    }

    #[inline(always)]
    fn measure_leaf<S: Simd>(&mut self, simd: S, leaf: usize, cut: Range<usize>) {
        let (tree, counter) = (self.tree, self.counter);
        let cells = &tree.cells.as_chunks().0[leaf * tree.columns..][..tree.columns];
        let keys = self
            .measure
            .keys(simd, cells, self.query, counter.limits[cut.end - 1]);
        let weights = counter
            .point_weights
            .first()
            .map(|weights| &weights[leaf * LEAF..][..LEAF]);
        let filled = tree.rows[leaf * LEAF..][..LEAF].partition_point(|&row| row != NO_ROW);
        self.leaves += 1;
        if cut.len() > BY_LIMIT {
            for (lane, &key) in keys[..filled].iter().enumerate() {
                self.add(self.bin(&cut, key), 1, weights.map(|weights| weights[lane]));
            }
            return;
        }
        let mut rest = u32::MAX >> (LEAF - filled);
        for bin in cut.start..=cut.end.min(counter.limits.len() - 1) {
            let lanes = if bin == cut.end {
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
