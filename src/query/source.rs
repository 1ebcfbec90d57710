//! The queries of a call, as the caller gave them.

use crate::support::float::Real;
use crate::support::rows::Rows;
use crate::tree::KdTree;

#[derive(Clone, Copy)]
pub(crate) enum Source<'a, T: Real> {
    Rows(Rows<'a, T>),
    /// Rows that `T` may not hold.
    Doubles(Rows<'a, f64>),
    /// The points of another index, exactly as it holds them.
    PointsOf(&'a KdTree<T>),
    /// The searched index's own points.
    Own,
}

#[derive(Clone, Copy)]
pub(crate) struct QuerySet<'a, T: Real> {
    pub source: Source<'a, T>,
    pub count: usize,
    /// Whether an invalid query gets no neighbours, in place of an error.
    pub pads_invalid: bool,
}
