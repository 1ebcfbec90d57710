//! Points or queries in any layout, and the conversions from the types that users hold them in.

use std::fmt;

use super::error::{Error, Result};
use super::matrix::Matrix;

/// A borrowed table of points or queries, one in each row.
///
/// Functions take `impl Into<Rows>`, so they accept `&[[T; N]]`, `&Vec<[T; N]>`, a [`Matrix`], and
/// with the feature `ndarray` a reference to any two-dimensional array or view. Packed rows are read in place.
/// Other layouts are copied a batch at a time.
#[derive(Clone, Copy)]
pub struct Rows<'a, T> {
    layout: Layout<'a, T>,
    rows: usize,
    columns: usize,
}

#[derive(Clone, Copy)]
enum Layout<'a, T> {
    Strided {
        values: &'a [T],
        origin: usize,
        strides: [isize; 2],
    },
    Source(&'a dyn RowSource<T>),
}

/// Rows that are made on demand, such as those of a file or of another number type.
///
/// ```
/// use bufferkdtree::{Index, Result, RowSource, Rows};
///
/// struct Integers(Vec<i16>);
///
/// impl RowSource<f32> for Integers {
///     fn read(&self, first: usize, into: &mut [f32]) -> Result<()> {
///         into.iter_mut().zip(&self.0[first..]).for_each(|(slot, &x)| *slot = x.into());
///         Ok(())
///     }
/// }
///
/// let index = Index::new(Rows::from_source(&Integers(vec![4, 9, 1]), 3, 1))?;
/// assert_eq!(index.nearest(&[[8.0]], 1).run()?.indices(), [1]);
/// # Ok::<(), bufferkdtree::Error>(())
/// ```
pub trait RowSource<T>: Sync {
    /// Fills `into` with whole, packed rows, from row `first` on. An error ends the call.
    ///
    /// Several threads may read at once. A row may be read twice, and must then be the same. A build
    /// of many columns reads each row a second time by itself, in no order.
    fn read(&self, first: usize, into: &mut [T]) -> Result<()>;
}

impl<'a, T> Rows<'a, T> {
    /// A view in which row i, column j is `values[origin + i * strides[0] + j * strides[1]]`.
    /// A stride may be negative or zero. It fails if the view reaches outside `values`.
    ///
    /// ```
    /// use bufferkdtree::{Index, Rows};
    ///
    /// // Three points, stored column by column.
    /// let columns = [0.0, 3.0, 6.0, 0.0, 4.0, 8.0];
    /// let index = Index::new(Rows::strided(&columns, 0, [3, 2], [1, 3])?)?;
    /// assert_eq!(index.nearest(&[[3.0, 4.0]], 1).run()?.indices(), [1]);
    /// # Ok::<(), bufferkdtree::Error>(())
    /// ```
    pub fn strided(
        values: &'a [T],
        origin: usize,
        [rows, columns]: [usize; 2],
        strides: [isize; 2],
    ) -> Result<Self> {
        if rows == 0 || columns == 0 {
            return Matrix::new(&[], rows, columns).map(Self::from);
        }
        let (mut lowest, mut highest) = (origin as i128, origin as i128);
        for (count, stride) in [rows, columns].into_iter().zip(strides) {
            let span = (count - 1) as i128 * stride as i128;
            lowest = lowest.saturating_add(span.min(0));
            highest = highest.saturating_add(span.max(0));
        }
        if lowest < 0 || highest >= values.len() as i128 {
            let reached = format!("{lowest} to {highest} of {}", values.len());
            let expected = "within its values";
            return Err(Error::argument("a strided view", expected, reached));
        }
        let layout = Layout::Strided {
            values,
            origin,
            strides,
        };
        Ok(Self {
            layout,
            rows,
            columns,
        })
    }

