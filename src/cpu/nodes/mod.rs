//! Node codes: the search of large batches from five columns up. It filters single points, by 8-bit
//! codes on a grid for each node of 512 points.
//!
//! ```text
//! once:  rotate the points onto their principal axes, build a second tree of them, and encode it
//! for each tile of queries, ordered by their homes in that tree:
//!     take a first threshold from the codes of each query's home node      (home.rs)
//!     take the queries past the boxes of the other nodes                   (search.rs)
//!     at each node that they reach, sift its leaves and points by codes    (sieve.rs)
//!     measure the pairs that pass, and give them to the collector          (meter.rs)
//! ```
//!
//! The second tree only filters. Keys come from the caller's coordinates, so no bit depends on it.
//! A query that the codes do not suit is left to the plain traversal. `docs/filter.md` has the proof.

mod axes;
mod build;
mod cache;
mod encode;
mod engine;
mod home;
mod meter;
mod passed;
mod queries;
mod search;
mod sieve;
mod table;
#[cfg(test)]
mod tests;
mod trial;

pub(crate) use cache::NodeCache;
pub(super) use engine::NodeEngine;
pub(super) use table::NodeCodes;
