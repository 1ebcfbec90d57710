//! The OpenCL engine.

mod devices;

pub(crate) use devices::{Missing, any_device, locate};
