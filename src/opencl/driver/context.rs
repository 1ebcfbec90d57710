//! The OpenCL context of a device.

use std::ptr::{null, null_mut};

use opencl3::context::context::{create_context, release_context};
use opencl3::device::Device as ClDevice;

use super::devices::{self};
use super::handle::Handle;
use super::lock::DriverLock;
use super::signals::keeping_handlers;
use super::status::failure;
use crate::opencl::device_info::DeviceInfo;
use crate::query::DeviceId;
use crate::support::error::Result;

/// A device that is ready for use.
pub(in crate::opencl) struct ClContext {
    pub(super) id: DeviceId,
    pub(super) device: ClDevice,
    pub(super) lock: DriverLock,
    pub(super) handle: Handle,
}

impl ClContext {
    pub fn new(info: &DeviceInfo) -> Result<Self> {
        let (id, device, lock) = (info.id, devices::find(info.id)?, DriverLock::of(info));
        let create = || create_context(&[device.id()], null(), None, null_mut());
        // SAFETY: `create` returns a new context.
        let handle = keeping_handlers(|| unsafe { Handle::create(lock, release_context, create) });
        let handle = handle.map_err(|code| failure(id, "start", code))?;
        Ok(Self {
            id,
            device,
            lock,
            handle,
        })
    }
}
