//! The k nearest neighbours within each of many sets.

mod query;
mod scan;
mod search;

pub use query::{KnnGraph, knn_graph};
