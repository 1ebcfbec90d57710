//! The result of a radius query.

use std::ops::Range;
use std::ptr::null;

use libc::c_void;

use crate::RadiusNeighbors;
use crate::ffi::any_index::CFloat;
use crate::ffi::pointers::{free, span_of};

/// The result of a radius query. Its arrays last until it is freed or reused.
pub struct bkd_neighbors(AnyNeighbors);

enum AnyNeighbors {
    F32(RadiusNeighbors<f32>),
    F64(RadiusNeighbors<f64>),
}

impl bkd_neighbors {
    /// The memory of the arrays that a caller can see.
    #[inline(always)]
    pub(super) fn spans(&self) -> [Range<usize>; 3] {
        fn of<T: CFloat>(found: &RadiusNeighbors<T>) -> [Range<usize>; 3] {
            let distances = span_of(found.distances().unwrap_or_default());
            [
                span_of(found.offsets()),
                span_of(found.indices()),
                distances,
            ]
        }
        match &self.0 {
            AnyNeighbors::F32(found) => of(found),
            AnyNeighbors::F64(found) => of(found),
        }
    }
}

/// A float type of which a result can hold lists.
pub(super) trait Listed: CFloat {
    /// The lists of a result. If they are of the other type, they become empty ones of this.
    fn lists(result: &mut bkd_neighbors) -> &mut RadiusNeighbors<Self>;
}

macro_rules! listed {
    ($float:ty, $variant:ident) => {
        impl From<RadiusNeighbors<$float>> for bkd_neighbors {
            fn from(found: RadiusNeighbors<$float>) -> Self {
                Self(AnyNeighbors::$variant(found))
            }
        }

        impl Listed for $float {
            fn lists(result: &mut bkd_neighbors) -> &mut RadiusNeighbors<Self> {
                if !matches!(result.0, AnyNeighbors::$variant(_)) {
                    *result = RadiusNeighbors::<Self>::default().into();
                }
                let AnyNeighbors::$variant(found) = &mut result.0 else {
                    unreachable!("it has just been given this type");
                };
                found
            }
        }
    };
}
listed!(f32, F32);
listed!(f64, F64);

/// One of a result's arrays, or null for a null handle.
macro_rules! array_of {
    ($handle:expr, $found:ident => $array:expr) => {
        // SAFETY: the caller keeps the header's conventions.
        match unsafe { $handle.as_ref() } {
            Some(bkd_neighbors(AnyNeighbors::F32($found))) => $array,
            Some(bkd_neighbors(AnyNeighbors::F64($found))) => $array,
            None => null(),
        }
    };
}

/// The neighbours of query i are slots `offsets[i]` up to `offsets[i + 1]` of the other two arrays.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_neighbors_offsets(neighbors: *const bkd_neighbors) -> *const i64 {
    array_of!(neighbors, found => found.offsets().as_ptr())
}

/// The rows of the neighbours.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_neighbors_indices(neighbors: *const bkd_neighbors) -> *const i64 {
    array_of!(neighbors, found => found.indices().as_ptr())
}

/// Their distances, in the index's float type; null under `BKD_LIST_NO_DISTANCES`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_neighbors_distances(neighbors: *const bkd_neighbors) -> *const c_void {
    array_of!(neighbors, found => found.distances().map_or(null(), |array| array.as_ptr().cast()))
}

/// Frees the result and its arrays.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_neighbors_free(neighbors: *mut bkd_neighbors) {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { free(neighbors) }
}
