//! A C caller's row-major array, checked before it becomes a slice.

use std::ops::Range;

use libc::c_int;

use crate::Matrix;
use crate::ffi::guard::{Failure, Outcome};
use crate::ffi::pointers;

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
        shape.ok_or_else(|| Failure::argument(negative()))
    }

    /// The first `rows` rows of an output that must have that many or more, and `k` columns.
    pub fn output(self, rows: c_int, k: c_int) -> Outcome<Self> {
        if self.rows >= rows && self.columns == k {
            return Ok(Self { rows, ..self });
        }
        Err(Failure::argument(format!(
            "{}: expected at least {rows} rows of k = {k} columns, received {} x {}",
            self.name, self.rows, self.columns
        )))
    }

    /// The bytes that it covers, once the pointer is known to be fit for a slice.
    fn addresses(self) -> Outcome<Range<usize>> {
        let (rows, columns) = self.shape()?;
        let values = rows as u128 * columns as u128;
        pointers::addresses(
            self.name,
            self.start,
            values,
            format_args!("{rows} x {columns}"),
        )
    }

    pub fn check_apart<U: Copy>(self, other: CArray<U>) -> Outcome<()> {
        pointers::check_apart(
            (self.name, &self.addresses()?),
            (other.name, &other.addresses()?),
        )
    }

    /// # Safety
    /// A non-null array has the stated size, and nobody writes it during `'a`.
    pub unsafe fn matrix<'a>(self) -> Outcome<Matrix<'a, T>> {
        let (rows, columns) = self.shape()?;
        let len = self.addresses()?.len() / size_of::<T>();
        // SAFETY: passed on to the caller.
        let values = unsafe { pointers::slice(self.name, self.start, len) }?;
        Ok(Matrix::new(values, rows, columns)?)
    }

    /// # Safety
    /// A non-null array has the stated size, and nobody else uses it during `'a`.
    pub unsafe fn values_mut<'a>(self) -> Outcome<&'a mut [T]> {
        let len = self.addresses()?.len() / size_of::<T>();
        // SAFETY: passed on to the caller.
        unsafe { pointers::slice_mut(self.name, self.start, len) }
    }
}
