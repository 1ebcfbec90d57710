//! The public interface: the index, its builder, and its queries.

mod batches;
mod builder;
mod devices;
mod explain;
mod handle;
mod nearest;
mod options;
mod outer_product;
mod pairs;
mod query;
mod results;
mod runner;
mod validate;
mod within;

pub use builder::IndexBuilder;
pub use devices::devices;
pub use handle::Index;
pub use nearest::Nearest;
pub use options::Options;
pub use outer_product::outer_product;
pub use pairs::Pairs;
pub use query::{Queries, Query};
pub use results::{NearestNeighbors, RadiusNeighbors, Report};
pub use within::Within;
