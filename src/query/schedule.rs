//! How queries go through the tree.

use std::fmt;
use std::str::FromStr;

use crate::support::environment::or_variable;
use crate::support::error::{Error, Result};

/// How queries go through the tree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Schedule {
    /// The planner's choice.
    #[default]
    Auto,
    /// Each query on its own.
    Direct,
    /// Queries wait in buffers at the nodes that they need, and a whole buffer visits its node at once.
    Buffered,
    /// Brute force, for data that does not prune.
    Scan,
}

impl Schedule {
    /// The `given` schedule, or else `BUFFERKDTREE_SCHEDULE`, or else the automatic choice.
    pub(crate) fn or_default(given: Option<Self>) -> Result<Self> {
        Ok(or_variable(given, "BUFFERKDTREE_SCHEDULE")?.unwrap_or_default())
    }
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
