//! Finds the platforms: those that the loader lists, and NVIDIA's if no `.icd` file names it.

use std::ffi::{c_char, c_void};
use std::ptr::null_mut;

use once_cell::sync::Lazy;
use opencl3::error_codes::DLOPEN_RUNTIME_LOAD_FAILED;
use opencl3::platform::{Platform, get_platforms};

use super::signals::keeping_handlers;
use super::system::has_chosen_drivers;
use crate::opencl::device_info::MissingDevice;

/// The loader's platforms come first, so that they keep their numbers.
pub(super) fn find_platforms() -> Result<Vec<Platform>, MissingDevice> {
    let mut platforms = match get_platforms() {
        Err(error) if error.0 == DLOPEN_RUNTIME_LOAD_FAILED => return Err(MissingDevice::Loader),
        listed => listed.unwrap_or_default(),
    };
    if !has_chosen_drivers() {
        for id in nvidia_platforms().unwrap_or_default() {
            if platforms.iter().all(|listed| listed.id() != id) {
                platforms.push(Platform::new(id));
            }
        }
    }
    match platforms.is_empty() {
        true => Err(MissingDevice::Platforms),
        false => Ok(platforms),
    }
}

pub(super) fn has_nvidia_driver() -> bool {
    static IS_PRESENT: Lazy<bool> = Lazy::new(|| keeping_handlers(nvidia_lookup).is_some());
    *IS_PRESENT
}

type List = unsafe extern "C" fn(u32, *mut *mut c_void, *mut u32) -> i32;
type Lookup = unsafe extern "C" fn(*const c_char) -> Option<List>;

/// Container runtimes mount the driver's library, but often not the file that tells the loader of
/// it. It is never closed, because its platforms point into it.
#[cfg(unix)]
fn nvidia_lookup() -> Option<Lookup> {
    // SAFETY: the names are C strings, and a driver is made to be loaded this way. The extension
    // cl_khr_icd gives the function this signature, and a null pointer is `None`.
    unsafe {
        let library = libc::dlopen(c"libnvidia-opencl.so.1".as_ptr(), libc::RTLD_LAZY);
        let library = std::ptr::NonNull::new(library)?.as_ptr();
        let lookup = libc::dlsym(library, c"clGetExtensionFunctionAddress".as_ptr());
        std::mem::transmute::<*mut c_void, Option<Lookup>>(lookup)
    }
}

/// On Windows the driver's installer always tells the loader.
#[cfg(windows)]
fn nvidia_lookup() -> Option<Lookup> {
    None
}

/// Asks the driver as a loader would. The loader can then serve these platforms without knowing
/// them, because every OpenCL object starts with its driver's table of functions.
fn nvidia_platforms() -> Option<Vec<*mut c_void>> {
    let lookup = nvidia_lookup()?;
    // SAFETY: cl_khr_icd gives both functions these signatures, and `ids` has room for `count`.
    unsafe {
        let (list, mut count) = (lookup(c"clIcdGetPlatformIDsKHR".as_ptr())?, 0);
        if list(0, null_mut(), &mut count) != 0 || count == 0 {
            return None;
        }
        let mut ids = vec![null_mut(); count as usize];
        (list(count, ids.as_mut_ptr(), null_mut()) == 0).then_some(ids)
    }
}
