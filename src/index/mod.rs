//! The public interface: the index, its builder, and its queries.

mod batches;
mod binned_pairs;
mod builder;
mod devices;
mod explain;
mod groups;
mod handle;
mod matching;
mod nearest;
mod options;
mod outer_product;
mod pairs;
mod query;
mod results;
mod runner;
mod sharding;
mod spanning;
mod sums;
mod validate;
mod within;

pub use binned_pairs::BinnedPairs;
pub use builder::IndexBuilder;
pub use devices::{device_warning, devices};
pub use groups::{Dbscan, Groups};
pub use handle::Index;
pub use matching::Match;
pub use nearest::Nearest;
pub use options::Options;
pub use outer_product::outer_product;
pub use pairs::Pairs;
pub use query::{Queries, Query};
pub use results::{NearestNeighbors, RadiusNeighbors, Report};
pub use sharding::{Sharding, Split};
pub use spanning::{Spanning, SpanningTree};
pub use sums::{KernelSum, Sums};
pub use within::Within;
