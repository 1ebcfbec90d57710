//! A thin wrapper over opencl3. Every call to OpenCL is made here.
//!
//! It uses opencl3's plain functions, because that crate's own types panic when a release fails.
//! A transfer ends within the call that starts it, so the driver never keeps a pointer to host memory.
#![allow(unsafe_code)]

mod arguments;
mod connection;
mod context;
mod devices;
mod event;
#[cfg(test)]
mod faults;
mod handle;
mod lock;
mod platforms;
mod program;
mod properties;
mod queue;
#[cfg(unix)]
mod signals;
mod status;
mod system;

/// Windows has no signal handlers that a driver could replace.
#[cfg(not(unix))]
mod signals {
    pub fn keeping_handlers<R>(call: impl FnOnce() -> R) -> R {
        call()
    }
}

#[cfg(test)]
pub(super) use arguments::ParameterKind;
pub(super) use arguments::{Argument, Arguments, KernelArguments};
pub(super) use connection::{Buffer, Connection};
pub(super) use context::ClContext;
pub(crate) use devices::{device_warning, forked, is_loaded, list, list_unasked, locate};
#[cfg(test)]
pub(super) use faults::Faults;
pub(super) use program::ClProgram;
pub(super) use queue::{Pinned, Queue, Read};
pub(crate) use status::is_out_of_memory;
pub(super) use status::{DriverCall, is_refusal_by};
pub(super) use system::remember_this_process;
