//! The kernels that can traverse the tree for the k nearest.

use std::fmt;
use std::str::FromStr;

use crate::support::environment::variable;
use crate::support::error::{Error, Result};

/// What handles one query.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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
