//! Finds the OpenCL devices that a choice names.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use once_cell::sync::Lazy;
use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_GPU, Device as ClDevice};
use opencl3::error_codes::DLOPEN_RUNTIME_LOAD_FAILED;
use opencl3::platform::{Platform, get_platforms};

use crate::options::{Device, DeviceId};

/// Why a named device is not there.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(crate) enum Missing {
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

/// The process that first used OpenCL, or 0.
static OWNER: AtomicU32 = AtomicU32::new(0);

/// Whether OpenCL was in use before a `fork`. Drivers do not survive one, so the child must make no
/// OpenCL call, not even a release.
pub(crate) fn forked() -> bool {
    let owner = OWNER.load(SeqCst);
    owner != 0 && owner != std::process::id()
}

/// Each platform's devices. A broken platform has none, and does not hide the others.
fn platforms() -> Result<&'static [Vec<ClDevice>], Missing> {
    static PLATFORMS: Lazy<Result<Vec<Vec<ClDevice>>, Missing>> = Lazy::new(|| {
        let devices = |platform: &Platform| {
            let ids = platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default();
            ids.into_iter().map(ClDevice::new).collect()
        };
        match get_platforms() {
            Ok(platforms) if !platforms.is_empty() => Ok(platforms.iter().map(devices).collect()),
            Err(error) if error.0 == DLOPEN_RUNTIME_LOAD_FAILED => Err(Missing::Loader),
            _ => Err(Missing::Platforms),
        }
    });
    OWNER.store(std::process::id(), SeqCst);
    PLATFORMS.as_deref().map_err(|&missing| missing)
}

pub(super) fn find(id: DeviceId) -> Result<ClDevice, Missing> {
    let platforms = platforms()?;
    let count = platforms.len();
    let devices = platforms
        .get(id.platform)
        .ok_or(Missing::Platform { id, count })?;
    match devices.len() {
        0 => Err(Missing::Devices { id }),
        count => devices
            .get(id.device)
            .copied()
            .ok_or(Missing::Device { id, count }),
    }
}

fn all() -> Result<impl Iterator<Item = (DeviceId, &'static ClDevice)>, Missing> {
    Ok(platforms()?
        .iter()
        .enumerate()
        .flat_map(|(platform, devices)| {
            let named = move |(device, handle)| (DeviceId { platform, device }, handle);
            devices.iter().enumerate().map(named)
        }))
}

fn first_gpu() -> Result<DeviceId, Missing> {
    let is_gpu = |device: &ClDevice| device.dev_type().unwrap_or(0) & CL_DEVICE_TYPE_GPU != 0;
    let found = all()?.find(|(_, device)| is_gpu(device));
    found.map(|(id, _)| id).ok_or(Missing::Gpu)
}

pub(crate) fn any_device() -> bool {
    !forked() && all().is_ok_and(|mut devices| devices.next().is_some())
}

/// The devices to search on, each once. None means the CPU engine.
pub(crate) fn locate(choice: &Device) -> Result<Vec<DeviceId>, Missing> {
    match choice {
        Device::Cpu => Ok(vec![]),
        _ if forked() => Ok(vec![]),
        Device::Auto => Ok(first_gpu().into_iter().collect()),
        Device::Gpu => Ok(vec![first_gpu()?]),
        Device::OpenCl(ids) => {
            let mut ids = ids.clone();
            ids.sort_unstable();
            ids.dedup();
            ids.into_iter().map(|id| find(id).map(|_| id)).collect()
        }
    }
}
