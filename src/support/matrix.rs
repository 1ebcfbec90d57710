//! A borrowed table of points or queries.

use super::error::{Error, Result, expect_size};
use super::float::{FloatExt, Real};

/// Points or queries in row-major order.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a, T> {
    pub(crate) values: &'a [T],
    pub(crate) rows: usize,
    pub(crate) columns: usize,
}

impl<'a, T> Matrix<'a, T> {
    /// Views `values` as `rows` rows of `columns` values.
    ///
    /// ```
    /// let matrix = bufferkdtree::Matrix::new(&[0.0, 0.0, 3.0, 4.0], 2, 2)?;
    /// # Ok::<(), bufferkdtree::Error>(())
    /// ```
    pub fn new(values: &'a [T], rows: usize, columns: usize) -> Result<Self> {
        let expected = rows as u128 * columns as u128;
        expect_size("values in the matrix", expected, values.len())?;
        Ok(Self {
            values,
            rows,
            columns,
        })
    }

    #[inline(always)]
    pub(crate) fn row(&self, row: usize) -> &'a [T] {
        &self.values[row * self.columns..][..self.columns]
    }

    /// Up to `count` rows from `first` on.
    pub(crate) fn slice(&self, first: usize, count: usize) -> Self {
        let rows = count.min(self.rows - first);
        Self {
            values: &self.values[first * self.columns..][..rows * self.columns],
            rows,
            columns: self.columns,
        }
    }
}

/// Refuses NaN and infinity in `matrix`, which starts at row `first` of the caller's `array`.
#[inline(always)]
pub(crate) fn check_finite<T: Real>(
    matrix: Matrix<T>,
    array: &'static str,
    first: usize,
) -> Result<()> {
    let finite = |value: &T| value.abs() < T::INF;
    // Without an early exit this pass vectorises.
    if matrix
        .values
        .iter()
        .fold(true, |all, value| all & finite(value))
    {
        return Ok(());
    }
    let row = first
        + matrix
            .values
            .iter()
            .take_while(|value| finite(value))
            .count()
            / matrix.columns;
    Err(Error::NotFinite { array, row })
}
