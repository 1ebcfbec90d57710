//! Picks the way of every search, and predicts what it will cost. `docs/planner.md` has the model.

mod automatic;
mod candidates;
mod cluster;
pub mod cost;
mod from_sizes;
mod joins;
mod nearest;
mod planner;
mod pricing;
mod probes;
mod radius;
mod router;
mod settings;
mod table;

pub(crate) use candidates::Constraints;
pub use from_sizes::JobSize;
pub(crate) use joins::{JoinTask, join};
pub(crate) use planner::Planner;
#[cfg(test)]
pub(crate) use planner::WORTH_A_PROBE;
pub(crate) use radius::Listing;
pub(crate) use router::{Router, joinable};
pub use settings::CostSettings;
pub use table::{Candidate, Plan};
