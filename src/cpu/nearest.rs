//! The k nearest points of each query.

use super::batch::{in_tiles, is_small};
use super::best::Best;
use super::finds::{Partners, Store};
use super::lone;
use super::tile::{PREFETCH_AHEAD, Worker};
use crate::answers::Answers;
use crate::error::Result;
use crate::float::Real;
use crate::memory::cast;
use crate::options::Schedule;
use crate::search::Search;
use crate::simd::dispatch;
use crate::stats::{Counter, LapTimer};
use crate::tree::{Placed, find_homes};

/// Up to this many queries are not worth ordering.
const FEW: usize = 64;

pub(crate) fn nearest<T: Real>(
    search: &Search<T>,
    answers: &Answers<T>,
    schedule: Schedule,
) -> Result<()> {
    let k = answers.k;
    if schedule == Schedule::Direct && k <= lone::LARGEST_K && search.mask.is_none() {
        return one_by_one(search, answers);
    }
    let bytes = Worker::bytes_per_query(search.tree) + Best::<T>::bytes_per_query(k, search.token);
    in_tiles(search, k, bytes, |slab, size, tiles| {
        let mut timer = LapTimer::start();
        let mut worker = Worker::new(slab, schedule, size, Partners::All)?;
        let mut best = Best::new(size, k, slab.token)?;
        for tile in tiles {
            best.reset(tile.len());
            worker.search(tile, Store::Nearest(&mut best, answers))?;
            timer.lap(slab.stats, Counter::Search);
            dispatch!(slab.token, simd => best.finish(
                simd,
                worker.worst(),
                #[inline(always)]
                |query, keys, rows| {
                    if let Some(later) = tile.get(query + PREFETCH_AHEAD) {
                        answers.prefetch(simd, slab, later.row());
                    }
                    answers.deliver(slab, tile[query].row(), keys, rows);
                },
            ));
            advance(slab, tile.len());
            timer.lap(slab.stats, Counter::Aggregation);
        }
        Ok(())
    })
}

fn advance<T: Real>(search: &Search<T>, queries: usize) {
    if !search.is_trial {
        search.progress.advance(queries);
    }
}

/// The schedule for a batch too small to plan: direct, unless its queries meet in the same leaves.
pub(crate) fn unplanned_schedule<T: Real>(search: &Search<T>) -> Schedule {
    let (queries, tree) = (search.queries.rows, search.tree);
    // A query visits about twice the leaves for each further column.
    let sharing = tree.leaves() >> tree.columns.saturating_sub(2).min(31);
    if queries < sharing.max(3) {
        Schedule::Direct
    } else {
        Schedule::Buffered
    }
}

fn one_by_one<T: Real>(search: &Search<T>, answers: &Answers<T>) -> Result<()> {
    let answer = |slab: &Search<T>, placed: &[Placed], timer: &mut LapTimer| {
        lone::answer_each(slab, answers, placed);
        advance(slab, placed.len());
        timer.lap(slab.stats, Counter::Search);
    };
    let rows = search.queries.rows;
    if rows > FEW || !is_small(search, answers.k) {
        return in_tiles(search, answers.k, 1, |slab, _, tiles| {
            let mut timer = LapTimer::start();
            tiles.for_each(|tile| answer(slab, tile, &mut timer));
            Ok(())
        });
    }
    let (mut timer, placed) = (LapTimer::start(), &mut [0; FEW][..rows]);
    find_homes(
        search.tree,
        search.queries,
        0,
        search.row_offset + search.first,
        placed,
    )?;
    answer(search, cast(placed), &mut timer);
    search.stats.add(Counter::Workers, 1);
    search.progress.check()
}
