//! The CPU engine as a [`Backend`]: the tree under either schedule, and the flat scan.

use std::borrow::Cow;

use super::collect::TopK;
use super::cost;
use super::tiles::{in_tiles, is_small};
use super::traverse::{MAX_FEW_QUERIES, collect_few, single};
use super::worker::Worker;
use crate::query::{
    Backend, Batch, Collect, Job, NearestWriter, QueryRef, Schedule, Task, Unfinished, Work,
};
use crate::support::error::Result;
use crate::support::float::{FloatExt, Real};
use crate::support::matrix::check_finite;
use crate::support::stats::{Counter, LapTimer};

/// Up to this many single queries are not worth ordering.
const MAX_UNORDERED: usize = 64;

/// The CPU engine under a schedule. It takes `Auto` as `Buffered`.
#[derive(Clone, Copy)]
pub(crate) struct CpuBackend(pub Schedule);

impl<T: Real> Backend<T> for CpuBackend {
    fn name(&self) -> Cow<'static, str> {
        Cow::Borrowed(match self.0 {
            Schedule::Direct => "cpu, direct",
            Schedule::Auto | Schedule::Buffered => "cpu, buffered",
            Schedule::Scan => "cpu, scan",
        })
    }

    fn estimate(&self, job: &Job) -> Work {
        cost::estimate(job, self.0)
    }

    fn run(&self, batch: &Batch<T>, task: Task<T>) -> Result<(), Unfinished> {
        Ok(match task {
            Task::Nearest(writer) if self.0 == Schedule::Direct && writer.k <= single::MAX_K => {
                one_by_one(batch, writer)
            }
            Task::Nearest(writer) => collect(batch, &TopK(writer), self.0),
            Task::Collect(search) if self.answers_few(batch, search)? => Ok(()),
            Task::Collect(search) => collect(batch, search, self.0),
        }?)
    }
}

impl CpuBackend {
    /// Runs a search of a few queries with no set-up if it can, and returns whether it did.
    fn answers_few<T: Real>(self, batch: &Batch<T>, search: &dyn Collect<T>) -> Result<bool> {
        let is_few = (1..=MAX_FEW_QUERIES).contains(&batch.len())
            && matches!(self.0, Schedule::Auto | Schedule::Direct)
            && search.requirements().k.is_none();
        Ok(is_few && collect_few(batch, search)?)
    }
}

/// The schedule for a batch too small to plan: direct, unless its queries meet in the same leaves.
#[inline]
pub(crate) fn unplanned_schedule<T: Real>(batch: &Batch<T>) -> Schedule {
    let tree = batch.context.tree;
    // A query visits about twice as many leaves for each further column.
    let enough_to_share = tree.leaves() >> tree.columns.saturating_sub(2).min(31);
    match batch.len() < enough_to_share.max(3) {
        true => Schedule::Direct,
        false => Schedule::Buffered,
    }
}

/// Runs a search through the tiles of a batch.
pub(super) fn collect<T: Real>(
    batch: &Batch<T>,
    search: &dyn Collect<T>,
    schedule: Schedule,
) -> Result<()> {
    let (context, needs) = (batch.context, search.requirements());
    let bytes = Worker::bytes_per_query(context) + needs.bytes_per_query;
    in_tiles(
        batch,
        schedule,
        needs.expected_hits,
        bytes,
        |batch, size, mut tiles| {
            let mut timer = LapTimer::start();
            let mut worker = Worker::new(batch, schedule, needs, size)?;
            let (mut collector, mut in_range) = (search.collector(batch, size)?, vec![]);
            while let Some(tile) = tiles.next() {
                let mut rest = match needs.k {
                    Some(_) => tile,
                    None => answer_wide_queries(batch, search, tile, &mut in_range),
                };
                while !rest.is_empty() {
                    let tile;
                    (tile, rest) = rest.split_at(collector.begin(rest)?);
                    debug_assert!(!tile.is_empty(), "a collector must take a query");
                    let thresholds = worker.search(tile, &mut *collector)?;
                    timer.lap(context.stats, Counter::Search);
                    collector.finish(tile, thresholds);
                    context.advance(tile.len(), needs.passes);
                    timer.lap(context.stats, Counter::Aggregation);
                }
            }
            Ok(())
        },
    )
}

/// Answers the queries of a tile whose keys leave the float type's range, and returns the others.
fn answer_wide_queries<'a, T: Real>(
    batch: &Batch<T>,
    search: &dyn Collect<T>,
    tile: &'a [QueryRef],
    others: &'a mut Vec<QueryRef>,
) -> &'a [QueryRef] {
    let needs = search.requirements();
    let is_wide = |query: &QueryRef| {
        let (query, limit) = (query.query(), batch.limit(query.query()));
        batch.fault_within(query, limit).is_some()
            || (needs.reads_keys && batch.fault_within(query, limit.min(T::ZERO)).is_some())
    };
    if !tile.iter().any(is_wide) {
        return tile;
    }
    others.clear();
    for query in tile {
        if !is_wide(query) {
            others.push(*query);
        } else if let Err(error) = search.collect_wide(batch, query.query()) {
            batch.context.record_fault(error);
        }
    }
    (batch.context).advance(tile.len() - others.len(), needs.passes);
    others
}

fn one_by_one<T: Real>(batch: &Batch<T>, writer: &NearestWriter<T>) -> Result<()> {
    let (context, stats) = (batch.context, batch.context.stats);
    if batch.len() <= MAX_UNORDERED && is_small(batch, writer.k) {
        check_finite(batch.queries, "queries", batch.first_error_row())?;
        let (boxes, distances) = single::search(batch, writer, None);
        stats.add(Counter::BoxesTested, boxes);
        stats.add(Counter::DistancesComputed, distances);
        stats.add(Counter::Workers, 1);
        context.advance(batch.len(), 1);
        return context.progress.check();
    }
    in_tiles(
        batch,
        Schedule::Direct,
        writer.k,
        1,
        |batch, _, mut tiles| {
            let mut timer = LapTimer::start();
            while let Some(tile) = tiles.next() {
                let (boxes, distances) = single::search(batch, writer, Some(tile));
                stats.add(Counter::BoxesTested, boxes);
                stats.add(Counter::DistancesComputed, distances);
                context.advance(tile.len(), 1);
            }
            timer.lap(stats, Counter::Search);
            Ok(())
        },
    )
}
