//! Lists the backends that could run a k-nearest job, each with its estimate.

use super::cost::Settings;
use super::pricing::price;
use super::settings::{CostSettings, imagined_gpu};
use super::table::{Candidate, Plan};
use crate::cpu::CpuBackend;
use crate::opencl::{self, Config, DeviceBackend, DeviceInfo, Shape};
use crate::query::{Backend, DeviceRates, Job, Schedule};
use crate::support::error::Result;
use crate::support::float::Real;

/// What the caller has fixed. The planner chooses the rest.
#[derive(Clone, Copy, Default)]
pub(crate) struct Constraints {
    pub schedule: Schedule,
    /// 0 leaves it open.
    pub top_depth: usize,
    pub min_chunks: usize,
    pub low_memory: bool,
}

impl Constraints {
    pub(super) fn config(&self, devices: &[(DeviceInfo, DeviceRates)]) -> Config {
        Config {
            devices: devices.iter().map(|(info, _)| info.id).collect(),
            schedule: self.schedule,
            is_schedule_forced: self.schedule != Schedule::Auto,
            top_depth: self.top_depth,
            chunks: self.min_chunks,
            is_optional: false,
        }
    }
}

pub(super) struct Candidates<'a, T> {
    job: Job,
    host: Settings,
    constraints: Constraints,
    /// Whether the scan is considered when the schedule is open.
    may_scan: bool,
    backends: Vec<Box<dyn Backend<T> + 'a>>,
    estimates: Vec<Candidate>,
}

impl<'a, T: Real> Candidates<'a, T> {
    pub fn new(job: Job, host: Settings, constraints: Constraints, may_scan: bool) -> Self {
        Self {
            job: Job {
                threads: host.local.threads,
                ..job
            },
            host,
            constraints,
            may_scan,
            backends: vec![],
            estimates: vec![],
        }
    }

    pub fn choose(mut self) -> Result<(Plan, Box<dyn Backend<T> + 'a>)> {
        let plan = Plan::choose(self.estimates, self.job.pruning, |one| one.local_memory)?;
        let backend = self.backends.swap_remove(plan.choice());
        Ok((plan, backend))
    }

    /// The time of the fastest that fits.
    pub fn seconds(&self) -> f64 {
        let fitting = self.estimates.iter().filter(|one| one.estimate.fits);
        let seconds = fitting.map(|one| one.estimate.seconds());
        seconds.fold(f64::INFINITY, f64::min)
    }

    pub fn add_cpu<B: Backend<T> + 'a>(&mut self, backend: impl Fn(CpuBackend) -> B) -> Result<()> {
        (self.schedules()).try_for_each(|schedule| self.add(backend(CpuBackend(schedule))))
    }

    /// Adds the ways in which these devices could share the job. If it fits them in none, that is an
    /// error, unless they are optional.
    pub fn add_devices(
        &mut self,
        engine: &'a opencl::Engine,
        devices: &[(DeviceInfo, DeviceRates)],
        settings: &CostSettings,
        is_optional: bool,
    ) -> Result<()> {
        let shape = Shape {
            skipped: 0,
            points: self.job.points as usize,
            columns: self.job.columns as usize,
            float_bytes: self.job.float_bytes.ceil() as usize,
            k: self.job.k as usize,
            is_radius: false,
        };
        let (before, mut first_error) = (self.backends.len(), None);
        for schedule in self.schedules() {
            for top_depth in self.depths(schedule, shape) {
                let config = Config {
                    schedule,
                    top_depth,
                    is_optional,
                    ..self.constraints.config(devices)
                };
                let (host, rounds) = (CpuBackend(Schedule::Buffered), settings.loop_trips);
                match DeviceBackend::new(engine, host, config, shape, devices, rounds) {
                    Ok(backend) => self.add(backend)?,
                    Err(error) => _ = first_error.get_or_insert(error),
                }
            }
        }
        match first_error {
            Some(error) if self.backends.len() == before && !is_optional => Err(error),
            _ => Ok(()),
        }
    }

    pub fn add_imagined_gpu(
        &mut self,
        engine: &'a opencl::Engine,
        settings: &CostSettings,
    ) -> Result<()> {
        let (info, before) = (imagined_gpu(), self.estimates.len());
        let device = settings.on_device(&info, opencl::typical_rates(&info));
        self.add_devices(engine, &[device], settings, true)?;
        for candidate in &mut self.estimates[before..] {
            candidate.name = candidate.name.replacen(&info.id.to_string(), "gpu", 1);
        }
        Ok(())
    }

    fn add(&mut self, backend: impl Backend<T> + 'a) -> Result<()> {
        let estimate = price(&backend.estimate(&self.job), &self.host)?;
        let name = backend.name().into_owned();
        self.estimates.push(Candidate { name, estimate });
        self.backends.push(Box::new(backend));
        Ok(())
    }

    fn schedules(&self) -> impl Iterator<Item = Schedule> + use<T> {
        let (forced, may_scan) = (self.constraints.schedule, self.may_scan);
        let all = [Schedule::Buffered, Schedule::Direct, Schedule::Scan];
        all.into_iter().filter(move |&schedule| match forced {
            Schedule::Auto => may_scan || schedule != Schedule::Scan,
            _ => schedule == forced,
        })
    }

    /// The caller's depth of the top tree, or else the deepest and up to two shallower ones.
    fn depths(&self, schedule: Schedule, shape: Shape) -> impl Iterator<Item = usize> + use<T> {
        let is_open = schedule == Schedule::Buffered && self.constraints.top_depth == 0;
        let deepest = shape.node_depth().min(shape.order_depth());
        let steps = [3, 6].into_iter();
        let shallower = steps.filter(move |&less| is_open && less < deepest);
        std::iter::once(self.constraints.top_depth).chain(shallower.map(move |less| deepest - less))
    }
}
