//! Finds the OpenCL devices that a choice names.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use once_cell::sync::Lazy;
use opencl3::device::{
    CL_DEVICE_TYPE_ACCELERATOR, CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU,
    Device as ClDevice,
};
use opencl3::error_codes::DLOPEN_RUNTIME_LOAD_FAILED;
use opencl3::platform::{Platform, get_platforms};

use crate::opencl::device_info::{DeviceInfo, DeviceKind, MissingDevice};
use crate::query::{Device, DeviceId};
use crate::support::error::Error;

impl DeviceInfo {
    pub(crate) fn of(id: DeviceId) -> Result<Self, MissingDevice> {
        let device = find(id)?;
        let platform = device.platform().and_then(|id| Platform::new(id).name());
        let one_line = |text: String| text.trim().replace(char::is_control, " ");
        Ok(Self {
            id,
            kind: kind_of(&device),
            memory: device.global_mem_size().unwrap_or(0) as usize,
            largest_buffer: device.max_mem_alloc_size().unwrap_or(0) as usize,
            compute_units: device.max_compute_units().unwrap_or(1).max(1) as usize,
            fp64: device.double_fp_config().unwrap_or(0) != 0,
            platform: one_line(platform.unwrap_or_default()),
            name: one_line(device.name().unwrap_or_default()),
        })
    }
}

fn kind_of(device: &ClDevice) -> DeviceKind {
    match device.dev_type().unwrap_or(0) {
        bits if bits & CL_DEVICE_TYPE_GPU != 0 => DeviceKind::Gpu,
        bits if bits & CL_DEVICE_TYPE_CPU != 0 => DeviceKind::Cpu,
        bits if bits & CL_DEVICE_TYPE_ACCELERATOR != 0 => DeviceKind::Accelerator,
        _ => DeviceKind::Other,
    }
}

/// The process that first used OpenCL, or 0.
static OWNER: AtomicU32 = AtomicU32::new(0);

/// Whether OpenCL was in use before a `fork`. Drivers do not survive one, so the child must make no
/// OpenCL call, not even a release.
pub(crate) fn forked() -> bool {
    let owner = OWNER.load(SeqCst);
    owner != 0 && owner != std::process::id()
}

/// Whether this process has loaded OpenCL already.
pub(crate) fn is_loaded() -> bool {
    OWNER.load(SeqCst) != 0
}

/// Each platform's devices. A broken platform has none, and does not hide the others.
fn platforms() -> Result<&'static [Vec<ClDevice>], MissingDevice> {
    static PLATFORMS: Lazy<Result<Vec<Vec<ClDevice>>, MissingDevice>> = Lazy::new(|| {
        let devices = |platform: &Platform| {
            let ids = platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default();
            ids.into_iter().map(ClDevice::new).collect()
        };
        match get_platforms() {
            Ok(platforms) if !platforms.is_empty() => Ok(platforms.iter().map(devices).collect()),
            Err(error) if error.0 == DLOPEN_RUNTIME_LOAD_FAILED => Err(MissingDevice::Loader),
            _ => Err(MissingDevice::Platforms),
        }
    });
    OWNER.store(std::process::id(), SeqCst);
    PLATFORMS.as_deref().map_err(|&missing| missing)
}

pub(super) fn find(id: DeviceId) -> Result<ClDevice, MissingDevice> {
    let platforms = platforms()?;
    let count = platforms.len();
    let devices = platforms
        .get(id.platform)
        .ok_or(MissingDevice::Platform { id, count })?;
    match devices.len() {
        0 => Err(MissingDevice::Devices { id }),
        count => devices
            .get(id.device)
            .copied()
            .ok_or(MissingDevice::Device { id, count }),
    }
}

fn all() -> Result<impl Iterator<Item = (DeviceId, &'static ClDevice)>, MissingDevice> {
    Ok(platforms()?
        .iter()
        .enumerate()
        .flat_map(|(platform, devices)| {
            let named = move |(device, handle)| (DeviceId { platform, device }, handle);
            devices.iter().enumerate().map(named)
        }))
}

fn first_gpu() -> Result<DeviceId, MissingDevice> {
    let found = all()?.find(|(_, device)| kind_of(device) == DeviceKind::Gpu);
    found.map(|(id, _)| id).ok_or(MissingDevice::Gpu)
}

/// Every device. If there is none, the error says why and what to install.
pub(crate) fn list() -> Result<Vec<DeviceInfo>, Error> {
    const DRIVER: &str = "install the OpenCL driver of your GPU, or PoCL (Debian: pocl-opencl-icd)";
    if forked() {
        let cause = "no OpenCL device: drivers do not survive fork; start a fresh process";
        return Err(Error::Device(cause.into()));
    }
    let found = all().and_then(|devices| devices.map(|(id, _)| DeviceInfo::of(id)).collect());
    Err(Error::Device(match found {
        Ok::<Vec<_>, _>(devices) if !devices.is_empty() => return Ok(devices),
        Ok(_) => format!("no OpenCL device: the installed platforms show none; {DRIVER}"),
        Err(missing @ MissingDevice::Loader) => {
            format!("{missing}; install it (Debian: ocl-icd-libopencl1), and {DRIVER}")
        }
        Err(missing) => format!("{missing}; {DRIVER}"),
    }))
}

/// The devices to search on, without duplicates. An empty list means the CPU engine.
pub(crate) fn locate(choice: &Device) -> Result<Vec<DeviceId>, MissingDevice> {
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
