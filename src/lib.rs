//! Exact nearest-neighbour search for massive batches, with the same bits on every engine.
//!
//! ```
//! use bufferkdtree::Index;
//!
//! let index = Index::new(&[[0.0f32, 0.0], [3.0, 4.0], [6.0, 8.0]])?;
//! let found = index.nearest(&[[6.0, 8.0]], 2).run()?;
//! assert_eq!(Vec::from_iter(found.neighbors(0)), [(2, 0.0), (1, 5.0)]);
//! # Ok::<(), bufferkdtree::Error>(())
//! ```
//!
//! Start at [`Index`]. Each search returns a [`Query`], which takes options and then runs.
//!
//! | Feature | Default | Gives |
//! |---|---|---|
//! | `capi` | on | the C interfaces, which the Python package also needs |
//! | `opencl` | on | the OpenCL engine |
//! | `ndarray` | off | ndarray's arrays and views as points and queries |

// A folder imports only from those that `docs/architecture.md` lists below it.
mod analysis;
mod cpu;
#[cfg(feature = "capi")]
mod ffi;
mod graph;
mod index;
mod metric;
mod opencl;
mod plan;
mod query;
mod support;
#[cfg(test)]
mod tests;
mod tree;

pub use analysis::{ClusterSelection, Find, Hdbscan, Kernel, LineOfSight, Matches, PairBin};
pub use graph::{Cutoff, KnnGraph, NeighborList, SetQuery, knn_graph, neighbor_list};
pub use index::{
    BinnedPairs, Dbscan, DynamicIndex, Groups, Index, IndexBuilder, KernelSum, Match, Nearest,
    NearestNeighbors, Options, Pairs, Queries, Query, Report, Spanning, SpanningTree, Sums, Within,
    device_warning, devices, outer_product,
};
pub use index::{Sharding, Split, sky_to_radians};
pub use metric::{Metric, MetricKind, Radii};
pub use opencl::{DeviceInfo, DeviceKind, MissingDevice};
pub use plan::{Candidate, CostSettings, JobSize, Plan, cost};
pub use query::{Device, DeviceId, KeyedNeighbors, Outputs, RadiusNeighbors, RowIndex, Schedule};
pub use support::error::{Error, MAX_COLUMNS, MAX_POINTS, Result};
pub use support::float::Float;
pub use support::matrix::Matrix;
pub use support::parallel::available_threads;
pub use support::progress::Progress;
pub use support::rows::{RowSource, Rows};
pub use support::simd::InstructionSet;
pub use support::stats::{Counter, Stats};
pub use tree::{SavedIndex, Splitting};

/// The Rust listings of the manual run as doc tests.
#[cfg(doctest)]
#[doc = concat!(include_str!("../README.md"), include_str!("../docs/rust.md"))]
struct Manual;
