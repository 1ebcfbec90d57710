//! Tests of the whole index. They live in the crate so that they can reach into a tree or a device.
//!
//! Random cases are seeded. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` run more or other ones, and
//! `cargo test -- --skip opencl` leaves out the tests that need platform 0, device 0.

mod analysis;
mod batches;
mod builds;
mod cancellation;
mod cost;
mod dynamic;
mod files;
mod filter;
mod frames;
mod graph;
mod hard_inputs;
mod imports;
mod layouts;
mod masks;
mod matching;
mod metrics;
mod nearest;
mod node_codes;
mod packets;
mod padding;
mod radius;
mod several_trees;
mod sharding;
mod single_queries;
mod skipping;
mod statistics;
pub(crate) mod support;
mod validation;
mod wide_graphs;

pub(crate) use support::{
    Dataset, Distortion, Engine, Listing, NearestOptions, Pattern, Question, Random, Request,
    Scalar, Table, assert_same, cpu,
};
