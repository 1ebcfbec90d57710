//! A search on one device.

mod pipeline;
mod radius;
mod scan;
mod searcher;
mod setup;
mod sink;
mod traverse;

pub(super) use pipeline::{Search, Searched};
pub(super) use sink::{List, RadiusSink, Sink};
