//! Searches of many sets.

mod knn;
mod list;
