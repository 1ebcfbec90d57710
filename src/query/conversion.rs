//! From the caller's rows to the coordinates of queries, each in a float type that holds it.

use super::context::Context;
use super::source::{QuerySet, Source};
use crate::metric::{Frame, Metric, Role};
use crate::support::error::Result;
use crate::support::float::Real;
use crate::support::matrix::{Matrix, check_finite};
use crate::support::memory::Array;
use crate::support::parallel;
use crate::support::rows::Rows;

/// The fewest coordinates whose conversion is worth a thread.
const GRAIN: usize = 1 << 14;

// What becomes of a query.
pub(super) const STORED: u8 = 0;
pub(super) const WIDENED: u8 = 1;
pub(super) const PADDED: u8 = 2;

/// Converted queries. Each is in `values` or in `doubles`, as its class says.
#[derive(Default)]
pub(crate) struct Converted<T> {
    pub(super) values: Array<T>,
    pub(super) doubles: Array<f64>,
    pub(super) classes: Array<u8>,
}

impl<T: Real> QuerySet<'_, T> {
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
                // Computed coordinates are rounded like those of the points, so that a point finds itself.
                Ok(()) if *class == WIDENED && metric.computes_coordinates() => {
                    let values = &mut self.values[slots.clone()];
                    (values.iter_mut().zip(&self.doubles[slots]))
                        .for_each(|(x, &y)| *x = T::narrow(y));
                    if values.iter().all(|x| x.widen().is_finite()) {
                        *class = STORED;
                    }
                }
                Ok(()) => {}
            }
        }
        Ok(())
    }
}

/// The threads that convert so many rows, and the rows of each job.
pub(super) fn share<T: Real>(context: &Context<T>, rows: usize) -> (usize, usize) {
    let columns = context.tree.columns;
    let threads = match rows * columns <= GRAIN {
        true => 1,
        false => context.threads.count(),
    };
    (threads, parallel::job_size(rows, threads, GRAIN / columns))
}
