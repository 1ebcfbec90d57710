//! What a device says about itself, and why one may be missing.

use crate::query::DeviceId;
use crate::support::error::{Error, Result};
use crate::support::float::Real;

/// Why a named device is not there.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its variant and fields")]
pub enum MissingDevice {
    #[error("no OpenCL device: the library was built without the feature \"opencl\"")]
    Feature,
    #[error("no OpenCL device: the loader, libOpenCL.so.1, is not installed")]
    Loader,
    #[error("no OpenCL device: no platform (driver) is installed")]
    Platforms,
    #[error("no OpenCL platform {}: this machine has {count}", id.platform as isize)]
    Platform { id: DeviceId, count: usize },
    #[error("OpenCL platform {} has no devices", id.platform)]
    Devices { id: DeviceId },
    #[error("no OpenCL device {} on platform {}: it has {count}", id.device as isize, id.platform)]
    Device { id: DeviceId, count: usize },
    #[error("no OpenCL device is a GPU")]
    Gpu,
}

impl From<MissingDevice> for Error {
    fn from(missing: MissingDevice) -> Self {
        Self::Device(missing.to_string())
    }
}

/// The type of an OpenCL device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "these are OpenCL's own device types")]
pub enum DeviceKind {
    Gpu,
    Cpu,
    Accelerator,
    Other,
}

impl DeviceKind {
    /// `"gpu"`, `"cpu"`, `"accelerator"` or `"other"`.
    pub fn name(self) -> &'static str {
        ["gpu", "cpu", "accelerator", "other"][self as usize]
    }
}

/// What an OpenCL device reports about itself.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// How [`Device::OpenCl`](crate::Device::OpenCl) names it.
    pub id: DeviceId,
    /// Its type.
    pub kind: DeviceKind,
    /// Its memory in bytes.
    pub memory: usize,
    /// Whether it can search an `f64` index.
    pub fp64: bool,
    /// The name of its platform.
    pub platform: String,
    /// Its own name.
    pub name: String,
    pub(crate) largest_buffer: usize,
    pub(crate) compute_units: usize,
}

impl DeviceInfo {
    /// Fails if the device does not support this float type.
    pub(crate) fn check_float<T: Real>(&self) -> Result<()> {
        if self.fp64 || size_of::<T>() == size_of::<f32>() {
            return Ok(());
        }
        let Self { id, name, .. } = self;
        Err(Error::Device(format!(
            "{id} ({name}) has no fp64: use f32 or the CPU engine"
        )))
    }
}
