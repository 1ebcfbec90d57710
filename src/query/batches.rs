//! Turns the queries of a call into the batches that engines take, each in the frame that suits it.
//!
//! ```text
//! for each part of the queries that fits in memory:
//!     convert it, unless the tree can use it in place
//!     search the queries that the index's float type holds, scaled if their keys need that
//!     search the others in f64
//! ```

use super::batch::Batch;
use super::context::Context;
use super::conversion::{Converted, PADDED, STORED, WIDENED, share};
use super::scaling::Reach;
use super::source::{QuerySet, Source};
use crate::metric::Frame;
use crate::support::error::Result;
use crate::support::float::Real;
use crate::support::matrix::{Matrix, check_finite};
use crate::support::memory::{Array, collect_vec};
use crate::support::parallel;
use crate::support::stats::{Counter, LapTimer};
use crate::tree::TreeView;

/// Queries that cannot be used in place are converted this many bytes at a time.
const BATCH_BYTES: usize = 32 << 20;

/// What a search does with its queries.
pub(crate) trait Pass {
    fn search<U: Real>(&mut self, batch: &Batch<U>) -> Result<()>;

    /// Takes the row of each query that is not searched, and so has no neighbours.
    fn pad(&self, _row: usize) {}

    /// How many passes the call makes, for its progress.
    fn passes(&self) -> usize {
        1
    }

    /// How far it looks, unless it cannot run in a scaled frame.
    fn reach(&self) -> Option<Reach>;
}

impl<T: Real> QuerySet<'_, T> {
    /// Takes all queries through a pass. Even a call without queries has one batch.
    #[inline(always)]
    pub fn for_each_batch(&self, context: &Context<T>, pass: &mut impl Pass) -> Result<()> {
        let frame = match pass.reach() {
            Some(reach) => context.frame_for(reach, self.count),
            None => Frame::Stored,
        };
        if let Source::Rows(rows) = self.source
            && !self.pads_invalid
            && let Some(queries) = context.metric.borrow_queries(&rows)
        {
            return search_scaled(&Batch::new(context, queries, 0), frame, pass);
        }
        match self.source {
            Source::Rows(_) | Source::Doubles(_) => self.for_each_converted(context, frame, pass),
            Source::PointsOf(other) => self.for_points_of(&other.view(), context, frame, pass),
            Source::Own => self.for_points_of(context.tree, context, frame, pass),
        }
    }

    fn for_points_of(
        &self,
        tree: &TreeView<T>,
        context: &Context<T>,
        frame: Frame,
        pass: &mut impl Pass,
    ) -> Result<()> {
        (tree.skipped.iter()).for_each(|&row| pass.pad(row as usize));
        context.advance(tree.skipped.len(), pass.passes());
        let columns = tree.columns;
        let mut values = Array::default();
        for (first, count) in parts(tree.points, columns * size_of::<T>()) {
            let mut timer = LapTimer::start();
            values.reuse(count * columns)?;
            let (threads, rows) = share(context, count);
            let jobs = values.chunks_mut(rows * columns).enumerate();
            parallel::map(threads, jobs, |(job, part)| {
                for (position, query) in (first + job * rows..).zip(part.chunks_exact_mut(columns))
                {
                    tree.copy_point(position, query);
                }
            });
            timer.lap(context.stats, Counter::BatchIndexing);
            let mut batch = Batch::new(context, Matrix::new(&values, count, columns)?, first);
            batch.is_own = matches!(self.source, Source::Own);
            search_scaled(&batch.in_rows(0, &tree.rows[first..][..count]), frame, pass)?;
        }
        Ok(())
    }

    fn for_each_converted(
        &self,
        context: &Context<T>,
        frame: Frame,
        pass: &mut impl Pass,
    ) -> Result<()> {
        let columns = context.tree.columns;
        let value_bytes = match self.source {
            Source::Doubles(_) => size_of::<f64>(),
            _ => size_of::<T>(),
        };
        let mut converted = Converted::default();
        for (first, count) in parts(self.count, columns * value_bytes) {
            let mut timer = LapTimer::start();
            self.convert(context, first..first + count, &mut converted)?;
            timer.lap(context.stats, Counter::BatchIndexing);
            let classes = &converted.classes[..];
            if classes.contains(&PADDED) {
                for offset in (0..count).filter(|&offset| classes[offset] == PADDED) {
                    pass.pad(first + offset);
                    context.advance(1, pass.passes());
                }
            }
            if !classes.contains(&WIDENED) || classes.contains(&STORED) {
                let rows = ClassRows::gather(&mut converted.values, classes, STORED)?;
                search_scaled(&rows.batch(context, first)?, frame, pass)?;
            }
            if classes.contains(&WIDENED) {
                let rows = ClassRows::gather(&mut converted.doubles, classes, WIDENED)?;
                context.in_frame(Frame::Widened, |context| {
                    search(&rows.batch(context, first)?, pass)
                })?;
            }
        }
        Ok(())
    }
}

