//! Radius queries: lists, counts, and counts of pairs.

use std::ptr::{null, null_mut};

use libc::{c_void, size_t};

use super::index::bkd_index;
use super::matrix::{bkd_matrix, bkd_row_reader};
use super::neighbors::{Listed, bkd_neighbors};
use super::options::{self, Growable};
use super::progress::bkd_progress;
use super::query::{Arrays, BKD_PAD_INVALID, CommonOptions, check_bits};
use super::table::Table;
use super::target::Target;
use crate::ffi::any_index::{CFloat, with_index};
use crate::ffi::guard::{Failure, Outcome, invalid, status};
use crate::ffi::pointers::{borrow, not_null, optional_slice, slice, slice_mut};
use crate::{Index, Queries, Query, Radii, RadiusNeighbors};

/// The options of a radius query, and of the searches that count, sum or group neighbours.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct bkd_radius_options {
    pub size: size_t,
    /// 0 takes the index's setting.
    pub threads: size_t,
    /// The norm, from 1 to infinity; 2 by default.
    pub p: f64,
    /// Null, or a byte for each point: non-zero leaves the point out.
    pub mask: *const u8,
    pub mask_length: size_t,
    /// Added to the query rows that errors name, for a caller that passes its queries in parts.
    pub first_row: size_t,
    /// Null, or a handle through which to watch and cancel the call.
    pub progress: *const bkd_progress,
    /// Any of the `BKD_LIST_` bits. Only the functions that list neighbours take them.
    pub listing: u64,
    /// Null, or an index of the same metric, box and float type whose points are the queries, exactly
    /// as it holds them. `queries` must then be null.
    pub query_index: *const bkd_index,
    /// 0 or `BKD_PAD_INVALID`.
    pub padding: u64,
    /// Null, or a function that makes the queries on demand, such as from a file.
    /// `queries` then gives only their shape and float type, and its `data` must be null.
    pub reader: bkd_row_reader,
    /// Passed to `reader`.
    pub reader_context: *mut c_void,
    /// Non-zero rounds the queries to the index's float type, as in `bkd_query_options`.
    pub round_queries: i64,
}

/// Order each query's neighbours by row, and not by (distance, row).
pub const BKD_LIST_BY_ROW: u64 = 1;
/// Store no distances.
pub const BKD_LIST_NO_DISTANCES: u64 = 2;
/// For `bkd_index_query_radius_self`: list each pair once, under its lower row.
pub const BKD_LIST_PAIRS_ONCE: u64 = 4;
/// `*neighbors` is null, or an earlier result whose memory the call reuses. That makes a loop of
/// single queries faster. No input may lie in that result. If the call fails, it frees the result,
/// unless the `size` of the options is wrong.
pub const BKD_LIST_REUSE: u64 = 16;

// SAFETY: it is `repr(C)`, starts with its size, and has only numbers and pointers, without padding.
unsafe impl Growable for bkd_radius_options {
    const MIN_SIZE: usize = std::mem::offset_of!(Self, padding);
}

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
            padding: 0,
            reader: None,
            reader_context: null_mut(),
            round_queries: 0,
        }
    }
}

impl bkd_index {
    /// The second index of a search in one of type `T`.
    pub(super) fn of_same_type<T: CFloat>(&self) -> Outcome<&Index<T>> {
        T::unwrap(&self.0).map_err(|_| invalid("the float type of both indexes", "the same", "two"))
    }
}

/// The checked queries of a call.
pub(super) enum Input<'a, T: CFloat> {
    Table(Table<'a>),
    PointsOf(&'a Index<T>),
}

impl<T: CFloat> Input<'_, T> {
    /// Also notes their memory among the `arrays`.
    #[inline(always)]
    pub fn queries(&self, arrays: &mut Arrays) -> Queries<'_, T> {
        match self {
            Self::Table(table) => {
                arrays.table(table);
                table.queries()
            }
            Self::PointsOf(index) => (*index).into(),
        }
    }
}

