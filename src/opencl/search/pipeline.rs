//! Takes batches of queries through one device: upload, search, download.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::radius::Slots;
use super::scan::scan;
use super::searcher::Searcher;
use super::setup::SearchSetup;
use super::sink::{RadiusSink, Sink};
use super::traverse::traverse;
use crate::metric::Limits;
use crate::opencl::batch_queue::BatchQueue;
use crate::opencl::cache::Cache;
use crate::opencl::layout::Layout;
use crate::opencl::programs::ProgramKey;
use crate::opencl::resident_index::{Allocations, ResidentIndex};
use crate::opencl::resident_tree::ResidentTree;
use crate::opencl::stream::{Stream, WriteTopK};
use crate::query::{Batch, DeviceId, Schedule};
use crate::support::error::Result;
use crate::support::float::{FloatExt, Real};
use crate::support::parallel;
use crate::support::stats::{Counter, LapTimer};

/// The program that has won a race on a device, by the first of those that took part.
static WINNERS: Cache<(DeviceId, ProgramKey), ProgramKey> = Cache::new();

/// One device's part of a call.
pub(in crate::opencl) struct Search<'a, T: Real> {
    pub resident: &'a ResidentIndex,
    pub batch: &'a Batch<'a, T>,
    pub sink: Sink<'a, T>,
    pub layout: Layout,
    /// Programs for this layout and metric. If there are several, the fastest is used.
    pub programs: &'a [ProgramKey],
    pub batches: &'a BatchQueue,
}

/// How a device searched.
pub(in crate::opencl) struct Searched {
    /// By the wall clock, without the transfers of queries and results.
    pub time: Duration,
    pub program: ProgramKey,
    pub schedule: Schedule,
}

impl<T: Real> Search<'_, T> {
    /// Answers the batch `first`, and then more from `batches` until none is left. An error is
    /// recorded in `batches`.
    pub fn run(&self, first: Range<usize>) -> Option<Searched> {
        let outcome = self.start(first.clone());
        (outcome.map_err(|error| self.batches.fail(&first, error))).ok()?
    }

    fn race_key(&self) -> (DeviceId, ProgramKey) {
        (self.resident.runtime.info().id, self.programs[0])
    }

    /// The queries to time the programs on, if the process has yet to do that.
    fn race_size(&self) -> Option<usize> {
        let is_open = self.programs.len() > 1 && WINNERS.peek(&self.race_key()).is_none();
        // With fewer, work-items of their own would be far apart, and the last of them would run alone.
        is_open.then(|| 2 * self.resident.runtime.info().items_that_fill())
    }

    fn start(&self, first: Range<usize>) -> Result<Option<Searched>> {
        let (resident, layout, context) = (self.resident, &self.layout, self.batch.context);
        let (runtime, batching) = (&resident.runtime, self.batches.batching);
        let mut allocations = resident.lock(context.progress)?;
        // These are put back only on success, so the next call never sees half-updated buffers.
        let Allocations { mut streams, tree } = std::mem::take(&mut *allocations);
        let tree = tree.filter(|tree| tree.fits(layout));
        resident.reserve_streams(&mut streams, layout.shape, batching, context.stats)?;
        let mut timer = LapTimer::start();
        let setup = SearchSetup::new(runtime, self.batch, *layout)?;
        let searcher = |&key| Searcher::new(runtime, key, layout);
        let searchers = self.programs.iter().map(searcher).collect::<Result<_>>()?;
        timer.lap(context.stats, Counter::Setup);
        let upload_tree = || ResidentTree::new(&runtime.connection, self.batch, layout);
        let mut tree = tree.map_or_else(upload_tree, Ok)?;

        let pipeline = Pipeline {
            search: self,
            setup: &setup,
            device: Mutex::new(DeviceState {
                tree: &mut tree,
                searchers,
                time: Duration::ZERO,
            }),
        };
        let searched = pipeline.run(&mut streams[..batching.streams], first);
        if searched.is_some() {
            let tree = Some(tree);
            *allocations = Allocations { streams, tree };
        }
        Ok(searched)
    }
}

/// What only the stream that is searching may use.
struct DeviceState<'a> {
    tree: &'a mut ResidentTree,
    /// The first batch leaves only the fastest.
    searchers: Vec<Searcher>,
    time: Duration,
}

/// Runs a host thread for each stream. Only one stream searches at a time, and the transfers and
/// host work of the others overlap its kernels.
struct Pipeline<'a, 's, T: Real> {
    search: &'a Search<'s, T>,
    setup: &'a SearchSetup,
    device: Mutex<DeviceState<'a>>,
}

