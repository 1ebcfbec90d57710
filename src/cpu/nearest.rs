//! The k nearest points of each query.

use super::batch::in_tiles;
use super::best::{Best, Sorted};
use super::finds::{Partners, Store};
use super::tile::{PREFETCH_AHEAD, Worker};
use crate::answers::Answers;
use crate::error::Result;
use crate::float::Real;
use crate::options::Schedule;
use crate::search::Search;
use crate::simd::dispatch;
use crate::stats::{Counter, LapTimer};

pub(crate) fn nearest<T: Real>(
    search: &Search<T>,
    answers: &Answers<T>,
    schedule: Schedule,
) -> Result<()> {
    let k = answers.k;
    let bytes = Worker::bytes_per_query(search.tree) + Best::<T>::bytes_per_query(k);
    in_tiles(search, k, bytes, |slab, size, tiles| {
        let mut timer = LapTimer::start();
        let mut worker = Worker::new(slab, schedule, size, Partners::All)?;
        let (mut best, mut sorted) = (Best::new(size, k)?, Sorted::new(k)?);
        for tile in tiles {
            best.reset(tile.len());
            worker.search(tile, Store::Nearest(&mut best, answers))?;
            timer.lap(slab.stats, Counter::Search);
            dispatch!(slab.token, simd => best.finish(
                worker.worst(),
                &mut sorted,
                #[inline(always)]
                |query, keys, rows| {
                    if let Some(later) = tile.get(query + PREFETCH_AHEAD) {
                        answers.prefetch(simd, slab, later.row());
                    }
                    answers.deliver(slab, tile[query].row(), keys, rows);
                },
            ));
            slab.progress.advance(tile.len());
            timer.lap(slab.stats, Counter::Aggregation);
        }
        Ok(())
    })
}
