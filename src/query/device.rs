//! Where queries run.

use std::fmt;
use std::str::FromStr;

use crate::support::environment::variable;
use crate::support::error::{Error, Result};

/// An OpenCL device, counted over all device types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DeviceId {
    /// The position of the platform in the loader's list.
    pub platform: usize,
    /// The position of the device in the platform's list.
    pub device: usize,
}

impl fmt::Display for DeviceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "opencl:{}:{}", self.platform, self.device)
    }
}

/// Where queries run. As text: `auto`, `cpu`, `gpu`, or `opencl:P:D` once or in a comma list.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Device {
    /// The planner's choice for each call: the CPU engine, or a GPU or accelerator if the job is large
    /// enough to be faster there. If that device fails, the CPU engine finishes the call.
    #[default]
    Auto,
    /// The CPU engine.
    Cpu,
    /// One OpenCL GPU: a discrete one if there is any.
    Gpu,
    /// These OpenCL devices, which share each batch.
    OpenCl(Vec<DeviceId>),
}

impl Device {
    /// The device that `BUFFERKDTREE_DEVICE` names, if that is set.
    pub fn from_environment() -> Result<Option<Self>> {
        variable("BUFFERKDTREE_DEVICE")
    }

    /// The `given` device, or else the one in the environment, or else the automatic choice.
    pub(crate) fn or_default(given: Option<Self>) -> Result<Self> {
        match given {
            Some(device) => Ok(device),
            None => Ok(Self::from_environment()?.unwrap_or_default()),
        }
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let id = |name: &str| {
            let (platform, device) = name.strip_prefix("opencl:")?.split_once(':')?;
            Some(DeviceId {
                platform: platform.trim().parse().ok()?,
                device: device.trim().parse().ok()?,
            })
        };
        let lowered = text.to_ascii_lowercase();
        let names = lowered
            .split(',')
            .map(str::trim)
            .filter(|name| !name.is_empty());
        let device = match names.collect::<Vec<_>>()[..] {
            [] => None,
            ["auto"] => Some(Self::Auto),
            ["cpu"] => Some(Self::Cpu),
            ["gpu"] => Some(Self::Gpu),
            ref list => list
                .iter()
                .copied()
                .map(id)
                .collect::<Option<_>>()
                .map(Self::OpenCl),
        };
        let expected = "auto, cpu, gpu, opencl:P:D or a comma list of opencl:P:D";
        device.ok_or_else(|| Error::argument("the device", expected, format!("{text:?}")))
    }
}
