//! Lets most queries in a periodic box be searched as in an open one.
//!
//! A pair wraps if it is over half a side apart in some column. While every threshold is below that,
//! a search in the open box finds exactly the hits that do not wrap, with their right keys. A second
//! pass finds those that do, and only for the queries whose threshold reaches a wall.

use super::traverse::ActiveQueries;
use crate::metric::Metric;
use crate::support::float::{FloatExt, Real};

/// Whether the box is periodic, and the open key of any pair that wraps is above all `thresholds`.
pub(super) fn are_apart<T: Real>(metric: &Metric, thresholds: &[T::Candidate]) -> bool {
    let half = T::narrow(metric.half_side());
    !metric.box_sides().is_empty()
        && (thresholds.iter()).all(|&threshold| T::key(threshold) < half * half)
}

/// The padded list of those of the packed queries that may have a hit that wraps, and its length.
pub(super) fn near_any<T: Real>(
    metric: &Metric,
    queries: &[T],
    thresholds: &[T::Candidate],
) -> (Vec<u32>, usize) {
    let sides = metric.box_sides().iter().map(|&side| T::narrow(side));
    let sides = Vec::from_iter(sides.enumerate().filter(|&(_, side)| side > T::ZERO));
    let (mut near, mut len) = (ActiveQueries::identity(thresholds.len()), 0);
    let queries = queries.chunks_exact(metric.box_sides().len());
    for (number, (query, &threshold)) in (0..).zip(queries.zip(thresholds)) {
        // Rounding is monotone, so no point is farther than the farther wall, nor nearer the other way.
        let gaps =
            (sides.iter()).map(|&(column, side)| side - query[column].max(side - query[column]));
        let gap = gaps.fold(T::INF, T::min);
        near[len] = number;
        len += usize::from(gap * gap <= T::key(threshold));
    }
    (near, len)
}
