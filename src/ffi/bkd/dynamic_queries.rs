//! Searching a dynamic index.

use libc::{c_void, size_t};

use super::dynamic::{bkd_dynamic, with_dynamic};
use super::matrix::bkd_matrix;
use super::nearest::{bkd_query_options, query};
use super::neighbors::bkd_neighbors;
use super::target::Target;
use super::within::{bkd_radius_options, count_in, fill_result, list_in};
use crate::ffi::guard::status;
use crate::ffi::pointers::{borrow, slice};

/// `bkd_index_query` among the live points, with ids for rows. The `index_type` must be `BKD_I64`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_dynamic_query(
    index: *const bkd_dynamic,
    queries: *const bkd_matrix,
    k: size_t,
    options: *const bkd_query_options,
    distances: *mut c_void,
    ids: *mut c_void,
    capacity: size_t,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        with_dynamic!(&*borrow("index", index)?.read(), index => {
            query(Target::Dynamic(index), Some(queries), k, options, (distances, ids, capacity))
        })
    })
}

/// `bkd_index_query_radius` among the live points, with ids for rows.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_dynamic_query_radius(
    index: *const bkd_dynamic,
    queries: *const bkd_matrix,
    radii: *const f64,
    radius_count: size_t,
    options: *const bkd_radius_options,
    neighbors: *mut *mut bkd_neighbors,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        fill_result(neighbors, options, |options, result| {
            let radii = slice("radii", radii, radius_count)?;
            with_dynamic!(&*borrow("index", index)?.read(), index => {
                list_in(Target::Dynamic(index), Some(queries), radii, options, result)
            })
        })
    })
}

/// `bkd_index_count_radius` among the live points.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_dynamic_count_radius(
    index: *const bkd_dynamic,
    queries: *const bkd_matrix,
    radii: *const f64,
    radius_count: size_t,
    options: *const bkd_radius_options,
    counts: *mut i64,
    capacity: size_t,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        let radii = slice("radii", radii, radius_count)?;
        with_dynamic!(&*borrow("index", index)?.read(), index => {
            count_in(Target::Dynamic(index), queries, radii, options, (counts, capacity))
        })
    })
}
