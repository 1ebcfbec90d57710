//! Searches of many sets.

mod knn;
