//! Turns errors and panics into the calling thread's last error.

use std::cell::RefCell;
use std::ffi::CString;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};

use libc::c_char;

use crate::error::Error;

/// The cause of a failed call, in words.
#[derive(Clone)]
pub(super) struct Failure(pub String);

pub(super) type Outcome<T> = Result<T, Failure>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error.to_string())
    }
}

thread_local! {
    static LAST_ERROR: RefCell<Option<CString>> = const { RefCell::new(None) };
}

/// The cause of the calling thread's last failure, or an empty string if its last call succeeded.
///
/// Never null. The text lasts until the thread's next call that can fail; functions that free leave
/// it alone.
#[unsafe(no_mangle)]
pub extern "C" fn bkd_last_error() -> *const c_char {
    let text = LAST_ERROR.try_with(|last| last.borrow().as_deref().map(|text| text.as_ptr()));
    text.ok().flatten().unwrap_or(c"".as_ptr())
}

/// Keeps a panic from unwinding into C.
pub(super) fn contain<T>(call: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|panic| {
        let formatted = panic.downcast_ref::<String>().map(String::as_str);
        let message = formatted.or(panic.downcast_ref::<&str>().copied());
        Err(Failure(format!(
            "internal error: {}",
            message.unwrap_or("a panic")
        )))
    })
}

/// Runs a call that can fail, and sets or clears the last error.
pub(super) fn record<T>(call: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    let outcome =
        contain(call).map_err(|Failure(text)| Failure(text.replace(['\n', '\r', '\0'], " ")));
    let text = outcome
        .as_ref()
        .err()
        .and_then(|failure| CString::new(&*failure.0).ok());
    // The thread's storage is gone when the caller is a destructor that runs at its exit.
    let _ = LAST_ERROR.try_with(|last| last.replace(text));
    outcome
}

/// [`record`] for functions that return no status: a failure also goes to stderr.
pub(super) fn announce<T>(call: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    record(call).inspect_err(|failure| print(libc::STDERR_FILENO, &failure.0))
}

/// Writes one line straight to a descriptor: the lock of Rust's own streams may be held forever in
/// a forked child.
pub(super) fn print(descriptor: libc::c_int, text: &str) {
    // SAFETY: the file is never dropped, so the standard descriptor stays the caller's own.
    let stream = unsafe { <std::fs::File as std::os::fd::FromRawFd>::from_raw_fd(descriptor) };
    let line = format!("bufferkdtree: {text}\n");
    // A closed stream is no reason to fail a search.
    let _ = std::mem::ManuallyDrop::new(stream).write_all(line.as_bytes());
}
