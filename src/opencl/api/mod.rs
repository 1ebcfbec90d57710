//! The one thin wrapper over opencl3, and the only `unsafe` of the engine.
//!
//! It uses the plain functions, because the crate's own types panic when a release fails. Every
//! transfer blocks, so the driver never keeps a pointer to host memory.
#![allow(unsafe_code)]

#[cfg(test)]
pub(super) mod faults;
mod gate;
mod program;
mod queue;

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use opencl3::context::context::{create_context, release_context};
use opencl3::device::Device as ClDevice;
use opencl3::error_codes::error_text;
use opencl3::memory::{CL_MEM_READ_WRITE, create_buffer, release_mem_object};

pub(super) use program::{Argument, Kernel, Program};
pub(super) use queue::{Pinned, Queue};

use self::gate::Gate;
use super::devices::{self, Facts, forked};
use crate::error::{Error, Result};
use crate::options::DeviceId;

/// What an OpenCL call returns.
type Status<T> = std::result::Result<T, i32>;

/// An OpenCL object, released when dropped.
struct Handle {
    raw: *mut c_void,
    release: Release,
    gate: Gate,
}

type Release = unsafe fn(*mut c_void) -> Status<()>;

// SAFETY: calls through the gate are thread-safe, but for setting a kernel's arguments, which takes
// `&mut`.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

impl Drop for Handle {
    fn drop(&mut self) {
        if !forked() {
            // SAFETY: this is the one reference that the object was created with.
            let _ = self.gate.pass(|| unsafe { (self.release)(self.raw) });
        }
    }
}

/// A device, ready for use.
pub(super) struct Context {
    id: DeviceId,
    device: ClDevice,
    handle: Handle,
}

impl Context {
    pub fn new(facts: &Facts) -> Result<Self> {
        let (id, device, gate) = (facts.id, devices::find(facts.id)?, Gate::of(facts));
        let raw = gate
            .pass(|| create_context(&[device.id()], null(), None, null_mut()))
            .map_err(|code| failure(id, "start", code))?;
        let release = release_context;
        let handle = Handle { raw, release, gate };
        Ok(Self { id, device, handle })
    }

    fn call<R>(&self, call: impl FnOnce() -> R) -> R {
        self.handle.gate.pass(call)
    }

    fn own(&self, raw: *mut c_void, release: Release) -> Handle {
        let gate = self.handle.gate;
        Handle { raw, release, gate }
    }
}

fn failure(id: DeviceId, action: &str, code: i32) -> Error {
    let name = error_text(code);
    Error::Device(format!("{id}: could not {action}: {name} ({code})"))
}

/// What can go wrong on a working device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Allocation,
    Compilation,
    Launch,
    Transfer,
}

/// One user's way to a device. Tests watch it and make it fail without disturbing other users.
#[derive(Clone)]
pub(super) struct Link {
    context: &'static Context,
    #[cfg(test)]
    pub faults: std::sync::Arc<faults::Faults>,
}

impl Link {
    pub fn new(context: &'static Context) -> Self {
        Self {
            context,
            #[cfg(test)]
            faults: Default::default(),
        }
    }

    /// Whether a test wants this step to fail.
    pub fn sabotaged(&self, _step: Step) -> bool {
        #[cfg(test)]
        return self.faults.strikes(_step);
        #[cfg(not(test))]
        false
    }

    fn attempt<R>(
        &self,
        step: Step,
        action: impl Fn() -> String,
        call: impl FnOnce() -> Status<R>,
    ) -> Result<R> {
        let outcome = match self.sabotaged(step) {
            true => Err(opencl3::error_codes::CL_OUT_OF_RESOURCES),
            false => self.context.call(call),
        };
        outcome.map_err(|code| failure(self.context.id, &action(), code))
    }

    fn allocate(&self, flags: u64, bytes: usize) -> Result<Handle> {
        let action = || format!("allocate {bytes} bytes");
        // SAFETY: the context is live, and no host pointer is passed.
        let raw = self.attempt(Step::Allocation, action, || unsafe {
            create_buffer(self.context.handle.raw, flags, bytes, null_mut())
        })?;
        Ok(self.context.own(raw, release_mem_object))
    }

    /// Device memory, not yet written. An empty buffer is allowed here, though not in OpenCL.
    pub fn buffer(&self, bytes: usize) -> Result<Buffer> {
        Ok(Buffer {
            handle: self.allocate(CL_MEM_READ_WRITE, bytes.max(1))?,
            #[cfg(test)]
            _held: self.faults.hold(bytes),
        })
    }
}

pub(super) struct Buffer {
    handle: Handle,
    #[cfg(test)]
    _held: faults::Held,
}
