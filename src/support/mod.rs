//! General-purpose parts that know nothing of trees.

pub mod environment;
pub mod error;
pub mod float;
pub mod matrix;
pub mod memory;
#[cfg(all(windows, target_env = "gnu", target_arch = "x86_64"))]
#[allow(unsafe_code)]
mod mingw;
pub mod parallel;
pub mod progress;
pub mod rows;
pub mod simd;
pub mod stats;