impl<T: Real> Pipeline<'_, '_, T> {
    /// Returns `None` if a stream failed.
    fn run(self, streams: &mut [Stream], first: Range<usize>) -> Option<Searched> {
        let batches = self.search.batches;
        let (threads, streams) = (streams.len(), streams.iter_mut().enumerate());
        let succeeded = parallel::map(threads, streams, |(number, stream)| {
            let reserved = (number == 0).then(|| first.clone());
            let taken = std::iter::from_fn(|| batches.take());
            reserved.into_iter().chain(taken).all(|range| {
                let outcome = self.answer(stream, &range);
                (outcome.map_err(|error| batches.fail(&range, error))).is_ok()
            })
        });
        let device = self.device.into_inner().ok()?;
        (!succeeded.contains(&false)).then(|| Searched {
            time: device.time,
            program: device.searchers[0].key,
            schedule: device.searchers[0].schedule,
        })
    }

    fn answer(&self, stream: &mut Stream, range: &Range<usize>) -> Result<()> {
        let mut left = self.search.batch.slice(range.start, range.len());
        while left.len() > 0 {
            let answered = match self.search.sink {
                Sink::TopK(write) => self.answer_nearest(&left, stream, write)?,
                Sink::Radius(sink) => self.answer_within(&left, stream, sink)?,
            };
            left = left.slice(answered, left.len());
        }
        Ok(())
    }

    /// Answers all queries, or only those of a race, and returns their number.
    fn answer_nearest(
        &self,
        left: &Batch<T>,
        stream: &mut Stream,
        write: WriteTopK<T>,
    ) -> Result<usize> {
        let threads = self.search.batches.batching.threads;
        let batch = left.slice(0, self.search.race_size().unwrap_or(left.len()));
        stream.upload_queries(&batch, threads)?;
        let limits = match batch.context.limits {
            Limits::Shared(..) => 1,
            Limits::Each(..) => batch.len(),
        };
        // The device compares keys by their bits, which is wrong for a negative number. Such a limit
        // is sent as zero, and the true one is applied when the results are written.
        let limit = |query| T::ZERO.max(batch.limit(query));
        stream.upload_limits(limits, batch.context.stats, limit)?;
        self.search_in_turn(&batch, stream)?;
        stream.download_top_k(&batch, threads, &|part, keys, rows| {
            write(part, keys, rows)?;
            self.mark_answered(part);
            Ok(())
        })?;
        Ok(batch.len())
    }

    /// Answers the first queries, whose lists fit the stream together, and returns their number.
    fn answer_within(
        &self,
        left: &Batch<T>,
        stream: &mut Stream,
        sink: RadiusSink<T>,
    ) -> Result<usize> {
        let threads = self.search.batches.batching.threads;
        let slots = Slots::new(sink, stream);
        let batch = slots.fitting(left);
        stream.upload_queries(&batch, threads)?;
        slots.upload(&batch, stream)?;
        self.search_in_turn(&batch, stream)?;
        slots.download(&batch, stream, threads, |part| self.mark_answered(part))?;
        Ok(batch.len())
    }

    fn mark_answered(&self, part: &Batch<T>) {
        let first = part.first - self.search.batch.first;
        self.search.batches.mark_answered(first..first + part.len());
    }

    /// Waits until no other stream is searching, and searches for the queries that `stream` holds.
    fn search_in_turn(&self, batch: &Batch<T>, stream: &mut Stream) -> Result<()> {
        let mut guard = self.device.lock().unwrap_or_else(PoisonError::into_inner);
        let (device, start) = (&mut *guard, Instant::now());
        let mut is_answered = false;
        if device.searchers.len() > 1 {
            let winner = WINNERS.get(self.search.race_key(), || {
                is_answered = true;
                self.race(batch, stream, device)
            })?;
            device.searchers.retain(|searcher| searcher.key == winner);
        }
        if !is_answered {
            self.search(batch, stream, device.tree, &mut device.searchers[0])?;
        }
        stream.queue.wait(batch.context.stats)?;
        device.time += start.elapsed();
        Ok(())
    }

    /// Has each program answer the same queries, and returns the fastest. All give the same bits, so
    /// the stream keeps the results of the last.
    fn race(
        &self,
        batch: &Batch<T>,
        stream: &mut Stream,
        device: &mut DeviceState,
    ) -> Result<ProgramKey> {
        let mut fastest = (Duration::MAX, device.searchers[0].key);
        for searcher in &mut device.searchers {
            self.search(batch, stream, device.tree, searcher)?;
            fastest = fastest.min((searcher.traversing, searcher.key));
        }
        Ok(fastest.1)
    }

    fn search(
        &self,
        batch: &Batch<T>,
        stream: &mut Stream,
        tree: &mut ResidentTree,
        searcher: &mut Searcher,
    ) -> Result<()> {
        let setup = self.setup;
        if !setup.layout.shape.is_radius {
            setup.reset_top_k(batch, stream)?;
        }
        match searcher.schedule {
            Schedule::Scan => scan(setup, batch, stream, tree, searcher)?,
            _ => traverse(setup, batch, stream, tree, searcher)?,
        }
        searcher.sort_top_k(batch, &setup.layout, stream)
    }
}
