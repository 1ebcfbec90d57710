//! What the library says about itself.

use libc::{c_char, size_t};

use super::text::give_text;
use crate::ffi::guard::status;
use crate::{InstructionSet, available_threads};

/// The library's version, such as "1.2.3". The text is static.
#[unsafe(no_mangle)]
pub extern "C" fn bkd_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// What the CPU engine of a new index would use: "avx512", "avx2", "neon" or "fallback".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_instruction_set(text: *mut *mut c_char) -> i32 {
    let name = || Ok(InstructionSet::detect()?.to_string());
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe { give_text(text, name) })
}

/// The threads that a count of 0 stands for: all that affinity and quota leave to this process.
#[unsafe(no_mangle)]
pub extern "C" fn bkd_available_threads() -> size_t {
    available_threads()
}
