//! What a search on devices needs from its caller, and what it tells in return.

use std::time::Duration;

use super::kernel_choice::KernelChoice;
use super::layout::Layout;
use crate::query::{Batch, DeviceId};
use crate::support::error::Result;

/// Answers a batch without a device.
pub(crate) type Host<'a, T> = &'a (dyn Fn(&Batch<T>) -> Result<()> + Sync);

/// How a search really ran, which may differ from its plan.
#[derive(Clone, Copy)]
pub(crate) struct Outcome {
    /// The layout with the most chunks.
    pub(super) layout: Layout,
    pub(super) kernel: KernelChoice,
    /// The queries that were left to the host.
    pub(super) on_host: usize,
    /// How long the devices searched, by the wall clock and without the transfers of the queries.
    pub searched: Duration,
}

impl Outcome {
    pub(super) fn planned(layouts: &[Layout]) -> Self {
        let tightest = layouts.iter().max_by_key(|layout| layout.chunks);
        Self {
            layout: *tightest.expect("a config has a device"),
            kernel: KernelChoice::Auto,
            on_host: 0,
            searched: Duration::ZERO,
        }
    }

    pub(super) fn describe(&self, devices: &[DeviceId]) -> String {
        let mut text = self.layout.describe(devices);
        if matches!(
            self.kernel,
            KernelChoice::SubGroup | KernelChoice::WorkGroup
        ) {
            text += &format!(", {} kernel", self.kernel);
        }
        if self.on_host > 0 {
            text += &format!(
                "; the device flushes subnormals, so the CPU answered {}",
                self.on_host
            );
        }
        text
    }
}
