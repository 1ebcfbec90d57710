//! What stays the same for all batches of one call.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::metric::{Limits, Metric};
use crate::support::error::{Error, Result};
use crate::support::float::Real;
use crate::support::parallel::Threads;
use crate::support::progress::Progress;
use crate::support::simd::Token;
use crate::support::stats::Stats;
use crate::tree::KdTree;

/// What a call searches, which points count, and the resources that it may use.
pub(crate) struct Context<'a, T: Real> {
    pub tree: &'a KdTree<T>,
    /// The tree's metric, with this call's p.
    pub metric: &'a Metric,
    pub limits: Limits<'a, T>,
    /// For each row of the points, non-zero to leave it out.
    pub mask: Option<&'a [u8]>,
    /// Added to the rows that errors name.
    pub row_offset: usize,
    pub threads: Threads,
    pub token: Token,
    pub progress: &'a Progress,
    /// Whether this is the planner's trial run, which can be cancelled but is no progress.
    pub is_trial: bool,
    /// This call's counters.
    pub stats: &'a Stats,
    pub first_fault: FirstFault,
}

impl<'a, T: Real> Context<'a, T> {
    /// An unbounded trial run on one thread.
    pub fn trial(
        tree: &'a KdTree<T>,
        token: Token,
        progress: &'a Progress,
        stats: &'a Stats,
    ) -> Self {
        Self {
            tree,
            metric: &tree.metric,
            limits: Limits::NONE,
            mask: None,
            row_offset: 0,
            threads: Threads::new(1),
            token,
            progress,
            is_trial: true,
            stats,
            first_fault: FirstFault::default(),
        }
    }

    /// Counts `queries` that have finished one of their `passes`.
    pub fn advance(&self, queries: usize, passes: usize) {
        if !self.is_trial {
            self.progress.advance(queries, passes);
        }
    }

    /// Records that the query in a row has no answer. The call fails when its batch is done.
    #[cold]
    pub fn record_fault(&self, row: usize, fault: KeyFault) {
        let code = ((self.row_offset + row) as u64) << 1 | u64::from(fault == KeyFault::Overflow);
        self.first_fault.0.fetch_max(!code, Relaxed);
    }

    /// Fails with the recorded fault of the lowest row.
    pub fn check_faults(&self) -> Result<()> {
        let code = !self.first_fault.0.load(Relaxed);
        let (row, float) = ((code >> 1) as usize, T::NAME);
        match code {
            u64::MAX => Ok(()),
            _ if code & 1 == 1 => Err(Error::Overflow { row, float }),
            _ => Err(Error::Underflow { row, float }),
        }
    }
}

/// How a key left the range of the float type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum KeyFault {
    Overflow,
    Underflow,
}

/// The fault of the lowest row, so that the error does not depend on the threads.
///
/// The row is in the high bits and the kind in the lowest. All are inverted, so that 0 means none.
#[derive(Default)]
pub(crate) struct FirstFault(AtomicU64);
