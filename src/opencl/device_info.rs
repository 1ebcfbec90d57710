//! What a device says about itself, and why one may be missing.

use std::path::Path;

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
    #[error(
        "no OpenCL device: the loader, libOpenCL.so.1, is not installed; run `{}`",
        loader_command()
    )]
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

/// The command that installs the loader with this system's package manager.
fn loader_command() -> &'static str {
    let commands = [
        "apt-get update && apt-get install -y ocl-icd-libopencl1",
        "dnf install -y ocl-icd",
        "yum install -y ocl-icd",
        "zypper install -y libOpenCL1",
        "pacman -S ocl-icd",
    ];
    let exists = |command: &&str| {
        let program = command.split(' ').next().unwrap_or_default();
        Path::new("/usr/bin").join(program).exists()
    };
    let found = commands.into_iter().find(exists);
    found.unwrap_or("conda install -c conda-forge ocl-icd")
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
    pub(crate) hardware: Hardware,
}

/// What only the choice among devices and kernels needs to know.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Hardware {
    /// Whether it shares the host's memory.
    pub is_integrated: bool,
    /// Whether it says that it flushes subnormal f32 to zero.
    pub flushes_f32: bool,
    pub sub_groups: Option<SubGroups>,
    pub uuid: Option<[u8; 16]>,
    /// The domain, the bus and the slot.
    pub pci_address: Option<[u32; 3]>,
}

/// How the work-items of a sub-group can exchange values. `kernels/sub_group.cl` has each form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum SubGroups {
    /// NVIDIA's instructions, for this compute capability.
    Ptx {
        major: u32,
    },
    Khronos,
    Intel,
}

/// Keeps the best view of each device that several platforms show. The result is in order of id.
pub(crate) fn distinct(mut devices: Vec<DeviceInfo>) -> Vec<DeviceInfo> {
    devices.sort_by_key(DeviceInfo::rank);
    let mut kept: Vec<DeviceInfo> = vec![];
    for info in devices {
        if !kept.iter().any(|other| info.is_another_view_of(other)) {
            kept.push(info);
        }
    }
    kept.sort_by_key(|info| info.id);
    kept
}

impl DeviceInfo {
    /// Lower is better: a discrete GPU, then an integrated one, and then the more capable driver.
    pub(crate) fn rank(&self) -> impl Ord + use<> {
        let lacks = (self.hardware.flushes_f32, !self.fp64);
        let gpu = (self.kind == DeviceKind::Gpu).then_some((self.hardware.is_integrated, lacks));
        (gpu.is_none(), gpu, self.id)
    }

    /// The work-items that keep it busy.
    pub(crate) fn items_that_fill(&self) -> usize {
        match self.kind {
            DeviceKind::Gpu => 1024 * self.compute_units,
            _ => 128 * self.compute_units,
        }
    }

    /// Within one platform, devices at one address are partitions of a GPU, and so are distinct.
    fn is_another_view_of(&self, other: &Self) -> bool {
        let (a, b) = (self.hardware, other.hardware);
        self.id.platform != other.id.platform
            && ((a.uuid.is_some() && a.uuid == b.uuid)
                || (a.pci_address.is_some() && a.pci_address == b.pci_address))
    }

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
