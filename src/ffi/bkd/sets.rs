//! The options of a search of many sets.

use std::ptr::null;

use libc::size_t;

use super::index::bkd_index_options;
use super::matrix::bkd_matrix;
use super::options::{self, Growable};
use super::progress::bkd_progress;
use super::query::Arrays;
use super::table::Table;
use crate::SetQuery;
use crate::ffi::any_index::CFloat;
use crate::ffi::guard::{Outcome, status};

/// The options of the searches that need no index.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct bkd_set_options {
    pub size: size_t,
    /// Null for one set, or a label for each point, in any order and with gaps.
    pub sets: *const i64,
    /// The number of labels.
    pub sets_length: size_t,
    /// Host threads; 0 means all.
    pub threads: size_t,
    /// Null, or a handle through which to watch and cancel the call.
    pub progress: *const bkd_progress,
    /// The float type of the search and its results, as in `bkd_index_options`.
    pub float_type: i64,
}

// SAFETY: it is `repr(C)`, starts with its size, and has only numbers and pointers, without padding.
unsafe impl Growable for bkd_set_options {
    const MIN_SIZE: usize = size_of::<Self>();
}

impl Default for bkd_set_options {
    fn default() -> Self {
        Self {
            size: size_of::<Self>(),
            sets: null(),
            sets_length: 0,
            threads: 0,
            progress: null(),
            float_type: 0,
        }
    }
}

/// Fills the options with their defaults. `size` is `sizeof *options`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_set_options_init(options: *mut bkd_set_options, size: size_t) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe { options::write(options, size, Default::default()) })
}

impl bkd_set_options {
    pub(super) fn is_double(&self, points: &bkd_matrix) -> Outcome<bool> {
        let of_an_index = bkd_index_options {
            float_type: self.float_type,
            ..Default::default()
        };
        of_an_index.is_double(points)
    }

    /// The points, which are rounded only to a float type that was named.
    ///
    /// # Safety
    /// That of [`bkd_matrix::view`].
    pub(super) unsafe fn view<'a>(
        &self,
        points: &bkd_matrix,
        arrays: &mut Arrays,
    ) -> Outcome<Table<'a>> {
        // SAFETY: passed on to the caller.
        let table = unsafe { points.view("points", 0) }?;
        arrays.table(&table);
        Ok(table.rounding_if(self.float_type != 0))
    }

    /// # Safety
    /// The pointers keep the header's conventions during `'a`.
    pub(super) unsafe fn apply<'a, T: CFloat, K>(
        &self,
        query: SetQuery<'a, T, K>,
        arrays: &mut Arrays,
    ) -> Outcome<SetQuery<'a, T, K>> {
        let mut query = query.threads(self.threads);
        // SAFETY: passed on to the caller.
        if let Some(labels) = unsafe { arrays.optional_input("sets", self.sets, self.sets_length) }?
        {
            query = query.sets(labels);
        }
        // SAFETY: passed on to the caller.
        Ok(match unsafe { self.progress.as_ref() } {
            Some(progress) => query.progress(&progress.0),
            None => query,
        })
    }
}
