//! Every pair within a cutoff, among the images of a periodic cell too.

use std::ptr::null;

use libc::{c_void, size_t};

use super::matrix::bkd_matrix;
use super::options;
use super::query::{Arrays, check_bits};
use super::sets::bkd_set_options;
use crate::ffi::any_index::CFloat;
use crate::ffi::guard::{Outcome, status};
use crate::ffi::pointers::{borrow, free, hand_over, optional_slice};
use crate::{NeighborList, neighbor_list};

/// A flag of `bkd_neighbor_list`: each pair is listed once, with i at most j.
pub const BKD_PAIRS_HALF: u64 = 1;
/// A flag of `bkd_neighbor_list`: each pair's vector is stored.
pub const BKD_PAIRS_VECTORS: u64 = 2;

/// The result of `bkd_neighbor_list`. Its arrays last until it is freed.
pub struct bkd_pairs(AnyList);

enum AnyList {
    F32(NeighborList<f32>),
    F64(NeighborList<f64>),
}

/// A periodic cell, for points of up to 3 columns. Points may lie outside it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct bkd_cell {
    /// The sides of a box, a packed matrix with a lattice vector in each row, or such a matrix for
    /// each set, by ascending label. Null is open space.
    pub values: *const f64,
    pub values_length: size_t,
    /// Null if every axis is periodic. Or else a byte for each axis, for all sets or for each: 0
    /// leaves the axis open, and its vector may then be zero.
    pub periodic: *const u8,
    pub periodic_length: size_t,
}

/// Lists every pair of points in one set whose distance is at most `cutoff`, in order of i. With a
/// `cell` that is every image within the cutoff, a point's own images too; null is open space.
/// `flags` is a sum of `BKD_PAIRS_` values.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_neighbor_list(
    points: *const bkd_matrix,
    cutoff: f64,
    cell: *const bkd_cell,
    flags: u64,
    options: *const bkd_set_options,
    pairs: *mut *mut bkd_pairs,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        hand_over("pairs", pairs, || {
            let points = borrow("points", points)?;
            let options = options::read(options)?;
            let cell = cell.as_ref();
            check_bits("flags", flags, BKD_PAIRS_HALF | BKD_PAIRS_VECTORS)?;
            Ok(bkd_pairs(match options.is_double(points)? {
                true => AnyList::F64(list(points, cutoff, cell, flags, &options)?),
                false => AnyList::F32(list(points, cutoff, cell, flags, &options)?),
            }))
        })
    })
}

/// # Safety
/// All pointers keep the header's conventions.
unsafe fn list<T: CFloat>(
    points: &bkd_matrix,
    cutoff: f64,
    cell: Option<&bkd_cell>,
    flags: u64,
    options: &bkd_set_options,
) -> Outcome<NeighborList<T>> {
    let arrays = &mut Arrays::default();
    let periodic: Vec<bool>;
    // SAFETY: passed on to the caller.
    unsafe {
        let points = options.view(points, arrays)?;
        let mut query = (options.apply(neighbor_list(points.rows::<T>(), cutoff), arrays)?)
            .half(flags & BKD_PAIRS_HALF != 0)
            .vectors(flags & BKD_PAIRS_VECTORS != 0);
        if let Some(cell) = cell {
            if let Some(values) = optional_slice("the cell", cell.values, cell.values_length)? {
                query = query.cell(values);
            }
            if let Some(bytes) = optional_slice("periodic", cell.periodic, cell.periodic_length)? {
                periodic = bytes.iter().map(|&byte| byte != 0).collect();
                query = query.periodic(&periodic);
            }
        }
        Ok(query.run()?)
    }
}

/// Something of a result, or `$absent` for a null handle.
macro_rules! of_list {
    ($handle:expr, $absent:expr, $list:ident => $value:expr) => {
        // SAFETY: the caller keeps the header's conventions.
        match unsafe { $handle.as_ref() } {
            Some(bkd_pairs(AnyList::F32($list))) => $value,
            Some(bkd_pairs(AnyList::F64($list))) => $value,
            None => $absent,
        }
    };
}

/// The number of pairs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_pairs_count(pairs: *const bkd_pairs) -> size_t {
    of_list!(pairs, 0, list => list.len())
}

/// The row from which each pair's vector starts, in ascending order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_pairs_i(pairs: *const bkd_pairs) -> *const i64 {
    of_list!(pairs, null(), list => list.i().as_ptr())
}

/// The row at whose image it ends.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_pairs_j(pairs: *const bkd_pairs) -> *const i64 {
    of_list!(pairs, null(), list => list.j().as_ptr())
}

/// For each pair, how many of each lattice vector lead from j to its image; null without a cell.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_pairs_shifts(pairs: *const bkd_pairs) -> *const i32 {
    of_list!(pairs, null(), list => list.shifts().map_or(null(), <[i32]>::as_ptr))
}

/// The lengths of the vectors, in the float type of the search.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_pairs_distances(pairs: *const bkd_pairs) -> *const c_void {
    of_list!(pairs, null(), list => list.distances().as_ptr().cast())
}

/// Packed rows of `points[j] - points[i] + shifts @ cell`, in the same type; null without
/// `BKD_PAIRS_VECTORS`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_pairs_vectors(pairs: *const bkd_pairs) -> *const c_void {
    of_list!(pairs, null(), list => list.vectors().map_or(null(), |rows| rows.as_ptr().cast()))
}

/// Frees the result and its arrays.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_pairs_free(pairs: *mut bkd_pairs) {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { free(pairs) }
}
