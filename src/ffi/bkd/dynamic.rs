//! Building and updating a dynamic index.

use std::ptr::null;
use std::sync::{RwLock, RwLockReadGuard, RwLockWriteGuard};

use libc::{c_void, size_t};

use super::index::{bkd_index, bkd_index_info, bkd_index_options, prepare};
use super::matrix::bkd_matrix;
use super::options;
use super::progress::{bkd_progress, watched};
use super::query::Arrays;
use crate::DynamicIndex;
use crate::ffi::any_index::CFloat;
use crate::ffi::guard::{Outcome, status};
use crate::ffi::pointers::{borrow, free, hand_over, slice};

/// An index that gains and loses points. Each point gets an id: ids count up from 0 in order of
/// arrival, and are never reused. An update that fails leaves the index as it was.
///
/// Any threads may use it at once. An update waits for running calls, so each of them sees the index
/// before it or after it. Do not fork while another thread is in a call on it.
pub struct bkd_dynamic(RwLock<AnyDynamic>);

pub(super) enum AnyDynamic {
    F32(DynamicIndex<f32>),
    F64(DynamicIndex<f64>),
}

/// Evaluates `$body` with `$index` bound to the dynamic index in its own type.
macro_rules! with_dynamic {
    ($any:expr, $index:ident => $body:expr) => {
        match $any {
            $crate::ffi::bkd::dynamic::AnyDynamic::F32($index) => $body,
            $crate::ffi::bkd::dynamic::AnyDynamic::F64($index) => $body,
        }
    };
}
pub(super) use with_dynamic;

const POISONED: &str = "an earlier update met an internal error";

impl bkd_dynamic {
    pub(super) fn new(index: AnyDynamic) -> Self {
        Self(RwLock::new(index))
    }

    pub(super) fn read(&self) -> RwLockReadGuard<'_, AnyDynamic> {
        self.0.read().expect(POISONED)
    }

    fn write(&self) -> RwLockWriteGuard<'_, AnyDynamic> {
        self.0.write().expect(POISONED)
    }
}

/// A list of ids.
pub struct bkd_ids(Vec<i64>);

/// `bkd_index_build` for a dynamic index. It searches on the CPU: the device is that of a frozen copy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_dynamic_build(
    points: *const bkd_matrix,
    options: *const bkd_index_options,
    index: *mut *mut bkd_dynamic,
) -> i32 {
    unsafe fn build<T: CFloat>(
        points: &bkd_matrix,
        options: &bkd_index_options,
    ) -> Outcome<DynamicIndex<T>> {
        // SAFETY: the caller keeps the header's conventions.
        let (builder, points) = unsafe { prepare(points, options) }?;
        Ok(builder.build_dynamic(points.rows())?)
    }
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        hand_over("index", index, || {
            let (points, options) = (borrow("points", points)?, options::read(options)?);
            Ok(bkd_dynamic::new(match options.is_double(points)? {
                false => AnyDynamic::F32(build(points, &options)?),
                true => AnyDynamic::F64(build(points, &options)?),
            }))
        })
    })
}

/// `bkd_index_widen` for a dynamic index. The copy has the same ids.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_dynamic_widen(
    index: *const bkd_dynamic,
    wide: *mut *mut bkd_dynamic,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        hand_over("wide", wide, || {
            let widened = with_dynamic!(&*borrow("index", index)?.read(), index => index.to_f64())?;
            Ok(bkd_dynamic::new(AnyDynamic::F64(widened)))
        })
    })
}

/// Frees the index. No call may still be using it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_dynamic_free(index: *mut bkd_dynamic) {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { free(index) }
}

/// Fills `info`; `size` is `sizeof *info`. Its `points` are the live ones, and `leaf_size` and
/// `skipped` are 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_dynamic_get_info(
    index: *const bkd_dynamic,
    info: *mut bkd_index_info,
    size: size_t,
) -> i32 {
    fn describe<T: CFloat>(index: &DynamicIndex<T>) -> bkd_index_info {
        bkd_index_info {
            points: index.points(),
            columns: index.columns(),
            float_type: T::CODE,
            saved_bytes: index.saved_bytes(),
            ..bkd_index_info::of(index.metric())
        }
    }
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        let described = with_dynamic!(&*borrow("index", index)?.read(), index => describe(index));
        options::write(info, size, described)
    })
}

