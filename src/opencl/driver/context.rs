//! The OpenCL context of a device, and whether it has survived an error.

use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use opencl3::command_queue::{create_command_queue, enqueue_write_buffer, release_command_queue};
use opencl3::context::context::{create_context, release_context};
use opencl3::device::Device as ClDevice;
use opencl3::event::release_event;
use opencl3::memory::{CL_MEM_READ_WRITE, create_buffer, release_mem_object};
use opencl3::types::CL_BLOCKING;

use super::devices::{self};
use super::event::Event;
use super::handle::Handle;
use super::lock::DriverLock;
use super::signals::keeping_handlers;
use super::status::{Status, failure, loss};
use crate::opencl::device_info::DeviceInfo;
use crate::query::DeviceId;
use crate::support::error::{Error, Result};

/// A device that is ready for use.
pub(in crate::opencl) struct ClContext {
    pub(super) id: DeviceId,
    pub(super) device: ClDevice,
    pub(super) lock: DriverLock,
    is_lost: AtomicBool,
    canary: Canary,
    pub(super) handle: Handle,
}

impl ClContext {
    pub fn new(info: &DeviceInfo) -> Result<Self> {
        let (id, device, lock) = (info.id, devices::find(info.id)?, DriverLock::of(info));
        let start = || -> Status<Self> {
            let create = || create_context(&[device.id()], null(), None, null_mut());
            // SAFETY: `create` returns a new context.
            let handle = unsafe { Handle::create(lock, release_context, create) }?;
            Ok(Self {
                id,
                device,
                lock,
                is_lost: AtomicBool::new(false),
                canary: Canary::new(&handle, device, lock)?,
                handle,
            })
        };
        keeping_handlers(start).map_err(|code| failure(id, "start", code))
    }

    /// The error for a call that gave `code`. The code alone cannot tell a full device from a dead
    /// context: NVIDIA reports a kernel's fault as `CL_OUT_OF_RESOURCES`, as others report low memory.
    pub(super) fn failure(&self, action: &str, code: i32) -> Error {
        if self.canary.write(self.lock).is_ok() {
            return failure(self.id, action, code);
        }
        self.is_lost.store(true, Relaxed);
        loss(self.id, action, code)
    }

    /// Whether an error has left it unusable.
    pub fn is_lost(&self) -> bool {
        self.is_lost.load(Relaxed)
    }
}

/// A word on the device, which can be written for as long as the context works. It is allocated at
/// the start, so that a lack of memory cannot make that fail.
struct Canary {
    queue: Handle,
    word: Handle,
}

impl Canary {
    const WORD: &[u8] = &[0; 4];

    fn new(context: &Handle, device: ClDevice, lock: DriverLock) -> Status<Self> {
        // SAFETY: the context is live and is this device's, no host pointer is passed, and each call
        // returns a new object of the type that is released.
        let canary = unsafe {
            let queue = || create_command_queue(context.raw(), device.id(), 0);
            let bytes = Self::WORD.len();
            let word = || create_buffer(context.raw(), CL_MEM_READ_WRITE, bytes, null_mut());
            Self {
                queue: Handle::create(lock, release_command_queue, queue)?,
                word: Handle::create(lock, release_mem_object, word)?,
            }
        };
        // A driver may put off the allocation until the first use.
        canary.write(lock)?;
        Ok(canary)
    }

    fn write(&self, lock: DriverLock) -> Status<()> {
        let (queue, word) = (self.queue.raw(), self.word.raw());
        let (host, bytes) = (Self::WORD.as_ptr().cast(), Self::WORD.len());
        // SAFETY: the call blocks, the buffer has these bytes, and the result is a new event.
        let event = unsafe {
            let write =
                || enqueue_write_buffer(queue, word, CL_BLOCKING, 0, bytes, host, 0, null());
            Handle::create(lock, release_event, write)
        }?;
        Event(event).wait(lock)
    }
}