impl bkd_radius_options {
    /// # Safety
    /// The pointers keep the header's conventions during `'a`.
    #[inline(always)]
    pub(super) unsafe fn input<'a, T: CFloat>(
        &self,
        queries: *const bkd_matrix,
    ) -> Outcome<Input<'a, T>> {
        // SAFETY: passed on to the caller.
        unsafe {
            if let Some(other) = self.query_index.as_ref() {
                self.expect_one_source(!queries.is_null() || self.reader.is_some())?;
                return other.of_same_type().map(Input::PointsOf);
            }
            let queries = borrow("queries", queries)?;
            Ok(Input::Table(match self.reader {
                Some(_) => queries.read_by::<T>(self.reader, self.reader_context)?,
                None => {
                    (queries.view("queries", self.first_row)?).rounding_if(self.round_queries != 0)
                }
            }))
        }
    }

    fn expect_one_source(&self, has_two: bool) -> Outcome<()> {
        let name = if self.query_index.is_null() {
            "reader"
        } else {
            "query_index"
        };
        match has_two {
            true => Err(Failure::argument(format!(
                "{name}: expected null beside other queries"
            ))),
            false => Ok(()),
        }
    }

    /// Sets the common options, and refuses any `listing` bit that is not `allowed`.
    ///
    /// # Safety
    /// The pointers keep the header's conventions during `'a`.
    #[inline(always)]
    pub(super) unsafe fn apply<'a, T: CFloat, K>(
        &self,
        query: Query<'a, T, K>,
        allowed: u64,
        arrays: &mut Arrays,
    ) -> Outcome<Query<'a, T, K>> {
        check_bits("listing", self.listing, allowed)?;
        check_bits("padding", self.padding, BKD_PAD_INVALID)?;
        let common = CommonOptions {
            threads: self.threads,
            p: self.p,
            mask: (self.mask, self.mask_length),
            first_row: self.first_row,
            progress: self.progress,
            padding: self.padding,
        };
        // SAFETY: passed on to the caller.
        unsafe { common.apply(query, arrays) }
    }

    /// [`apply`](Self::apply) for a search among the index's own points.
    ///
    /// # Safety
    /// The pointers keep the header's conventions during `'a`.
    pub(super) unsafe fn apply_without_queries<'a, T: CFloat, K>(
        &self,
        query: Query<'a, T, K>,
        arrays: &mut Arrays,
    ) -> Outcome<Query<'a, T, K>> {
        self.expect_one_source(!self.query_index.is_null() || self.reader.is_some())?;
        check_bits("padding", self.padding, 0)?;
        // SAFETY: passed on to the caller.
        unsafe { self.apply(query, 0, arrays) }
    }
}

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
        list(
            index,
            Some(queries),
            (radii, radius_count),
            options,
            neighbors,
        )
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
    status(|| unsafe { list(index, None, (radii, radius_count), options, neighbors) })
}

/// Without `queries`, the index's own points are the queries.
///
/// # Safety
/// The pointers keep the header's conventions.
unsafe fn list(
    index: *const bkd_index,
    queries: Option<*const bkd_matrix>,
    (radii, radius_count): (*const f64, size_t),
    options: *const bkd_radius_options,
    neighbors: *mut *mut bkd_neighbors,
) -> Outcome<()> {
    // SAFETY: passed on to the caller.
    unsafe {
        fill_result(neighbors, options, |options, result| {
            let radii = slice("radii", radii, radius_count)?;
            with_index!(&borrow("index", index)?.0, index => list_in(Target::Static(index), queries, radii, options, result))
        })
    }
}

/// Gives the caller a result that `list` has filled, or null if it fails.
///
/// # Safety
/// The pointers keep the header's conventions.
#[inline(always)]
pub(super) unsafe fn fill_result(
    neighbors: *mut *mut bkd_neighbors,
    options: *const bkd_radius_options,
    list: impl FnOnce(&bkd_radius_options, &mut bkd_neighbors) -> Outcome<()>,
) -> Outcome<()> {
    not_null("neighbors", neighbors)?;
    // SAFETY: passed on to the caller, who under `BKD_LIST_REUSE` gives up an earlier result.
    unsafe {
        let options = options::read(options);
        let reuses = (options.as_ref()).is_ok_and(|options| options.listing & BKD_LIST_REUSE != 0);
        let earlier = if reuses {
            neighbors.read_unaligned()
        } else {
            null_mut()
        };
        let mut result = match earlier.is_null() {
            true => Box::new(RadiusNeighbors::<f64>::default().into()),
            false => Box::from_raw(earlier),
        };
        neighbors.write_unaligned(null_mut());
        list(&options?, &mut result)?;
        neighbors.write_unaligned(Box::into_raw(result));
    }
    Ok(())
}

