//! Exact k-nearest-neighbour search for massive batches, with the same bits on every engine.
//!
//! ```
//! use bufferkdtree::{Index, Matrix, Options};
//!
//! let points = [0.0f32, 0.0, 3.0, 4.0, 6.0, 8.0];
//! let index = Index::build(Matrix::new(&points, 3, 2)?, &Options::default())?;
//! let (mut distances, mut indices) = ([0.0; 2], [0; 2]);
//! index.query(Matrix::new(&[6.0, 8.0], 1, 2)?, 2, &mut distances, &mut indices)?;
//! assert_eq!((distances, indices), ([0.0, 5.0], [2, 1]));
//! # Ok::<(), bufferkdtree::Error>(())
//! ```

mod answers;
mod cpu;
mod error;
mod ffi;
mod float;
mod index;
mod matrix;
mod memory;
mod metric;
mod opencl;
mod options;
mod outer_product;
mod parallel;
mod plan;
mod progress;
mod search;
mod simd;
mod space;
mod stats;
#[cfg(test)]
mod tests;
mod tree;

pub use error::Error;
pub use float::Float;
pub use index::Index;
pub use matrix::Matrix;
pub use options::{Device, DeviceId, Options, Schedule, Splitting};
pub use outer_product::outer_product;
pub use plan::cost;
pub use simd::InstructionSet;

const MAX_POINTS: usize = i32::MAX as usize;
const MAX_COLUMNS: usize = 4096;
