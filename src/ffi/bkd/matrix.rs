//! A caller's points or queries, in any number type and layout, as the header describes them.

use std::sync::atomic::Ordering::Relaxed;

use libc::{c_char, c_void, ptrdiff_t, size_t};

use super::query::Arrays;
use super::table::{Rounding, Table};
use crate::ffi::any_index::{BKD_F32, BKD_F64, CFloat};
use crate::ffi::guard::{Failure, Outcome, invalid, status, wrong_size};
use crate::ffi::pointers::{borrow, c_string};
use crate::{Error, RowSource};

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

/// Converts a matrix into packed rows of `float_type`, rounding if it must. `into` has room for
/// `capacity` values, or is null to only check them. `is_exact` is null, or gets whether nothing was
/// rounded. An error names `name` and a row, to which it adds `first_row`. A value that is too large
/// for the type is an error, or with a null `into` merely not exact.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_matrix_copy(
    matrix: *const bkd_matrix,
    name: *const c_char,
    first_row: size_t,
    float_type: i32,
    into: *mut c_void,
    capacity: size_t,
    is_exact: *mut i32,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        let name = c_string("name", name)?.to_string_lossy();
        let mut table = borrow("matrix", matrix)?.view("matrix", first_row)?;
        table.rounding = match into.is_null() {
            true => Rounding::Noted,
            false => Rounding::Allowed,
        };
        let copied = match float_type {
            BKD_F32 => copy::<f32>(&table, into.cast(), capacity)?,
            BKD_F64 => copy::<f64>(&table, into.cast(), capacity)?,
            other => return Err(unknown_float_type(other)),
        };
        copied.map_err(|error| match error {
            Error::Outside { row, cause, .. } => {
                Failure::argument(format!("{name}: row {row} {cause}"))
            }
            error => error.into(),
        })?;
        if !is_exact.is_null() {
            is_exact.write_unaligned((!table.has_rounded.load(Relaxed)).into());
        }
        Ok(())
    })
}

/// The outer error is about the arguments, and the inner one about a value.
///
/// # Safety
/// A non-null `into` has room for `capacity` values.
unsafe fn copy<T: CFloat>(
    table: &Table,
    into: *mut T,
    capacity: usize,
) -> Outcome<Result<(), Error>> {
    const CHECKED_AT_ONCE: usize = 1 << 14;
    let (rows, columns) = table.shape();
    let values = rows as u128 * columns as u128;
    if values == 0 {
        return Ok(Ok(()));
    } else if into.is_null() {
        let step = CHECKED_AT_ONCE.div_ceil(columns).min(rows);
        let mut scratch = vec![T::NAN; step * columns];
        let check = |first| table.read(first, &mut scratch[..step.min(rows - first) * columns]);
        return Ok((0..rows).step_by(step).try_for_each(check));
    } else if values > capacity as u128 {
        return Err(wrong_size("capacity of the copy", values, capacity));
    }
    let mut arrays = Arrays::default();
    arrays.table(table);
    // SAFETY: passed on to the caller.
    let into = unsafe { arrays.output("into", into, values as usize) }?;
    Ok(table.read(0, into))
}
