//! A caller's points or queries, in any layout.

use std::ops::Range;

use libc::{c_void, ptrdiff_t, size_t};

use crate::ffi::any_index::{BKD_F32, BKD_F64, CFloat};
use crate::ffi::guard::{Failure, Outcome, invalid};
use crate::ffi::pointers::{addresses, not_null, slice};
use crate::{Error, Matrix, RowSource, Rows};

/// A table of floats: row i, column j is `data[i * row_stride + j * column_stride]`. Packed rows
/// have the strides `columns` and 1. A stride may be negative or zero. What lies between the values
/// is never read.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct bkd_matrix {
    /// Row 0, column 0.
    pub data: *const c_void,
    /// `BKD_F32` or `BKD_F64`.
    pub float_type: i32,
    pub rows: size_t,
    pub columns: size_t,
    pub row_stride: ptrdiff_t,
    pub column_stride: ptrdiff_t,
}

/// Writes `count` packed rows to `rows`, from row `first` on, and returns 0. Any other value ends
/// the call with `BKD_ERROR_CANCELLED`. Several of the call's threads may be in it at once. It may
/// be asked for a row twice, and must give the same values then.
pub type bkd_row_reader = Option<
    unsafe extern "C" fn(
        context: *mut c_void,
        first: size_t,
        count: size_t,
        rows: *mut c_void,
    ) -> i32,
>;

pub(super) fn unknown_float_type(code: i32) -> Failure {
    invalid("the float type", "BKD_F32 or BKD_F64", code)
}

/// A checked [`bkd_matrix`].
pub(super) struct Table<'a, T> {
    matrix: bkd_matrix,
    access: Access<'a, T>,
    /// The bytes from its lowest value to its highest.
    pub span: Range<usize>,
}

enum Access<'a, T> {
    Packed(Matrix<'a, T>),
    /// Read a value at a time. A slice would also cover the gaps, which may be uninitialised or in
    /// use by another thread.
    Strided,
    Reader(bkd_row_reader, *mut c_void),
}

// SAFETY: the constructors' callers promise that any thread may read the values or call the reader.
unsafe impl<T: Sync> Sync for Table<'_, T> {}

impl bkd_matrix {
    /// # Safety
    /// Every value is readable, they lie in one allocation, and nobody writes them during `'a`.
    pub(super) unsafe fn view<'a, T: CFloat>(&self, name: &str) -> Outcome<Table<'a, T>> {
        self.check_float_type::<T>(name)?;
        let (rows, columns) = (self.rows, self.columns);
        if rows == 0 || columns == 0 {
            return Ok(self.table(Access::Packed(Matrix::new(&[], rows, columns)?), 0..0));
        }
        not_null(name, self.data)?;
        let (mut before, mut len) = (0, 1u128);
        for (count, stride) in [(rows, self.row_stride), (columns, self.column_stride)] {
            let span = (count - 1) as u128 * stride.unsigned_abs() as u128;
            before += if stride < 0 { span } else { 0 };
            len += span;
        }
        let start = self.data.cast::<T>().wrapping_sub(before as usize);
        let span = addresses(name, start, len, format_args!("{rows} x {columns}"))?;
        let is_packed = (columns == 1 || self.column_stride == 1)
            && (rows == 1 || self.row_stride == columns as isize);
        if !is_packed {
            return Ok(self.table(Access::Strided, span));
        }
        // SAFETY: packed rows have no gaps, so the caller's promise covers the whole slice.
        let values = unsafe { slice(name, start, len as usize) }?;
        Ok(self.table(Access::Packed(Matrix::new(values, rows, columns)?), span))
    }

    /// A table of this shape whose rows come from a reader.
    ///
    /// # Safety
    /// During `'a`, any thread may call `reader` with `context`, as [`bkd_row_reader`] describes.
    pub(super) unsafe fn read_by<'a, T: CFloat>(
        &self,
        reader: bkd_row_reader,
        context: *mut c_void,
    ) -> Outcome<Table<'a, T>> {
        self.check_float_type::<T>("queries")?;
        match self.data.is_null() {
            true => Ok(self.table(Access::Reader(reader, context), 0..0)),
            false => Err(invalid(
                "the data of the queries",
                "null beside a reader",
                "a pointer",
            )),
        }
    }

    fn table<'a, T>(&self, access: Access<'a, T>, span: Range<usize>) -> Table<'a, T> {
        Table {
            matrix: *self,
            access,
            span,
        }
    }

    fn check_float_type<T: CFloat>(&self, name: &str) -> Outcome<()> {
        let (expected, received) = match self.float_type {
            code if code == T::CODE => return Ok(()),
            BKD_F32 => ("f64", "f32"),
            BKD_F64 => ("f32", "f64"),
            code => return Err(unknown_float_type(code)),
        };
        Err(Failure::argument(format!(
            "float type of the {name}: expected the index's {expected}, received {received}"
        )))
    }
}

impl<T: CFloat> Table<'_, T> {
    pub fn rows(&self) -> Rows<'_, T> {
        match self.access {
            Access::Packed(matrix) => matrix.into(),
            _ => Rows::from_source(self, self.matrix.rows, self.matrix.columns),
        }
    }
}

impl<T: CFloat> RowSource<T> for Table<'_, T> {
    fn read(&self, first: usize, into: &mut [T]) -> Result<(), Error> {
        let (matrix, count) = (&self.matrix, into.len() / self.matrix.columns);
        assert!(first <= matrix.rows && count <= matrix.rows - first);
        if let Access::Reader(Some(reader), context) = self.access {
            // SAFETY: the promise of `read_by`, and `into` has room for these rows.
            return match unsafe { reader(context, first, count, into.as_mut_ptr().cast()) } {
                0 => Ok(()),
                _ => Err(Error::Cancelled),
            };
        }
        for (row, slots) in (first..).zip(into.chunks_exact_mut(matrix.columns)) {
            let start = (row as isize).wrapping_mul(matrix.row_stride);
            for (column, slot) in (0..).zip(slots) {
                let offset = start + column * matrix.column_stride;
                // SAFETY: the row and the column are in the matrix, so the promise of `view` holds.
                *slot = unsafe { matrix.data.cast::<T>().offset(offset).read() };
            }
        }
        Ok(())
    }
}