/// The packed queries of one class.
struct ClassRows<'a, T> {
    values: &'a [T],
    /// Where each was among all, unless they are all.
    offsets: Option<Vec<u32>>,
}

impl<'a, T: Real> ClassRows<'a, T> {
    /// Moves them to the front of `values`.
    fn gather(values: &'a mut [T], classes: &[u8], class: u8) -> Result<Self> {
        if classes
            .iter()
            .fold(true, |all, &other| all & (other == class))
        {
            return Ok(Self {
                values,
                offsets: None,
            });
        }
        let columns = values.len() / classes.len();
        let offsets = (0..classes.len() as u32).filter(|&at| classes[at as usize] == class);
        let offsets = collect_vec(offsets)?;
        for (kept, &offset) in offsets.iter().enumerate() {
            let start = offset as usize * columns;
            values.copy_within(start..start + columns, kept * columns);
        }
        Ok(Self {
            values: &values[..offsets.len() * columns],
            offsets: Some(offsets),
        })
    }

    fn batch<'b>(&'b self, context: &'b Context<'b, T>, first: usize) -> Result<Batch<'b, T>> {
        let columns = context.tree.columns;
        let queries = Matrix::new(self.values, self.values.len() / columns, columns)?;
        let batch = Batch::new(context, queries, first);
        Ok(match &self.offsets {
            Some(offsets) => batch.in_rows(first, offsets),
            None => batch,
        })
    }
}

/// Searches a batch in a scaled frame, except for those parts of it that do not fit that.
#[inline(always)]
fn search_scaled<T: Real>(batch: &Batch<T>, frame: Frame, pass: &mut impl Pass) -> Result<()> {
    if frame == Frame::Stored {
        return search(batch, pass);
    }
    let columns = batch.queries.columns;
    let fits = |query: usize| batch.queries.row(query).iter().all(|&x| frame.holds(x));
    let mut first = 0;
    while first < batch.len() {
        let end = batch
            .len()
            .min(first + BATCH_BYTES / size_of::<T>() / columns);
        let run = (first..end).take_while(|&query| fits(query) == fits(first));
        let part = batch.slice(first, run.count());
        if fits(first) {
            let scaled = part.queries.values.iter().map(|&x| x * frame.scale::<T>());
            let scaled = collect_vec(scaled)?;
            let queries = Matrix::new(&scaled, part.len(), columns)?;
            (batch.context)
                .in_frame(frame, |context| search(&part.with(context, queries), pass))?;
        } else {
            search(&part, pass)?;
        }
        first += part.len();
    }
    Ok(())
}

fn search<T: Real>(batch: &Batch<T>, pass: &mut impl Pass) -> Result<()> {
    let context = batch.context;
    context.progress.check()?;
    if context.tree.points == 0 {
        check_finite(batch.queries, "queries", batch.first_error_row())?;
        (0..batch.len()).for_each(|query| pass.pad(batch.caller_row(query)));
        context.advance(batch.len(), pass.passes());
        return Ok(());
    }
    pass.search(batch)?;
    context.check_faults()
}

/// The first row and the size of each batch. No rows make one batch too.
fn parts(rows: usize, row_bytes: usize) -> impl Iterator<Item = (usize, usize)> {
    let step = BATCH_BYTES / row_bytes;
    (0..rows.max(1))
        .step_by(step)
        .map(move |first| (first, step.min(rows - first)))
}
