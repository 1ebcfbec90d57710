//! Cuts a batch into tiles of neighbouring queries, and shares them among threads.

use crate::error::Result;
use crate::float::Real;
use crate::parallel;
use crate::search::Search;
use crate::stats::{Counter, LapTimer};
use crate::tree::{Order, Placed};

/// Queries that are ordered at once, at 16 bytes each.
pub(crate) const SLAB: usize = 1 << 22;
/// What the tiles of all threads may take together.
const TILE_MEMORY: usize = 96 << 20;

pub(super) type Tiles<'a, 'b> = &'a mut dyn Iterator<Item = &'b [Placed]>;

/// Whether a batch is likely to be done before a second thread could start.
pub(crate) fn is_small<T: Real>(search: &Search<T>, k: usize) -> bool {
    const CELLS_IN_A_THREAD_START: usize = 1 << 19;
    const CELLS_IN_AN_INSERTION: usize = 256;
    let tree = search.tree;
    let measured = tree.points.min(64 << (tree.columns.min(24) * 3 / 4));
    let cells = measured * tree.columns + k * CELLS_IN_AN_INSERTION;
    cells.saturating_mul(search.queries.rows) <= CELLS_IN_A_THREAD_START
}

/// The more columns, the more leaves a query visits, and the more queries should share each.
pub(crate) fn tile_for(columns: usize) -> usize {
    if columns < 7 { 1024 } else { 8192 }
}

/// Tiles of up to `largest` queries. The last ones shrink, so that the threads end together.
fn cut(mut placed: &[Placed], largest: usize, threads: usize) -> Vec<&[Placed]> {
    let share = |queries: usize| match threads {
        1 => queries,
        _ => queries.div_ceil(threads.saturating_mul(2)).max(8),
    };
    let smallest = share(placed.len()).min(largest).div_ceil(4);
    let next = || {
        let size = share(placed.len())
            .clamp(smallest, largest)
            .min(placed.len());
        placed.split_off(..size).filter(|tile| !tile.is_empty())
    };
    std::iter::from_fn(next).collect()
}

/// Calls `worker(slab, largest tile, tiles)` once on each thread for each slab.
/// `k` is the number of neighbours that a query is expected to find.
pub(super) fn in_tiles<T: Real>(
    search: &Search<T>,
    k: usize,
    bytes_per_query: usize,
    worker: impl Fn(&Search<T>, usize, Tiles) -> Result<()> + Sync,
) -> Result<()> {
    let mut timer = LapTimer::start();
    let threads = if is_small(search, k) {
        1
    } else {
        search.threads.count()
    };
    let mut order = Order::new(SLAB.min(search.queries.rows))?;
    for first in (0..search.queries.rows).step_by(SLAB) {
        let slab = search.band(first, SLAB);
        let rows = slab.queries.rows;
        let placed = match slab.own {
            true => order.keep(slab.first, rows),
            false => order.arrange(
                slab.tree,
                slab.queries,
                slab.row_offset + slab.first,
                threads,
            )?,
        };
        timer.lap(slab.stats, Counter::BatchIndexing);

        let affordable = TILE_MEMORY / threads / bytes_per_query;
        let tiles = cut(
            placed,
            tile_for(slab.tree.columns).min(affordable).max(1),
            threads,
        );
        let size = tiles[0].len();
        let outcomes = parallel::workers(threads, tiles.into_iter(), |tiles| {
            worker(
                &slab,
                size,
                &mut tiles.take_while(|_| !slab.progress.is_cancelled()),
            )
        });
        slab.stats.add(Counter::Workers, outcomes.len() as u64);
        slab.progress.check()?;
        outcomes.into_iter().collect::<Result<()>>()?;
        slab.faults.check::<T>()?;
        timer = LapTimer::start();
    }
    Ok(())
}
