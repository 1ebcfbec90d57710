//! The OpenCL devices of this machine.

use crate::opencl::{self, DeviceInfo, MissingDevice};
use crate::query::{Device, DeviceId};
use crate::support::error::Result;

/// Every OpenCL device. If there is none, the error says why and what to install.
///
/// ```
/// for device in bufferkdtree::devices().unwrap_or_default() {
///     println!("{}: {}", device.id, device.name);
/// }
/// ```
pub fn devices() -> Result<Vec<DeviceInfo>> {
    opencl::list()
}

/// Why the automatic choice could not use a GPU whose driver is installed, and how to mend that.
///
/// It loads nothing, so it is `None` until a search or [`devices`] has looked for a device.
pub fn device_warning() -> Option<String> {
    opencl::device_warning()
}

impl Device {
    /// The OpenCL devices that this names. An empty list means the CPU engine, and
    /// [`Auto`](Self::Auto) gives the GPU that it may use, if there is one.
    pub fn locate(&self) -> Result<Vec<DeviceId>, MissingDevice> {
        opencl::locate(self)
    }
}
