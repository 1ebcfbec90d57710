//! Splits a call's queries into batches, hands them to the devices, and records which are answered.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::layout::Layout;
use crate::query::Unfinished;
use crate::support::error::Error;

/// Three streams let a device upload one batch, search a second and download a third at once.
const MAX_STREAMS: usize = 3;
/// The queries in a batch, if memory allows: enough to fill a device, but few enough that a large
/// call has several batches to overlap.
const BATCH_SIZES: Range<usize> = 1 << 18..1 << 21;

/// How a call's queries and host threads are divided.
#[derive(Clone, Copy)]
pub(super) struct Batching {
    pub batch_size: usize,
    /// Streams on each device, which is the number of batches in flight there.
    pub streams: usize,
    /// Host threads that copy queries and write results, for each stream.
    pub threads: usize,
}

impl Batching {
    pub fn new(queries: usize, layouts: &[Layout], threads: usize) -> Self {
        let capacity = |streams| {
            let capacities = layouts.iter().map(|layout| layout.batch_capacity(streams));
            capacities.min().unwrap_or(0)
        };
        let devices = layouts.len();
        let per_device = queries.div_ceil(devices);
        let least = layouts.iter().map(least_batch).fold(1, usize::max);
        let usual = (per_device / (2 * MAX_STREAMS)).clamp(BATCH_SIZES.start, BATCH_SIZES.end);
        let batches = per_device.div_ceil(usual.max(least));
        let streams = (threads / devices).clamp(1, MAX_STREAMS).min(batches);
        let streams = (2..=streams).rfind(|&streams| capacity(streams) >= least);
        let (batch, streams) = match streams {
            // With nothing to overlap, smaller batches would only send the chunks more often.
            None if layouts.iter().any(|layout| layout.chunks > 1) => (per_device, 1),
            streams => (per_device.div_ceil(batches), streams.unwrap_or(1)),
        };
        Self {
            batch_size: batch.min(capacity(streams)),
            streams,
            threads: threads.div_ceil(devices * streams),
        }
    }
}

/// The fewest queries that are worth a batch of their own. With several chunks each batch sends the
/// points again, up to twice, and its results should be several times as large as that.
fn least_batch(layout: &Layout) -> usize {
    const RESULTS_PER_POINT_BYTE: usize = 8;
    let shape = layout.shape;
    let [_, _, keys, rows, ..] = shape.query_bytes();
    let point_bytes = shape.nodes() * shape.node_bytes().iter().sum::<usize>();
    match layout.chunks {
        1 => 1,
        _ => RESULTS_PER_POINT_BYTE * point_bytes / (keys + rows),
    }
}

pub(super) struct BatchQueue {
    pub batching: Batching,
    queries: usize,
    state: Mutex<QueueState>,
}

#[derive(Default)]
struct QueueState {
    /// The first query that no device has taken.
    next: usize,
    /// The queries that have been taken and not answered.
    pending: Vec<Range<usize>>,
    /// The start and the error of the failed batch that comes first in the input. Keeping that one
    /// makes the reported error independent of timing.
    failure: Option<(usize, Error)>,
}

impl BatchQueue {
    pub fn new(queries: usize, batching: Batching) -> Self {
        Self {
            batching,
            queries,
            state: Mutex::default(),
        }
    }

    fn state(&self) -> MutexGuard<'_, QueueState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The next batch, or `None` if all are taken or one has failed.
    pub fn take(&self) -> Option<Range<usize>> {
        let mut state = self.state();
        let batch = state.next..self.queries.min(state.next + self.batching.batch_size);
        (state.failure.is_none() && !batch.is_empty()).then(|| {
            state.next = batch.end;
            state.pending.push(batch.clone());
            batch
        })
    }

    /// Records that some queries of one batch now have their results.
    pub fn mark_answered(&self, answered: Range<usize>) {
        let pending = &mut self.state().pending;
        let holder = pending
            .iter()
            .position(|range| range.contains(&answered.start));
        let holder = pending.swap_remove(holder.expect("only a taken query is answered"));
        let rest = [holder.start..answered.start, answered.end..holder.end];
        pending.extend(rest.into_iter().filter(|range| !range.is_empty()));
    }

    pub fn fail(&self, batch: &Range<usize>, error: Error) {
        let failure = &mut self.state().failure;
        if failure
            .as_ref()
            .is_none_or(|(start, _)| batch.start < *start)
        {
            *failure = Some((batch.start, error));
        }
    }

    pub fn outcome(&self) -> Result<(), Unfinished> {
        let mut state = std::mem::take(&mut *self.state());
        let Some((_, error)) = state.failure else {
            return Ok(());
        };
        let untaken = state.next..self.queries;
        state
            .pending
            .extend((!untaken.is_empty()).then_some(untaken));
        Err(Unfinished {
            error,
            queries: state.pending,
        })
    }
}
