//! The searches and the batches that packets take.

use super::lanes::{MAX_COLUMNS, lanes_of};
use crate::query::{Batch, Context, NearestWriter, RadiusOutputs, SelfJoin};
use crate::support::float::Real;

/// Fewer queries do not repay the set-up.
const MIN_QUERIES: usize = 128;
/// The buffered search finds one neighbour with no list, and a selection slows as k grows.
const KS: std::ops::RangeInclusive<usize> = 2..=127;

/// What packets find.
#[derive(Clone, Copy)]
pub(in crate::cpu) enum Goal<'a, T: Real> {
    Nearest(&'a NearestWriter<'a, T>),
    Radius(RadiusOutputs<'a, T>),
}

impl<T: Real> Goal<'_, T> {
    /// Whether a batch may have packets.
    pub fn suits(&self, batch: &Batch<T>) -> bool {
        match self {
            Self::Nearest(writer) => has_nearest_packets(batch.context, writer.k, batch.len()),
            Self::Radius(_) => batch.len() >= MIN_QUERIES && has_packets(batch.context),
        }
    }
}

/// Whether this many queries may have packets for their `k` nearest.
pub(crate) fn has_nearest_packets<T: Real>(context: &Context<T>, k: usize, queries: usize) -> bool {
    queries >= MIN_QUERIES
        && has_packets(context)
        && KS.contains(&k)
        && context.points.filter.self_join == SelfJoin::All
}

/// Whether the columns, the metric and the instruction set of a call allow packets.
pub(crate) fn has_packets<T: Real>(context: &Context<T>) -> bool {
    (2..=MAX_COLUMNS).contains(&context.tree.columns)
        && context.metric.formula().sums_squares()
        && lanes_of(context.token).is_some()
}
