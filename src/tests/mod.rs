//! Tests of the whole index. They live in the crate because most kinds of query are private to it.
//!
//! Random cases are seeded. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` run more or other ones, and
//! `cargo test -- --skip opencl` leaves out the tests that need platform 0, device 0.

mod cancellation;
mod cost;
mod files;
mod filter;
mod hard_inputs;
mod layouts;
mod metrics;
mod nearest;
mod radius;
mod slabs;
mod statistics;
mod support;
mod validation;

pub(crate) use support::{
    Dataset, Distortion, Engine, Pattern, Question, Random, Scalar, Table, assert_same, cpu,
};
