//! Radius queries. They run on the CPU engine; an index on a named device refuses them.

use std::ptr::null;

use libc::{c_void, size_t};

use super::index::bkd_index;
use super::matrix::bkd_matrix;
use super::options::{self, Growable};
use super::progress::bkd_progress;
use super::request::{Claims, Source, Terms};
use crate::cpu::Weights;
use crate::ffi::any_index::with_index;
use crate::ffi::guard::{Failure, Outcome, status};
use crate::ffi::pointers::{borrow, free, hand_over, optional_slice, slice, slice_mut};
use crate::index::{Listing, Neighbors};
use crate::metric::Radii;

/// The terms of a radius query or count.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct bkd_radius_options {
    pub size: size_t,
    /// 0 takes the index's setting.
    pub threads: size_t,
    /// The norm, from 1 to infinity; 2 by default.
    pub p: f64,
    /// Null, or a byte for each point: non-zero leaves the point out. A pair count refuses it: give
    /// the point a weight of 0.
    pub mask: *const u8,
    pub mask_length: size_t,
    /// Added to the query rows that errors name, for a caller that passes its queries in parts.
    pub first_row: size_t,
    /// Null, or a handle through which to watch and cancel the call.
    pub progress: *const bkd_progress,
    /// Any of the `BKD_LIST_` bits. The counting functions refuse them.
    pub listing: u64,
    /// Null, or an index of the same metric, box and float type whose points are the queries, exactly
    /// as it holds them. `queries` must then be null.
    pub query_index: *const bkd_index,
}

/// Order each query's neighbours by row, and not by (distance, row).
pub const BKD_LIST_BY_ROW: u64 = 1;
/// Store no distances.
pub const BKD_LIST_NO_DISTANCES: u64 = 2;
/// For `bkd_index_query_radius_self`: list each pair once, under its lower row.
pub const BKD_LIST_PAIRS_ONCE: u64 = 4;

impl Growable for bkd_radius_options {}

impl Default for bkd_radius_options {
    fn default() -> Self {
        Self {
            size: size_of::<Self>(),
            threads: 0,
            p: 2.0,
            mask: null(),
            mask_length: 0,
            first_row: 0,
            progress: null(),
            listing: 0,
            query_index: null(),
        }
    }
}

impl bkd_radius_options {
    fn source(&self, named: Source) -> Outcome<Source> {
        match named {
            _ if self.query_index.is_null() => Ok(named),
            Source::Given(queries) if queries.is_null() => Ok(Source::PointsOf(self.query_index)),
            _ => Err(Failure::argument(
                "query_index: expected null beside other queries",
            )),
        }
    }

    /// Refuses any `listing` bit that is not `allowed`.
    fn terms(&self, allowed: u64) -> Outcome<Terms> {
        let Self {
            threads,
            p,
            first_row,
            progress,
            listing,
            ..
        } = *self;
        if listing & !allowed != 0 {
            return Err(Failure::argument(format!(
                "listing: expected no bits but {allowed}, received {listing}"
            )));
        }
        Ok(Terms {
            threads,
            p,
            mask: (self.mask, self.mask_length),
            first_row,
            progress,
        })
    }
}

/// The result of a radius query. Its arrays last until it is freed.
pub struct bkd_neighbors(Neighbors);

/// Fills `options` with the defaults; `size` is `sizeof *options`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_radius_options_init(
    options: *mut bkd_radius_options,
    size: size_t,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe { options::write(options, size, Default::default()) })
}

/// Finds the points whose distance is at most the radius. `radius_count` is 1 for a shared radius,
/// or else the number of queries.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_index_query_radius(
    index: *const bkd_index,
    queries: *const bkd_matrix,
    radii: *const f64,
    radius_count: size_t,
    options: *const bkd_radius_options,
    neighbors: *mut *mut bkd_neighbors,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        hand_over("neighbors", neighbors, || {
            list(
                index,
                Source::Given(queries),
                slice("radii", radii, radius_count)?,
                options,
            )
        })
    })
}

/// `bkd_index_query_radius` for each of the index's own points, leaving out that row.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_index_query_radius_self(
    index: *const bkd_index,
    radii: *const f64,
    radius_count: size_t,
    options: *const bkd_radius_options,
    neighbors: *mut *mut bkd_neighbors,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        hand_over("neighbors", neighbors, || {
            list(
                index,
                Source::Own,
                slice("radii", radii, radius_count)?,
                options,
            )
        })
    })
}

