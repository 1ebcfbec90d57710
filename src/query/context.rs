//! What stays the same for all batches of one call.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use crate::metric::{Limits, Metric};
use crate::support::error::{Error, Result};
use crate::support::float::{FloatExt, Real};
use crate::support::parallel::Threads;
use crate::support::progress::Progress;
use crate::support::simd::Token;
use crate::support::stats::Stats;
use crate::tree::{BuildParameters, KdTree};

/// What a call searches, which points count, and the resources that it may use.
pub(crate) struct Context<'a, T: Real> {
    /// The tree by which queries are ordered.
    pub tree: &'a KdTree<T>,
    /// The trees that hold the rest of the points, if there are several. No two share a row.
    pub more_trees: &'a [KdTree<T>],
    /// One more, which the call has built in place of several small ones.
    pub merged_tree: Option<&'a KdTree<T>>,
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
    /// It is false if nobody watches, and in a trial run, which can be cancelled but is no progress.
    pub reports_progress: bool,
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
            more_trees: &[],
            merged_tree: None,
            metric: &tree.metric,
            limits: Limits::NONE,
            mask: None,
            row_offset: 0,
            threads: Threads::new(1),
            token,
            progress,
            reports_progress: false,
            stats,
            first_fault: FirstFault::default(),
        }
    }

    /// Counts `queries` that have finished one of their `passes`.
    #[inline]
    pub fn advance(&self, queries: usize, passes: usize) {
        if self.reports_progress {
            self.progress.advance(queries, passes);
        }
    }

    pub fn trees(&self) -> impl Iterator<Item = &'a KdTree<T>> + Clone + use<'a, T> {
        std::iter::once(self.tree)
            .chain(self.more_trees)
            .chain(self.merged_tree)
    }

    /// The largest finite key within a radius. It excludes the padding, whose key is infinite.
    pub fn finite_limit(&self, radius: f64) -> T {
        self.metric.formula().limit::<T>(radius).min(T::LARGEST)
    }

    /// The same call in another tree, and without a mask. It records its own faults.
    pub fn over<'b>(&self, tree: &'b KdTree<T>) -> Context<'b, T>
    where
        'a: 'b,
    {
        Context {
            tree,
            more_trees: &[],
            merged_tree: None,
            mask: None,
            threads: self.threads.clone(),
            first_fault: FirstFault::default(),
            ..*self
        }
    }

    /// One tree of the unmasked points of all trees but the first `skipped`. They keep their rows.
    pub fn unmasked_tree(&self, skipped: usize) -> Result<KdTree<T>> {
        let is_shown = |row: u32| self.mask.is_none_or(|mask| mask[row as usize] == 0);
        let trees = Vec::from_iter(self.trees().skip(skipped));
        (self.tree).merge(
            &trees,
            None,
            |_, row| is_shown(row).then_some(row),
            self.build_parameters(),
        )
    }

    /// For a tree that the call builds for itself.
    pub fn build_parameters(&self) -> BuildParameters<'a> {
        BuildParameters {
            top_depth: 0,
            splitting: Default::default(),
            threads: self.threads.count(),
            token: self.token,
            progress: self.progress,
        }
    }

    /// The error for the query in a row, one of whose keys or distances is out of range.
    pub fn range_error(&self, row: usize, fault: KeyFault) -> Error {
        let (row, float) = (self.row_offset + row, T::NAME);
        match fault {
            KeyFault::Overflow => Error::Overflow { row, float },
            KeyFault::Underflow => Error::Underflow { row, float },
        }
    }

    /// Records why a query has no answer. The call fails when its batch is done.
    #[cold]
    pub fn record_fault(&self, error: Error) {
        let FirstFault { is_set, first } = &self.first_fault;
        let mut first = first.lock().unwrap_or_else(PoisonError::into_inner);
        if first.as_ref().is_none_or(|first| error.row() < first.row()) {
            *first = Some(error);
        }
        is_set.store(true, Relaxed);
    }

    /// Fails with the recorded fault of the lowest row.
    #[inline]
    pub fn check_faults(&self) -> Result<()> {
        let FirstFault { is_set, first } = &self.first_fault;
        if !is_set.load(Relaxed) {
            return Ok(());
        }
        let first = first.lock().unwrap_or_else(PoisonError::into_inner);
        first.clone().map_or(Ok(()), Err)
    }
}

/// How a key left the range of the float type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum KeyFault {
    Overflow,
    Underflow,
}

/// The fault of the lowest row, so that the error does not depend on the threads.
#[derive(Default)]
pub(crate) struct FirstFault {
    /// It spares short calls the lock.
    is_set: AtomicBool,
    first: Mutex<Option<Error>>,
}
