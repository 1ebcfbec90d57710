//! The ways through the tree.

mod buffered;
mod buffers;
mod dual;
pub(super) mod single;
mod single_radius;
mod visit;
mod visitor;

pub(super) use buffers::{ActiveQueries, Buffers, Level};
pub(crate) use dual::{Join, Pairing};
pub(crate) use single::{MAX_K as MAX_SINGLE_K, search_one};
pub(crate) use single_radius::list_few;
pub(crate) use visitor::{Bounds, LeafPair, Visitor};
