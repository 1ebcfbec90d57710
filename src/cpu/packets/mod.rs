//! Searches in packets: in few columns, nearby queries go in the lanes of a vector, and share one
//! list of candidates. What packets do not answer goes to the buffered search.

mod budget;
mod engine;
mod goal;
mod groups;
mod lanes;
mod nearest;
mod packet;
mod pool;
mod radius;
mod ranking;
mod region;
mod scratch;
mod split;

pub(super) use engine::Packets;
pub(super) use goal::Goal;
pub(crate) use goal::{has_nearest_packets, has_packets};
pub(super) use groups::MAX_SPARSITY;
