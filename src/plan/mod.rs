//! Predicts what a search will cost.

pub mod cost;
