//! Turns errors and panics into the calling thread's last error.

use std::cell::RefCell;
use std::ffi::CString;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};

use libc::c_char;

use super::float_mode::StandardMode;
use crate::Error;

/// The status of a call that succeeded.
pub const BKD_OK: i32 = 0;
/// An argument or the data was refused.
pub const BKD_ERROR_ARGUMENT: i32 = 1;
/// A distance, or a key that was asked for, is out of the range of the float type.
pub const BKD_ERROR_RANGE: i32 = 2;
/// Host memory ran out.
pub const BKD_ERROR_MEMORY: i32 = 3;
/// A named device is missing, failed, or cannot do what was asked.
pub const BKD_ERROR_DEVICE: i32 = 4;
/// The call was cancelled through its progress handle.
pub const BKD_ERROR_CANCELLED: i32 = 5;
/// A file could not be read or written; `bkd_last_errno` tells why.
pub const BKD_ERROR_IO: i32 = 6;
/// A saved index is truncated, altered or too new.
pub const BKD_ERROR_FORMAT: i32 = 7;
/// A validated answer differed from brute force.
pub const BKD_ERROR_VALIDATION: i32 = 8;
/// A fault of the library.
pub const BKD_ERROR_INTERNAL: i32 = 9;

/// Why a call failed.
#[derive(Clone)]
pub(super) struct Failure {
    status: i32,
    errno: i32,
    row: Option<usize>,
    pub message: String,
}

pub(super) type Outcome<T> = Result<T, Failure>;

impl Failure {
    /// Whether a row of the queries holds NaN or infinity, and all others have their answers.
    pub fn is_partial(&self) -> bool {
        self.status == BKD_ERROR_ARGUMENT && self.row.is_some()
    }

    #[cold]
    pub fn argument(message: impl Into<String>) -> Self {
        Self {
            status: BKD_ERROR_ARGUMENT,
            errno: 0,
            row: None,
            message: message.into(),
        }
    }
}

/// An argument that is not one of the `expected` values.
#[cold]
pub(super) fn invalid(
    name: &'static str,
    expected: &'static str,
    received: impl ToString,
) -> Failure {
    let received = received.to_string();
    Failure::from(Error::Argument {
        name,
        expected,
        received,
    })
}

/// A size that is not the expected one.
pub(super) fn wrong_size(what: &'static str, expected: u128, received: usize) -> Failure {
    let received = received as u128;
    Failure::from(Error::Shape {
        what,
        expected,
        received,
    })
}

impl From<Error> for Failure {
    #[cold]
    fn from(error: Error) -> Self {
        let (status, errno) = match error {
            Error::Overflow { .. } | Error::Underflow { .. } => (BKD_ERROR_RANGE, 0),
            Error::OutOfMemory { .. } | Error::ResultTooLarge { .. } => (BKD_ERROR_MEMORY, 0),
            Error::Device(_) => (BKD_ERROR_DEVICE, 0),
            Error::Cancelled => (BKD_ERROR_CANCELLED, 0),
            Error::Io { code, .. } => (BKD_ERROR_IO, code.unwrap_or(0)),
            Error::Format(_) => (BKD_ERROR_FORMAT, 0),
            Error::Validation { .. } => (BKD_ERROR_VALIDATION, 0),
            _ => (BKD_ERROR_ARGUMENT, 0),
        };
        Self {
            status,
            errno,
            row: error.row(),
            message: error.to_string(),
        }
    }
}

type LastError = RefCell<Option<(CString, Failure)>>;

thread_local! {
    static LAST_ERROR: LastError = const { RefCell::new(None) };
}

/// The cause of the calling thread's last failure, or an empty string if its last call succeeded.
///
/// Never null. The text lasts until the thread's next call that can fail; functions that free leave
/// it alone.
#[unsafe(no_mangle)]
pub extern "C" fn bkd_last_error() -> *const c_char {
    let text = LAST_ERROR.try_with(|last| last.borrow().as_ref().map(|(text, _)| text.as_ptr()));
    text.ok().flatten().unwrap_or(c"".as_ptr())
}

/// The `errno` value behind the calling thread's last failure, or 0.
#[unsafe(no_mangle)]
pub extern "C" fn bkd_last_errno() -> i32 {
    let errno =
        LAST_ERROR.try_with(|last| last.borrow().as_ref().map(|(_, failure)| failure.errno));
    errno.ok().flatten().unwrap_or(0)
}

/// The row of the points or the queries behind the calling thread's last failure, or -1.
#[unsafe(no_mangle)]
pub extern "C" fn bkd_last_error_row() -> i64 {
    let row = LAST_ERROR.try_with(|last| last.borrow().as_ref()?.1.row);
    row.ok().flatten().map_or(-1, |row| row as i64)
}

/// Keeps a panic from unwinding into C, and the caller's floating-point mode from the call.
pub(super) fn contain<T>(call: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    let _mode = StandardMode::enter();
    catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|panic| {
        let formatted = panic.downcast_ref::<String>().map(String::as_str);
        let message = formatted.or(panic.downcast_ref::<&str>().copied());
        let message = format!("internal error: {}", message.unwrap_or("a panic"));
        Err(Failure {
            status: BKD_ERROR_INTERNAL,
            errno: 0,
            row: None,
            message,
        })
    })
}

/// Runs a call that can fail, and sets or clears the last error.
#[inline(always)]
pub(super) fn record<T>(call: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    let mut outcome = contain(call);
    // The thread's storage is gone when the caller is a destructor that runs at its exit.
    let _ = LAST_ERROR.try_with(|last| match &mut outcome {
        Ok(_) if last.borrow().is_none() => {}
        Ok(_) => clear(last),
        Err(failure) => set(last, failure),
    });
    outcome
}

#[cold]
fn clear(last: &LastError) {
    last.take();
}

#[cold]
fn set(last: &LastError, failure: &mut Failure) {
    failure.message = failure.message.replace(['\n', '\r', '\0'], " ");
    let text = CString::new(&*failure.message).ok();
    last.replace(text.map(|text| (text, failure.clone())));
}

/// [`record`] for the `bkd_` functions.
#[inline(always)]
pub(super) fn status(call: impl FnOnce() -> Outcome<()>) -> i32 {
    record(call).map_or_else(|failure| failure.status, |()| BKD_OK)
}

/// [`record`] for functions that return no status: a failure also goes to stderr.
pub(super) fn announce<T>(call: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    record(call).inspect_err(|failure| print(Stream::Error, &failure.message))
}

pub(super) enum Stream {
    Output = 1,
    Error = 2,
}

/// Writes one line. A closed stream is no reason to fail a search, so errors are ignored.
pub(super) fn print(stream: Stream, text: &str) {
    let line = format!("bufferkdtree: {text}\n");
    // Straight to the descriptor: a forked child may find the lock of Rust's streams held forever.
    #[cfg(unix)]
    {
        // SAFETY: the file is never dropped, so the standard descriptor stays the caller's own.
        let file = unsafe { <std::fs::File as std::os::fd::FromRawFd>::from_raw_fd(stream as i32) };
        let _ = std::mem::ManuallyDrop::new(file).write_all(line.as_bytes());
    }
    #[cfg(windows)]
    let _ = match stream {
        Stream::Output => std::io::stdout().write_all(line.as_bytes()),
        Stream::Error => std::io::stderr().write_all(line.as_bytes()),
    };
}
