//! The outputs of a radius search, for an engine that runs it without a collector.

use std::sync::atomic::AtomicI64;

use super::outputs::Outputs;
use crate::support::float::Real;

/// Both are indexed by the caller's rows.
#[derive(Clone, Copy)]
pub(crate) enum RadiusOutputs<'a, T: Real> {
    Counts(&'a [AtomicI64]),
    Lists {
        /// The first slot of each query's list, and the end of the last.
        offsets: &'a [i64],
        outputs: &'a Outputs<'a, T>,
        /// Whether to order each list by row, and not by (key, row).
        by_row: bool,
    },
}

impl<T: Real> RadiusOutputs<'_, T> {
    /// The slots of the query in a row. A count has none.
    pub fn length(&self, row: usize) -> usize {
        match self {
            Self::Counts(_) => 0,
            Self::Lists { offsets, .. } => (offsets[row + 1] - offsets[row]) as usize,
        }
    }
}
