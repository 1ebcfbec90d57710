//! The OpenCL engine. `docs/opencl.md` describes it.

mod api;
mod batch;
mod call;
mod devices;
mod engine;
mod layout;
mod outer;
mod pace;
mod points;
mod rounds;
mod runtime;
mod scan;
mod slab;
mod tenancy;
#[cfg(test)]
mod tests;

pub(crate) use batch::Unfinished;
pub(crate) use devices::{Facts, Kind, Missing, any_device, forked, is_loaded, list, locate};
pub(crate) use engine::Engine;
pub(crate) use layout::{Allowance, Layout, Plan, Shape};
pub(crate) use outer::outer_product;
pub(crate) use runtime::Cache;

/// A kernel's arguments, from counts, flags and buffers.
macro_rules! arguments {
    ($($value:expr),* $(,)?) => {
        [$($crate::opencl::api::Argument::from($value)),*]
    };
}
use arguments;
