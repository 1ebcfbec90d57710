//! The k-nearest query.

use std::ptr::{null, null_mut};
use std::slice::{from_raw_parts, from_raw_parts_mut};

use libc::{c_void, size_t};

use super::index::bkd_index;
use super::matrix::bkd_matrix;
use super::numbers::{BKD_I32, BKD_I64};
use super::options::{self, Growable};
use super::progress::bkd_progress;
use super::query::{Arrays, BKD_PAD_INVALID, BKD_PAD_LARGE_K, CommonOptions, check_bits};
use super::table::Table;
use super::target::Target;
use crate::ffi::any_index::{BKD_F64, CFloat, with_index};
use crate::ffi::guard::{Outcome, invalid, status, wrong_size};
use crate::ffi::pointers::{borrow, optional_slice, overlap, short_span};
use crate::{Error, Matrix, Nearest, Outputs, Query};

/// The options of a k-nearest query.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct bkd_query_options {
    pub size: size_t,
    /// 0 takes the index's setting.
    pub threads: size_t,
    /// The norm, from 1 to infinity. The default, 2, keeps one that the index's metric fixes.
    pub p: f64,
    /// Null, or a byte for each point: non-zero leaves the point out of this call.
    pub mask: *const u8,
    pub mask_length: size_t,
    /// Added to the query rows that errors name, for a caller that passes its queries in parts.
    pub first_row: size_t,
    /// Null, or a handle through which to watch and cancel the call.
    pub progress: *const bkd_progress,
    /// Only distances strictly below it count; infinity by default.
    pub bound: f64,
    /// The index of an empty slot; -1 by default. Its distance is infinity.
    pub missing_index: i64,
    /// `BKD_I64`, the default, or `BKD_I32`.
    pub index_type: i32,
    /// Non-zero returns keys in place of distances, for merging the answers of several indexes by
    /// (key, row). Without `key_exponents`, a key that overflowed is then returned as infinity, for
    /// the caller to refuse, and one that underflowed is an error.
    pub return_keys: i32,
    /// Null, or for each query the largest key that counts. It takes the place of `bound`.
    pub key_bounds: *const f64,
    /// How many queries, evenly spread, to check again by brute force.
    pub validate: size_t,
    /// Any of the `BKD_PAD_` bits.
    pub padding: u64,
    /// Null, or with `return_keys` an output like the distances: the true key is the returned one
    /// times 2 to this power. Keys of any size then come back in order.
    pub key_exponents: *mut i16,
    /// Null, or which of the k nearest to return, counting from 0. A query then has `rank_count`
    /// slots in the outputs.
    pub ranks: *const size_t,
    pub rank_count: size_t,
    /// Non-zero rounds the queries to the index's float type, as a build rounds the points. A point
    /// that was rounded then finds itself.
    pub round_queries: i32,
    /// 0 for the index's float type, or with `return_keys` also `BKD_F64`. The keys of a query that
    /// an f32 index cannot hold need that.
    pub distance_type: i32,
    /// Null, or for each query the largest distance that counts. It takes the place of `bound`.
    pub radii: *const f64,
}

// SAFETY: it is `repr(C)`, starts with its size, and has only numbers and pointers, without padding.
unsafe impl Growable for bkd_query_options {
    const MIN_SIZE: usize = std::mem::offset_of!(Self, padding);
}

impl Default for bkd_query_options {
    fn default() -> Self {
        Self {
            size: size_of::<Self>(),
            threads: 0,
            p: 2.0,
            mask: null(),
            mask_length: 0,
            first_row: 0,
            progress: null(),
            bound: f64::INFINITY,
            missing_index: -1,
            index_type: BKD_I64,
            return_keys: 0,
            key_bounds: null(),
            validate: 0,
            padding: 0,
            key_exponents: null_mut(),
            ranks: null(),
            rank_count: 0,
            round_queries: 0,
            distance_type: 0,
            radii: null(),
        }
    }
}

impl bkd_query_options {
    /// Whether it asks no more than a bound of one query with at most as many neighbours as points.
    #[inline(always)]
    fn has_only_a_bound(&self) -> bool {
        // No field is left out with `..`, so that a new one cannot be forgotten here.
        let Self {
            size: _,
            threads: _,
            p: 2.0,
            mask,
            mask_length: _,
            first_row: 0,
            progress,
            bound: _,
            missing_index: _,
            index_type: _,
            return_keys: 0,
            key_bounds,
            validate: 0,
            padding: 0 | BKD_PAD_LARGE_K,
            key_exponents,
            ranks,
            rank_count: _,
            round_queries: _,
            distance_type: 0,
            radii,
        } = *self
        else {
            return false;
        };
        mask.is_null()
            && progress.is_null()
            && key_bounds.is_null()
            && key_exponents.is_null()
            && ranks.is_null()
            && radii.is_null()
    }

