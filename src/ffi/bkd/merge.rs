//! Merging the k nearest that several indexes found.

use libc::{c_void, size_t};

use super::matrix::unknown_float_type;
use super::query::Arrays;
use super::sharding::bkd_sharding;
use crate::ffi::any_index::{BKD_F32, BKD_F64, CFloat, with_index};
use crate::ffi::guard::{Outcome, invalid, status};
use crate::ffi::pointers::{borrow, optional_slice, slice};
use crate::{Index, KeyedNeighbors};

/// What a query with `return_keys` wrote: `k` packed keys, exponents and rows for each query, in order.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct bkd_keyed_neighbors {
    pub keys: *mut c_void,
    pub exponents: *mut i16,
    pub rows: *mut i64,
    /// `BKD_F32` or `BKD_F64`.
    pub float_type: i32,
    pub queries: size_t,
    pub k: size_t,
}

/// Keeps in `nearest` the nearest of its own neighbours and those of `other`, by (key, row). That
/// gives the answer of one index over all points, provided that the rows have been made unique and
/// that an empty slot has a greater row than any point.
///
/// `queries` says for each of `other`'s queries which of `nearest`'s it is. Null means all, in order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_keyed_neighbors_merge(
    nearest: *const bkd_keyed_neighbors,
    other: *const bkd_keyed_neighbors,
    queries: *const i64,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        let (nearest, other) = (borrow("nearest", nearest)?, borrow("other", other)?);
        match nearest.float_type {
            code if code != other.float_type => Err(invalid("the float types", "the same", "two")),
            BKD_F32 => merge::<f32>(nearest, other, queries),
            BKD_F64 => merge::<f64>(nearest, other, queries),
            code => Err(unknown_float_type(code)),
        }
    })
}

/// For queries that are the points from `first_row` on: leaves out each one's own row, or else its
/// last neighbour. The others, `k - 1` for each query, end up packed at the start of the arrays. The
/// keys may already be distances.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_keyed_neighbors_drop_own_rows(
    nearest: *const bkd_keyed_neighbors,
    first_row: i64,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        let nearest = borrow("nearest", nearest)?;
        let arrays = &mut Arrays::default();
        match nearest.float_type {
            BKD_F32 => nearest.view::<f32>(arrays)?.drop_own_rows(first_row),
            BKD_F64 => nearest.view::<f64>(arrays)?.drop_own_rows(first_row),
            code => return Err(unknown_float_type(code)),
        }
        Ok(())
    })
}

/// Turns merged keys into distances, in place. It fails if the float type cannot hold one, except
/// in a slot whose row is `missing_index`. The f64 keys of an f32 index become distances that are
/// rounded to f32.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_sharding_finish(
    sharding: *const bkd_sharding,
    nearest: *const bkd_keyed_neighbors,
    missing_index: i64,
) -> i32 {
    fn code<T: CFloat>(_: &Index<T>) -> i32 {
        T::CODE
    }
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        let (sharding, nearest) = (borrow("sharding", sharding)?, borrow("nearest", nearest)?);
        with_index!(&borrow("like", sharding.like)?.0, like => {
            let (sharding, arrays) = (sharding.of(like)?, &mut Arrays::default());
            match nearest.float_type {
                own if own == code(like) => Ok(sharding.finish(nearest.view(arrays)?, missing_index)?),
                BKD_F64 => Ok(sharding.finish_f64(nearest.view(arrays)?, missing_index)?),
                _ => Err(invalid("the float types", "the same", "two")),
            }
        })
    })
}

/// # Safety
/// The pointers keep the header's conventions.
unsafe fn merge<T: CFloat>(
    nearest: &bkd_keyed_neighbors,
    other: &bkd_keyed_neighbors,
    queries: *const i64,
) -> Outcome<()> {
    let (mut arrays, slots) = (Arrays::default(), other.slots());
    // SAFETY: passed on to the caller.
    unsafe {
        let keys = arrays.input(
            "other keys",
            slice("other keys", other.keys.cast::<T>(), slots)?,
        );
        let exponents = slice("other exponents", other.exponents, slots)?;
        let exponents = arrays.input("other exponents", exponents);
        let rows = arrays.input("other rows", slice("other rows", other.rows, slots)?);
        let queries = optional_slice("queries", queries, other.queries)?;
        let queries = queries.map(|queries| arrays.input("queries", queries));
        Ok(nearest
            .view(&mut arrays)?
            .merge((keys, exponents, rows), other.k, queries)?)
    }
}

impl bkd_keyed_neighbors {
    fn slots(&self) -> usize {
        self.queries.saturating_mul(self.k)
    }

    /// # Safety
    /// The pointers keep the header's conventions during `'a`.
    unsafe fn view<'a, T: CFloat>(&self, arrays: &mut Arrays) -> Outcome<KeyedNeighbors<'a, T>> {
        // SAFETY: passed on to the caller.
        unsafe {
            let keys = arrays.output("keys", self.keys.cast(), self.slots())?;
            let exponents = arrays.output("exponents", self.exponents, self.slots())?;
            let rows = arrays.output("rows", self.rows, self.slots())?;
            Ok(KeyedNeighbors::new(keys, exponents, rows, self.k)?)
        }
    }
}
