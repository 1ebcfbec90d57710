//! The ways through the tree.

mod buffered;
mod buffers;
mod dual;
mod initial_bound;
pub(super) mod single;
mod single_radius;
mod visit;
mod visitor;

pub(super) use buffers::{ActiveQueries, Buffers};
pub(crate) use dual::{Join, Pairing};
pub(super) use initial_bound::InitialBound;
pub(crate) use single_radius::list_few;
pub(crate) use visitor::{Bounds, LeafPair, Visitor};
