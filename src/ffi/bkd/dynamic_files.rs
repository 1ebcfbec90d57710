//! Saving and loading a dynamic index.

use libc::{c_char, c_void, size_t};

use super::dynamic::{AnyDynamic, bkd_dynamic, with_dynamic};
use super::files::{c_path, openers, write_bytes};
use super::index::bkd_index_options;
use super::progress::{bkd_progress, watched};
use crate::SavedIndex;
use crate::ffi::guard::{Outcome, status};
use crate::ffi::pointers::{borrow, hand_over, slice};

/// `bkd_index_save_cancellable` for the live points and their ids. It takes as long as a build.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_dynamic_save(
    index: *const bkd_dynamic,
    path: *const c_char,
    progress: *const bkd_progress,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        let (path, progress) = (c_path(path)?, watched(progress));
        Ok(
            with_dynamic!(&*borrow("index", index)?.read(), index => index.save_cancellable(path, progress))?,
        )
    })
}

/// `bkd_index_load` for a saved dynamic index. The file also fixes `skip_invalid`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_dynamic_load(
    path: *const c_char,
    options: *const bkd_index_options,
    index: *mut *mut bkd_dynamic,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe { restore(options, index, || Ok(SavedIndex::read(c_path(path)?)?)) })
}

/// Writes the bytes of a saved file to memory. `length` is the info's `saved_bytes`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_dynamic_to_bytes(
    index: *const bkd_dynamic,
    bytes: *mut c_void,
    length: size_t,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        with_dynamic!(&*borrow("index", index)?.read(), index => {
            write_bytes(bytes, length, index.saved_bytes(), |into| index.write_to(into))
        })
    })
}

/// `bkd_dynamic_load` from memory, which is copied.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_dynamic_from_bytes(
    bytes: *const c_void,
    length: size_t,
    options: *const bkd_index_options,
    index: *mut *mut bkd_dynamic,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        let read = || {
            Ok(SavedIndex::from_bytes(slice(
                "bytes",
                bytes.cast(),
                length,
            )?)?)
        };
        restore(options, index, read)
    })
}

unsafe fn restore(
    options: *const bkd_index_options,
    index: *mut *mut bkd_dynamic,
    open: impl FnOnce() -> Outcome<SavedIndex>,
) -> Outcome<()> {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        hand_over("index", index, || {
            let ((narrow, wide), saved) = (openers(options)?, open()?);
            Ok(bkd_dynamic::new(match saved.holds::<f32>() {
                true => AnyDynamic::F32(narrow.open_dynamic(saved)?),
                false => AnyDynamic::F64(wide.open_dynamic(saved)?),
            }))
        })
    }
}
