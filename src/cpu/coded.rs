//! The CPU engine of an index that keeps node codes: they answer what they can, where they pay.

use std::borrow::Cow;

use super::backend::CpuBackend;
use super::collect::TopK;
use super::nodes::{NodeCache, NodeCodes, NodeEngine};
use super::plain::PlainSearch;
use super::tiles::{LARGEST_TILE, Tiles, affordable_tile, in_tiles};
use super::worker::Worker;
use crate::query::{Backend, Batch, Collect, Job, QueryRef, Schedule, Task, Unfinished, Work};
use crate::support::error::Result;
use crate::support::float::Real;
use crate::support::stats::LapTimer;

#[derive(Clone, Copy)]
pub(crate) struct CodedBackend<'a> {
    pub plain: CpuBackend,
    /// It has none if the caller forbids them.
    pub cache: Option<&'a NodeCache>,
    /// The queries of the whole call.
    pub total: usize,
}

impl<T: Real> Backend<T> for CodedBackend<'_> {
    fn name(&self) -> Cow<'static, str> {
        Backend::<T>::name(&self.plain)
    }

    fn estimate(&self, job: &Job) -> Work {
        Backend::<T>::estimate(&self.plain, job)
    }

    fn run(&self, batch: &Batch<T>, task: Task<T>) -> Result<(), Unfinished> {
        let top_k;
        let search: &dyn Collect<T> = match task {
            _ if !matches!(self.plain.0, Schedule::Auto | Schedule::Buffered) => {
                return self.plain.run(batch, task);
            }
            Task::Nearest(writer) => {
                top_k = TopK(writer);
                &top_k
            }
            Task::Collect(search) => search,
        };
        match (self.cache).and_then(|cache| cache.codes_for(batch, search, self.total)) {
            Some(codes) => Ok(collect(batch, search, codes)?),
            None => self.plain.run(batch, task),
        }
    }
}

fn collect<T: Real>(batch: &Batch<T>, search: &dyn Collect<T>, codes: &NodeCodes) -> Result<()> {
    let (schedule, needs) = (Schedule::Buffered, search.requirements());
    let bytes = NodeEngine::<T>::bytes_per_query(codes, batch.queries.columns)
        + Worker::bytes_per_query(batch.context, schedule)
        + 2 * needs.bytes_per_query;
    let largest = |threads| affordable_tile(LARGEST_TILE, threads, bytes);
    let share =
        |batch: &Batch<T>, size, tiles: Tiles<T>| collect_tiles(batch, search, codes, size, tiles);
    in_tiles(
        batch,
        schedule,
        Some(codes),
        needs.expected_hits,
        largest,
        share,
    )
}

/// One thread's share of [`collect`], in tiles of up to `size` queries.
fn collect_tiles<T: Real>(
    batch: &Batch<T>,
    search: &dyn Collect<T>,
    codes: &NodeCodes,
    size: usize,
    mut tiles: Tiles<T>,
) -> Result<()> {
    let mut timer = LapTimer::start();
    let mut engine = NodeEngine::new(batch, search, codes, size)?;
    let mut plain = PlainSearch::new(batch, search, Schedule::Buffered, size);
    let mut answer_left = |left: &mut Vec<QueryRef>, timer: &mut LapTimer| {
        left.sort_unstable_by_key(|query| query.home());
        plain.answer(left, timer).map(|()| left.clear())
    };
    // The queries that the codes leave wait for a full tile, in which they share their leaves.
    let mut left = vec![];
    while let Some(tile) = tiles.next() {
        engine.answer(tile, &mut left, &mut timer)?;
        if left.len() >= size {
            answer_left(&mut left, &mut timer)?;
        }
    }
    answer_left(&mut left, &mut timer)
}
