//! Predicts what a search will cost, and chooses its backend. `docs/planner.md` has the model.

mod automatic;
mod candidates;
mod cluster;
pub mod cost;
mod from_sizes;
mod planner;
mod pricing;
mod probes;
mod settings;
mod table;

pub(crate) use candidates::Constraints;
pub use from_sizes::JobSize;
pub(crate) use planner::Planner;
#[cfg(test)]
pub(crate) use planner::WORTH_A_PROBE;
pub use settings::CostSettings;
pub use table::{Candidate, Plan};
