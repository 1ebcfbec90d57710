//! The state of one tile's search in one tree, and the step that every schedule ends in: scanning a
//! leaf for a list of queries.
//!
//! ```text
//! for each query in the list:
//!     keys = the keys of the leaf's 32 points
//!     queue those that are at most the query's threshold
//!     if the queue is half full: drop the excluded rows, and flush it to the collector
//! ```
//!
//! 1. The leaf stays in registers and cache while the queries pass.
//! 2. Several queries are measured at once, which hides the latency of the multiply-add.
//! 3. With many columns, the prefilter first removes the queries that can have no hit.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::distance::Distance;
use super::initial_bound::InitialBound;
use super::prefilter::Prefilter;
use crate::query::{Collector, HitQueue, QueryRef, RowFilter};
use crate::support::float::Real;
use crate::support::progress::Progress;
use crate::support::simd::{at_most, is_narrow, vectorized};
use crate::tree::{Converted, LEAF, LeafColumn, TreeView};

/// Queries that are measured at once.
pub(super) const GROUP: usize = 4;
/// The fewest queries for which it pays to quantize a leaf.
const MIN_PREFILTERED: usize = 4;

/// A `query` here is a position in `tile`.
pub(super) struct TileSearch<'a, S, T: Real, D> {
    pub simd: S,
    pub distance: D,
    pub tree: &'a TreeView<'a, T>,
    pub progress: &'a Progress,
    pub tile: &'a [QueryRef],
    /// The initial bound, if the collector has the hits in its leaves.
    pub searched: Option<InitialBound>,
    /// The queries, packed in the tile's order.
    pub coordinates: &'a [T],
    /// 0, 1, 2 and so on, to a vector beyond the size of the tile.
    pub identity: &'a [u32],
    pub prefilter: Option<Prefilter<'a, T>>,
    pub sink: Sink<'a, T>,
    pub boxes_tested: u64,
    pub distances_computed: u64,
}

impl<'a, S: Simd, T: Real, D: Distance<T>> TileSearch<'a, S, T, D> {
    /// A constant, so that the prefilter is not compiled where it is never used.
    pub const PREFILTERS: bool =
        D::HAS_PREFILTER && (S::f32s::LEN >= 8 || cfg!(target_arch = "aarch64"));

    #[inline(always)]
    pub fn columns(&self) -> usize {
        self.distance.columns()
    }

    #[inline(always)]
    pub fn queries<const Q: usize>(&self, queries: &[u32; Q]) -> [&'a [T]; Q] {
        let mut coordinates = [self.coordinates; Q];
        for (coordinates, &query) in coordinates.iter_mut().zip(queries) {
            let start = query as usize * self.columns();
            *coordinates = &coordinates[start..start + self.columns()];
        }
        coordinates
    }

    /// The key of a query's threshold.
    #[inline(always)]
    pub fn threshold(&self, query: u32) -> T {
        T::key(self.sink.thresholds[query as usize])
    }

    #[inline(always)]
    pub fn ready_prefilter(&mut self) -> Option<&mut Prefilter<'a, T>> {
        self.prefilter.as_mut().filter(|filter| filter.is_ready())
    }

    /// Fits the prefilter to some queries. Until the next fit, only they may use it.
    #[inline(always)]
    pub fn fit_prefilter(&mut self, queries: Range<usize>) {
        if Self::PREFILTERS
            && let Some(prefilter) = &mut self.prefilter
        {
            prefilter.fit(self.simd, queries, self.coordinates, self.sink.thresholds);
        }
    }

    #[inline(always)]
    pub fn leaf<'s>(&self, leaf: usize, converted: &'s mut Converted<T>) -> &'s [LeafColumn<T>]
    where
        'a: 's,
    {
        self.tree.leaf(self.simd, leaf, self.columns(), converted)
    }

    /// [`Self::scan_leaf`] for the first `len` queries of `buffer`, after the prefilter.
    #[inline(always)]
    pub fn filter_and_scan_leaf(
        &mut self,
        leaf: usize,
        buffer: &mut [u32],
        mut len: usize,
        converted: &mut Converted<T>,
    ) {
        self.distances_computed += (len * LEAF) as u64;
        let simd = self.simd;
        let points = self.leaf(leaf, converted);
        if Self::PREFILTERS
            && len >= MIN_PREFILTERED
            && let Some(prefilter) = self.ready_prefilter()
        {
            len = prefilter.filter_leaf(simd, points, buffer, len);
        }
        self.scan_leaf(leaf, points, &buffer[..len]);
    }

    #[inline(always)]
    pub fn scan_leaf(&mut self, leaf: usize, points: &[LeafColumn<T>], queries: &[u32]) {
        let (groups, rest) = match is_narrow::<S>() {
            true => (&[][..], queries),
            false => queries.as_chunks::<GROUP>(),
        };
        // With many columns, or with powers, one leaf can take seconds.
        let progress = self.progress;
        let is_cancelled = || !D::HAS_FEW_COLUMNS && progress.is_cancelled();
        for queries in groups.iter().take_while(|_| !is_cancelled()) {
            self.scan_for_group(leaf, points, queries);
        }
        let (pairs, rest) = rest.as_chunks::<2>();
        for pair in pairs.iter().take_while(|_| !is_cancelled()) {
            self.scan_for_group(leaf, points, pair);
        }
        if let Some(&query) = rest.first() {
            self.scan_for_group(leaf, points, &[query]);
        }
    }

    #[inline(always)]
    fn scan_for_group<const Q: usize>(
        &mut self,
        leaf: usize,
        points: &[LeafColumn<T>],
        queries: &[u32; Q],
    ) {
        let threshold = |q: usize| self.threshold(queries[q]);
        let keys = (self.distance).leaf_keys(self.simd, points, self.queries(queries), threshold);
        let mut lanes = [0; Q];
        for q in 0..Q {
            lanes[q] = at_most(self.simd, &keys[q], threshold(q));
        }
        self.sink.hits.push(leaf, queries, &keys, lanes);
        if self.sink.hits.needs_flush() {
            self.sink.flush(self.simd);
        }
    }
}

/// The way from the traversal to the collector.
pub(super) struct Sink<'a, T: Real> {
    /// For each query, the (key, row) that a point must be below to matter.
    pub thresholds: &'a mut [T::Candidate],
    pub hits: &'a mut HitQueue<T>,
    pub collector: &'a mut dyn Collector<T>,
    /// The call's filter, unless it would drop no hit.
    pub filter: Option<RowFilter<'a>>,
    /// Each query's row in the caller's arrays, unless the filter is open.
    pub own_rows: &'a [u32],
    pub rows: &'a [[u32; LEAF]],
}

impl<T: Real> Sink<'_, T> {
    #[inline(always)]
    pub fn flush<S: Simd>(&mut self, simd: S) {
        if !self.hits.is_empty() {
            self.flush_some(simd);
        }
    }

    #[inline(never)]
    fn flush_some<S: Simd>(&mut self, simd: S) {
        let (hits, rows) = (&mut *self.hits, self.rows);
        if let Some(filter) = self.filter {
            vectorized!(
                simd,
                hits.retain(
                    #[inline(always)]
                    |query, leaf, lanes| {
                        let own_row = self.own_rows.get(query).copied().unwrap_or(0);
                        filter.lanes(simd, own_row, &rows[leaf], lanes)
                    },
                )
            );
        }
        self.collector.flush(hits, rows, self.thresholds);
        debug_assert!(hits.is_empty(), "a collector must empty the queue");
    }
}
