//! What stays the same for all batches of one call.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use super::points::PointSet;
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
    pub points: PointSet<'a, T>,
    /// The first of their trees, by which queries are ordered.
    pub tree: &'a TreeView<'a, T>,
    /// The tree's metric, with this call's p, and in the frame of the trees.
    pub metric: &'a Metric,
    /// Those of the metric's ruler.
    pub plain_keys: Range<T>,
    pub limits: Limits<'a, T>,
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
    /// Set by a backend that has answered the whole call along with its first batch.
    pub is_answered: AtomicBool,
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
            points: PointSet::of(tree),
            metric,
            plain_keys: metric.ruler().plain_keys(),
            limits: Limits::NONE,
            row_offset: 0,
            threads: Threads::new(1),
            token,
            progress,
            reports_progress: false,
            stats,
            first_fault: FirstFault::default(),
            is_answered: Default::default(),
        }
    }

    /// Counts `queries` that have finished one of their `passes`.
    #[inline]
    pub fn advance(&self, queries: usize, passes: usize) {
        if self.reports_progress {
            self.progress.advance(queries, passes);
        }
    }

    /// The largest finite key within a radius. It excludes the padding, whose key is infinite.
    pub fn finite_limit(&self, radius: f64) -> T {
        self.metric.ruler().limit::<T>(radius).min(T::LARGEST)
    }

    /// The same call among other points. It records its own faults.
    pub fn over<'b>(&self, points: PointSet<'b, T>) -> Context<'b, T>
    where
        'a: 'b,
    {
        Context {
            points,
            tree: &points.trees[0],
            plain_keys: self.plain_keys.clone(),
            threads: self.threads.clone(),
            first_fault: FirstFault::default(),
            is_answered: Default::default(),
            ..*self
        }
    }

    /// [`Self::over`] all points of one tree, whatever the mask.
    pub fn over_tree<'b>(&self, tree: &'b TreeView<'b, T>) -> Context<'b, T>
    where
        'a: 'b,
    {
        let mut points = PointSet::of(tree);
        points.filter.self_join = self.points.filter.self_join;
        points.is_lasting = false;
        self.over(points)
    }

    /// Calls `call` with the same search in another frame, whose float type is `U`.
    pub fn in_frame<U: Real, R>(
        &self,
        frame: Frame,
        call: impl FnOnce(&Context<U>) -> Result<R>,
    ) -> Result<R> {
        let metric = self.metric.in_frame::<U>(frame);
        let trees = Vec::from_iter(self.points.trees.iter().map(|tree| tree.in_frame(frame)));
        call(&Context {
            points: PointSet {
                trees: &trees,
                filter: self.points.filter,
                live: self.points.live,
                ids: self.points.ids,
                is_lasting: self.points.is_lasting,
            },
            tree: &trees[0],
            metric: &metric,
            plain_keys: metric.ruler().plain_keys(),
            limits: self.limits.under(metric.ruler()),
            row_offset: self.row_offset,
            threads: self.threads.clone(),
            token: self.token,
            progress: self.progress,
            reports_progress: self.reports_progress,
            stats: self.stats,
            first_fault: FirstFault::default(),
            is_answered: Default::default(),
        })
    }

    /// [`PointSet::gather`] with this call's resources.
    pub fn gather(&self, kept: usize) -> Result<KdTree<T>> {
        self.points
            .gather(kept, self.metric, self.build_parameters())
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
