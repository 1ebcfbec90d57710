//! The conversion of a caller's matrix, on its own.

use std::sync::atomic::Ordering::Relaxed;

use libc::{c_char, c_void, size_t};

use super::matrix::{bkd_matrix, unknown_float_type};
use super::query::Arrays;
use super::table::{Rounding, Table};
use crate::ffi::any_index::{BKD_F32, BKD_F64, CFloat};
use crate::ffi::guard::{Failure, Outcome, status, wrong_size};
use crate::ffi::pointers::{borrow, c_string};
use crate::{Error, RowSource};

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
