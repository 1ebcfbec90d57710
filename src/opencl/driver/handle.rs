//! Ownership of an OpenCL object.

use std::ffi::c_void;

use super::devices::forked;
use super::lock::DriverLock;
use super::status::Status;

pub(super) type Release = unsafe fn(*mut c_void) -> Status<()>;

/// An OpenCL object, released when dropped.
pub(super) struct Handle {
    raw: *mut c_void,
    release: Release,
    lock: DriverLock,
}

// SAFETY: calls made through the driver lock are thread-safe, except for setting a kernel's
// arguments, which `Kernel` does under a lock of its own.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

impl Handle {
    /// Calls `create` through the driver lock, and owns the object that it returns.
    ///
    /// # Safety
    ///
    /// On success `create` must return a new reference to an object of the type that `release`
    /// releases, and `lock` must be that of the object's driver.
    pub unsafe fn create(
        lock: DriverLock,
        release: Release,
        create: impl FnOnce() -> Status<*mut c_void>,
    ) -> Status<Self> {
        lock.call(create).map(|raw| Self { raw, release, lock })
    }

    pub fn raw(&self) -> *mut c_void {
        self.raw
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        if !forked() {
            // SAFETY: the caller of `create` promised that this reference is ours to release.
            let _ = self.lock.call(|| unsafe { (self.release)(self.raw) });
        }
    }
}
