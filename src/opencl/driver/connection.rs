//! One user's access to a device, and the device memory that it allocates.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use opencl3::error_codes::CL_INVALID_OPERATION;
use opencl3::memory::{CL_MEM_READ_WRITE, create_buffer, release_mem_object};

use super::context::ClContext;
#[cfg(test)]
use super::faults::{Faults, TrackedBytes};
use super::handle::{Handle, Release};
use super::status::{DriverCall, Status};
use crate::support::error::Result;

/// The whole process shares a device's context, but each index has its own connection to it. So a
/// test can measure one index's memory, or make its calls fail, without disturbing other tests.
#[derive(Clone)]
pub(in crate::opencl) struct Connection {
    pub(super) context: Arc<ClContext>,
    #[cfg(test)]
    pub faults: Arc<Faults>,
}

impl Connection {
    pub fn new(context: Arc<ClContext>) -> Self {
        Self {
            context,
            #[cfg(test)]
            faults: Default::default(),
        }
    }

    /// Whether a test wants this call to fail.
    pub fn should_fail(&self, _kind: DriverCall) -> bool {
        #[cfg(test)]
        return self.faults.should_fail(_kind);
        #[cfg(not(test))]
        false
    }

    /// Creates an object, or enqueues a command and returns its event. `action` completes the error
    /// message "could not ...".
    ///
    /// # Safety
    ///
    /// `create` and `release` must meet the requirements of [`Handle::create`].
    pub(super) unsafe fn create(
        &self,
        kind: DriverCall,
        action: impl Fn() -> String,
        release: Release,
        create: impl FnOnce() -> Status<*mut c_void>,
    ) -> Result<Handle> {
        let outcome = match self.should_fail(kind) {
            true => Err(CL_INVALID_OPERATION),
            // SAFETY: the caller's promise, and the lock is this device's.
            false => unsafe { Handle::create(self.context.lock, release, create) },
        };
        outcome.map_err(|code| self.context.failure(&action(), code))
    }

    pub(super) fn allocate(&self, flags: u64, bytes: usize) -> Result<Handle> {
        let action = || format!("allocate {bytes} bytes");
        // SAFETY: the context is live, no host pointer is passed, and the result is a new buffer.
        unsafe {
            let create = || create_buffer(self.context.handle.raw(), flags, bytes, null_mut());
            self.create(DriverCall::Allocation, action, release_mem_object, create)
        }
    }

    /// Uninitialized device memory. OpenCL forbids an empty buffer, so that gets one byte.
    pub fn buffer(&self, bytes: usize) -> Result<Buffer> {
        Ok(Buffer {
            handle: self.allocate(CL_MEM_READ_WRITE, bytes.max(1))?,
            #[cfg(test)]
            _tracked: self.faults.track(bytes),
        })
    }
}

pub(in crate::opencl) struct Buffer {
    pub(super) handle: Handle,
    #[cfg(test)]
    _tracked: TrackedBytes,
}
