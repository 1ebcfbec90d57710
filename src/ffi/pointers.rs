//! A caller's pointers, checked as far as they can be before they become references.

use std::ffi::CStr;
use std::fmt::Display;
use std::ops::Range;

use libc::c_char;

use super::guard::{Failure, Outcome};

/// The bytes of `len` values at `start`, if a slice may have them. `shape` names the size in errors.
#[inline(always)]
pub(super) fn addresses<T>(
    name: &str,
    start: *const T,
    len: u128,
    shape: impl Display,
) -> Outcome<Range<usize>> {
    let bytes = len.saturating_mul(size_of::<T>() as u128);
    let received = match () {
        _ if bytes == 0 => return Ok(0..0),
        _ if start.is_null() => "a null pointer",
        _ if !start.is_aligned() => "a misaligned pointer",
        _ if bytes.saturating_add(start.addr() as u128) > isize::MAX as u128 => {
            "one that cannot fit in memory"
        }
        _ => return Ok(start.addr()..start.addr() + bytes as usize),
    };
    Err(Failure::argument(format!(
        "{name}: expected an array of {shape}, received {received}"
    )))
}

/// [`addresses`] with less work and no error, for at most 2^32 values.
#[inline(always)]
pub(super) fn short_span<T>(start: *const T, len: usize) -> Option<Range<usize>> {
    let bytes = u32::try_from(len).ok()? as usize * size_of::<T>();
    let end = start.addr().checked_add(bytes)?;
    let is_valid = !start.is_null() && start.is_aligned() && end <= isize::MAX as usize;
    is_valid.then_some(start.addr()..end)
}

#[inline(always)]
pub(super) fn span_of<T>(values: &[T]) -> Range<usize> {
    values.as_ptr().addr()..values.as_ptr_range().end.addr()
}

#[inline(always)]
pub(super) fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

#[inline(always)]
pub(super) fn check_apart(a: (&str, &Range<usize>), b: (&str, &Range<usize>)) -> Outcome<()> {
    match overlap(a.1, b.1) {
        true => Err(Failure::argument(format!(
            "{} and {} overlap in memory",
            a.0, b.0
        ))),
        false => Ok(()),
    }
}

/// # Safety
/// A non-null `start` has `len` values, and nobody writes them during `'a`.
#[inline(always)]
pub(super) unsafe fn slice<'a, T>(name: &str, start: *const T, len: usize) -> Outcome<&'a [T]> {
    Ok(match addresses(name, start, len as u128, len)?.is_empty() {
        true => &[],
        // SAFETY: the pointer was just checked, and the caller vouches for the rest.
        false => unsafe { std::slice::from_raw_parts(start, len) },
    })
}

/// # Safety
/// That of [`slice`].
#[inline(always)]
pub(super) unsafe fn optional_slice<'a, T>(
    name: &str,
    start: *const T,
    len: usize,
) -> Outcome<Option<&'a [T]>> {
    // SAFETY: passed on to the caller.
    (!start.is_null())
        .then(|| unsafe { slice(name, start, len) })
        .transpose()
}

/// # Safety
/// A non-null `start` has room for `len` values, and nobody else uses it during `'a`.
#[inline(always)]
pub(super) unsafe fn slice_mut<'a, T>(
    name: &str,
    start: *mut T,
    len: usize,
) -> Outcome<&'a mut [T]> {
    Ok(match addresses(name, start, len as u128, len)?.is_empty() {
        true => &mut [],
        // SAFETY: the pointer was just checked, and the caller vouches for the rest.
        false => unsafe { std::slice::from_raw_parts_mut(start, len) },
    })
}

#[inline(always)]
pub(super) fn not_null<T>(name: &str, pointer: *const T) -> Outcome<()> {
    match pointer.is_null() {
        true => Err(Failure::argument(format!(
            "{name}: expected a valid pointer, received a null pointer"
        ))),
        false => Ok(()),
    }
}

/// # Safety
/// A non-null `pointer` is to a live value during `'a`.
pub(super) unsafe fn borrow<'a, T>(name: &str, pointer: *const T) -> Outcome<&'a T> {
    not_null(name, pointer)?;
    // SAFETY: passed on to the caller.
    Ok(unsafe { &*pointer })
}

/// # Safety
/// A non-null `slot` has room for the value.
pub(super) unsafe fn put<T>(name: &str, slot: *mut T, value: T) -> Outcome<()> {
    not_null(name, slot)?;
    // SAFETY: passed on to the caller.
    unsafe { slot.write_unaligned(value) };
    Ok(())
}

/// # Safety
/// A non-null `start` is a C string that lasts for `'a`.
pub(super) unsafe fn c_string<'a>(name: &str, start: *const c_char) -> Outcome<&'a CStr> {
    not_null(name, start)?;
    // SAFETY: passed on to the caller.
    Ok(unsafe { CStr::from_ptr(start) })
}

/// Gives the caller the handle that `make` returns, or null if it fails.
///
/// # Safety
/// That of [`put`].
pub(super) unsafe fn hand_over<T>(
    name: &str,
    slot: *mut *mut T,
    make: impl FnOnce() -> Outcome<T>,
) -> Outcome<()> {
    // SAFETY: passed on to the caller.
    unsafe {
        put(name, slot, std::ptr::null_mut())?;
        put(name, slot, Box::into_raw(Box::new(make()?)))
    }
}

/// # Safety
/// A non-null `handle` came from [`hand_over`], and is not used again.
pub(super) unsafe fn free<T>(handle: *mut T) {
    let _ = super::guard::contain(|| {
        // SAFETY: passed on to the caller.
        drop((!handle.is_null()).then(|| unsafe { Box::from_raw(handle) }));
        Ok(())
    });
}