    /// The `rows` rows of `columns` values that `source` makes.
    pub fn from_source(source: &'a dyn RowSource<T>, rows: usize, columns: usize) -> Self {
        Self {
            layout: Layout::Source(source),
            rows,
            columns,
        }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The same rows, if they are row-major without gaps.
    #[inline]
    pub(crate) fn as_matrix(&self) -> Option<Matrix<'a, T>> {
        let Self { rows, columns, .. } = *self;
        let values = match self.layout {
            Layout::Strided {
                values,
                origin,
                strides: [row_stride, column_stride],
            } => {
                let is_packed = (columns <= 1 || column_stride == 1)
                    && (rows <= 1 || row_stride == columns as isize);
                is_packed.then(|| &values[origin..][..rows * columns])?
            }
            Layout::Source(_) => return None,
        };
        Some(Matrix {
            values,
            rows,
            columns,
        })
    }

    /// Fills `into` with packed rows, from row `first` on.
    pub(crate) fn read(&self, first: usize, into: &mut [T]) -> Result<()>
    where
        T: Copy,
    {
        debug_assert!(first + into.len() / self.columns <= self.rows);
        if let Some(matrix) = self.as_matrix() {
            into.copy_from_slice(&matrix.values[first * self.columns..][..into.len()]);
            return Ok(());
        }
        match self.layout {
            Layout::Strided {
                values,
                origin,
                strides: [row_stride, column_stride],
            } => {
                for (row, slots) in (first..).zip(into.chunks_exact_mut(self.columns)) {
                    let mut position = origin.wrapping_add_signed(row as isize * row_stride);
                    for slot in slots {
                        *slot = values[position];
                        position = position.wrapping_add_signed(column_stride);
                    }
                }
            }
            Layout::Source(source) => source.read(first, into)?,
        }
        Ok(())
    }
}

impl<T> fmt::Debug for Rows<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Rows({} x {})", self.rows, self.columns)
    }
}

impl<'a, T> From<Matrix<'a, T>> for Rows<'a, T> {
    fn from(matrix: Matrix<'a, T>) -> Self {
        Self {
            layout: Layout::Strided {
                values: matrix.values,
                origin: 0,
                strides: [matrix.columns as isize, 1],
            },
            rows: matrix.rows,
            columns: matrix.columns,
        }
    }
}

impl<'a, T, const N: usize> From<&'a [[T; N]]> for Rows<'a, T> {
    fn from(rows: &'a [[T; N]]) -> Self {
        Self::from(Matrix {
            values: rows.as_flattened(),
            rows: rows.len(),
            columns: N,
        })
    }
}

impl<'a, T, const N: usize, const M: usize> From<&'a [[T; N]; M]> for Rows<'a, T> {
    fn from(rows: &'a [[T; N]; M]) -> Self {
        rows.as_slice().into()
    }
}

impl<'a, T, const N: usize> From<&'a Vec<[T; N]>> for Rows<'a, T> {
    fn from(rows: &'a Vec<[T; N]>) -> Self {
        rows.as_slice().into()
    }
}

#[cfg(feature = "ndarray")]
mod arrays {
    use ndarray::{ArrayBase, Data, Ix2};

    use super::{Matrix, Result, RowSource, Rows};

    impl<T: Copy, S: Data<Elem = T> + Sync> RowSource<T> for ArrayBase<S, Ix2> {
        fn read(&self, first: usize, into: &mut [T]) -> Result<()> {
            for (row, slots) in (first..).zip(into.chunks_exact_mut(self.ncols())) {
                let pairs = slots.iter_mut().zip(self.row(row));
                pairs.for_each(|(slot, &value)| *slot = value);
            }
            Ok(())
        }
    }

    impl<'a, T: Copy, S: Data<Elem = T> + Sync> From<&'a ArrayBase<S, Ix2>> for Rows<'a, T> {
        fn from(array: &'a ArrayBase<S, Ix2>) -> Self {
            let (rows, columns) = array.dim();
            match array.as_slice() {
                Some(values) => Self::from(Matrix {
                    values,
                    rows,
                    columns,
                }),
                None => Self::from_source(array, rows, columns),
            }
        }
    }
}
