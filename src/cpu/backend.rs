//! The CPU engine as a [`Backend`]: the tree under either schedule, and the flat scan.

use std::borrow::Cow;

use super::collect::TopK;
use super::cost;
use super::flat::{is_graph, write_graph};
use super::packets::{Goal, Packets};
use super::plain::PlainSearch;
use super::tiles::{Tiles, affordable_tile, in_tiles, is_small, largest_tile};
use super::traverse::{MAX_FEW_QUERIES, collect_few, single};
use super::worker::Worker;
use crate::query::{Backend, Batch, Collect, Job, NearestWriter, Schedule, Task, Unfinished, Work};
use crate::support::error::Result;
use crate::support::float::Real;
use crate::support::matrix::check_finite;
use crate::support::stats::{Counter, LapTimer};

/// Up to this many single queries are not worth ordering.
const MAX_UNORDERED: usize = 64;

/// A tile's ends cut through nodes and thin their queries, so packets take large tiles.
const PACKET_TILE: usize = 8192;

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
            Task::Nearest(writer) if self.0 == Schedule::Scan && is_graph(batch, writer.k) => {
                write_graph(batch.context, writer, |aside| {
                    collect(aside, &TopK(writer), self.0, None)
                })
            }
            Task::Nearest(writer) => {
                collect(batch, &TopK(writer), self.0, Some(Goal::Nearest(writer)))
            }
            Task::Collect(search) if self.answers_few(batch, search)? => Ok(()),
            Task::Collect(search) => collect(
                batch,
                search,
                self.0,
                search.radius_outputs().map(Goal::Radius),
            ),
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

/// Runs a search through the tiles of a batch. Packets answer what they can of its `goal`.
pub(super) fn collect<T: Real>(
    batch: &Batch<T>,
    search: &dyn Collect<T>,
    schedule: Schedule,
    goal: Option<Goal<T>>,
) -> Result<()> {
    let (context, needs) = (batch.context, search.requirements());
    let is_buffered = matches!(schedule, Schedule::Auto | Schedule::Buffered);
    let goal = goal.filter(|goal| is_buffered && goal.suits(batch));
    let bytes = Worker::bytes_per_query(context, schedule) + needs.bytes_per_query;
    let affordable = |threads| affordable_tile(largest_tile(context.tree.columns), threads, bytes);
    let largest = |threads| match goal {
        Some(_) => PACKET_TILE,
        None => affordable(threads),
    };
    in_tiles(
        batch,
        schedule,
        None,
        needs.expected_hits,
        largest,
        |batch, size, tiles| {
            let size = size.min(affordable(tiles.threads));
            collect_tiles(batch, search, schedule, goal, size, tiles)
        },
    )
}

/// One thread's share of [`collect`]. The collector takes up to `size` queries at once.
fn collect_tiles<T: Real>(
    batch: &Batch<T>,
    search: &dyn Collect<T>,
    schedule: Schedule,
    goal: Option<Goal<T>>,
    size: usize,
    mut tiles: Tiles<T>,
) -> Result<()> {
    let (context, needs) = (batch.context, search.requirements());
    let mut timer = LapTimer::start();
    // They are set up when a tile first needs them.
    let mut packets = None;
    let mut plain = PlainSearch::new(batch, search, schedule, size);
    while let Some(mut rest) = tiles.next() {
        if packets.is_none() {
            packets = goal.and_then(|goal| Packets::for_tile(batch, goal, rest));
        }
        if let Some(packets) = &mut packets {
            let offered = rest.len();
            rest = packets.answer(rest)?;
            context.advance(offered - rest.len(), needs.passes);
            timer.lap(context.stats, Counter::Search);
        }
        plain.answer(rest, &mut timer)?;
    }
    Ok(())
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
        None,
        writer.k,
        |_| largest_tile(context.tree.columns),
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
