//! For tests: makes one step fail, and measures the device memory in use.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use super::Step;

#[derive(Default)]
pub(crate) struct Faults {
    /// The step to fail, after this many of its kind have passed.
    planned: Mutex<Option<(Step, usize)>>,
    held: AtomicUsize,
    peak: AtomicUsize,
}

impl Faults {
    pub fn plan(&self, step: Step, after: usize) {
        *self.planned.lock().unwrap() = Some((step, after));
    }

    /// Withdraws the planned fault, and tells whether it has struck.
    pub fn struck(&self) -> bool {
        self.planned.lock().unwrap().take().is_none()
    }

    pub fn held_bytes(&self) -> usize {
        self.held.load(SeqCst)
    }

    pub fn peak_bytes(&self) -> usize {
        self.peak.load(SeqCst)
    }

    pub(super) fn strikes(&self, step: Step) -> bool {
        let mut planned = self.planned.lock().unwrap();
        let Some((_, after)) = planned.filter(|&(kind, _)| kind == step) else {
            return false;
        };
        *planned = after.checked_sub(1).map(|after| (step, after));
        after == 0
    }

    pub(super) fn hold(self: &Arc<Self>, bytes: usize) -> Held {
        let held = self.held.fetch_add(bytes, SeqCst) + bytes;
        self.peak.fetch_max(held, SeqCst);
        Held(self.clone(), bytes)
    }
}

pub(super) struct Held(Arc<Faults>, usize);

impl Drop for Held {
    fn drop(&mut self) {
        self.0.held.fetch_sub(self.1, SeqCst);
    }
}
