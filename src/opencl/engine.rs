//! The entry point: fits a configuration to each device, and shares the batches among the devices.

use std::sync::Arc;

use super::batch_queue::{BatchQueue, Batching};
use super::cache::Cache;
use super::device_info::DeviceInfo;
use super::driver::forked;
use super::layout::{Config, Layout, MemoryFractions, Shape};
use super::nearest::search_batches;
use super::resident_index::ResidentIndex;
use super::runtime::Runtime;
use crate::query::Batch;
use crate::query::NearestWriter;
use crate::query::{DeviceId, Unfinished};
use crate::support::error::Result;
use crate::support::float::Real;
use crate::support::parallel;
use crate::support::stats::{Counter, LapTimer};
use crate::tree::KdTree;

/// The OpenCL side of one index. Making it touches no device.
pub(crate) struct Engine {
    pub fractions: MemoryFractions,
    residents: Cache<DeviceId, Arc<ResidentIndex>>,
}

impl Engine {
    pub fn new(fractions: MemoryFractions) -> Self {
        Self {
            fractions,
            residents: Cache::new(),
        }
    }

    /// The layout of the search on each device of `config`. This starts no device.
    pub(super) fn layouts<T: Real>(
        &self,
        config: &Config,
        tree: &KdTree<T>,
        k: usize,
    ) -> Result<Vec<Layout>> {
        let fit = |&id| {
            let info = DeviceInfo::of(id)?;
            info.check_float::<T>()?;
            Layout::new(config, Shape::of(tree, k), &info, self.fractions)
        };
        config.devices.iter().map(fit).collect()
    }

    pub(super) fn resident(&self, id: DeviceId) -> Result<Arc<ResidentIndex>> {
        (self.residents).get(id, || Ok(Arc::new(ResidentIndex::new(Runtime::start(id)?))))
    }

    /// Answers a Euclidean k-nearest search. It must not be called in a forked child.
    pub fn nearest<T: Real>(
        &self,
        batch: &Batch<T>,
        writer: &NearestWriter<T>,
        config: &Config,
    ) -> Result<(), Unfinished> {
        debug_assert!(!forked() && !config.devices.is_empty());
        debug_assert!(batch.context.metric.is_euclidean());
        let (total, mut timer) = (batch.len(), LapTimer::start());
        let unstarted = |error| Unfinished {
            error,
            queries: std::iter::once(0..total).collect(),
        };
        let layouts = (self.layouts(config, batch.context.tree, writer.k)).map_err(unstarted)?;
        if total == 0 {
            return Ok(());
        }
        let residents = config.devices.iter().map(|&id| self.resident(id));
        let residents: Vec<_> = residents.collect::<Result<_>>().map_err(unstarted)?;
        timer.lap(batch.context.stats, Counter::Setup);

        let batches = BatchQueue::new(
            total,
            Batching::new(total, &layouts, batch.context.threads.count()),
        );
        // Reserve a first batch for each device, so that a device with no work allocates nothing.
        let devices = residents.iter().zip(&layouts);
        let active: Vec<_> = devices.zip(std::iter::from_fn(|| batches.take())).collect();
        batch
            .context
            .stats
            .add(Counter::Workers, active.len() as u64);
        parallel::map(
            active.len(),
            active.into_iter(),
            |((resident, &layout), first)| {
                search_batches(resident, (batch, writer), layout, &batches, first);
            },
        );
        batches.outcome()
    }

    /// Whether an earlier call has left the tree on a device.
    pub fn is_resident(&self) -> bool {
        !forked() && !self.residents.values().is_empty()
    }

    pub fn release_query_memory(&self) {
        if !forked() {
            for resident in self.residents.values() {
                resident.release_query_memory();
            }
        }
    }
}
