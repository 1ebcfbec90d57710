//! The OpenCL engine. `docs/opencl.md` describes it, and says what each file does.
//!
//! Without the feature `opencl`, only the parts that need no driver remain. They let the planner
//! weigh an imagined GPU.

#[cfg(not(feature = "opencl"))]
mod absent;
mod backend;
#[cfg(feature = "opencl")]
mod batch_queue;
#[cfg_attr(not(feature = "opencl"), allow(dead_code))]
mod cache;
mod cost;
#[cfg_attr(not(feature = "opencl"), allow(dead_code))]
mod device_info;
#[cfg(feature = "opencl")]
mod driver;
#[cfg(feature = "opencl")]
mod engine;
mod kernel_choice;
#[cfg(feature = "opencl")]
mod kernels;
#[cfg(feature = "opencl")]
mod launch_sizer;
#[cfg_attr(not(feature = "opencl"), allow(dead_code))]
mod layout;
mod outcome;
#[cfg(feature = "opencl")]
mod outer_product;
#[cfg(feature = "opencl")]
mod programs;
#[cfg(feature = "opencl")]
mod resident_index;
#[cfg(feature = "opencl")]
mod resident_tree;
#[cfg(feature = "opencl")]
mod results;
#[cfg(feature = "opencl")]
mod runtime;
#[cfg(feature = "opencl")]
mod search;
#[cfg(feature = "opencl")]
mod self_test;
#[cfg(feature = "opencl")]
mod stream;
#[cfg(all(test, feature = "opencl"))]
mod tests;

#[cfg(not(feature = "opencl"))]
pub(crate) use absent::{
    Engine, device_warning, forked, is_loaded, is_out_of_memory, is_ready, list, list_unasked,
    locate, outer_product, release_if_idle,
};
pub(crate) use backend::{DeviceBackend, lacks};
pub(crate) use cache::Cache;
pub(crate) use cost::{DEVICE_START, flops_per_query, typical_rates};
pub(crate) use device_info::distinct;
pub use device_info::{DeviceInfo, DeviceKind, MissingDevice};
pub(crate) use kernel_choice::KernelChoice;
pub(crate) use layout::{Config, MemoryFractions, Shape};
#[cfg(feature = "opencl")]
pub(crate) use {
    driver::{device_warning, forked, is_loaded, is_out_of_memory, list, list_unasked, locate},
    engine::Engine,
    outer_product::outer_product,
    runtime::{is_ready, release_if_idle},
};
