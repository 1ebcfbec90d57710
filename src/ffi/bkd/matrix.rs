//! A caller's points or queries, in any number type and layout, as the header describes them.

use libc::{c_void, ptrdiff_t, size_t};

use crate::ffi::guard::{Failure, invalid};

/// The type of a matrix whose `data` is a `bkd_column` for each column. Its strides are not read.
pub const BKD_COLUMNS: i32 = 13;

/// A table of numbers: row i, column j is `data[i * row_stride + j * column_stride]`. Packed rows
/// have the strides `columns` and 1. A stride may be negative or zero. What lies between the values
/// is never read.
///
/// Values are converted a batch at a time, and an integer that f64 cannot hold is refused. A query
/// is never rounded: one that an f32 index cannot hold gets the neighbours of an f64 index of the
/// same points, with its distances rounded to f32.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct bkd_matrix {
    /// Row 0, column 0.
    pub data: *const c_void,
    /// A number type, such as `BKD_F32`, `BKD_F64` or `BKD_I64`, or else `BKD_COLUMNS`.
    pub float_type: i32,
    pub rows: size_t,
    pub columns: size_t,
    pub row_stride: ptrdiff_t,
    pub column_stride: ptrdiff_t,
}

/// One column of a table whose columns differ, such as a data frame or an array of structs.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct bkd_column {
    /// Row 0. It need not be aligned.
    pub data: *const c_void,
    /// The bytes from one row to the next.
    pub stride: ptrdiff_t,
    /// Null, or a byte for each row: non-zero reads the value as NaN.
    pub missing: *const u8,
    pub missing_stride: ptrdiff_t,
    /// Each value is multiplied by it in f64, as for another unit. It is 1 for none, and never 0.
    pub scale: f64,
    /// A number type, such as `BKD_F32`.
    pub number_type: i32,
    /// Non-zero if the values have the other byte order.
    pub swapped: i32,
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
