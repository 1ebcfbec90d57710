//! Searches of many sets of points in one call. They build what they need, and keep nothing.

mod knn;
mod list;
mod query;
mod sets;

pub use knn::{KnnGraph, knn_graph};
pub use list::{Cutoff, NeighborList, neighbor_list};
pub use query::SetQuery;
