//! Keeps threads apart in the drivers that cannot bear them, although OpenCL promises otherwise.

use std::sync::{Mutex, PoisonError};

use crate::opencl::devices::{Facts, Kind};

/// The way into a driver, for every call that creates, drives or releases an object.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Gate {
    Open,
    /// Oclgrind keeps its commands in global maps with no lock.
    OneCall,
    /// PoCL 3.1 miscounts a kernel's users, and aborts, if two launches of different sizes overlap.
    /// Its devices on the processor share that count, and share the cores anyway.
    OneKernel,
}

impl Gate {
    pub fn of(facts: &Facts) -> Self {
        match (facts.platform.as_str(), facts.kind) {
            ("Oclgrind", _) => Self::OneCall,
            ("Portable Computing Language", Kind::Cpu) => Self::OneKernel,
            _ => Self::Open,
        }
    }

    /// `call` must not pass again, so it must not drop a `Handle`.
    pub fn pass<R>(self, call: impl FnOnce() -> R) -> R {
        static TURN: Mutex<()> = Mutex::new(());
        let wait = || TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let _turn = (self == Self::OneCall).then(wait);
        call()
    }

    /// Calls `start`. Where kernels must not overlap, it holds others back until `finish` returns.
    pub fn launch<R>(self, start: impl FnOnce() -> R, finish: impl FnOnce()) -> R {
        static TURN: Mutex<()> = Mutex::new(());
        if self != Self::OneKernel {
            return start();
        }
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let started = start();
        finish();
        started
    }
}
