//! Runs one call: makes its context, and turns its queries into the batches that engines take.

use super::query::{Common, Source};
use crate::metric::{Limits, Metric, Role};
use crate::query::{Batch, Context};
use crate::support::error::Result;
use crate::support::float::Float;
use crate::support::matrix::{Matrix, check_finite};
use crate::support::memory::Array;
use crate::support::parallel::{self, Threads};
use crate::support::progress::Progress;
use crate::support::rows::Rows;
use crate::support::stats::{Counter, LapTimer, Stats};
use crate::tree::KdTree;

/// Queries that cannot be used in place are converted this many bytes at a time.
const BATCH_BYTES: usize = 32 << 20;
/// The fewest coordinates whose conversion is worth a thread.
const GRAIN: usize = 1 << 14;

/// What a search does with its queries.
pub(super) struct Pass<'a, T: Float> {
    pub search: &'a mut dyn FnMut(&Batch<T>) -> Result<()>,
    /// Takes the row of each query that is not searched, and so has no neighbours.
    pub pad: &'a dyn Fn(usize),
    /// How many passes the call makes, for its progress.
    pub passes: usize,
}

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
        let (index, unwatched) = (self.index, Progress::default());
        let mask_of_rows = match (self.forest, self.mask) {
            (Some(forest), Some(mask)) => forest.ids.mask_of_rows(mask)?,
            _ => None,
        };
        call(&Context {
            tree: &index.tree,
            more_trees: self.forest.map_or(&[], |forest| &forest.later),
            merged_tree: None,
            metric,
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
                let tree = rest.as_ref().unwrap_or(context.tree);
                if self.is_own() {
                    context.advance(self.queries() - tree.points, 1);
                }
                call(&context.over(tree))
            },
        )
    }

    /// Takes all queries through a pass. Even a call without queries has one batch.
    pub fn for_each_batch(&self, context: &Context<T>, pass: Pass<T>) -> Result<()> {
        let columns = context.tree.columns;
        let mut search = |batch: Batch<T>| {
            context.progress.check()?;
            if context.tree.points == 0 {
                check_finite(batch.queries, "queries", batch.first_error_row())?;
                (0..batch.len()).for_each(|query| (pass.pad)(batch.caller_row(query)));
                context.advance(batch.len(), pass.passes);
                return Ok(());
            }
            (pass.search)(&batch)?;
            context.check_faults()
        };
        let tree = match self.source {
            Source::PointsOf(other) => &other.tree,
            _ => context.tree,
        };
        let total = match self.source {
            Source::Rows(rows) => match context.metric.borrow_queries(&rows) {
                Some(queries) if !self.pads_invalid => {
                    return search(Batch::new(context, queries, 0));
                }
                _ => rows.rows(),
            },
            _ => {
                (tree.skipped.iter()).for_each(|&row| (pass.pad)(row as usize));
                context.advance(tree.skipped.len(), pass.passes);
                tree.points
            }
        };
        let batch_rows = BATCH_BYTES / size_of::<T>() / columns;
        let mut scratch = Array::zeroed(batch_rows.min(total) * columns)?;
        for first in (0..total.max(1)).step_by(batch_rows) {
            let (count, mut timer) = (batch_rows.min(total - first), LapTimer::start());
            let values = &mut scratch[..count * columns];
            let Source::Rows(rows) = self.source else {
                copy_points(context, tree, first, values);
                timer.lap(context.stats, Counter::BatchIndexing);
                let mut batch = Batch::new(context, Matrix::new(values, count, columns)?, first);
                batch.is_own = self.is_own();
                search(batch.in_rows(0, &tree.rows[first..][..count]))?;
                continue;
            };
            let has_invalid = self.convert(context, &rows, first, values)?;
            let pad = |offset: usize| (pass.pad)(first + offset);
            let offsets = (has_invalid.then(|| drop_invalid(values, columns, pad))).transpose()?;
            timer.lap(context.stats, Counter::BatchIndexing);
            let kept = offsets.as_ref().map_or(count, |&(_, kept)| kept);
            context.advance(count - kept, pass.passes);
            let queries = Matrix::new(&values[..kept * columns], kept, columns)?;
            let batch = Batch::new(context, queries, first);
            search(match &offsets {
                Some((offsets, _)) => batch.in_rows(first, &offsets[..kept]),
                None => batch,
            })?;
        }
        Ok(())
    }

    /// Fills `into` with the coordinates of the rows from `first` on. If invalid rows are padded,
    /// it marks each with a leading NaN, and returns whether there is any.
    pub fn convert(
        &self,
        context: &Context<T>,
        rows: &Rows<T>,
        first: usize,
        into: &mut [T],
    ) -> Result<bool> {
        let (metric, columns) = (context.metric, context.tree.columns);
        let outcomes = in_parts(context, into, |offset, part| {
            context.progress.check()?;
            metric.read(rows, first + offset, part)?;
            let mut has_invalid = false;
            if metric.transforms() || self.pads_invalid {
                let start = context.row_offset + first + offset;
                for (row, values) in (start..).zip(part.chunks_exact_mut(columns)) {
                    match metric.transform(values, Role::Queries, row) {
                        Err(_) if self.pads_invalid => {
                            (values[0], has_invalid) = (T::NOT_A_NUMBER, true);
                        }
                        outcome => outcome?,
                    }
                }
            }
            Ok(has_invalid)
        });
        (outcomes.into_iter()).try_fold(false, |any, found: Result<_>| Ok(any | found?))
    }
}

/// Fills `into` with a tree's points from position `first` on.
fn copy_points<T: Float>(context: &Context<T>, tree: &KdTree<T>, first: usize, into: &mut [T]) {
    in_parts(context, into, |offset, part| {
        for (position, query) in (first + offset..).zip(part.chunks_exact_mut(tree.columns)) {
            (query.iter_mut().zip(tree.point(position))).for_each(|(slot, x)| *slot = x);
        }
    });
}

/// Calls `fill(first row, rows)` on parts of a batch, on several threads if it is large.
fn in_parts<T: Float, R: Send>(
    context: &Context<T>,
    values: &mut [T],
    fill: impl Fn(usize, &mut [T]) -> R + Sync,
) -> Vec<R> {
    let columns = context.tree.columns;
    let threads = match values.len() <= GRAIN {
        true => 1,
        false => context.threads.count(),
    };
    let rows = parallel::job_size(values.len() / columns, threads, GRAIN / columns);
    let parts = values.chunks_mut(rows * columns).enumerate();
    parallel::map(threads, parts, |(number, part)| fill(number * rows, part))
}

/// Moves the rows that do not start with NaN to the front, and gives the others to `pad`. Returns
/// where each kept row was, and their number.
fn drop_invalid<T: Float>(
    values: &mut [T],
    columns: usize,
    pad: impl Fn(usize),
) -> Result<(Array<u32>, usize)> {
    let (mut offsets, mut kept) = (Array::zeroed(values.len() / columns)?, 0);
    let slots = &mut offsets[..];
    for offset in 0..slots.len() {
        if values[offset * columns].widen().is_nan() {
            pad(offset);
        } else {
            values.copy_within(offset * columns..(offset + 1) * columns, kept * columns);
            slots[kept] = offset as u32;
            kept += 1;
        }
    }
    Ok((offsets, kept))
}
