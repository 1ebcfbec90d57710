//! Runs one call: makes its context, and records its counters.

use super::query::Common;
use crate::metric::{Limits, Metric};
use crate::query::{Context, Reach};
use crate::support::error::Result;
use crate::support::float::Float;
use crate::support::parallel::Threads;
use crate::support::progress::Progress;
use crate::support::stats::{Counter, LapTimer, Stats};
use crate::tree::KdTree;

impl<T: Float> Common<'_, T> {
    /// Calls `call` with the context of this search, which counts into `stats`.
    #[inline(always)]
    pub fn with_context<R>(
        &self,
        metric: &Metric,
        limits: Limits<T>,
        stats: &Stats,
        call: impl FnOnce(&Context<T>) -> Result<R>,
    ) -> Result<R> {
        let index = self.index;
        let unwatched = Progress::default();
        let mask_of_rows = match (self.forest, self.mask) {
            (Some(forest), Some(mask)) => forest.ids.mask_of_rows(mask)?,
            _ => None,
        };
        let more_trees = match self.forest {
            Some(forest) => Vec::from_iter(forest.later.iter().map(KdTree::view)),
            None => vec![],
        };
        call(&Context {
            tree: &index.tree.view(),
            more_trees: &more_trees,
            metric,
            plain_keys: metric.ruler().plain_keys(),
            limits,
            mask: mask_of_rows.as_deref().or(self.mask),
            row_offset: self.first_row,
            threads: Threads::new(match self.threads {
                0 => index.threads,
                threads => threads,
            }),
            token: index.token,
            progress: self.progress.unwrap_or(&unwatched),
            reports_progress: self.progress.is_some(),
            stats,
            first_fault: Default::default(),
        })
    }

    /// [`Self::with_context`] for a real search, whose counters then join the index's.
    #[inline(always)]
    pub fn run<R>(
        &self,
        metric: &Metric,
        limits: Limits<T>,
        stats: &Stats,
        call: impl FnOnce(&Context<T>) -> Result<R>,
    ) -> Result<R> {
        let timer = LapTimer::start();
        let outcome = self.with_context(metric, limits, stats, call);
        self.record(stats, timer.elapsed(), outcome.is_ok());
        outcome
    }

    fn record(&self, stats: &Stats, nanoseconds: u64, has_succeeded: bool) {
        stats.add_alone(Counter::Execution, nanoseconds);
        if has_succeeded {
            stats.add_alone(Counter::Queries, self.queries() as u64);
        }
        // A tiny search does not read the clock for itself, which would slow it by a tenth.
        if stats.get(Counter::Search) == 0 && stats.get(Counter::BoxesTested) > 0 {
            stats.add_alone(Counter::Search, nanoseconds);
        }
        self.index.planner.record_search(nanoseconds);
        self.index.stats.merge(stats);
    }

    /// [`Self::run`] for a dual traversal, which takes no mask: the context has a tree of the rest.
    pub fn run_unmasked<R>(&self, call: impl FnOnce(&Context<T>) -> Result<R>) -> Result<R> {
        self.run(
            &*self.check()?,
            Limits::NONE,
            &Stats::default(),
            |context| {
                let rest = context.mask.map(|_| context.unmasked_tree(0)).transpose()?;
                let tree = rest.as_ref().map_or(*context.tree, KdTree::view);
                if self.is_own() {
                    context.advance(self.queries() - tree.points, 1);
                }
                call(&context.over(&tree))
            },
        )
    }

    /// [`Self::run_unmasked`] for an analysis of the points alone, in the frame that suits it.
    pub fn analyse<R>(
        &self,
        reach: Reach,
        call: impl FnOnce(&Context<T>) -> Result<R>,
    ) -> Result<R> {
        self.run_unmasked(|context| {
            context.in_frame(context.frame_for(reach, self.queries()), call)
        })
    }
}
