//! Runs one call: makes its context, and records its counters.

use super::query::{Common, Source};
use super::results::Report;
use crate::cpu::{CpuBackend, OneQuery};
use crate::metric::{Formula, Limits, Metric};
use crate::plan::{Router, joinable};
use crate::query::{self, Backend, Context, PointSet, QuerySet, Reach, RowFilter, Schedule};
use crate::support::error::Result;
use crate::support::float::Float;
use crate::support::parallel::Threads;
use crate::support::progress::Progress;
use crate::support::stats::{Counter, LapTimer, Stats};

impl<'a, T: Float> Common<'a, T> {
    #[inline(always)]
    pub fn router(&self) -> Router<'a> {
        Router::new(&self.index.planner, self.queries())
    }

    #[inline(always)]
    pub fn query_set(&self) -> QuerySet<'a, T> {
        QuerySet {
            source: match self.source {
                Source::Rows(rows) => query::Source::Rows(rows),
                Source::Doubles(rows) => query::Source::Doubles(rows),
                Source::PointsOf(other) => query::Source::PointsOf(&other.tree),
                Source::Own => query::Source::Own,
            },
            count: self.queries(),
            pads_invalid: self.pads_invalid,
        }
    }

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
        let (only, several);
        let trees = match self.forest {
            None => {
                only = [index.tree.view()];
                &only[..]
            }
            Some(forest) => {
                several = forest.trees(&index.tree);
                &several[..]
            }
        };
        call(&Context {
            points: PointSet {
                trees,
                filter: RowFilter {
                    mask: mask_of_rows.as_deref().or(self.mask),
                    self_join: self.self_join,
                },
                live: None,
                ids: self.forest.map(|forest| forest.ids.of_row()),
                is_lasting: self.forest.is_none(),
            },
            tree: &trees[0],
            metric,
            plain_keys: metric.ruler().plain_keys(),
            limits,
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
            is_answered: Default::default(),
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

    /// The coordinates of the only query, if the call has no option that a search of one must heed.
    #[inline(always)]
    pub fn one_plain_query(&self) -> Option<&'a [T]> {
        let Self {
            index,
            forest: None,
            source: Source::Rows(rows),
            p: 2.0,
            mask: None,
            self_join: _,
            pads_invalid: _,
            threads: _,
            first_row: 0,
            progress: None,
        } = *self
        else {
            return None;
        };
        let is_plain = (rows.rows(), rows.columns()) == (1, index.tree.columns)
            && index.tree.metric.formula() == Formula::Euclidean
            && !index.tree.metric.transforms();
        is_plain.then(|| Some(rows.as_matrix()?.values))?
    }

    /// [`Self::run`] for one plain query, which needs no context. It gives `None` if the query must
    /// take the general way.
    #[inline(always)]
    pub fn run_one(&self, query: &OneQuery<T>) -> Result<Option<Report>> {
        let index = self.index;
        index.check_file()?;
        let timer = LapTimer::start();
        let tree = index.tree.view();
        let Some((boxes, distances)) = index.planner.nearest_one(&tree, index.token, query) else {
            return Ok(None);
        };
        let nanoseconds = timer.elapsed();
        index.planner.record_search(nanoseconds);
        let report = Report {
            backend: Backend::<T>::name(&CpuBackend(Schedule::Direct)),
            stats: Stats::default(),
        };
        let count = |counter, amount| {
            report.stats.add_alone(counter, amount);
            index.stats.add(counter, amount);
        };
        count(Counter::Execution, nanoseconds);
        count(Counter::Search, nanoseconds);
        count(Counter::Workers, 1);
        count(Counter::Queries, 1);
        count(Counter::BoxesTested, boxes);
        count(Counter::DistancesComputed, distances);
        Ok(Some(report))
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

    /// [`Self::run`] for a dual traversal.
    pub fn run_joinable<R>(&self, call: impl FnOnce(&Context<T>) -> Result<R>) -> Result<R> {
        let queries = (!self.is_own()).then(|| self.queries());
        self.run(
            &*self.check()?,
            Limits::NONE,
            &Stats::default(),
            |context| {
                joinable(context, queries, |context| {
                    if self.is_own() {
                        context.advance(self.queries() - context.tree.points, 1);
                    }
                    call(context)
                })
            },
        )
    }

    /// [`Self::run_joinable`] for an analysis of the points alone, in the frame that suits it.
    pub fn analyse<R>(
        &self,
        reach: Reach,
        call: impl FnOnce(&Context<T>) -> Result<R>,
    ) -> Result<R> {
        self.run_joinable(|context| {
            context.in_frame(context.frame_for(reach, self.queries()), call)
        })
    }
}
