//! Dividing points among several indexes, and finding those that a query needs.

use libc::{c_void, size_t};

use super::index::bkd_index;
use super::matrix::bkd_matrix;
use super::neighbors::bkd_neighbors;
use super::query::{BKD_PAD_INVALID, check_bits};
use super::within::as_radii;
use crate::ffi::any_index::{CFloat, with_index};
use crate::ffi::guard::{Outcome, invalid, status, wrong_size};
use crate::ffi::pointers::{borrow, hand_over, slice, slice_mut};
use crate::{Index, Sharding, Split};

/// What the `bkd_sharding_` functions share. They divide points among several indexes, the shards,
/// and find the shards that a query needs. They run on the caller's thread.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct bkd_sharding {
    /// Any index with the shards' metric, box, columns and float type. It may be empty.
    pub like: *const bkd_index,
    /// How many shards there are.
    pub shards: size_t,
    /// The norm of the search, from 1 to infinity.
    pub p: f64,
    /// The row of the input's first line among all points or queries.
    pub first_row: size_t,
    /// 0, or `BKD_PAD_INVALID` to send an invalid point or query to no shard.
    pub padding: u64,
}

impl bkd_sharding {
    pub(super) fn of<'a, T: CFloat>(&self, like: &'a Index<T>) -> Outcome<Sharding<'a, T>> {
        check_bits("padding", self.padding, BKD_PAD_INVALID)?;
        if self.shards == 0 {
            return Err(invalid("shards", "at least 1", 0));
        }
        let sharding = like.sharding().p(self.p).first_row(self.first_row);
        Ok(sharding.skip_invalid(self.padding != 0))
    }
}

/// A boundary between shards. A point lies below it if its (coordinate, row) is less than
/// (`value`, `row`).
#[derive(Clone, Copy)]
#[repr(C)]
pub struct bkd_split {
    pub column: size_t,
    pub value: f64,
    pub row: i64,
}

/// Writes the `shards - 1` splits that divide the valid points of a sample evenly. `rows` has each
/// sampled point's row.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_sharding_choose_splits(
    sharding: *const bkd_sharding,
    sample: *const bkd_matrix,
    rows: *const i64,
    splits: *mut bkd_split,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions. The output is borrowed alone, and last.
    status(|| unsafe {
        let (sharding, sample) = (borrow("sharding", sharding)?, borrow("sample", sample)?);
        let chosen = with_index!(&borrow("like", sharding.like)?.0, like => {
            let (points, rows) = (sample.view("sample", 0)?, slice("rows", rows, sample.rows)?);
            sharding.of(like)?.choose_splits(points.rows(), rows, sharding.shards)?
        });
        let slots = slice_mut("splits", splits, chosen.len())?;
        for (slot, Split { column, value, row }) in slots.iter_mut().zip(chosen) {
            *slot = bkd_split { column, value, row };
        }
        Ok(())
    })
}

/// Lists each shard's points, given `shards - 1` splits. The result has a list for each shard, of
/// ascending positions in `points`, and no distances.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_sharding_divide(
    sharding: *const bkd_sharding,
    points: *const bkd_matrix,
    splits: *const bkd_split,
    lists: *mut *mut bkd_neighbors,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        hand_over("lists", lists, || {
            let (sharding, points) = (borrow("sharding", sharding)?, borrow("points", points)?);
            let splits = slice("splits", splits, sharding.shards.saturating_sub(1))?.iter();
            let splits =
                splits.map(|&bkd_split { column, value, row }| Split { column, value, row });
            with_index!(&borrow("like", sharding.like)?.0, like => {
                let points = points.view("points", sharding.first_row)?;
                Ok(sharding.of(like)?.divide(points.rows(), &Vec::from_iter(splits))?.into())
            })
        })
    })
}

/// Writes the box that `bkd_sharding_route` takes for this index: the least and then the greatest
/// value of each coordinate, in the index's float type. `length` is twice the columns, or 6 under
/// haversine, whose coordinates are those of unit vectors.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_index_copy_bounds(
    index: *const bkd_index,
    bounds: *mut c_void,
    length: size_t,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        with_index!(&borrow("index", index)?.0, index => {
            let found = Vec::from_iter(index.bounds().into_iter().flat_map(|(low, high)| [low, high]));
            if length != found.len() {
                return Err(wrong_size("length of the bounds", found.len() as u128, length));
            }
            slice_mut("bounds", bounds.cast(), length)?.copy_from_slice(&found);
            Ok(())
        })
    })
}

/// Lists the queries that each shard must search, in the form of `bkd_sharding_divide`. `boxes` is
/// the shards' bounds, one after the other. `radius_count` is 1 for a shared radius, or else the
/// number of queries. With 0, each query goes to one shard: that with the nearest box.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_sharding_route(
    sharding: *const bkd_sharding,
    queries: *const bkd_matrix,
    boxes: *const c_void,
    radii: *const f64,
    radius_count: size_t,
    lists: *mut *mut bkd_neighbors,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        hand_over("lists", lists, || {
            let (sharding, queries) = (borrow("sharding", sharding)?, borrow("queries", queries)?);
            let radii = slice("radii", radii, radius_count)?;
            with_index!(&borrow("like", sharding.like)?.0, like => {
                let length = sharding.shards.saturating_mul(2 * like.bounds().len());
                let boxes = slice("boxes", boxes.cast(), length)?.as_chunks().0.iter();
                let boxes = Vec::from_iter(boxes.map(|&[low, high]| (low, high)));
                let queries = queries.view("queries", sharding.first_row)?;
                let sharding = sharding.of(like)?;
                Ok(bkd_neighbors::from(match radii {
                    [] => sharding.route_to_nearest(queries.queries(), &boxes)?,
                    radii => sharding.route(queries.queries(), &boxes, as_radii(radii))?,
                }))
            })
        })
    })
}
