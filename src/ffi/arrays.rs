//! A C caller's row-major array, checked before it becomes a slice.

use std::ops::Range;

use libc::c_int;

use super::guard::{Failure, Outcome};
use crate::matrix::Matrix;

#[derive(Clone, Copy)]
pub(super) struct CArray<T> {
    pub name: &'static str,
    pub start: *mut T,
    pub rows: c_int,
    pub columns: c_int,
}

impl<T: Copy> CArray<T> {
    pub fn new(name: &'static str, start: *const T, rows: c_int, columns: c_int) -> Self {
        Self {
            name,
            start: start.cast_mut(),
            rows,
            columns,
        }
    }

    pub fn shape(self) -> Outcome<(usize, usize)> {
        let Self {
            name,
            rows,
            columns,
            ..
        } = self;
        let shape = usize::try_from(rows)
            .ok()
            .zip(usize::try_from(columns).ok());
        let negative =
            || format!("{name}: expected sizes of at least 0, received {rows} x {columns}");
        shape.ok_or_else(|| Failure(negative()))
    }

    /// The first `rows` rows of an output that must have that many or more, and `k` columns.
    pub fn output(self, rows: c_int, k: c_int) -> Outcome<Self> {
        if self.rows >= rows && self.columns == k {
            return Ok(Self { rows, ..self });
        }
        Err(Failure(format!(
            "{}: expected at least {rows} rows of k = {k} columns, received {} x {}",
            self.name, self.rows, self.columns
        )))
    }

    /// The bytes that it covers, once the pointer is known to be fit for a slice.
    fn addresses(self) -> Outcome<Range<usize>> {
        let (rows, columns) = self.shape()?;
        let bytes = rows as u128 * columns as u128 * size_of::<T>() as u128;
        let start = self.start.addr();
        let received = match () {
            _ if bytes == 0 => return Ok(0..0),
            _ if self.start.is_null() => "a null pointer",
            _ if !self.start.is_aligned() => "a misaligned pointer",
            _ if start as u128 + bytes > isize::MAX as u128 => "one that cannot fit in memory",
            _ => return Ok(start..start + bytes as usize),
        };
        let name = self.name;
        Err(Failure(format!(
            "{name}: expected an array of {rows} x {columns}, received {received}"
        )))
    }

    pub fn check_apart<U: Copy>(self, other: CArray<U>) -> Outcome<()> {
        let (a, b) = (self.addresses()?, other.addresses()?);
        if a.start < b.end && b.start < a.end {
            return Err(Failure(format!(
                "{} and {} overlap in memory",
                self.name, other.name
            )));
        }
        Ok(())
    }

    /// # Safety
    /// A non-null array has the stated size, and nobody writes it during `'a`.
    pub unsafe fn matrix<'a>(self) -> Outcome<Matrix<'a, T>> {
        let (rows, columns) = self.shape()?;
        let cells = match self.addresses()?.len() / size_of::<T>() {
            0 => &[][..],
            // SAFETY: the pointer was just checked, and the caller vouches for the rest.
            len => unsafe { std::slice::from_raw_parts(self.start, len) },
        };
        Ok(Matrix::new(cells, rows, columns)?)
    }

    /// # Safety
    /// A non-null array has the stated size, and nobody else uses it during `'a`.
    pub unsafe fn cells_mut<'a>(self) -> Outcome<&'a mut [T]> {
        Ok(match self.addresses()?.len() / size_of::<T>() {
            0 => &mut [],
            // SAFETY: the pointer was just checked, and the caller vouches for the rest.
            len => unsafe { std::slice::from_raw_parts_mut(self.start, len) },
        })
    }
}
