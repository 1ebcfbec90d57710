//! A caller's points or queries, in any layout.

use libc::{c_void, ptrdiff_t, size_t};

use crate::error::Error;
use crate::ffi::any_index::CFloat;
use crate::ffi::guard::{Failure, Outcome};
use crate::ffi::pointers::{addresses, not_null, slice};
use crate::matrix::Strided;

/// A float type: `float`.
pub const BKD_F32: i32 = 1;
/// A float type: `double`.
pub const BKD_F64: i32 = 2;

/// A table of floats: cell (i, j) is `data[i * row_stride + j * column_stride]`. Packed rows have
/// the strides `columns` and 1. A stride may be negative or zero.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct bkd_matrix {
    /// Cell (0, 0).
    pub data: *const c_void,
    /// `BKD_F32` or `BKD_F64`.
    pub float_type: i32,
    pub rows: size_t,
    pub columns: size_t,
    pub row_stride: ptrdiff_t,
    pub column_stride: ptrdiff_t,
}

pub(super) fn unknown_float_type(code: i32) -> Failure {
    Error::argument("the float type", "BKD_F32 or BKD_F64", code).into()
}

impl bkd_matrix {
    /// # Safety
    /// Every cell is readable, they lie in one allocation, and nobody writes it during `'a`.
    pub(super) unsafe fn view<'a, T: CFloat>(&self, name: &str) -> Outcome<Strided<'a, T>> {
        let Self {
            rows,
            columns,
            row_stride,
            column_stride,
            ..
        } = *self;
        let received = match self.float_type {
            BKD_F32 => "f32",
            BKD_F64 => "f64",
            code => return Err(unknown_float_type(code)),
        };
        if self.float_type != T::CODE {
            let expected = T::NAME;
            return Err(Failure::argument(format!(
                "float type of the {name}: expected the index's {expected}, received {received}"
            )));
        }
        let mut view = Strided {
            cells: &[],
            origin: 0,
            rows,
            columns,
            row_stride,
            column_stride,
        };
        if rows == 0 || columns == 0 {
            return Ok(view);
        }
        not_null(name, self.data)?;
        let (mut before, mut len) = (0, 1u128);
        for (count, stride) in [(rows, row_stride), (columns, column_stride)] {
            let reach = (count - 1) as u128 * stride.unsigned_abs() as u128;
            before += if stride < 0 { reach } else { 0 };
            len += reach;
        }
        let start = self.data.cast::<T>().wrapping_sub(before as usize);
        addresses(name, start, len, format_args!("{rows} x {columns}"))?;
        // SAFETY: the span runs from the lowest cell to the highest, which the caller vouches for.
        view.cells = unsafe { slice(name, start, len as usize) }?;
        view.origin = before as usize;
        Ok(view)
    }
}
