//! A borrowed table of points or queries.

use crate::error::{Error, Result, expect_size};
use crate::float::Real;

/// Points or queries in row-major order.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a, T> {
    pub(crate) cells: &'a [T],
    pub(crate) rows: usize,
    pub(crate) columns: usize,
}

impl<'a, T> Matrix<'a, T> {
    /// Views `cells` as `rows` rows of `columns` values.
    pub fn new(cells: &'a [T], rows: usize, columns: usize) -> Result<Self> {
        let expected = rows as u128 * columns as u128;
        expect_size("values in the matrix", expected, cells.len())?;
        Ok(Self {
            cells,
            rows,
            columns,
        })
    }

    #[inline(always)]
    pub(crate) fn row(&self, row: usize) -> &'a [T] {
        &self.cells[row * self.columns..][..self.columns]
    }

    /// Up to `count` rows from `first` on.
    pub(crate) fn band(&self, first: usize, count: usize) -> Self {
        let rows = count.min(self.rows - first);
        Self {
            cells: &self.cells[first * self.columns..][..rows * self.columns],
            rows,
            columns: self.columns,
        }
    }
}

/// Points or queries in any layout. Strides count cells, and may be negative or zero.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Strided<'a, T> {
    pub cells: &'a [T],
    /// The place in `cells` of row 0, column 0.
    pub origin: usize,
    pub rows: usize,
    pub columns: usize,
    pub row_stride: isize,
    pub column_stride: isize,
}

impl<'a, T> From<Matrix<'a, T>> for Strided<'a, T> {
    fn from(matrix: Matrix<'a, T>) -> Self {
        Self {
            cells: matrix.cells,
            origin: 0,
            rows: matrix.rows,
            columns: matrix.columns,
            row_stride: matrix.columns as isize,
            column_stride: 1,
        }
    }
}

impl<'a, T: Copy> Strided<'a, T> {
    /// The same rows, if they are row-major without gaps.
    pub fn packed(&self) -> Option<Matrix<'a, T>> {
        let packed = (self.columns <= 1 || self.column_stride == 1)
            && (self.rows <= 1 || self.row_stride == self.columns as isize);
        packed.then(|| Matrix {
            cells: &self.cells[self.origin..][..self.rows * self.columns],
            rows: self.rows,
            columns: self.columns,
        })
    }

    /// Up to `count` rows from `first` on.
    pub fn band(&self, first: usize, count: usize) -> Self {
        Self {
            origin: self.start_of(first),
            rows: count.min(self.rows - first),
            ..*self
        }
    }

    /// Copies each row to the front of a row of `width` cells.
    pub fn copy_to(&self, into: &mut [T], width: usize) {
        for (row, into) in into.chunks_exact_mut(width).enumerate() {
            let mut place = self.start_of(row);
            for cell in &mut into[..self.columns] {
                *cell = self.cells[place];
                place = place.wrapping_add_signed(self.column_stride);
            }
        }
    }

    fn start_of(&self, row: usize) -> usize {
        self.origin
            .wrapping_add_signed(row as isize * self.row_stride)
    }
}

/// Refuses NaN and infinity in a band that starts at row `first` of `array`.
#[inline(always)]
pub(crate) fn check_finite<T: Real>(
    band: Matrix<T>,
    array: &'static str,
    first: usize,
) -> Result<()> {
    let finite = |value: &T| value.magnitude() < T::INF;
    // Without an early exit this pass vectorises.
    if band
        .cells
        .iter()
        .fold(true, |all, value| all & finite(value))
    {
        return Ok(());
    }
    let row = first + band.cells.iter().take_while(|value| finite(value)).count() / band.columns;
    Err(Error::NotFinite { array, row })
}
