//! Where the results of a device go.

use std::ops::Range;

use crate::opencl::stream::WriteTopK;
use crate::query::Batch;
use crate::support::error::Result;
use crate::support::float::Real;

#[derive(Clone, Copy)]
pub(in crate::opencl) enum Sink<'a, T: Real> {
    TopK(WriteTopK<'a, T>),
    Radius(RadiusSink<'a, T>),
}

#[derive(Clone, Copy)]
pub(in crate::opencl) struct RadiusSink<'a, T: Real> {
    /// The length of the list of the query in a row of the caller's; 0 if its hits are only counted.
    pub length: &'a (dyn Fn(usize) -> usize + Sync),
    pub write: WriteLists<'a, T>,
}

/// Takes some queries, a `List` for each, and the keys and rows that those refer to.
type WriteLists<'a, T> = &'a (dyn Fn(&Batch<T>, &[List], &[T], &[u32]) -> Result<()> + Sync);

/// One query's hits.
pub(in crate::opencl) struct List {
    pub count: usize,
    /// Where they lie, in no order. It is empty if the list is too long for the device's memory.
    pub slots: Range<usize>,
}
