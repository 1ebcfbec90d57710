//! The OpenCL engine as a [`Backend`].

use std::borrow::Cow;
use std::cell::Cell;

#[cfg(not(feature = "opencl"))]
use super::absent::Engine;
use super::cost::DeviceGroup;
use super::device_info::DeviceInfo;
#[cfg(feature = "opencl")]
use super::engine::Engine;
use super::layout::{Config, Layout, Shape};
use super::outcome::Outcome;
use crate::metric::{Formula, Metric};
use crate::query::{Backend, Batch, DeviceRates, Job, SearchKind, Task, Unfinished, Work};
use crate::support::error::Result;
use crate::support::float::Real;

/// What there are no kernels for, if there are none for a search. Asking does not load OpenCL.
pub(crate) fn lacks(kind: SearchKind, metric: &Metric) -> Option<&'static str> {
    match (kind, metric.formula()) {
        (SearchKind::Other(name), _) => Some(name),
        (_, Formula::Power(_)) => Some("a p other than 1, 2 and infinity"),
        _ if metric.ruler().frame.is_scaled() => Some("keys beyond the float type's range"),
        _ => None,
    }
}

/// Some devices, under one configuration. `H` is the backend for queries that they would get wrong.
pub(crate) struct DeviceBackend<'a, H> {
    host: H,
    engine: &'a Engine,
    config: Config,
    layouts: Vec<Layout>,
    group: DeviceGroup,
    /// The plan, and after a run what became of it.
    outcome: Cell<Outcome>,
}

impl<'a, H> DeviceBackend<'a, H> {
    /// Fails if a search of this shape does not fit one of the `devices`, which are the config's.
    /// `rounds` replaces the cost model's guess at the buffer rounds.
    pub fn new(
        engine: &'a Engine,
        host: H,
        config: Config,
        shape: Shape,
        devices: &[(DeviceInfo, DeviceRates)],
        rounds: Option<f64>,
    ) -> Result<Self> {
        debug_assert!((devices.iter().map(|(info, _)| &info.id)).eq(&config.devices));
        let fit = |(info, _): &(_, _)| Layout::new(&config, shape, info, engine.fractions);
        let rates = devices.iter().map(|&(_, rates)| rates);
        let layouts: Vec<_> = devices.iter().map(fit).collect::<Result<_>>()?;
        Ok(Self {
            host,
            engine,
            outcome: Cell::new(Outcome::planned(&layouts)),
            layouts,
            config,
            group: DeviceGroup {
                kind: devices[0].0.kind,
                count: devices.len(),
                rates: rates.fold(devices[0].1, DeviceRates::slower),
                items_that_fill: devices.iter().map(|(info, _)| info.items_that_fill()).sum(),
                lanes: engine.kernel.lanes(&devices[0].0, shape.k),
                is_resident: devices.iter().all(|(info, _)| engine.is_resident(info.id)),
                rounds,
            },
        })
    }

    /// The queries that the devices hold at once.
    pub fn capacity(&self) -> usize {
        let layouts = self.layouts.iter();
        layouts.map(|layout| layout.batch_capacity(1)).sum()
    }
}

impl<T: Real, H: Backend<T> + Sync> Backend<T> for DeviceBackend<'_, H> {
    fn name(&self) -> Cow<'static, str> {
        self.outcome.get().describe(&self.config.devices).into()
    }

    fn estimate(&self, job: &Job) -> Work {
        self.group.estimate(job, &self.outcome.get().layout)
    }

    fn run(&self, batch: &Batch<T>, task: Task<T>) -> Result<(), Unfinished> {
        let host = &self.host;
        let on_host = |batch: &Batch<T>| host.run(batch, task).map_err(|left| left.error);
        (self.outcome).set(self.engine.run(batch, task, &self.config, &on_host)?);
        Ok(())
    }
}
