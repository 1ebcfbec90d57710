//! One thread's scratch space for searching tiles.

use fearless_simd::Simd;

use super::distance::{Distance, Minkowski, with_distance};
use super::flat::{WideFilter, scans_by_codes};
use super::initial_bound::InitialBound;
use super::prefilter::{self, Prefilter, PrefilterScratch};
use super::tile_search::{Sink, TileSearch};
use super::traverse::{ActiveQueries, Buffers};
use super::walls;
use crate::query::{Batch, Collector, Context, HitQueue, QueryRef, Requirements, Schedule};
use crate::support::error::Result;
use crate::support::float::Real;
use crate::support::memory::Array;
use crate::support::simd::{at_most, dispatch, prefetch, vectorized};
use crate::support::stats::Counter;
use crate::tree::{Converted, LEAF, TreeView};

/// A tile's queries lie all over the input, so each is prefetched this many queries ahead.
const PREFETCH_AHEAD: usize = 16;

pub(super) struct Worker<'a, T: Real> {
    batch: &'a Batch<'a, T>,
    schedule: Schedule,
    requirements: Requirements,
    coordinates: Array<T>,
    identity: Vec<u32>,
    /// The lists of queries that need backtracking: one for each level, and one above the root.
    backtracking: Vec<u32>,
    thresholds: Vec<T::Candidate>,
    buffers: Buffers<T>,
    prefilter: Option<PrefilterScratch>,
    wide_filter: Option<WideFilter<T>>,
    hits: HitQueue<T>,
    initial: InitialBound,
    initial_keys: Array<[T; LEAF]>,
    /// Whether the collector has the hits among the initial keys of this tile.
    has_initial_hits: bool,
}

fn greatest_height<T: Real>(context: &Context<T>) -> usize {
    (context.points.trees.iter().map(|tree| tree.levels.len())).fold(0, usize::max)
}

impl<'a, T: Real> Worker<'a, T> {
    pub fn bytes_per_query(context: &Context<T>, schedule: Schedule) -> usize {
        let columns = context.tree.columns;
        let filter = match scans_by_codes(context, schedule, usize::MAX) {
            true => WideFilter::<T>::bytes_per_query(columns),
            false => PrefilterScratch::bytes_per_query(columns),
        };
        (columns + 4) * size_of::<T>()
            + filter
            + Buffers::<T>::bytes_per_query(greatest_height(context))
    }

    /// A worker for tiles of up to `size` queries.
    pub fn new(
        batch: &'a Batch<'a, T>,
        schedule: Schedule,
        requirements: Requirements,
        size: usize,
    ) -> Result<Self> {
        let (context, columns) = (batch.context, batch.queries.columns);
        let takes_codes = scans_by_codes(context, schedule, size);
        let prefilters = context.metric.formula().sums_squares()
            && !takes_codes
            && schedule != Schedule::Direct
            && prefilter::saves_time(context.token, columns, size);
        let initial = InitialBound::new(
            context.tree,
            requirements
                .k
                .filter(|_| context.points.filter.mask.is_none()),
        );
        let identity = ActiveQueries::identity(size);
        Ok(Self {
            batch,
            schedule,
            requirements,
            coordinates: Array::zeroed(size * columns)?,
            backtracking: identity.repeat(context.tree.levels.len() + 1),
            identity,
            thresholds: Vec::with_capacity(size),
            buffers: Buffers::new(size, greatest_height(context))?,
            prefilter: (prefilters.then(|| PrefilterScratch::new(size, columns))).transpose()?,
            wide_filter: (takes_codes.then(|| WideFilter::new(size, columns))).transpose()?,
            hits: HitQueue::new(),
            initial,
            initial_keys: Array::zeroed(initial.span)?,
            has_initial_hits: false,
        })
    }

    /// Gives `collector` the hits of a tile in all trees, and returns the final thresholds.
    pub fn search(
        &mut self,
        tile: &[QueryRef],
        collector: &mut dyn Collector<T>,
    ) -> Result<&[T::Candidate]> {
        let context = self.batch.context;
        // A key in an open box is never lower, so its initial bound holds in a periodic one too.
        let sums_squares = context.metric.formula().sums_squares();
        let gather = |worker: &mut Self, collector: &mut dyn Collector<T>, keeps_hits| {
            worker.has_initial_hits = keeps_hits;
            dispatch!(context.token, simd => with_distance!(context, sums_squares, distance => {
                worker.gather(simd, distance, tile, collector);
            }));
        };
        let keeps_hits =
            sums_squares && self.schedule != Schedule::Scan && self.initial.fits_a_node();
        gather(self, collector, keeps_hits);
        let in_two_passes = sums_squares && walls::are_apart::<T>(context.metric, &self.thresholds);
        let is_open = in_two_passes || context.metric.is_euclidean();
        if keeps_hits && !is_open {
            // Some of those hits may wrap, and then have lower keys.
            collector.begin(tile)?;
            gather(self, collector, false);
        }
        for tree in context
            .points
            .trees
            .iter()
            .take_while(|_| !context.progress.is_cancelled())
        {
            dispatch!(context.token, simd => with_distance!(context, is_open, distance => {
                self.traverse(simd, distance, tree, tile, None, collector);
            }));
            if in_two_passes {
                let (near, len) =
                    walls::near_any(context.metric, &self.coordinates, &self.thresholds);
                let (across, near) = (
                    Minkowski::across_walls(context.metric),
                    ActiveQueries::new(&near, len),
                );
                dispatch!(context.token, simd => self.traverse(simd, across, tree, tile, Some(near), collector));
            }
        }
        // A cancelled traversal stops early, so its hits are incomplete.
        context.progress.check()?;
        Ok(&self.thresholds)
    }

