//! Keeps threads apart in a driver that cannot bear them.

use std::sync::{Mutex, PoisonError};

use crate::opencl::devices::Facts;

/// The way into a driver, for every call that creates, drives or releases an object.
#[derive(Clone, Copy)]
pub(super) struct Gate {
    one_at_a_time: bool,
}

impl Gate {
    pub fn of(facts: &Facts) -> Self {
        // OpenCL promises thread safety, but Oclgrind keeps its commands in global maps with no lock.
        let one_at_a_time = facts.platform == "Oclgrind";
        Self { one_at_a_time }
    }

    /// `call` must not pass again, so it must not drop a `Handle`.
    pub fn pass<R>(self, call: impl FnOnce() -> R) -> R {
        static TURN: Mutex<()> = Mutex::new(());
        let wait = || TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let _turn = self.one_at_a_time.then(wait);
        call()
    }
}
