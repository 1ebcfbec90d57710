//! Turns the queries of a call into the batches that engines take, each in the frame that suits it.
//!
//! ```text
//! for each part of the queries that fits in memory:
//!     convert it, unless the tree can use it in place
//!     search the queries that the index's float type holds, scaled if their keys need that
//!     search the others in f64
//! ```

use super::query::{Common, Source};
use crate::metric::{Frame, Metric, Role};
use crate::query::{Batch, Context, Reach};
use crate::support::error::Result;
use crate::support::float::{Float, Real};
use crate::support::matrix::{Matrix, check_finite};
use crate::support::memory::{Array, collect_vec};
use crate::support::parallel;
use crate::support::rows::Rows;
use crate::support::stats::{Counter, LapTimer};
use crate::tree::TreeView;

/// Queries that cannot be used in place are converted this many bytes at a time.
const BATCH_BYTES: usize = 32 << 20;
/// The fewest coordinates whose conversion is worth a thread.
const GRAIN: usize = 1 << 14;

// What becomes of a query.
const STORED: u8 = 0;
const WIDENED: u8 = 1;
const PADDED: u8 = 2;

/// What a search does with its queries.
pub(super) trait Pass {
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

/// Converted queries. Each is in `values` or in `doubles`, as its class says.
#[derive(Default)]
pub(super) struct Converted<T> {
    values: Array<T>,
    doubles: Array<f64>,
    classes: Array<u8>,
}

impl<T: Float> Common<'_, T> {
    /// Takes all queries through a pass. Even a call without queries has one batch.
    #[inline(always)]
    pub fn for_each_batch(&self, context: &Context<T>, pass: &mut impl Pass) -> Result<()> {
        let frame = match pass.reach() {
            Some(reach) => context.frame_for(reach, self.queries()),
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
            Source::PointsOf(other) => self.for_points_of(&other.tree.view(), context, frame, pass),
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
            batch.is_own = self.is_own();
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
        for (first, count) in parts(self.queries(), columns * value_bytes) {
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

    /// Reads and transforms some of the caller's rows.
    pub fn convert(
        &self,
        context: &Context<T>,
        rows: std::ops::Range<usize>,
        into: &mut Converted<T>,
    ) -> Result<()> {
        let (metric, columns) = (context.metric, context.tree.columns);
        let has_doubles = matches!(self.source, Source::Doubles(_));
        into.classes.reuse(rows.len())?;
        into.values.reuse(rows.len() * columns)?;
        (into.doubles).reuse(usize::from(has_doubles) * rows.len() * columns)?;
        let (threads, job_rows) = share(context, rows.len());
        let mut doubles = into.doubles.chunks_mut(job_rows * columns);
        let jobs = (into.classes.chunks_mut(job_rows))
            .zip(into.values.chunks_mut(job_rows * columns))
            .zip(rows.step_by(job_rows))
            .map(|((classes, values), first)| Part {
                first,
                classes,
                values,
                doubles: doubles.next().unwrap_or_default(),
                row_offset: context.row_offset,
                pads_invalid: self.pads_invalid,
            });
        let outcomes = parallel::map(threads, jobs, |part| {
            context.progress.check()?;
            match self.source {
                Source::Rows(rows) => part.read(metric, &rows),
                Source::Doubles(rows) => part.read_doubles(metric, &rows),
                Source::PointsOf(_) | Source::Own => unreachable!("points need no conversion"),
            }
        });
        outcomes.into_iter().collect()
    }
}

impl<T: Real> Converted<T> {
    /// All rows in the index's float type, and the offsets of those that it holds.
    pub fn stored(&self) -> (&[T], Vec<u32>) {
        (&self.values, self.offsets_of(STORED))
    }

    /// All rows in f64, and the offsets of the others that are searched.
    pub fn widened(&self) -> (&[f64], Vec<u32>) {
        (&self.doubles, self.offsets_of(WIDENED))
    }

    fn offsets_of(&self, class: u8) -> Vec<u32> {
        let classes = (0..).zip(&self.classes[..]);
        Vec::from_iter(classes.filter_map(|(offset, &own)| (own == class).then_some(offset)))
    }

    /// Refuses NaN and infinity, unless such queries have been padded.
    pub fn check_finite(&self, columns: usize, first_row: usize) -> Result<()> {
        let rows = self.classes.len();
        match self.doubles.is_empty() {
            _ if self.classes.contains(&PADDED) => Ok(()),
            true => check_finite(
                Matrix::new(&self.values, rows, columns)?,
                "queries",
                first_row,
            ),
            false => check_finite(
                Matrix::new(&self.doubles, rows, columns)?,
                "queries",
                first_row,
            ),
        }
    }

    /// The first query in f64, and its frame, unless it is padded.
    pub fn first(&self, columns: usize) -> Option<(Frame, Vec<f64>)> {
        match self.classes[0] {
            STORED => {
                let values = self.values[..columns].iter().map(|x| x.widen());
                Some((Frame::Stored, values.collect()))
            }
            WIDENED => Some((Frame::Widened, self.doubles[..columns].to_vec())),
            _ => None,
        }
    }
}

/// One thread's rows of a [`Converted`].
struct Part<'a, T> {
    first: usize,
    classes: &'a mut [u8],
    values: &'a mut [T],
    doubles: &'a mut [f64],
    row_offset: usize,
    pads_invalid: bool,
}

impl<T: Real> Part<'_, T> {
    fn read(self, metric: &Metric, rows: &Rows<T>) -> Result<()> {
        metric.read(rows, self.first, self.values)?;
        self.classes.fill(STORED);
        self.transform(metric)
    }

    fn read_doubles(self, metric: &Metric, rows: &Rows<f64>) -> Result<()> {
        metric.read(rows, self.first, self.doubles)?;
        let columns = self.values.len() / self.classes.len();
        for (class, query) in self
            .classes
            .iter_mut()
            .zip(self.doubles.chunks_exact(columns))
        {
            *class = if T::holds(query) { STORED } else { WIDENED };
        }
        if self.classes.contains(&STORED) {
            (self.values.iter_mut().zip(&*self.doubles)).for_each(|(x, &y)| *x = T::narrow(y));
        }
        self.transform(metric)
    }

    /// Without a transform, an engine finds NaN and infinity when it first reads the queries.
    fn transform(self, metric: &Metric) -> Result<()> {
        if !metric.transforms() && !self.pads_invalid {
            return Ok(());
        }
        let columns = self.values.len() / self.classes.len();
        let unrounded = metric.unrounded();
        for (offset, class) in self.classes.iter_mut().enumerate() {
            let row = self.row_offset + self.first + offset;
            let slots = offset * columns..(offset + 1) * columns;
            let outcome = match *class {
                STORED => metric.transform(&mut self.values[slots.clone()], Role::Queries, row),
                _ => unrounded.transform(&mut self.doubles[slots.clone()], Role::Queries, row),
            };
            match outcome {
                Err(_) if self.pads_invalid => *class = PADDED,
                Err(error) => return Err(error),
                // A unit vector is computed in f64 and then rounded, like those of the points.
                Ok(()) if *class == WIDENED && metric.formula().is_spherical() => {
                    slots.for_each(|slot| self.values[slot] = T::narrow(self.doubles[slot]));
                    *class = STORED;
                }
                Ok(()) => {}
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

/// The threads that convert so many rows, and the rows of each job.
fn share<T: Real>(context: &Context<T>, rows: usize) -> (usize, usize) {
    let columns = context.tree.columns;
    let threads = match rows * columns <= GRAIN {
        true => 1,
        false => context.threads.count(),
    };
    (threads, parallel::job_size(rows, threads, GRAIN / columns))
}
