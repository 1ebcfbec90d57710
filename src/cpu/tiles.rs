//! Orders a batch, cuts it into tiles of nearby queries, and shares the tiles among threads.

use std::ops::Range;
use std::sync::Once;

use super::flat::scans_by_codes;
use crate::query::{Batch, Homes, QueryOrder, QueryRef, Schedule};
use crate::support::error::Result;
use crate::support::float::Real;
use crate::support::memory::Array;
use crate::support::parallel;
use crate::support::stats::{Counter, LapTimer};

/// The most queries that are ordered at once, at 16 bytes each.
pub(crate) const MAX_BATCH: usize = 1 << 22;
/// The most bytes that the tiles of all threads take together.
const TILE_MEMORY: usize = 96 << 20;
/// With more queries, a tile's own data would leave the cache.
pub(super) const LARGEST_TILE: usize = 8192;
/// A larger tile of a scan would share little more, and its codes would leave the cache.
const LARGEST_CODED_TILE: usize = 2048;

/// One thread's share of the tiles.
pub(super) struct Tiles<'a, T: Real> {
    /// How many share the tiles.
    pub threads: usize,
    order: &'a QueryOrder<'a, T>,
    positions: &'a mut dyn Iterator<Item = Range<usize>>,
    current: Vec<QueryRef>,
}

impl<T: Real> Tiles<'_, T> {
    pub fn next(&mut self) -> Option<&[QueryRef]> {
        self.order.copy(self.positions.next()?, &mut self.current);
        Some(&self.current)
    }
}

/// Whether a batch with about `hits` hits a query would be done before a second thread could start.
#[inline]
pub(crate) fn is_small<T: Real>(batch: &Batch<T>, hits: usize) -> bool {
    // Both costs are in units of measuring one coordinate.
    const STARTING_A_THREAD: usize = 1 << 19;
    const TAKING_A_HIT: usize = 256;
    let tree = batch.context.tree;
    let measured = tree.points.min(64 << (tree.columns.min(24) * 3 / 4));
    let cost = measured * tree.columns + hits * TAKING_A_HIT;
    cost.saturating_mul(batch.len()) <= STARTING_A_THREAD
}

/// With more columns a query visits more leaves, so more queries should share the reading of each.
pub(super) fn largest_tile(columns: usize) -> usize {
    if columns < 7 { 1024 } else { LARGEST_TILE }
}

/// The tile of up to `largest` queries for which each of some threads has memory.
pub(super) fn affordable_tile(largest: usize, threads: usize, bytes_per_query: usize) -> usize {
    (TILE_MEMORY / threads / bytes_per_query).clamp(1, largest)
}

/// Tiles of up to `largest` queries. The last ones shrink, so that the threads end together.
fn cut(queries: usize, largest: usize, threads: usize) -> Vec<Range<usize>> {
    let balanced = |left: usize| match threads {
        1 => left,
        _ => left.div_ceil(threads.saturating_mul(2)).max(8),
    };
    let smallest = balanced(queries).min(largest).div_ceil(4);
    let tile_from = |first: usize| {
        let size = balanced(queries - first).clamp(smallest, largest);
        (first < queries).then(|| first..queries.min(first + size))
    };
    std::iter::successors(tile_from(0), |tile| tile_from(tile.end)).collect()
}

/// Tiles of equal size, and as few as the threads can share, for a scan that encodes all points for each.
fn cut_evenly(queries: usize, largest: usize, threads: usize) -> Vec<Range<usize>> {
    let tiles = queries.div_ceil(largest).next_multiple_of(threads);
    let size = queries.div_ceil(tiles).max(8).min(largest);
    Vec::from_iter(
        (0..queries)
            .step_by(size)
            .map(|first| first..queries.min(first + size)),
    )
}

/// Calls `worker(part, size of the largest tile, tiles)` on each thread, for each part of the batch
/// that is ordered at once. `hits` is the number that a query is expected to have. `largest(threads)`
/// bounds the size of a tile.
pub(super) fn in_tiles<T: Real>(
    batch: &Batch<T>,
    schedule: Schedule,
    other_tree: Option<&dyn Homes<T>>,
    hits: usize,
    largest: impl Fn(usize) -> usize,
    worker: impl Fn(&Batch<T>, usize, Tiles<T>) -> Result<()> + Sync,
) -> Result<()> {
    let (context, mut scratch) = (batch.context, Array::default());
    let threads = match is_small(batch, hits) {
        true => 1,
        false => context.threads.count(),
    };
    for first in (0..batch.len()).step_by(MAX_BATCH) {
        let (part, timer, timed) = (
            batch.slice(first, MAX_BATCH),
            LapTimer::start(),
            Once::new(),
        );
        let order = QueryOrder::new(&part, other_tree, threads, &mut scratch)?;
        let largest = largest(threads);
        let tiles = match scans_by_codes(context, schedule, part.len()) {
            true => cut_evenly(part.len(), largest.min(LARGEST_CODED_TILE), threads),
            false => cut(part.len(), largest, threads),
        };
        let size = tiles[0].len();
        let outcomes = parallel::workers(threads, tiles.into_iter(), |tiles| {
            order.sort()?;
            timed.call_once(|| { timer }.lap(context.stats, Counter::BatchIndexing));
            let tiles = Tiles {
                threads,
                order: &order,
                positions: &mut tiles.take_while(|_| !context.progress.is_cancelled()),
                current: Vec::with_capacity(size),
            };
            worker(&part, size, tiles)
        });
        context.stats.add(Counter::Workers, outcomes.len() as u64);
        context.progress.check()?;
        outcomes.into_iter().collect::<Result<()>>()?;
        context.check_faults()?;
    }
    Ok(())
}
