//! Serializes calls to the drivers that are not thread-safe, although OpenCL requires them to be.

use std::sync::{Mutex, PoisonError};

use crate::opencl::device_info::{DeviceInfo, DeviceKind};

/// The locking that a driver needs. Every call that creates, uses or releases an object goes
/// through it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum DriverLock {
    None,
    /// One call at a time. Oclgrind keeps its commands in global maps with no lock.
    EveryCall,
    /// One kernel at a time. PoCL 3.1 miscounts a kernel's users, and aborts, if two launches of
    /// different sizes overlap. The lock is global, because its CPU devices share that count. They
    /// also share the cores, so little is lost.
    EveryKernel,
}

impl DriverLock {
    pub fn of(info: &DeviceInfo) -> Self {
        match (info.platform.as_str(), info.kind) {
            ("Oclgrind", _) => Self::EveryCall,
            ("Portable Computing Language", DeviceKind::Cpu) => Self::EveryKernel,
            _ => Self::None,
        }
    }

    /// Makes one call to the driver. The lock is not reentrant, so `call` must not take it again,
    /// as dropping a `Handle` would.
    pub fn call<R>(self, call: impl FnOnce() -> R) -> R {
        static CALLS: Mutex<()> = Mutex::new(());
        let lock = || CALLS.lock().unwrap_or_else(PoisonError::into_inner);
        let _guard = (self == Self::EveryCall).then(lock);
        call()
    }

    /// Calls `start`. If kernels must not overlap, it also calls `finish`, and blocks other
    /// launches until that returns.
    pub fn launch<R>(self, start: impl FnOnce() -> R, finish: impl FnOnce()) -> R {
        static KERNELS: Mutex<()> = Mutex::new(());
        if self != Self::EveryKernel {
            return start();
        }
        let _guard = KERNELS.lock().unwrap_or_else(PoisonError::into_inner);
        let started = start();
        finish();
        started
    }
}
