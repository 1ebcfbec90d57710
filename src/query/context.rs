//! What stays the same for all batches of one call.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use crate::metric::{Frame, Limits, Metric};
use crate::support::error::{Error, Result};
use crate::support::float::{FloatExt, Real};
use crate::support::parallel::Threads;
use crate::support::progress::Progress;
use crate::support::simd::Token;
use crate::support::stats::Stats;
use crate::tree::{BuildParameters, KdTree, TreeView};

/// What a call searches, which points count, and the resources that it may use.
pub(crate) struct Context<'a, T: Real> {
    /// The tree by which queries are ordered.
    pub tree: &'a TreeView<'a, T>,
    /// The trees that hold the rest of the points, if there are several. No two share a row.
    pub more_trees: &'a [TreeView<'a, T>],
    /// The tree's metric, with this call's p, and in the frame of the trees.
    pub metric: &'a Metric,
    /// Those of the metric's ruler.
    pub plain_keys: Range<T>,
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
        tree: &'a TreeView<'a, T>,
        metric: &'a Metric,
        token: Token,
        progress: &'a Progress,
        stats: &'a Stats,
    ) -> Self {
        Self {
            tree,
            more_trees: &[],
            metric,
            plain_keys: metric.ruler().plain_keys(),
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

    pub fn trees(&self) -> impl Iterator<Item = &'a TreeView<'a, T>> + Clone + use<'a, T> {
        std::iter::once(self.tree).chain(self.more_trees)
    }

    /// The largest finite key within a radius. It excludes the padding, whose key is infinite.
    pub fn finite_limit(&self, radius: f64) -> T {
        self.metric.ruler().limit::<T>(radius).min(T::LARGEST)
    }

    /// The same call in another tree, and without a mask. It records its own faults.
    pub fn over<'b>(&self, tree: &'b TreeView<'b, T>) -> Context<'b, T>
    where
        'a: 'b,
    {
        Context {
            tree,
            more_trees: &[],
            plain_keys: self.plain_keys.clone(),
            mask: None,
            threads: self.threads.clone(),
            first_fault: FirstFault::default(),
            ..*self
        }
    }

    /// Calls `call` with the same search in another frame, whose float type is `U`.
    pub fn in_frame<U: Real, R>(
        &self,
        frame: Frame,
        call: impl FnOnce(&Context<U>) -> Result<R>,
    ) -> Result<R> {
        let metric = self.metric.in_frame::<U>(frame);
        let more_trees = Vec::from_iter(self.more_trees.iter().map(|tree| tree.in_frame(frame)));
        call(&Context {
            tree: &self.tree.in_frame(frame),
            more_trees: &more_trees,
            metric: &metric,
            plain_keys: metric.ruler().plain_keys(),
            limits: self.limits.under(metric.ruler()),
            mask: self.mask,
            row_offset: self.row_offset,
            threads: self.threads.clone(),
            token: self.token,
            progress: self.progress,
            reports_progress: self.reports_progress,
            stats: self.stats,
            first_fault: FirstFault::default(),
        })
    }

    /// One tree of the unmasked points of all trees but the first `skipped`. They keep their rows.
    pub fn unmasked_tree(&self, skipped: usize) -> Result<KdTree<T>> {
        let is_shown = |row: u32| self.mask.is_none_or(|mask| mask[row as usize] == 0);
        let trees = Vec::from_iter(self.trees().skip(skipped).copied());
        KdTree::merge(
            &trees,
            self.metric,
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
        let row = self.row_offset + row;
        let float = match (self.metric.ruler().frame, fault) {
            (Frame::Widened, KeyFault::Overflow) => f32::NAME,
            _ => T::NAME,
        };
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
