//! The builder of a search of many sets, and its checked input.

use std::borrow::Cow;

use super::sets::Sets;
use crate::index::{Index, Options};
use crate::query::Device;
use crate::support::error::{Error, Result};
use crate::support::float::{Float, Real};
use crate::support::matrix::{Matrix, check_finite};
use crate::support::memory::{reserve, zeroed_vec};
use crate::support::parallel::Threads;
use crate::support::progress::Progress;
use crate::support::rows::Rows;
use crate::support::simd::{InstructionSet, Token};

/// A search of one or many sets of points that has not run yet. `K` is its kind:
/// [`KnnGraph`](crate::KnnGraph) or [`Cutoff`](crate::Cutoff).
///
/// Setting an option never fails. A bad value is reported when the search runs.
#[derive(Clone, Copy, Debug)]
#[must_use = "a query does nothing until it is run"]
pub struct SetQuery<'a, T, K> {
    pub(super) common: Common<'a, T>,
    pub(super) kind: K,
}

/// The part of a [`SetQuery`] that does not depend on its kind.
#[derive(Clone, Copy, Debug)]
pub(super) struct Common<'a, T> {
    pub points: Rows<'a, T>,
    pub labels: Option<&'a [i64]>,
    threads: usize,
    instruction_set: Option<InstructionSet>,
    progress: Option<&'a Progress>,
}

impl<'a, T: Float, K> SetQuery<'a, T, K> {
    pub(super) fn new(points: Rows<'a, T>, kind: K) -> Self {
        let common = Common {
            points,
            labels: None,
            threads: 0,
            instruction_set: None,
            progress: None,
        };
        Self { common, kind }
    }

    /// A label for each point, in any order and with gaps. Only points with equal labels are
    /// neighbours. By default all points are one set.
    pub fn sets(mut self, labels: &'a [i64]) -> Self {
        self.common.labels = Some(labels);
        self
    }

    /// Host threads; 0, the default, means all.
    pub fn threads(mut self, threads: usize) -> Self {
        self.common.threads = threads;
        self
    }

    /// A cap on the CPU's instructions, in place of `BUFFERKDTREE_SIMD`.
    pub fn instruction_set(mut self, cap: InstructionSet) -> Self {
        self.common.instruction_set = Some(cap);
        self
    }

    /// A handle through which to watch and cancel the search.
    pub fn progress(mut self, progress: &'a Progress) -> Self {
        self.common.progress = Some(progress);
        self
    }
}

impl<'a, T: Float> Common<'a, T> {
    pub fn check(&self) -> Result<Input<'a, T>> {
        static UNWATCHED: Progress = Progress::new();
        let rows = self.points.rows();
        Index::<T>::check_shape(rows, self.points.columns())?;
        Ok(Input {
            sets: Sets::new("labels of the points", self.labels, rows)?,
            points: Packed::read(&self.points, "points")?,
            threads: Threads::new(self.threads),
            token: Token::detect(self.instruction_set)?,
            progress: self.progress.unwrap_or(&UNWATCHED),
        })
    }
}

/// What every thread of a call reads.
pub(super) struct Input<'a, T: Real> {
    pub points: Packed<'a, T>,
    pub sets: Sets,
    threads: Threads,
    pub token: Token,
    pub progress: &'a Progress,
}

/// The fewest rows that are worth a thread.
pub(super) const GRAIN: usize = 1024;

impl<T: Float> Input<'_, T> {
    /// The threads for a call of so many rows.
    pub fn threads_for(&self, rows: usize) -> usize {
        match rows <= GRAIN {
            true => 1,
            false => self.threads.count(),
        }
    }

    /// An index of one set, whose rows count within the set.
    pub fn index(&self, rows: &[u32], threads: usize) -> Result<Index<T>> {
        let options = Options {
            threads,
            device: Some(Device::Cpu),
            instruction_set: Some(self.token.set()),
            ..Options::default()
        };
        let builder = Index::builder().options(options).progress(self.progress);
        builder.build(self.points.select(rows, &mut vec![])?)
    }
}

/// Finite rows without gaps between them.
pub(super) struct Packed<'a, T: Real> {
    pub values: Cow<'a, [T]>,
    pub columns: usize,
}

impl<'a, T: Real> Packed<'a, T> {
    /// Copies the rows only if they are not packed. `array` names them in errors.
    pub fn read(rows: &Rows<'a, T>, array: &'static str) -> Result<Self> {
        let columns = rows.columns();
        let values = match rows.as_matrix() {
            Some(matrix) => Cow::Borrowed(matrix.values),
            None => {
                let mut values = zeroed_vec(rows.rows().saturating_mul(columns))?;
                rows.read(0, &mut values)?;
                Cow::Owned(values)
            }
        };
        check_finite(Matrix::new(&values, rows.rows(), columns)?, array, 0)?;
        Ok(Self { values, columns })
    }

    pub fn len(&self) -> usize {
        self.values.len() / self.columns
    }

    #[inline(always)]
    pub fn row(&self, row: u32) -> &[T] {
        &self.values[row as usize * self.columns..][..self.columns]
    }

    /// Some ascending rows, which are copied to `room` unless they are consecutive.
    pub fn select<'s>(&'s self, rows: &[u32], room: &'s mut Vec<T>) -> Result<Matrix<'s, T>> {
        let len = rows.len() * self.columns;
        let values = match first_of_consecutive(rows) {
            Some(first) => &self.values[first * self.columns..][..len],
            None => {
                room.clear();
                reserve(room, len)?;
                (rows.iter()).for_each(|&row| room.extend_from_slice(self.row(row)));
                room
            }
        };
        Matrix::new(values, rows.len(), self.columns)
    }
}

/// The first of some ascending rows, if there is no gap between them.
pub(super) fn first_of_consecutive(rows: &[u32]) -> Option<usize> {
    let first = *rows.first()? as usize;
    (rows[rows.len() - 1] as usize == first + rows.len() - 1).then_some(first)
}

/// Makes an error about a query of one set name its row in the whole array.
pub(super) fn in_whole_array(error: Error, rows: &[u32]) -> Error {
    match error {
        Error::Overflow { row, float } => {
            let row = rows[row] as usize;
            Error::Overflow { row, float }
        }
        other => other,
    }
}
