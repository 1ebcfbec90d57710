//! Watching and cancelling a call from another thread.

use crate::Progress;
use crate::ffi::guard::status;
use crate::ffi::pointers::{free, hand_over};

/// Pass it in a call's options; any thread may then read or cancel it. It may be used by several
/// calls, whose queries add up, and must outlive them.
/// A cancelled one stays cancelled.
pub struct bkd_progress(pub(super) Progress);

/// Makes a handle with no queries done.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_progress_create(progress: *mut *mut bkd_progress) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        hand_over("progress", progress, || {
            Ok(bkd_progress(Progress::default()))
        })
    })
}

/// The queries answered so far; 0 for a null handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_progress_done(progress: *const bkd_progress) -> u64 {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { progress.as_ref() }.map_or(0, |progress| progress.0.queries_done())
}

/// Makes the calls that use it return `BKD_ERROR_CANCELLED` soon. Safe in a signal handler.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_progress_cancel(progress: *const bkd_progress) {
    // SAFETY: the caller keeps the header's conventions.
    if let Some(progress) = unsafe { progress.as_ref() } {
        progress.0.cancel();
    }
}

/// Frees the handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_progress_free(progress: *mut bkd_progress) {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { free(progress) }
}

/// The caller's handle, or for null one that nobody cancels. It is for calls that count no queries.
///
/// # Safety
/// A non-null `progress` is live during `'a`.
pub(super) unsafe fn watched<'a>(progress: *const bkd_progress) -> &'a Progress {
    static UNWATCHED: Progress = Progress::new();
    // SAFETY: passed on to the caller.
    unsafe { progress.as_ref() }.map_or(&UNWATCHED, |progress| &progress.0)
}
