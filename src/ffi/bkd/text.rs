//! Text that the library makes and the caller frees.

use std::ffi::CString;

use libc::c_char;

use crate::ffi::guard::Outcome;
use crate::ffi::pointers::put;

/// Frees a text that a function gave through a `char **`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_text_free(text: *mut c_char) {
    // SAFETY: a non-null `text` came from `give_text`.
    drop((!text.is_null()).then(|| unsafe { CString::from_raw(text) }));
}

/// Gives the caller the text that `make` returns, or null if it fails.
///
/// # Safety
/// That of [`put`].
pub(super) unsafe fn give_text(
    slot: *mut *mut c_char,
    make: impl FnOnce() -> Outcome<String>,
) -> Outcome<()> {
    // SAFETY: passed on to the caller.
    unsafe {
        put("text", slot, std::ptr::null_mut())?;
        let text = CString::new(make()?.replace('\0', " ")).unwrap_or_default();
        put("text", slot, text.into_raw())
    }
}
