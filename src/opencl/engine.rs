//! Runs a plan: fits it to each device, and lets the devices share the slabs.

use std::sync::Arc;

use super::batch::{Batch, Cut, Unfinished};
use super::devices::{Facts, forked};
use super::layout::{Allowance, Layout, Plan, Shape};
use super::runtime::{Cache, Runtime};
use super::tenancy::Tenancy;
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
    allowance: Allowance,
    tenancies: Cache<DeviceId, Arc<Tenancy>>,
}

impl Engine {
    pub fn new(allowance: Allowance) -> Self {
        Self {
            allowance,
            tenancies: Cache::new(),
        }
    }

    /// The plan as each of its devices would run it. This starts no device.
    pub fn layouts<T: Real>(&self, plan: &Plan, tree: &Tree<T>, k: usize) -> Result<Vec<Layout>> {
        let fit = |&id| {
            let facts = Facts::of(id)?;
            facts.check_float::<T>()?;
            Layout::new(plan, Shape::of(tree, k), &facts, self.allowance)
        };
        plan.devices.iter().map(fit).collect()
    }

    pub(super) fn tenancy(&self, id: DeviceId) -> Result<Arc<Tenancy>> {
        (self.tenancies).get(id, || Ok(Arc::new(Tenancy::new(Runtime::start(id)?))))
    }

    /// Answers a Euclidean search, and returns the layout on the plan's first device. The caller
    /// makes sure that the process has not forked.
    pub fn nearest<T: Real>(
        &self,
        search: &Search<T>,
        answers: &Answers<T>,
        plan: &Plan,
    ) -> std::result::Result<Layout, Unfinished> {
        let (all, mut timer) = (search.queries.rows, LapTimer::start());
        let unstarted = |error| Unfinished {
            error,
            queries: std::iter::once(0..all).collect(),
        };
        let layouts = (self.layouts(plan, search.tree, answers.k)).map_err(unstarted)?;
        if all == 0 {
            return Ok(layouts[0]);
        }
        let tenancies = plan.devices.iter().map(|&id| self.tenancy(id));
        let tenancies: Vec<_> = tenancies.collect::<Result<_>>().map_err(unstarted)?;
        timer.lap(search.stats, Counter::Setup);

        let batch = Batch::new(all, Cut::new(all, &layouts, search.threads.count()));
        // A device that would get no slab is left alone.
        let devices = tenancies.iter().zip(&layouts);
        let dealt: Vec<_> = devices.zip(std::iter::from_fn(|| batch.take())).collect();
        search.stats.add(Counter::Workers, dealt.len() as u64);
        parallel::map(
            dealt.len(),
            dealt.into_iter(),
            |((tenancy, &layout), first)| {
                tenancy.serve((search, answers), layout, &batch, first);
            },
        );
        batch.outcome().map(|()| layouts[0])
    }

    pub fn release_query_memory(&self) {
        if !forked() {
            for tenancy in self.tenancies.values() {
                tenancy.release_query_memory();
            }
        }
    }
}
