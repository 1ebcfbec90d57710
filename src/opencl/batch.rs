//! The queue of slabs that the devices share, and the record of what they have answered.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::layout::Layout;
use crate::error::Error;

/// Slabs that a device has under way: one arriving, one being searched and one leaving.
const LANES: usize = 3;
/// The queries in a slab where memory allows: enough to fill a device, few enough to overlap.
const SLAB: Range<usize> = 1 << 18..1 << 21;

/// How a batch is cut.
#[derive(Clone, Copy)]
pub(super) struct Cut {
    pub slab: usize,
    /// Slabs under way on each device. Each has a host thread and a queue.
    pub lanes: usize,
    /// Host threads that copy and deliver for each lane.
    pub threads: usize,
}

impl Cut {
    pub fn new(queries: usize, layouts: &[Layout], threads: usize) -> Self {
        let capacity = |lanes| {
            let capacities = layouts.iter().map(|layout| layout.slab_capacity(lanes));
            capacities.min().unwrap_or(0)
        };
        let devices = layouts.len();
        let share = queries.div_ceil(devices);
        // Chunks pass through the device again for each slab, so theirs are as large as can be.
        let (slab, lanes) = if layouts.iter().any(|layout| layout.chunks > 1) {
            (share, 1)
        } else {
            let slab = (share / (2 * LANES)).clamp(SLAB.start, SLAB.end);
            let slabs = share.div_ceil(slab);
            let lanes = (threads / devices).clamp(1, LANES).min(slabs);
            (share.div_ceil(slabs), lanes)
        };
        let lanes = if capacity(lanes) == 0 { 1 } else { lanes };
        Self {
            slab: slab.min(capacity(lanes)),
            lanes,
            threads: threads.div_ceil(devices * lanes),
        }
    }
}

/// Why a search stopped, and the queries that have no answer.
#[derive(Debug)]
pub(crate) struct Unfinished {
    pub error: Error,
    pub queries: Vec<Range<usize>>,
}

pub(super) struct Batch {
    pub cut: Cut,
    queries: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The first query that no device has taken.
    next: usize,
    /// What is left of each slab that was taken and is not answered in full.
    open: Vec<Range<usize>>,
    /// The failure of the earliest slab, so that the error does not depend on timing.
    failure: Option<(usize, Error)>,
}

impl Batch {
    pub fn new(queries: usize, cut: Cut) -> Self {
        Self {
            cut,
            queries,
            state: Mutex::default(),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The next slab, unless one has failed.
    pub fn take(&self) -> Option<Range<usize>> {
        let mut state = self.state();
        let slab = state.next..self.queries.min(state.next + self.cut.slab);
        (state.failure.is_none() && !slab.is_empty()).then(|| {
            state.next = slab.end;
            state.open.push(slab.clone());
            slab
        })
    }

    /// Notes that the first `count` open queries of a slab have their answers.
    pub fn answered(&self, slab: &Range<usize>, count: usize) {
        self.state().open.retain_mut(|open| {
            open.start += if open.end == slab.end { count } else { 0 };
            open.start < open.end
        });
    }

    pub fn fail(&self, slab: &Range<usize>, error: Error) {
        let failure = &mut self.state().failure;
        if failure
            .as_ref()
            .is_none_or(|(start, _)| slab.start < *start)
        {
            *failure = Some((slab.start, error));
        }
    }

    pub fn outcome(&self) -> Result<(), Unfinished> {
        let mut state = std::mem::take(&mut *self.state());
        let Some((_, error)) = state.failure else {
            return Ok(());
        };
        let untaken = state.next..self.queries;
        state.open.extend((!untaken.is_empty()).then_some(untaken));
        Err(Unfinished {
            error,
            queries: state.open,
        })
    }
}
