//! How to build an index and where to search it. No option changes an answer.

use crate::query::{Device, Schedule};
use crate::support::error::{Error, Result};
use crate::support::simd::InstructionSet;
use crate::tree::Splitting;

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
    /// The least number of chunks in which the points pass through a device.
    pub chunks: usize,
    /// The fraction of a device's memory for points and their boxes; 0 means choose.
    pub point_memory: f64,
    /// The fraction of a device's memory for queries; 0 means choose.
    pub query_memory: f64,
    /// Whether to go without node codes, with which an index of five or more columns searches large
    /// batches up to twice as fast, in up to 2.5 times the memory of its points. `BUFFERKDTREE_LOW_MEMORY=1`
    /// sets it too.
    pub low_memory: bool,
}

impl Options {
    /// Fails if the values contradict each other. A build checks this too.
    pub fn check(&self) -> Result<()> {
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
