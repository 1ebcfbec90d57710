//! Saving and loading, to files and to memory.

use std::path::Path;

use libc::{c_char, c_void, size_t};

use super::index::{bkd_index, bkd_index_options};
use super::options;
use super::progress::{bkd_progress, watched};
use crate::ffi::any_index::{AnyIndex, with_index};
use crate::ffi::guard::{Failure, Outcome, invalid, status, wrong_size};
use crate::ffi::pointers::{borrow, c_string, hand_over, slice, slice_mut};
use crate::{Error, IndexBuilder, SavedIndex};

/// Writes the index to a file, which replaces the old one only when it is complete.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_index_save(index: *const bkd_index, path: *const c_char) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        Ok(with_index!(&borrow("index", index)?.0, index => index.save(c_path(path)?))?)
    })
}

/// `bkd_index_save`, which leaves the old file as it was if `progress` is cancelled. That may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_index_save_cancellable(
    index: *const bkd_index,
    path: *const c_char,
    progress: *const bkd_progress,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        let (path, progress) = (c_path(path)?, watched(progress));
        Ok(
            with_index!(&borrow("index", index)?.0, index => index.save_cancellable(path, progress))?,
        )
    })
}

/// Reads a saved index. The file fixes the metric, the box and the splits, so `options` must leave
/// those three alone.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_index_load(
    path: *const c_char,
    options: *const bkd_index_options,
    index: *mut *mut bkd_index,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe { restore(options, index, || Ok(SavedIndex::read(c_path(path)?)?)) })
}

/// `bkd_index_load` by memory map: the points stay in the file, and processes share them. The file
/// stays open, and may be deleted or replaced by a save. Once it is changed in place, every call that
/// reads the points fails with `BKD_ERROR_IO`. It must not be changed during a call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_index_map(
    path: *const c_char,
    options: *const bkd_index_options,
    index: *mut *mut bkd_index,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe { restore(options, index, || Ok(SavedIndex::map(c_path(path)?)?)) })
}

/// Writes the bytes of a saved file to memory. `length` is the info's `saved_bytes`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_index_to_bytes(
    index: *const bkd_index,
    bytes: *mut c_void,
    length: size_t,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        with_index!(&borrow("index", index)?.0, index => {
            write_bytes(bytes, length, index.saved_bytes(), |into| index.write_to(into))
        })
    })
}

/// `bkd_index_load` from memory, which is copied.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_index_from_bytes(
    bytes: *const c_void,
    length: size_t,
    options: *const bkd_index_options,
    index: *mut *mut bkd_index,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        restore(options, index, || {
            Ok(SavedIndex::from_bytes(slice(
                "bytes",
                bytes.cast(),
                length,
            )?)?)
        })
    })
}

pub(super) unsafe fn c_path<'a>(path: *const c_char) -> Outcome<&'a Path> {
    // SAFETY: the caller keeps the header's conventions.
    let path = unsafe { c_string("path", path) }?;
    #[cfg(unix)]
    let path: &std::ffi::OsStr = std::os::unix::ffi::OsStrExt::from_bytes(path.to_bytes());
    #[cfg(windows)]
    let path = (path.to_str())
        .map_err(|_| crate::ffi::guard::invalid("path", "UTF-8", path.to_string_lossy()))?;
    Ok(Path::new(path))
}

/// Has `write` fill the caller's `length` bytes, which must be `size`.
///
/// # Safety
/// The pointer keeps the header's conventions.
pub(super) unsafe fn write_bytes(
    bytes: *mut c_void,
    length: usize,
    size: usize,
    write: impl FnOnce(&mut [u8]) -> std::io::Result<()>,
) -> Outcome<()> {
    if length != size {
        return Err(wrong_size("length of the bytes", size as u128, length));
    }
    // SAFETY: passed on to the caller.
    let into = unsafe { slice_mut("bytes", bytes.cast::<u8>(), length) }?;
    let own = |error: std::io::Error| {
        error
            .downcast::<Error>()
            .expect("the bytes have the saved size")
    };
    Ok(write(into).map_err(own)?)
}

/// A builder of each float type, for opening a saved index.
///
/// # Safety
/// The pointers keep the header's conventions during `'a`.
pub(super) unsafe fn openers<'a>(
    options: *const bkd_index_options,
) -> Outcome<(IndexBuilder<'a, f32>, IndexBuilder<'a, f64>)> {
    // SAFETY: passed on to the caller.
    let (given, defaults) = (
        unsafe { options::read(options) }?,
        bkd_index_options::default(),
    );
    if !given.metric_options().are_defaults()
        || !given.metric_of.is_null()
        || given.splitting != defaults.splitting
    {
        return Err(Failure::argument(
            "a saved index keeps its metric, box_sides and splitting: leave them at their defaults",
        ));
    }
    if given.float_type != 0 {
        return Err(invalid(
            "float_type",
            "0 for a saved index, which has its own",
            given.float_type,
        ));
    }
    // SAFETY: passed on to the caller.
    unsafe { Ok((given.builder()?, given.builder()?)) }
}

unsafe fn restore(
    options: *const bkd_index_options,
    index: *mut *mut bkd_index,
    open: impl FnOnce() -> Outcome<SavedIndex>,
) -> Outcome<()> {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        hand_over("index", index, || {
            let ((narrow, wide), saved) = (openers(options)?, open()?);
            Ok(bkd_index(match saved.holds::<f32>() {
                true => AnyIndex::F32(narrow.open(saved)?),
                false => AnyIndex::F64(wide.open(saved)?),
            }))
        })
    }
}
