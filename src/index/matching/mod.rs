//! Matching two tables: the left one is the queries, and the right one is the index.

mod own_radii;
mod query;
mod search;
mod shared_radius;
mod sky;

pub use query::Match;
pub use sky::sky_to_radians;
