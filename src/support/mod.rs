//! General-purpose parts that know nothing of trees.

pub mod environment;
pub mod error;
pub mod float;
pub mod matrix;
pub mod memory;
pub mod parallel;
pub mod progress;
pub mod rows;
pub mod simd;
pub mod stats;
