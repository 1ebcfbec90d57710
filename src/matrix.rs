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
