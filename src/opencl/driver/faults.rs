//! For tests: makes one driver call fail, and measures the device memory in use.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use super::status::DriverCall;

#[derive(Default)]
pub(in crate::opencl) struct Faults {
    /// The kind of call to fail, and how many such calls succeed first.
    injected: Mutex<Option<(DriverCall, usize)>>,
    held: AtomicUsize,
    peak: AtomicUsize,
}

impl Faults {
    pub fn inject(&self, kind: DriverCall, after: usize) {
        *self.injected.lock().unwrap() = Some((kind, after));
    }

    /// Cancels the injected fault, and returns whether it had already made a call fail.
    pub fn was_triggered(&self) -> bool {
        self.injected.lock().unwrap().take().is_none()
    }

    pub fn held_bytes(&self) -> usize {
        self.held.load(SeqCst)
    }

    pub fn peak_bytes(&self) -> usize {
        self.peak.load(SeqCst)
    }

    pub(super) fn should_fail(&self, kind: DriverCall) -> bool {
        let mut injected = self.injected.lock().unwrap();
        let Some((_, after)) = injected.filter(|&(failing, _)| failing == kind) else {
            return false;
        };
        *injected = after.checked_sub(1).map(|after| (kind, after));
        after == 0
    }

    pub(super) fn track(self: &Arc<Self>, bytes: usize) -> TrackedBytes {
        let held = self.held.fetch_add(bytes, SeqCst) + bytes;
        self.peak.fetch_max(held, SeqCst);
        TrackedBytes(self.clone(), bytes)
    }
}

/// Counts as allocated until it is dropped.
pub(super) struct TrackedBytes(Arc<Faults>, usize);

impl Drop for TrackedBytes {
    fn drop(&mut self) {
        self.0.held.fetch_sub(self.1, SeqCst);
    }
}
