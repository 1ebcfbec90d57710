//! Searches of many sets of points in one call. They build what they need, and keep nothing.

mod knn;
mod query;
mod sets;

pub use knn::{KnnGraph, knn_graph};
pub use query::SetQuery;
