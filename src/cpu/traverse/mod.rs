//! The ways through the tree.

mod buffered;
mod buffers;
mod dual;
mod few;
pub(super) mod single;
mod visit;
mod visitor;

pub(super) use buffers::{ActiveQueries, Buffers, Level};
pub(crate) use dual::{Join, Pairing};
pub(super) use few::collect_few;
pub(crate) use few::{MAX_QUERIES as MAX_FEW_QUERIES, list_few};
pub(crate) use single::{MAX_K as MAX_SINGLE_K, OneQuery, search_one};
pub(super) use visit::nearest_first;
pub(crate) use visitor::{Bounds, LeafPair, Visitor};
