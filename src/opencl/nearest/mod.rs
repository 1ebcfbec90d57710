//! k-nearest search on one device.

mod pipeline;
mod scan;
mod setup;
mod traverse;

pub(super) use pipeline::search_batches;
