//! Structs that start with their size, so that later releases can append fields.

use crate::ffi::guard::{Failure, Outcome};
use crate::ffi::pointers::not_null;

/// A struct that is copied to and from the caller as bytes.
///
/// # Safety
/// It is `repr(C)`, its first field is its size as a `usize`, it has no padding, and any bytes are a
/// valid value of each field.
pub(super) unsafe trait Growable: Copy {
    /// The least size that is accepted. It is more than a pointer's, which `sizeof` gives by mistake.
    /// For options it is the size in their first release, so that no field is silently ignored.
    const MIN_SIZE: usize = 2 * size_of::<usize>();
}

fn check_size<O: Growable>(size: usize) -> Outcome<()> {
    let ours = size_of::<O>();
    if (O::MIN_SIZE..=ours).contains(&size) && size.is_multiple_of(size_of::<usize>()) {
        return Ok(());
    }
    Err(Failure::argument(format!(
        "size of the struct: expected {ours}, received {size}; was it filled by its _init function, \
         with the size of the struct and not of a pointer, and is the library as new as the header?"
    )))
}

/// Writes the fields of `value` that a struct of `size` bytes has.
///
/// # Safety
/// A non-null `slot` has room for `size` bytes.
pub(super) unsafe fn write<O: Growable>(slot: *mut O, size: usize, value: O) -> Outcome<()> {
    not_null("the struct", slot)?;
    check_size::<O>(size)?;
    // SAFETY: both have `size` bytes, and start with the size.
    unsafe {
        slot.cast::<u8>().copy_from((&raw const value).cast(), size);
        slot.cast::<usize>().write_unaligned(size);
    }
    Ok(())
}

/// The caller's fields, and defaults for those that it does not know. Null means all defaults.
///
/// # Safety
/// A non-null `given` has as many bytes as it says.
#[inline(always)]
pub(super) unsafe fn read<O: Growable + Default>(given: *const O) -> Outcome<O> {
    let mut options = O::default();
    if !given.is_null() {
        // SAFETY: passed on to the caller.
        let size = unsafe { given.cast::<usize>().read_unaligned() };
        check_size::<O>(size)?;
        // SAFETY: both have `size` bytes, and `Growable` promises that any bytes are valid.
        unsafe {
            (&raw mut options)
                .cast::<u8>()
                .copy_from(given.cast(), size)
        };
    }
    Ok(options)
}
