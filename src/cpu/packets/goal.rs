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
        let self_join = batch.context.points.filter.self_join;
        batch.len() >= MIN_QUERIES
            && has_packets(batch.context)
            && match self {
                Self::Nearest(writer) => KS.contains(&writer.k) && self_join == SelfJoin::All,
                Self::Radius(_) => true,
            }
    }
}

/// Whether the columns, the metric and the instruction set of a call allow packets.
pub(crate) fn has_packets<T: Real>(context: &Context<T>) -> bool {
    (2..=MAX_COLUMNS).contains(&context.tree.columns)
        && context.metric.formula().sums_squares()
        && lanes_of(context.token).is_some()
}
