//! Finds the OpenCL devices that a choice names.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use once_cell::sync::Lazy;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device as ClDevice};
use opencl3::platform::Platform;

use super::platforms::{find_platforms, has_nvidia_driver};
use super::properties::describe;
use super::signals::keeping_handlers;
use super::system::{is_forked_child, may_have_gpu};
use crate::opencl::device_info::{DeviceInfo, DeviceKind, MissingDevice, distinct};
use crate::query::{Device, DeviceId};
use crate::support::error::Error;

impl DeviceInfo {
    pub(crate) fn of(id: DeviceId) -> Result<Self, MissingDevice> {
        Ok(describe(id, &find(id)?))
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
static PLATFORMS: Lazy<Result<Vec<Vec<ClDevice>>, MissingDevice>> = Lazy::new(|| {
    let devices = |platform: &Platform| {
        let ids = platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default();
        ids.into_iter().map(ClDevice::new).collect()
    };
    keeping_handlers(|| Ok(find_platforms()?.iter().map(devices).collect()))
});

/// What to tell the user if a search for devices has met NVIDIA's driver, but no loader.
pub(crate) fn device_warning() -> Option<String> {
    let Some(Err(missing @ MissingDevice::Loader)) = Lazy::get(&PLATFORMS) else {
        return None;
    };
    let warning = || format!("{missing}; NVIDIA's driver is installed and needs nothing else");
    (!forked() && has_nvidia_driver()).then(warning)
}

fn platforms() -> Result<&'static [Vec<ClDevice>], MissingDevice> {
    // Before any lock is taken, so that a child that could inherit one knows that it was forked.
    _ = OWNER.compare_exchange(0, std::process::id(), SeqCst, SeqCst);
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

fn all() -> Result<Vec<DeviceInfo>, MissingDevice> {
    let mut found = vec![];
    for (platform, devices) in platforms()?.iter().enumerate() {
        let described = |(device, handle)| describe(DeviceId { platform, device }, handle);
        found.extend(devices.iter().enumerate().map(described));
    }
    Ok(found)
}

/// The devices for the automatic choice, which loads no driver in vain or at a risk.
pub(crate) fn list_unasked() -> Vec<DeviceInfo> {
    match (is_loaded() || may_have_gpu()) && !forked() && !is_forked_child() {
        true => all().unwrap_or_default(),
        false => vec![],
    }
}

fn best_gpu(devices: Vec<DeviceInfo>) -> Option<DeviceId> {
    let best = devices.into_iter().min_by_key(DeviceInfo::rank);
    let gpu = best.filter(|info| info.kind == DeviceKind::Gpu);
    gpu.map(|info| info.id)
}

/// Every device. If there is none, the error says why and what to install.
pub(crate) fn list() -> Result<Vec<DeviceInfo>, Error> {
    const DRIVER: &str = "install the OpenCL driver of your GPU, or PoCL (Debian: pocl-opencl-icd)";
    if forked() {
        let cause = "no OpenCL device: drivers do not survive fork; start a fresh process";
        return Err(Error::Device(cause.into()));
    }
    Err(Error::Device(match all() {
        Ok(devices) if !devices.is_empty() => return Ok(devices),
        Ok(_) => format!("no OpenCL device: the installed platforms show none; {DRIVER}"),
        Err(missing) => device_warning().unwrap_or(format!("{missing}; {DRIVER}")),
    }))
}

/// The devices to search on, without duplicates. An empty list means the CPU engine.
pub(crate) fn locate(choice: &Device) -> Result<Vec<DeviceId>, MissingDevice> {
    match choice {
        Device::Cpu => Ok(vec![]),
        _ if forked() => Ok(vec![]),
        Device::Auto => Ok(best_gpu(list_unasked()).into_iter().collect()),
        Device::Gpu => Ok(vec![best_gpu(all()?).ok_or(MissingDevice::Gpu)?]),
        Device::OpenCl(ids) => {
            let mut ids = ids.clone();
            ids.sort_unstable();
            ids.dedup();
            let named: Result<_, _> = ids.into_iter().map(DeviceInfo::of).collect();
            Ok(distinct(named?).iter().map(|info| info.id).collect())
        }
    }
}
