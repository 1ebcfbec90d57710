//! The k-nearest query.

use std::ptr::null;

use libc::{c_void, size_t};

use super::index::bkd_index;
use super::matrix::bkd_matrix;
use super::options::{self, Growable};
use super::progress::bkd_progress;
use super::request::{Claims, Source, Terms};
use crate::answers::{Indices, Outputs};
use crate::error::Error;
use crate::ffi::any_index::{CFloat, with_index};
use crate::ffi::guard::{Outcome, status};
use crate::ffi::pointers::{borrow, optional_slice};
use crate::index::{Index, Nearest, Request};
use crate::memory::cast_mut;

/// A type of result indices: `int32_t`.
pub const BKD_I32: i32 = 3;
/// A type of result indices: `int64_t`.
pub const BKD_I64: i32 = 4;

/// The terms of a k-nearest query.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct bkd_query_options {
    pub size: size_t,
    /// 0 takes the index's setting.
    pub threads: size_t,
    /// The norm, from 1 to infinity; 2 by default.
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
    /// The index of an empty place; -1 by default. Its distance is infinity.
    pub missing_index: i64,
    /// `BKD_I64`, the default, or `BKD_I32`.
    pub index_type: i32,
    /// Non-zero returns keys in place of distances, for merging the answers of several indexes by
    /// (key, row). A key that overflowed is then returned as infinity, for the caller to refuse.
    pub return_keys: i32,
    /// Null, or for each query the largest key that counts. It takes the place of `bound`.
    pub key_bounds: *const f64,
    /// How many queries, evenly spread, to check again by brute force.
    pub validate: size_t,
}

impl Growable for bkd_query_options {}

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
        }
    }
}

impl bkd_query_options {
    /// The checked request, its terms and its number of queries.
    ///
    /// # Safety
    /// The pointers keep the header's conventions during `'a`.
    pub(super) unsafe fn parse<'a, T: CFloat>(
        &self,
        index: &Index<T>,
        source: Source,
        k: size_t,
    ) -> Outcome<(Request<'a, T>, Nearest<'a>, usize)> {
        let Self {
            threads,
            p,
            first_row,
            progress,
            ..
        } = *self;
        let terms = Terms {
            threads,
            p,
            mask: (self.mask, self.mask_length),
            first_row,
            progress,
        };
        // A negative k arrives as a huge one, and is reported as it was meant.
        let k = index.check_k(k as isize as i128)?;
        // SAFETY: passed on to the caller.
        let request = unsafe { terms.request(source) }?;
        let queries = index.check(&request)?;
        let nearest = Nearest {
            k,
            bound: self.bound,
            // SAFETY: passed on to the caller.
            key_bounds: unsafe { optional_slice("key_bounds", self.key_bounds, queries) }?,
            keys: self.return_keys != 0,
            missing: self.missing_index,
            validate: self.validate,
        };
        Ok((request, nearest, queries))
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
/// the lowest rows win. `queries` and `distances` have the index's float type. Either output may be
/// null; `capacity` is the cells that each has room for, at least queries x k.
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
        with_index!(&borrow("index", index)?.0, index => query(index, Source::Given(queries), k, options, (distances, indices, capacity)))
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
        with_index!(&borrow("index", index)?.0, index => query(index, Source::Own, k, options, (distances, indices, capacity)))
    })
}

unsafe fn query<T: CFloat>(
    index: &Index<T>,
    source: Source,
    k: size_t,
    options: *const bkd_query_options,
    (distances, indices, capacity): (*mut c_void, *mut c_void, size_t),
) -> Outcome<()> {
    // SAFETY: the caller keeps the header's conventions.
    let options = unsafe { options::read(options) }?;
    // SAFETY: as above.
    let (request, terms, queries) = unsafe { options.parse(index, source, k) }?;
    let (expected, received) = (queries as u128 * k as u128, capacity as u128);
    if expected > received {
        Err(Error::Shape {
            what: "capacity of the outputs",
            expected,
            received,
        })?;
    }
    if options.index_type == BKD_I32 && i32::try_from(terms.missing).is_err() {
        Err(Error::argument(
            "missing_index",
            "a 32-bit number",
            terms.missing,
        ))?;
    }
    let (cells, mut claims) = (
        expected as usize,
        Claims::new(&request, terms.key_bounds.unwrap_or_default()),
    );
    // SAFETY: as above.
    let outputs = unsafe {
        Outputs {
            distances: match distances.is_null() {
                true => None,
                false => Some(&*cast_mut(claims.output(
                    "distances",
                    distances.cast::<T>(),
                    cells,
                )?)),
            },
            indices: match options.index_type {
                BKD_I32 | BKD_I64 if indices.is_null() => Indices::None,
                BKD_I32 => Indices::Narrow(cast_mut(claims.output(
                    "indices",
                    indices.cast::<i32>(),
                    cells,
                )?)),
                BKD_I64 => Indices::Wide(cast_mut(claims.output(
                    "indices",
                    indices.cast::<i64>(),
                    cells,
                )?)),
                other => Err(Error::argument("index_type", "BKD_I32 or BKD_I64", other))?,
            },
        }
    };
    Ok(index.nearest(&request, &terms, outputs).map(drop)?)
}
