//! Structs that start with their size, so that later releases can append fields.

use crate::ffi::guard::{Failure, Outcome};
use crate::ffi::pointers::not_null;

/// A `repr(C)` struct of plain fields whose first is its size, and that ends without padding.
pub(super) trait Growable: Copy {}

fn check_size<O>(size: usize) -> Outcome<()> {
    let (word, ours) = (size_of::<usize>(), size_of::<O>());
    if (word..=ours).contains(&size) && size.is_multiple_of(word) {
        return Ok(());
    }
    Err(Failure::argument(format!(
        "size of the struct: expected {ours}, received {size}; was it filled by its _init function, \
         and is the library as new as the header?"
    )))
}

/// Writes the fields of `value` that a struct of `size` bytes has.
///
/// # Safety
/// A non-null `place` has room for `size` bytes.
pub(super) unsafe fn write<O: Growable>(place: *mut O, size: usize, value: O) -> Outcome<()> {
    not_null("the struct", place)?;
    check_size::<O>(size)?;
    // SAFETY: both have `size` bytes, and start with the size.
    unsafe {
        place
            .cast::<u8>()
            .copy_from((&raw const value).cast(), size);
        place.cast::<usize>().write_unaligned(size);
    }
    Ok(())
}

/// The caller's fields, and defaults for those that it does not know. Null means all defaults.
///
/// # Safety
/// A non-null `given` has as many bytes as it says.
pub(super) unsafe fn read<O: Growable + Default>(given: *const O) -> Outcome<O> {
    let mut options = O::default();
    if !given.is_null() {
        // SAFETY: passed on to the caller.
        let size = unsafe { given.cast::<usize>().read_unaligned() };
        check_size::<O>(size)?;
        // SAFETY: both have `size` bytes, and any bytes are a valid plain field.
        unsafe {
            (&raw mut options)
                .cast::<u8>()
                .copy_from(given.cast(), size)
        };
    }
    Ok(options)
}
