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
        // With several chunks every batch uploads the points again, so batches are as large as fits.
        let (batch, streams) = if layouts.iter().any(|layout| layout.chunks > 1) {
            (per_device, 1)
        } else {
            let batch = (per_device / (2 * MAX_STREAMS)).clamp(BATCH_SIZES.start, BATCH_SIZES.end);
            let batches = per_device.div_ceil(batch);
            let streams = (threads / devices).clamp(1, MAX_STREAMS).min(batches);
            (per_device.div_ceil(batches), streams)
        };
        let streams = if capacity(streams) == 0 { 1 } else { streams };
        Self {
            batch_size: batch.min(capacity(streams)),
            streams,
            threads: threads.div_ceil(devices * streams),
        }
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
    /// The unanswered queries of each batch that has been taken.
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

    /// Records that the next `count` unanswered queries of a batch now have their results.
    pub fn mark_answered(&self, batch: &Range<usize>, count: usize) {
        self.state().pending.retain_mut(|pending| {
            pending.start += if pending.end == batch.end { count } else { 0 };
            debug_assert!(pending.start <= pending.end);
            pending.start < pending.end
        });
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
