//! A caller's points or queries, in any layout.

use std::ops::Range;

use libc::{c_void, ptrdiff_t, size_t};

use crate::ffi::any_index::{BKD_F32, BKD_F64, CFloat};
use crate::ffi::guard::{Failure, Outcome, invalid};
use crate::ffi::pointers::{addresses, not_null, slice};
use crate::{Error, Matrix, RowSource, Rows};

/// A type of the points of a build, which are converted as they are read: IEEE half precision.
pub const BKD_F16: i32 = 5;
/// The same for bfloat16.
pub const BKD_BF16: i32 = 6;
/// The same for `int8_t`.
pub const BKD_I8: i32 = 7;

/// A table of floats: row i, column j is `data[i * row_stride + j * column_stride]`. Packed rows
/// have the strides `columns` and 1. A stride may be negative or zero. What lies between the values
/// is never read.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct bkd_matrix {
    /// Row 0, column 0.
    pub data: *const c_void,
    /// `BKD_F32` or `BKD_F64`. The points of a build may also be `BKD_F16`, `BKD_BF16` or `BKD_I8`.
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
    #[inline(always)]
    pub(super) unsafe fn view<'a, T: CFloat>(&self, name: &str) -> Outcome<Table<'a, T>> {
        self.check_float_type::<T>(name)?;
        // SAFETY: passed on to the caller.
        let (table, start) = unsafe { self.strided::<T, T>(name) }?;
        let (rows, columns) = (self.rows, self.columns);
        let is_packed = (columns == 1 || self.column_stride == 1)
            && (rows == 1 || self.row_stride == columns as isize);
        if !is_packed && !table.span.is_empty() {
            return Ok(table);
        }
        // SAFETY: packed rows have no gaps, so the caller's promise covers the whole slice.
        let values = unsafe { slice(name, start, rows * columns) }?;
        Ok(self.table(
            Access::Packed(Matrix::new(values, rows, columns)?),
            table.span,
        ))
    }

    /// [`view`](Self::view), which also takes any type that `T` holds exactly.
    ///
    /// # Safety
    /// That of [`view`](Self::view).
    pub(super) unsafe fn widened<'a, T: CFloat>(&self, name: &str) -> Outcome<Table<'a, T>> {
        // SAFETY: passed on to the caller.
        unsafe {
            match self.float_type {
                BKD_F32 if T::CODE != BKD_F32 => Ok(self.strided::<T, f32>(name)?.0),
                BKD_F16 | BKD_BF16 => Ok(self.strided::<T, u16>(name)?.0),
                BKD_I8 => Ok(self.strided::<T, i8>(name)?.0),
                _ => self.view(name),
            }
        }
    }

    /// A table of values of type `V`, and the lowest of their addresses.
    ///
    /// # Safety
    /// That of [`view`](Self::view), and `V` has the size of the matrix's type.
    #[inline(always)]
    unsafe fn strided<'a, T, V>(&self, name: &str) -> Outcome<(Table<'a, T>, *const V)> {
        let (rows, columns) = (self.rows, self.columns);
        if rows == 0 || columns == 0 {
            return Ok((self.table(Access::Strided, 0..0), self.data.cast()));
        }
        not_null(name, self.data)?;
        let (mut before, mut len) = (0, 1u128);
        for (count, stride) in [(rows, self.row_stride), (columns, self.column_stride)] {
            let span = (count - 1) as u128 * stride.unsigned_abs() as u128;
            before += if stride < 0 { span } else { 0 };
            len += span;
        }
        let start = self.data.cast::<V>().wrapping_sub(before as usize);
        let span = addresses(name, start, len, format_args!("{rows} x {columns}"))?;
        Ok((self.table(Access::Strided, span), start))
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

    #[inline(always)]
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
    #[inline(always)]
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
        // SAFETY: each type has the size with which the table was checked.
        unsafe {
            match matrix.float_type {
                code if code == T::CODE => self.copy(first, into, |x: T| x),
                BKD_F32 => self.copy(first, into, |x: f32| x.into()),
                BKD_F16 => self.copy(first, into, |bits| from_half(bits).into()),
                BKD_BF16 => self.copy(first, into, |bits: u16| {
                    f32::from_bits(u32::from(bits) << 16).into()
                }),
                _ => self.copy(first, into, |x: i8| f32::from(x).into()),
            }
        }
        Ok(())
    }
}

impl<T: CFloat> Table<'_, T> {
    /// # Safety
    /// The rows are in the matrix, and its values have the type `V`.
    unsafe fn copy<V>(&self, first: usize, into: &mut [T], convert: impl Fn(V) -> T) {
        let matrix = &self.matrix;
        for (row, slots) in (first..).zip(into.chunks_exact_mut(matrix.columns)) {
            let start = (row as isize).wrapping_mul(matrix.row_stride);
            let mut copy_row = |stride: isize| {
                for (column, slot) in (0..).zip(&mut *slots) {
                    // SAFETY: the row and the column are in the matrix, so the promise of `view` holds.
                    *slot = convert(unsafe {
                        matrix
                            .data
                            .cast::<V>()
                            .offset(start + column * stride)
                            .read()
                    });
                }
            };
            // With a constant stride the loop vectorizes.
            match matrix.column_stride {
                1 => copy_row(1),
                stride => copy_row(stride),
            }
        }
    }
}

fn from_half(bits: u16) -> f32 {
    const EXPONENT: u32 = 0x7c00;
    let (sign, rest) = (u32::from(bits & 0x8000) << 16, u32::from(bits & 0x7fff));
    let magnitude = match rest & EXPONENT {
        0 => rest as f32 / (1 << 24) as f32,
        EXPONENT => f32::NAN,
        // The exponent's bias rises from 15 to 127.
        _ => f32::from_bits((rest << 13) + (112 << 23)),
    };
    f32::from_bits(sign | magnitude.to_bits())
}