unsafe fn list(
    index: *const bkd_index,
    source: Source,
    radii: &[f64],
    options: *const bkd_radius_options,
) -> Outcome<bkd_neighbors> {
    // SAFETY: the caller keeps the header's conventions.
    let (index, options) = unsafe { (borrow("index", index)?, options::read(options)?) };
    let terms = options.terms(BKD_LIST_BY_ROW | BKD_LIST_NO_DISTANCES | BKD_LIST_PAIRS_ONCE)?;
    let listing = Listing {
        by_row: options.listing & BKD_LIST_BY_ROW != 0,
        skip_distances: options.listing & BKD_LIST_NO_DISTANCES != 0,
        pairs_once: options.listing & BKD_LIST_PAIRS_ONCE != 0,
    };
    with_index!(&index.0, index => {
        // SAFETY: as above.
        let request = unsafe { terms.request(options.source(source)?) }?;
        Ok(bkd_neighbors(index.list_within(&request, as_radii(radii), listing)?))
    })
}

fn as_radii(radii: &[f64]) -> Radii<'_> {
    match radii {
        &[shared] => Radii::Shared(shared),
        each => Radii::Each(each),
    }
}

/// The neighbours of query i are cells `offsets[i]` up to `offsets[i + 1]` of the other two arrays.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_neighbors_offsets(neighbors: *const bkd_neighbors) -> *const i64 {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { neighbors.as_ref() }.map_or(null(), |found| found.0.offsets.as_ptr())
}

/// The rows of the neighbours.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_neighbors_indices(neighbors: *const bkd_neighbors) -> *const i64 {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { neighbors.as_ref() }.map_or(null(), |found| found.0.cells.as_ptr())
}

/// Their distances, in the index's float type; null under `BKD_LIST_NO_DISTANCES`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_neighbors_distances(neighbors: *const bkd_neighbors) -> *const c_void {
    // SAFETY: the caller keeps the header's conventions.
    let found = unsafe { neighbors.as_ref() }.filter(|found| found.0.has_distances);
    found.map_or(null(), |found| {
        found.0.cells[found.0.total..].as_ptr().cast()
    })
}

/// Frees the result and its arrays.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_neighbors_free(neighbors: *mut bkd_neighbors) {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { free(neighbors) }
}

/// Writes how many points `bkd_index_query_radius` would find for each query, and stores none.
/// `capacity` is the room in `counts`, at least the number of queries.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_index_count_radius(
    index: *const bkd_index,
    queries: *const bkd_matrix,
    radii: *const f64,
    radius_count: size_t,
    options: *const bkd_radius_options,
    counts: *mut i64,
    capacity: size_t,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        let options = options::read(options)?;
        let (terms, radii) = (options.terms(0)?, slice("radii", radii, radius_count)?);
        with_index!(&borrow("index", index)?.0, index => {
            let request = terms.request(options.source(Source::Given(queries))?)?;
            let room = capacity.min(index.check(&request)?);
            let counts = Claims::new(&request, radii).output("counts", counts, room)?;
            Ok(index.count_within(&request, as_radii(radii), counts)?)
        })
    })
}

/// For each of the ascending `radii`, counts the pairs of a query and a point that lie within it and
/// beyond the one before. `counts` gets their number and `sums` the sum of their weights' products;
/// either may be null. The weights are null for ones, or one for each query and each point.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_index_count_pairs(
    index: *const bkd_index,
    queries: *const bkd_matrix,
    radii: *const f64,
    radius_count: size_t,
    query_weights: *const f64,
    point_weights: *const f64,
    options: *const bkd_radius_options,
    counts: *mut u64,
    sums: *mut f64,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions. Each output is borrowed alone, and last.
    status(|| unsafe {
        let options = options::read(options)?;
        let terms = options.terms(0)?;
        let bins = with_index!(&borrow("index", index)?.0, index => {
            let request = terms.request(options.source(Source::Given(queries))?)?;
            let weights = Weights {
                queries: optional_slice("query_weights", query_weights, index.check(&request)?)?,
                points: optional_slice("point_weights", point_weights, index.points())?,
            };
            index.count_pairs(&request, slice("radii", radii, radius_count)?, weights)?
        });
        let (pairs, weights): (Vec<_>, Vec<_>) = bins.into_iter().unzip();
        if !counts.is_null() {
            slice_mut("counts", counts, radius_count)?.copy_from_slice(&pairs);
        }
        if !sums.is_null() {
            slice_mut("sums", sums, radius_count)?.copy_from_slice(&weights);
        }
        Ok(())
    })
}