/// Adds a copy of `points`. It refuses a value that the index's float type cannot hold: call
/// `bkd_dynamic_widen`, or round with `bkd_matrix_copy`. `ids` is null, or gets an id for each
/// row: -1 for one that `skip_invalid` leaves out. `progress` is null, or can cancel the call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_dynamic_add(
    index: *mut bkd_dynamic,
    points: *const bkd_matrix,
    progress: *const bkd_progress,
    ids: *mut i64,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        let (matrix, arrays) = (borrow("points", points)?, &mut Arrays::default());
        with_dynamic!(&mut *borrow("index", index)?.write(), index => {
            let points = matrix.view("points", 0)?;
            arrays.table(&points);
            let slots = (!ids.is_null()).then(|| arrays.output("ids", ids, matrix.rows)).transpose()?;
            let added = index.add_cancellable(points.rows(), watched(progress))?;
            slots.into_iter().for_each(|slots| slots.copy_from_slice(&added));
        });
        Ok(())
    })
}

/// Removes the live points with these ids. An id may be listed twice.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_dynamic_remove(
    index: *mut bkd_dynamic,
    ids: *const i64,
    count: size_t,
    progress: *const bkd_progress,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        let (ids, progress) = (slice("ids", ids, count)?, watched(progress));
        Ok(
            with_dynamic!(&mut *borrow("index", index)?.write(), index => index.remove_cancellable(ids, progress))?,
        )
    })
}

/// Removes the points from `low` to `high`, faces included, and gives their ascending ids. Both have
/// `columns` values of the index's float type. Cosine and haversine refuse it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_dynamic_remove_box(
    index: *mut bkd_dynamic,
    low: *const c_void,
    high: *const c_void,
    columns: size_t,
    progress: *const bkd_progress,
    removed: *mut *mut bkd_ids,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        hand_over("removed", removed, || {
            with_dynamic!(&mut *borrow("index", index)?.write(), index => {
                let (low, high) = (slice("low", low.cast(), columns)?, slice("high", high.cast(), columns)?);
                Ok(bkd_ids(index.remove_box_cancellable(low, high, watched(progress))?))
            })
        })
    })
}

/// Gives the ids of the live points, ascending. A query's mask has this order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_dynamic_get_ids(
    index: *const bkd_dynamic,
    ids: *mut *mut bkd_ids,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        hand_over("ids", ids, || {
            Ok(bkd_ids(
                with_dynamic!(&*borrow("index", index)?.read(), index => index.ids())?,
            ))
        })
    })
}

/// Copies the live points with these `count` ids as packed rows, in the index's float type. `length`
/// is `count` times the columns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_dynamic_copy_points(
    index: *const bkd_dynamic,
    ids: *const i64,
    count: size_t,
    points: *mut c_void,
    length: size_t,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        let mut arrays = Arrays::default();
        let ids = arrays.input("ids", slice("ids", ids, count)?);
        with_dynamic!(&*borrow("index", index)?.read(), index => {
            Ok(index.copy_points(ids, arrays.output("points", points.cast(), length)?)?)
        })
    })
}

/// Builds a static index of the live points, in the order of their ids.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_dynamic_freeze(
    index: *const bkd_dynamic,
    progress: *const bkd_progress,
    frozen: *mut *mut bkd_index,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        hand_over("frozen", frozen, || {
            with_dynamic!(&*borrow("index", index)?.read(), index => {
                Ok(bkd_index(CFloat::wrap(index.freeze_cancellable(watched(progress))?)))
            })
        })
    })
}

/// The number of ids, or 0 for null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_ids_count(ids: *const bkd_ids) -> size_t {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { ids.as_ref() }.map_or(0, |ids| ids.0.len())
}

/// The ids, which last until the list is freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_ids_values(ids: *const bkd_ids) -> *const i64 {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { ids.as_ref() }.map_or(null(), |ids| ids.0.as_ptr())
}

/// Frees the list.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_ids_free(ids: *mut bkd_ids) {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { free(ids) }
}