    /// # Safety
    /// The pointer keeps the header's conventions during `'a`.
    #[inline(always)]
    pub(super) unsafe fn table<'a>(&self, queries: *const bkd_matrix) -> Outcome<Table<'a>> {
        // SAFETY: passed on to the caller.
        let table = unsafe { borrow("queries", queries)?.view("queries", self.first_row) }?;
        Ok(table.rounding_if(self.round_queries != 0))
    }

    /// The search with these options, for `queries` or without them for the index's own points.
    ///
    /// # Safety
    /// The pointers keep the header's conventions during `'a`.
    #[inline(always)]
    pub(super) unsafe fn query<'a, T: CFloat>(
        &self,
        index: Target<'a, T>,
        queries: Option<&'a Table>,
        k: size_t,
        arrays: &mut Arrays,
    ) -> Outcome<Query<'a, T, Nearest<'a>>> {
        check_bits("padding", self.padding, BKD_PAD_INVALID | BKD_PAD_LARGE_K)?;
        let (pads_large_k, points) = (self.padding & BKD_PAD_LARGE_K != 0, index.points());
        // A negative k arrives as a huge one, and is reported as it was meant.
        if k as isize <= 0 || (k > points && !pads_large_k) {
            let k = k as isize as i128;
            return Err(Error::NeighborCount { k, points }.into());
        }
        let query = match queries {
            Some(queries) => {
                arrays.table(queries);
                index.nearest(queries.queries(), k)
            }
            None => index.as_static()?.nearest_self(k),
        };
        let query = (query.bound(self.bound).return_keys(self.return_keys != 0))
            .missing_index(self.missing_index)
            .validate(self.validate)
            .pad_large_k(pads_large_k);
        // SAFETY: passed on to the caller.
        let query = match unsafe { optional_slice("key_bounds", self.key_bounds, query.queries()) }?
        {
            Some(keys) => query.key_bounds(arrays.input("key_bounds", keys)),
            None => query,
        };
        // SAFETY: passed on to the caller.
        let query = match unsafe { optional_slice("radii", self.radii, query.queries()) }? {
            Some(radii) => query.radii(arrays.input("radii", radii)),
            None => query,
        };
        // SAFETY: passed on to the caller.
        let query = match unsafe { optional_slice("ranks", self.ranks, self.rank_count) }? {
            Some(ranks) => query.ranks(arrays.input("ranks", ranks)),
            None => query,
        };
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
}

/// Fills `options` with the defaults; `size` is `sizeof *options`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_query_options_init(
    options: *mut bkd_query_options,
    size: size_t,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe { options::write(options, size, Default::default()) })
}

/// Writes the `k` nearest points of each query as packed rows, nearest first; of equally near points
/// the lowest rows win. `distances` has the index's float type. Either output may be null;
/// `capacity` is the slots that each has room for, at least queries x k.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_index_query(
    index: *const bkd_index,
    queries: *const bkd_matrix,
    k: size_t,
    options: *const bkd_query_options,
    distances: *mut c_void,
    indices: *mut c_void,
    capacity: size_t,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        with_index!(&borrow("index", index)?.0, index => {
            let outputs = (distances, indices, capacity);
            match one_row(queries, k, options, outputs) {
                Some((row, options, outputs)) if k <= index.points() => {
                    let query = index.nearest(row, k).bound(options.bound);
                    Ok(query.missing_index(options.missing_index).run_into(outputs).map(drop)?)
                }
                _ => query(Target::Static(index), Some(queries), k, options, outputs),
            }
        })
    })
}

/// `bkd_index_query` for each of the index's own points, in their first order, leaving out that row.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_index_query_self(
    index: *const bkd_index,
    k: size_t,
    options: *const bkd_query_options,
    distances: *mut c_void,
    indices: *mut c_void,
    capacity: size_t,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        with_index!(&borrow("index", index)?.0, index => query(Target::Static(index), None, k, options, (distances, indices, capacity)))
    })
}

