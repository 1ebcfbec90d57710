//! How calls to the driver fail.

use opencl3::error_codes::{
    CL_INVALID_BUFFER_SIZE, CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY,
    CL_OUT_OF_RESOURCES, error_text,
};

use crate::query::DeviceId;
use crate::support::error::Error;

/// What an OpenCL call returns: a value or an error code.
pub(super) type Status<T> = Result<T, i32>;

/// Ends the message of an error that a smaller search may avoid.
const OUT_OF_MEMORY: &str = "; the device may be out of memory";

pub(super) fn failure(id: DeviceId, action: &str, code: i32) -> Error {
    // A driver may put off an allocation until the buffer is used, so any call can report this.
    let is_refusal = matches!(
        code,
        CL_MEM_OBJECT_ALLOCATION_FAILURE
            | CL_OUT_OF_RESOURCES
            | CL_OUT_OF_HOST_MEMORY
            | CL_INVALID_BUFFER_SIZE
    );
    described(
        id,
        action,
        code,
        if is_refusal { OUT_OF_MEMORY } else { "" },
    )
}

/// The error after which a context has stopped working.
pub(super) fn loss(id: DeviceId, action: &str, code: i32) -> Error {
    let cause = "; the device no longer responds, so the next call starts it afresh";
    described(id, action, code, cause)
}

fn described(id: DeviceId, action: &str, code: i32, cause: &str) -> Error {
    let name = error_text(code);
    Error::Device(format!("{id}: could not {action}: {name} ({code}){cause}"))
}

pub(crate) fn is_out_of_memory(error: &Error) -> bool {
    matches!(error, Error::Device(text) if text.ends_with(OUT_OF_MEMORY))
}

pub(in crate::opencl) fn is_refusal_by(id: DeviceId, error: &Error) -> bool {
    let is_its_own = matches!(error, Error::Device(text) if text.starts_with(&format!("{id}:")));
    is_its_own && is_out_of_memory(error)
}

/// The kinds of call that can fail on a working device. Tests inject a failure into each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::opencl) enum DriverCall {
    Allocation,
    Compilation,
    Launch,
    Transfer,
}
