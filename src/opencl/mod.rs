//! The OpenCL engine. `docs/opencl.md` describes it, and says what each file does.

mod batch_queue;
mod cache;
mod driver;
mod engine;
mod kernels;
mod launch_sizer;
mod layout;
mod nearest;
mod outer_product;
mod resident_index;
mod resident_tree;
mod runtime;
mod stream;
#[cfg(test)]
mod tests;

pub(crate) use batch_queue::Unfinished;
pub(crate) use cache::Cache;
pub(crate) use driver::{
    DeviceInfo, DeviceKind, Missing, any_device, forked, is_loaded, list, locate,
};
pub(crate) use engine::Engine;
pub(crate) use layout::{Config, Layout, MemoryFractions, Shape};
pub(crate) use outer_product::outer_product;
