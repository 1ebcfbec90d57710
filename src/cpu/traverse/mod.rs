//! The ways through the tree.

mod buffered;
mod buffers;
mod initial_bound;
pub(super) mod single;
mod visit;

pub(super) use buffers::{ActiveQueries, Buffers};
pub(super) use initial_bound::InitialBound;