/// The checked arguments of a valid call for one packed row, with at most a bound among its options.
/// [`query`] would take a third of such a call to check them.
///
/// # Safety
/// The pointers keep the header's conventions during `'a`.
#[inline(always)]
unsafe fn one_row<'a, T: CFloat>(
    queries: *const bkd_matrix,
    k: size_t,
    options: *const bkd_query_options,
    (distances, indices, capacity): (*mut c_void, *mut c_void, size_t),
) -> Option<(Matrix<'a, T>, bkd_query_options, Outputs<'a, T>)> {
    // SAFETY: passed on to the caller.
    let (queries, options) = unsafe { (queries.as_ref()?, options::read(options).ok()?) };
    let is_one_row = (queries.rows, queries.column_stride, queries.float_type) == (1, 1, T::CODE);
    if !is_one_row || !(1..=capacity).contains(&k) || !options.has_only_a_bound() {
        return None;
    }
    let (row, distances) = (queries.data.cast::<T>(), distances.cast::<T>());
    let of_row = short_span(row, queries.columns)?;
    let of_distances = short_span(distances, k)?;
    let of_indices = match options.index_type {
        BKD_I64 => short_span(indices.cast::<i64>(), k)?,
        BKD_I32 => short_span(indices.cast::<i32>(), k)?,
        _ => return None,
    };
    if overlap(&of_row, &of_distances)
        || overlap(&of_row, &of_indices)
        || overlap(&of_distances, &of_indices)
    {
        return None;
    }
    // SAFETY: the arrays are aligned and lie apart, and the rest is passed on to the caller.
    unsafe {
        let row = Matrix::new(from_raw_parts(row, queries.columns), 1, queries.columns).ok()?;
        let outputs = Outputs::default().distances(from_raw_parts_mut(distances, k));
        let outputs = match options.index_type {
            BKD_I64 => outputs.indices(from_raw_parts_mut(indices.cast::<i64>(), k)),
            _ => outputs.indices(from_raw_parts_mut(indices.cast::<i32>(), k)),
        };
        Some((row, options, outputs))
    }
}

/// # Safety
/// The pointers keep the header's conventions.
#[inline(never)]
pub(super) unsafe fn query<T: CFloat>(
    index: Target<T>,
    queries: Option<*const bkd_matrix>,
    k: size_t,
    options: *const bkd_query_options,
    (distances, indices, capacity): (*mut c_void, *mut c_void, size_t),
) -> Outcome<()> {
    // SAFETY: passed on to the caller.
    unsafe {
        let (options, mut arrays) = (options::read(options)?, Arrays::default());
        let queries = queries.map(|queries| options.table(queries)).transpose()?;
        let query = options.query(index, queries.as_ref(), k, &mut arrays)?;
        let slots = query.queries() as u128 * query.width() as u128;
        if slots > capacity as u128 {
            return Err(wrong_size("capacity of the outputs", slots, capacity));
        } else if options.index_type == BKD_I32 && i32::try_from(options.missing_index).is_err() {
            return Err(invalid(
                "missing_index",
                "a 32-bit number",
                options.missing_index,
            ));
        }
        let (slots, mut outputs) = (slots as usize, Outputs::default());
        let has_own_type = options.distance_type == 0 || options.distance_type == T::CODE;
        if !has_own_type && (options.distance_type != BKD_F64 || options.return_keys == 0) {
            let expected = "0, or with return_keys BKD_F64";
            return Err(invalid("distance_type", expected, options.distance_type));
        }
        outputs = match has_own_type {
            _ if distances.is_null() => outputs,
            true => outputs.distances(arrays.output("distances", distances.cast(), slots)?),
            false => outputs.f64_keys(arrays.output("distances", distances.cast(), slots)?),
        };
        if !options.key_exponents.is_null() {
            let exponents = arrays.output("key_exponents", options.key_exponents, slots)?;
            outputs = outputs.key_exponents(exponents);
        }
        outputs = match options.index_type {
            BKD_I32 | BKD_I64 if indices.is_null() => outputs,
            BKD_I32 => outputs.indices(arrays.output::<i32>("indices", indices.cast(), slots)?),
            BKD_I64 => outputs.indices(arrays.output::<i64>("indices", indices.cast(), slots)?),
            other => return Err(invalid("index_type", "BKD_I32 or BKD_I64", other)),
        };
        Ok(query.run_into(outputs).map(drop)?)
    }
}
