//! The entry point: fits a configuration to each device, and shares the batches among the devices.

use std::sync::Arc;

use super::batch_queue::{BatchQueue, Batching, Unfinished};
use super::cache::Cache;
use super::driver::{DeviceInfo, forked};
use super::layout::{Config, Layout, MemoryFractions, Shape};
use super::nearest::search_batches;
use super::resident_index::ResidentIndex;
use super::runtime::Runtime;
use crate::answers::Answers;
use crate::error::Result;
use crate::float::Real;
use crate::options::DeviceId;
use crate::parallel;
use crate::search::Search;
use crate::stats::{Counter, LapTimer};
use crate::tree::Tree;

/// The OpenCL side of one index. Making it touches no device.
pub(crate) struct Engine {
    fractions: MemoryFractions,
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
    pub fn layouts<T: Real>(
        &self,
        config: &Config,
        tree: &Tree<T>,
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

    /// Answers a Euclidean k-nearest search, and returns the layout on the first device. It must
    /// not be called in a forked child.
    pub fn nearest<T: Real>(
        &self,
        search: &Search<T>,
        answers: &Answers<T>,
        config: &Config,
    ) -> std::result::Result<Layout, Unfinished> {
        debug_assert!(!forked() && !config.devices.is_empty());
        debug_assert!(search.is_euclidean());
        let (total, mut timer) = (search.queries.rows, LapTimer::start());
        let unstarted = |error| Unfinished {
            error,
            queries: std::iter::once(0..total).collect(),
        };
        let layouts = (self.layouts(config, search.tree, answers.k)).map_err(unstarted)?;
        if total == 0 {
            return Ok(layouts[0]);
        }
        let residents = config.devices.iter().map(|&id| self.resident(id));
        let residents: Vec<_> = residents.collect::<Result<_>>().map_err(unstarted)?;
        timer.lap(search.stats, Counter::Setup);

        let batches = BatchQueue::new(
            total,
            Batching::new(total, &layouts, search.threads.count()),
        );
        // Reserve a first batch for each device, so that a device with no work allocates nothing.
        let devices = residents.iter().zip(&layouts);
        let active: Vec<_> = devices.zip(std::iter::from_fn(|| batches.take())).collect();
        search.stats.add(Counter::Workers, active.len() as u64);
        parallel::map(
            active.len(),
            active.into_iter(),
            |((resident, &layout), first)| {
                search_batches(resident, (search, answers), layout, &batches, first);
            },
        );
        batches.outcome().map(|()| layouts[0])
    }

    pub fn release_query_memory(&self) {
        if !forked() {
            for resident in self.residents.values() {
                resident.release_query_memory();
            }
        }
    }
}
