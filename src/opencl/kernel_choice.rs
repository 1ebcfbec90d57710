//! The kernels that can traverse the tree for the k nearest.

use std::fmt;
use std::str::FromStr;

use super::device_info::{DeviceInfo, DeviceKind};
use crate::support::environment::variable;
use crate::support::error::{Error, Result};

/// The work-items that share a query in `shared_traverse.cl`, and the most neighbours that they find.
pub(super) const LANES: usize = 32;
pub(super) const MAX_SHARED_K: usize = 256;

/// What handles one query.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum KernelChoice {
    #[default]
    Auto,
    WorkItem,
    /// 32 work-items that exchange values by the device's own instructions.
    SubGroup,
    /// The same kernel, exchanging them through local memory.
    WorkGroup,
}

impl KernelChoice {
    pub fn from_environment() -> Result<Self> {
        Ok(variable("BUFFERKDTREE_KERNEL")?.unwrap_or_default())
    }

    /// The kernels that this choice allows on a device. The first is the best for a batch that is
    /// too small to time them.
    pub fn kernels(self, info: &DeviceInfo) -> Vec<Self> {
        match self {
            // A processor's one work-item already fills its vector lanes.
            Self::Auto if info.kind == DeviceKind::Cpu => vec![Self::WorkItem],
            // A small batch fills far more of a GPU if each query takes 32 lanes.
            Self::Auto if info.hardware.sub_groups.is_some() => {
                vec![Self::SubGroup, Self::WorkItem]
            }
            Self::Auto => vec![Self::WorkItem, Self::WorkGroup],
            forced => vec![forced],
        }
    }

    /// The work-items that traverse the tree for one query of a small batch.
    pub(super) fn lanes(self, info: &DeviceInfo, k: usize) -> usize {
        match self.kernels(info)[0] {
            Self::SubGroup | Self::WorkGroup if k <= MAX_SHARED_K => LANES,
            _ => 1,
        }
    }
}

impl fmt::Display for KernelChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["auto", "work-item", "sub-group", "work-group"][*self as usize])
    }
}

impl FromStr for KernelChoice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let named = |choice: &Self| choice.to_string().eq_ignore_ascii_case(text.trim());
        let all = [Self::Auto, Self::WorkItem, Self::SubGroup, Self::WorkGroup];
        let expected = "auto, work-item, sub-group or work-group";
        let found = all.into_iter().find(named);
        found.ok_or_else(|| Error::argument("the kernel", expected, format!("{text:?}")))
    }
}