/// # Safety
/// The pointers keep the header's conventions.
pub(super) unsafe fn list_in<T: Listed>(
    index: Target<T>,
    queries: Option<*const bkd_matrix>,
    radii: &[f64],
    options: &bkd_radius_options,
    result: &mut bkd_neighbors,
) -> Outcome<()> {
    let (arrays, has) = (&mut Arrays::default(), |bit| options.listing & bit != 0);
    let radii = arrays.input("radii", radii);
    // SAFETY: passed on to the caller.
    let input = (queries.map(|queries| unsafe { options.input(queries) })).transpose()?;
    let query = match &input {
        Some(input) => index.within(input.queries(arrays), as_radii(radii)),
        None => {
            options
                .expect_one_source(!options.query_index.is_null() || options.reader.is_some())?;
            index.as_static()?.within_self(as_radii(radii))
        }
    };
    let query = (query.by_row(has(BKD_LIST_BY_ROW)))
        .distances(!has(BKD_LIST_NO_DISTANCES))
        .pairs_once(has(BKD_LIST_PAIRS_ONCE));
    let allowed = BKD_LIST_BY_ROW | BKD_LIST_NO_DISTANCES | BKD_LIST_PAIRS_ONCE | BKD_LIST_REUSE;
    // SAFETY: passed on to the caller.
    let query = unsafe { options.apply(query, allowed, arrays) }?;
    for span in result.spans() {
        arrays.check_apart("neighbors", &span)?;
    }
    Ok(query.list_into(T::lists(result))?)
}

pub(super) fn as_radii(radii: &[f64]) -> Radii<'_> {
    match radii {
        &[shared] => Radii::Shared(shared),
        each => Radii::Each(each),
    }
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
        let radii = slice("radii", radii, radius_count)?;
        with_index!(&borrow("index", index)?.0, index => {
            count_in(Target::Static(index), queries, radii, options, (counts, capacity))
        })
    })
}

/// # Safety
/// The pointers keep the header's conventions.
pub(super) unsafe fn count_in<T: CFloat>(
    index: Target<T>,
    queries: *const bkd_matrix,
    radii: &[f64],
    options: *const bkd_radius_options,
    (counts, capacity): (*mut i64, size_t),
) -> Outcome<()> {
    // SAFETY: passed on to the caller.
    unsafe {
        let (options, arrays) = (options::read(options)?, &mut Arrays::default());
        let (radii, input) = (arrays.input("radii", radii), options.input(queries)?);
        let query = options.apply(
            index.within(input.queries(arrays), as_radii(radii)),
            0,
            arrays,
        )?;
        Ok(query.count_into(arrays.output("counts", counts, capacity.min(query.queries()))?)?)
    }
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
        let (options, arrays) = (options::read(options)?, &mut Arrays::default());
        let bins = with_index!(&borrow("index", index)?.0, index => {
            let (input, radii) = (options.input(queries)?, slice("radii", radii, radius_count)?);
            let mut query = options.apply(index.count_pairs(input.queries(arrays), radii), 0, arrays)?;
            if let Some(weights) = optional_slice("query_weights", query_weights, query.queries())? {
                query = query.query_weights(weights);
            }
            if let Some(weights) = optional_slice("point_weights", point_weights, index.points())? {
                query = query.point_weights(weights);
            }
            query.run()?
        });
        if !counts.is_null() {
            let slots = slice_mut("counts", counts, radius_count)?.iter_mut();
            slots.zip(&bins).for_each(|(slot, bin)| *slot = bin.pairs);
        }
        if !sums.is_null() {
            let slots = slice_mut("sums", sums, radius_count)?.iter_mut();
            slots.zip(&bins).for_each(|(slot, bin)| *slot = bin.weight);
        }
        Ok(())
    })
}
