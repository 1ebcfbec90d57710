//! The flat scan of wide data, which filters every pair by its codes.
//!
//! ```text
//! send the queries whose thresholds are 0 through the tree
//! while some queries of the tile are waiting:
//!     fit a grid to them, and take those that are no outliers on it
//!     for each node of the lowest level, nearest first:
//!         for each of its leaves:
//!             sift it for those queries
//!             queue the hits, and lower their queries' thresholds
//! ```
//!
//! 1. In the tree's order, each leaf could be nearer than all before. Nearest first, few are.
//! 2. One grid cannot suit heavy tails or fill values too, so such queries wait for a coarser one.
//! 3. A query with k copies would find all its other copies too. The tree rules them out by their rows.

use std::borrow::Cow;
use std::ops::Range;

use fearless_simd::Simd;

use super::fitting::Survey;
use super::wide_filter::{Visit, WideFilter};
use crate::cpu::codes::has_codes;
use crate::cpu::distance::Distance;
use crate::cpu::tile_search::TileSearch;
use crate::cpu::traverse::{ActiveQueries, Level};
use crate::query::{Context, Schedule};
use crate::support::float::Real;
use crate::support::simd::{dispatch, vectorized};
use crate::tree::{LEAF, TreeView, WIDTH};

/// With fewer columns, the 16-bit prefilter is as fast.
pub(in crate::cpu) const MIN_COLUMNS: usize = 16;
/// The fewest queries for which it pays to encode every leaf.
const MIN_QUERIES: usize = 32;

/// Whether a scan takes codes, on tiles of this many `queries`.
pub(in crate::cpu) fn scans_by_codes<T: Real>(
    context: &Context<T>,
    schedule: Schedule,
    queries: usize,
) -> bool {
    schedule == Schedule::Scan
        && context.metric.is_euclidean()
        && context.tree.columns >= MIN_COLUMNS
        && queries >= MIN_QUERIES
        && dispatch!(context.token, simd => has_codes(simd))
}

/// Runs of leaves, each with a point near its middle.
pub(super) struct Blocks {
    leaves: usize,
    leaves_in_each: usize,
    columns: usize,
    centers: Vec<f32>,
}

impl Blocks {
    /// Each has so many `nodes` of the lowest level.
    pub fn new<T: Real>(tree: &TreeView<T>, nodes: usize) -> Self {
        /// The leaves whose boxes stand for a block.
        const SAMPLE: usize = 8;
        let mut blocks = Self {
            leaves: tree.leaves(),
            leaves_in_each: nodes * WIDTH,
            columns: tree.columns,
            centers: vec![0.0; tree.leaves().div_ceil(nodes * WIDTH) * tree.columns],
        };
        for block in 0..blocks.len() {
            let leaves = blocks.leaves(block);
            let center = &mut blocks.centers[block * tree.columns..];
            for leaf in (0..SAMPLE).map(|number| leaves.start + number * leaves.len() / SAMPLE) {
                for (sum, (low, high)) in center
                    .iter_mut()
                    .zip(tree.sides((0, leaf / WIDTH), leaf % WIDTH))
                {
                    *sum += (low + high).widen() as f32 / (2 * SAMPLE) as f32;
                }
            }
        }
        blocks
    }

    pub fn len(&self) -> usize {
        self.leaves.div_ceil(self.leaves_in_each)
    }

    pub fn leaves(&self, block: usize) -> Range<usize> {
        block * self.leaves_in_each..self.leaves.min((block + 1) * self.leaves_in_each)
    }

    /// Sorts some `blocks` by their distance from a point.
    pub fn nearest_first<T: Real>(&self, blocks: &mut [usize], point: &[T]) {
        blocks.sort_by_cached_key(|&block| {
            let center = self.centers[block * self.columns..][..self.columns]
                .iter()
                .zip(point);
            center
                .map(|(a, b)| (a - b.widen() as f32).powi(2))
                .sum::<f32>()
                .to_bits()
        });
    }

    /// The leaves of some `blocks`, each with the one that follows it.
    pub fn visits(&self, blocks: &[usize]) -> impl Iterator<Item = (usize, usize)> {
        let leaves = blocks.iter().flat_map(|&block| self.leaves(block));
        leaves.clone().zip(leaves.skip(1).chain([0]))
    }
}

impl<S: Simd, T: Real, D: Distance<T>> TileSearch<'_, S, T, D> {
    /// Scans all leaves for the whole tile. The distance must be Euclidean.
    #[inline(never)]
    pub fn scan_by_codes(&mut self, filter: &mut WideFilter<T>, levels: &mut [Level<T>]) {
        let (blocks, columns) = (Blocks::new(self.tree, 1), self.tree.columns);
        let mut order = Vec::from_iter(0..blocks.len());
        let tile = self.coordinates;
        let row = |query: usize| &tile[query * columns..][..columns];
        let (mut at_zero, mut waiting) = (ActiveQueries::identity(self.tile.len()), vec![]);
        for query in 0..self.tile.len() {
            match self.threshold(query as u32) > T::ZERO {
                true => waiting.push(query),
                false => at_zero[query - waiting.len()] = query as u32,
            }
        }
        let at_zero = ActiveQueries::new(&at_zero, self.tile.len() - waiting.len());
        vectorized!(self.simd, self.descend_from_root(at_zero, levels));
        while !waiting.is_empty() {
            let survey = Survey::new(waiting.len(), |number| row(waiting[number]), self.tree);
            let (mut outliers, mut members): (Vec<_>, Vec<_>) = waiting
                .iter()
                .partition(|&&query| survey.is_outlier(row(query)));
            if outliers.len() < MIN_QUERIES {
                outliers.clear();
                members = waiting;
            }
            let queries = match members.len() == self.tile.len() {
                true => Cow::Borrowed(tile),
                false => Vec::from_iter(members.iter().map(|&query| row(query)))
                    .concat()
                    .into(),
            };
            blocks.nearest_first(&mut order, &survey.center);
            filter.begin(survey);
            self.sweep(blocks.visits(&order), &members, &queries, filter);
            waiting = outliers;
        }
    }

    /// Sifts leaves for some `members` of the tile, whose rows are packed in `queries`.
    #[inline(never)]
    fn sweep(
        &mut self,
        visits: impl Iterator<Item = (usize, usize)>,
        members: &[usize],
        queries: &[T],
        filter: &mut WideFilter<T>,
    ) {
        let (simd, tree, progress) = (self.simd, self.tree, self.progress);
        vectorized!(simd, {
            let visits = visits.take_while(|_| !progress.is_cancelled());
            for (number, (leaf, next)) in (0usize..).zip(visits) {
                // Thresholds fall ever more slowly.
                if number == 0 || number >= WIDTH / 2 && number.is_power_of_two() {
                    let thresholds = members.iter().map(|&query| self.sink.thresholds[query]);
                    filter.update(simd, queries, thresholds);
                }
                let visit = Visit {
                    tree,
                    leaf,
                    next,
                    point_keys: None,
                };
                filter.sift(simd, queries, visit);
                for pair in filter.found() {
                    let query = members[pair.query as usize];
                    let position = leaf * LEAF + pair.lane as usize;
                    let is_hit =
                        pair.key.candidate(tree.rows[position]) < self.sink.thresholds[query];
                    self.sink.hits.push_one(query, position, pair.key, is_hit);
                    if self.sink.hits.needs_flush() {
                        self.sink.flush(simd);
                    }
                }
                self.sink.flush(simd);
                filter.lower_found(|member| self.sink.thresholds[members[member]]);
                self.distances_computed += (members.len() * LEAF) as u64;
            }
        });
    }
}