    /// Copies the queries side by side and sets their first thresholds. Doing both in one loop lets
    /// the arithmetic overlap the cache misses.
    #[inline(never)]
    fn gather<S: Simd>(
        &mut self,
        simd: S,
        distance: impl Distance<T>,
        tile: &[QueryRef],
        collector: &mut dyn Collector<T>,
    ) {
        vectorized!(simd, {
            let (batch, context, columns) = (self.batch, self.batch.context, distance.columns());
            let (tree, initial, values) = (context.tree, self.initial, batch.queries.values);
            self.thresholds.resize(tile.len(), T::ZERO.candidate(0));
            let (thresholds, keys, hits) = (
                &mut self.thresholds[..],
                &mut self.initial_keys[..],
                &mut self.hits,
            );
            let mut converted = Converted::new();
            let copies = self.coordinates.chunks_exact_mut(columns);
            for (position, (&current, copy)) in tile.iter().zip(copies).enumerate() {
                if context.progress.is_cancelled() {
                    break;
                }
                if let Some(later) = tile.get(position + PREFETCH_AHEAD) {
                    let start = values.as_ptr().wrapping_add(later.query() * columns);
                    prefetch(start);
                    prefetch(start.wrapping_add(columns - 1));
                }
                let (query, home) = (
                    &values[current.query() * columns..][..columns],
                    current.home(),
                );
                copy.copy_from_slice(query);
                let terms = (query, home, batch.limit(current.query()));
                let threshold =
                    initial.threshold(simd, distance, tree, terms, keys, &mut converted);
                thresholds[position] = threshold;
                if self.has_initial_hits {
                    for (leaf, keys) in initial.kept_leaves(tree, home, keys) {
                        let lanes = at_most(simd, keys, T::key(threshold));
                        hits.push(
                            leaf,
                            &[position as u32],
                            std::array::from_ref(keys),
                            [lanes],
                        );
                    }
                    if !hits.has_room_for(initial.span) {
                        collector.flush(hits, tree.leaf_rows(), thresholds);
                    }
                }
            }
            if !hits.is_empty() {
                collector.flush(hits, tree.leaf_rows(), thresholds);
            }
            let distances = (tile.len() * initial.span * LEAF) as u64;
            context.stats.add(Counter::DistancesComputed, distances);
        });
    }

    /// Sends the gathered queries, or `only` some of them, through one of the trees.
    #[inline(never)]
    fn traverse<S: Simd, D: Distance<T>>(
        &mut self,
        simd: S,
        distance: D,
        tree: &TreeView<T>,
        tile: &[QueryRef],
        only: Option<ActiveQueries>,
        collector: &mut dyn Collector<T>,
    ) {
        vectorized!(simd, {
            let (batch, context) = (self.batch, self.batch.context);
            let has_homes = std::ptr::eq(tree, context.tree);
            let filter = context.points.filter;
            let own_row = |query: &QueryRef| batch.caller_row(query.query()) as u32;
            let own_rows = match filter.is_open() {
                true => vec![],
                false => Vec::from_iter(tile.iter().map(own_row)),
            };
            // Padding has an infinite key, so only an infinite threshold lets it through.
            let is_infinite = |&threshold: &T::Candidate| T::key(threshold) == T::INF;
            let meets_padding =
                self.requirements.k.is_none() && self.thresholds.iter().any(is_infinite);
            let mut search = TileSearch {
                simd,
                distance,
                tree,
                progress: context.progress,
                tile,
                searched: self.has_initial_hits.then_some(self.initial),
                coordinates: &self.coordinates[..tile.len() * distance.columns()],
                identity: &self.identity,
                prefilter: self.prefilter.as_mut().map(Prefilter::new),
                sink: Sink {
                    thresholds: &mut self.thresholds,
                    hits: &mut self.hits,
                    collector,
                    filter: (!filter.is_open() || meets_padding).then_some(filter),
                    own_rows: &own_rows,
                    rows: tree.leaf_rows(),
                },
                boxes_tested: 0,
                distances_computed: 0,
            };
            let levels = &mut self.buffers.levels()[..tree.height()];
            let all = ActiveQueries::new(&self.identity, tile.len());
            match (self.schedule, only, &mut self.wide_filter) {
                (_, Some(some), _) => search.descend_from_root(some, levels),
                (_, _, Some(filter)) if TileSearch::<S, T, D>::PREFILTERS => {
                    search.scan_by_codes(filter, levels)
                }
                (Schedule::Scan, ..) => search.scan_all_leaves(&mut levels[0]),
                _ if !has_homes => search.descend_from_root(all, levels),
                (Schedule::Direct, ..) => {
                    for query in 0..tile.len() {
                        search.ascend(query..query + 1, levels, &mut self.backtracking);
                    }
                }
                _ => _ = search.ascend(0..tile.len(), levels, &mut self.backtracking),
            }
            context.stats.add(Counter::BoxesTested, search.boxes_tested);
            (context.stats).add(Counter::DistancesComputed, search.distances_computed);
        });
    }
}
