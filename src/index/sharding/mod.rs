//! For points that are divided among several indexes: which gets a point, and which a query needs.

mod handle;
mod routing;
mod splits;

pub use handle::Sharding;
pub use splits::Split;
