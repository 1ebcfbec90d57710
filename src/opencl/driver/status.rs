//! How calls to the driver fail.

use opencl3::error_codes::error_text;

use crate::query::DeviceId;
use crate::support::error::Error;

/// What an OpenCL call returns: a value or an error code.
pub(super) type Status<T> = Result<T, i32>;

pub(super) fn failure(id: DeviceId, action: &str, code: i32) -> Error {
    let name = error_text(code);
    Error::Device(format!("{id}: could not {action}: {name} ({code})"))
}

/// The kinds of call that can fail on a working device. Tests inject a failure into each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::opencl) enum DriverCall {
    Allocation,
    Compilation,
    Launch,
    Transfer,
}
