//! The OpenCL engine as a [`Backend`].

use std::borrow::Cow;

#[cfg(not(feature = "opencl"))]
use super::absent::Engine;
use super::cost::DeviceGroup;
use super::device_info::DeviceInfo;
#[cfg(feature = "opencl")]
use super::engine::Engine;
use super::layout::{Config, Layout, Shape};
use crate::metric::Metric;
use crate::query::{Backend, Batch, DeviceRates, Job, SearchKind, Task, Unfinished, Work};
use crate::support::error::{Error, Result};
use crate::support::float::Real;

/// Whether there are kernels for a kind of search. Asking does not load OpenCL.
pub(crate) fn can_run(kind: SearchKind, metric: &Metric) -> bool {
    kind == SearchKind::Nearest && metric.is_euclidean()
}

/// Some devices, under one configuration.
pub(crate) struct DeviceBackend<'a> {
    engine: &'a Engine,
    config: Config,
    layouts: Vec<Layout>,
    group: DeviceGroup,
}

impl<'a> DeviceBackend<'a> {
    /// Fails if a search of this shape does not fit one of the `devices`, which are the config's.
    /// `rounds` replaces the cost model's guess at the buffer rounds.
    pub fn new(
        engine: &'a Engine,
        config: Config,
        shape: Shape,
        devices: &[(DeviceInfo, DeviceRates)],
        rounds: Option<f64>,
    ) -> Result<Self> {
        debug_assert!((devices.iter().map(|(info, _)| &info.id)).eq(&config.devices));
        let fit = |(info, _): &(_, _)| Layout::new(&config, shape, info, engine.fractions);
        let rates = devices.iter().map(|&(_, rates)| rates);
        Ok(Self {
            engine,
            layouts: devices.iter().map(fit).collect::<Result<_>>()?,
            config,
            group: DeviceGroup {
                kind: devices[0].0.kind,
                count: devices.len(),
                rates: rates.fold(devices[0].1, DeviceRates::slower),
                is_resident: engine.is_resident(),
                rounds,
            },
        })
    }

    /// The queries that the devices hold at once.
    pub fn capacity(&self) -> usize {
        let layouts = self.layouts.iter();
        layouts.map(|layout| layout.batch_capacity(1)).sum()
    }

    /// The layout with the most chunks.
    fn tightest(&self) -> &Layout {
        let tightest = self.layouts.iter().max_by_key(|layout| layout.chunks);
        tightest.expect("a config has a device")
    }
}

impl<T: Real> Backend<T> for DeviceBackend<'_> {
    fn name(&self) -> Cow<'static, str> {
        self.tightest().describe(&self.config.devices).into()
    }

    fn supports(&self, kind: SearchKind, metric: &Metric) -> Result<()> {
        let search = match kind {
            _ if can_run(kind, metric) => return Ok(()),
            SearchKind::Nearest => "a periodic box or a p other than 2",
            SearchKind::Other(name) => name,
        };
        Err(Error::Device(format!(
            "{}: only the CPU engine can do {search}; use the device \"cpu\" or \"auto\"",
            self.config.devices[0]
        )))
    }

    fn estimate(&self, job: &Job) -> Work {
        self.group.estimate(job, self.tightest())
    }

    fn run(&self, batch: &Batch<T>, task: Task<T>) -> Result<(), Unfinished> {
        match task {
            Task::Nearest(writer) => self.engine.nearest(batch, writer, &self.config),
            Task::Collect(_) => unreachable!("a collector does not run on a device"),
        }
    }
}
