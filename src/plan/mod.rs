//! Predicts what a search will cost, and chooses how to run it. `docs/planner.md` has the model.

pub mod cost;
mod device;
mod host;
mod job;
mod planner;
mod probes;
mod rates;
mod table;
mod workers;

pub(crate) use planner::{Planner, Wishes, estimate};
pub(crate) use rates::Overrides;
pub(crate) use table::{Plan, Route};
