//! How to build an index and where to search it. No option changes an answer.

use std::fmt;
use std::str::FromStr;

use crate::error::{Error, Result};
use crate::simd::InstructionSet;

/// The settings of an [`Index`](crate::Index). Start from the default, which chooses everything.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Host threads; 0 means all that affinity and quota allow.
    pub threads: usize,
    /// Binary splits of the top tree, whose leaves own a device's query buffers; 0 means choose.
    pub tree_depth: usize,
    /// How the splits that `tree_depth` names pick their column.
    pub splitting: Splitting,
    /// Where to search; `None` takes `BUFFERKDTREE_DEVICE`, or else chooses.
    pub device: Option<Device>,
    /// How to search; `None` takes `BUFFERKDTREE_SCHEDULE`, or else chooses.
    pub schedule: Option<Schedule>,
    /// A cap on the CPU's instructions; `None` takes `BUFFERKDTREE_SIMD`, or else the best.
    pub instruction_set: Option<InstructionSet>,
    /// The least number of pieces in which the points pass through a device.
    pub chunks: usize,
    /// The fraction of a device's memory for points and their boxes; 0 means choose.
    pub point_memory: f64,
    /// The fraction of a device's memory for queries; 0 means choose.
    pub query_memory: f64,
}

impl Options {
    pub(crate) fn check(&self) -> Result<()> {
        let (points, queries) = (self.point_memory, self.query_memory);
        if points >= 0.0 && queries >= 0.0 && points + queries <= 1.00001 {
            return Ok(());
        }
        Err(Error::argument(
            "the memory fractions for points and queries",
            "at least 0 each and at most 1 together",
            format!("{points} and {queries}"),
        ))
    }
}

/// How a split of the top tree picks its column.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Splitting {
    /// The columns in turn.
    Cyclic,
    /// The longest side of the box.
    #[default]
    LongestSide,
}

/// An OpenCL device, counted over all device types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DeviceId {
    /// The place of the platform in the loader's list.
    pub platform: usize,
    /// The place of the device in the platform's list.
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
    /// A GPU if there is one and it works, or else the CPU engine.
    #[default]
    Auto,
    /// The CPU engine.
    Cpu,
    /// The first OpenCL GPU.
    Gpu,
    /// These OpenCL devices, which share each batch.
    OpenCl(Vec<DeviceId>),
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

/// How queries go through the tree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Schedule {
    /// The engine's choice.
    #[default]
    Auto,
    /// Each query on its own.
    Direct,
    /// Queries wait in buffers, which are served whole.
    Buffered,
    /// Brute force, for data that does not prune.
    Scan,
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["auto", "direct", "buffered", "scan"][*self as usize])
    }
}

impl FromStr for Schedule {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let named = |schedule: &Self| schedule.to_string().eq_ignore_ascii_case(text.trim());
        let all = [Self::Auto, Self::Direct, Self::Buffered, Self::Scan];
        let expected = "auto, direct, buffered or scan";
        let found = all.into_iter().find(named);
        found.ok_or_else(|| Error::argument("the schedule", expected, format!("{text:?}")))
    }
}

pub(crate) const DEVICE_VARIABLE: &str = "BUFFERKDTREE_DEVICE";
pub(crate) const SCHEDULE_VARIABLE: &str = "BUFFERKDTREE_SCHEDULE";
pub(crate) const SIMD_VARIABLE: &str = "BUFFERKDTREE_SIMD";

/// The `given` setting, or else the one in an environment variable. A blank one counts as unset.
pub(crate) fn or_variable<V>(given: Option<V>, name: &'static str) -> Result<Option<V>>
where
    V: FromStr<Err = Error>,
{
    let value = std::env::var_os(name).unwrap_or_default();
    let text = value.to_string_lossy();
    if given.is_some() || text.trim().is_empty() {
        return Ok(given);
    }
    text.parse().map(Some).map_err(|error| match error {
        Error::Argument {
            expected, received, ..
        } => Error::argument(name, expected, received),
        other => other,
    })
}

/// The `given` device, or else the one in the environment, or else the automatic choice.
pub(crate) fn device_or_default(given: Option<Device>) -> Result<Device> {
    Ok(or_variable(given, DEVICE_VARIABLE)?.unwrap_or_default())
}
