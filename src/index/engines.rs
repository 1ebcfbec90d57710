//! Decides which engine answers, and calls it.

use std::fmt;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::answers::Answers;
use crate::cpu;
use crate::error::{Error, Result};
use crate::float::Real;
use crate::opencl::{self, DeviceInfo, Layout, MemoryFractions, Unfinished};
use crate::options::{self, Device, DeviceId, Options, Schedule};
use crate::parallel::Threads;
use crate::plan::{Overrides, Plan, Planner, Route, Wishes};
use crate::search::Search;
use crate::simd::Token;
use crate::stats::{Counter, LapTimer, Stats};
use crate::tree::Tree;

pub(crate) struct Engines<T> {
    /// Whether the library may choose a device, and leave it again if it fails.
    automatic: bool,
    /// The devices that the caller named.
    named: Vec<DeviceInfo>,
    wishes: Wishes,
    pub(crate) opencl: opencl::Engine,
    has_used_a_device: AtomicBool,
    float: PhantomData<T>,
}

/// What answered a query.
pub(crate) enum Choice {
    Cpu(Schedule),
    /// The layout is that of the first device.
    OpenCl(Vec<DeviceId>, Layout),
    /// The CPU finished what a device left, after this error.
    Rescued(Schedule, Error),
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu(schedule) => write!(f, "cpu, {schedule}"),
            Self::Rescued(schedule, error) => write!(f, "cpu, {schedule}, after {error}"),
            Self::OpenCl(devices, layout) => write!(
                f,
                "{} in {} bytes",
                layout.describe(devices),
                layout.point_bytes
            ),
        }
    }
}

impl<T: Real> Engines<T> {
    /// Looks for named devices. It loads no OpenCL otherwise.
    pub fn new(options: &Options) -> Result<Self> {
        let schedule = options::or_variable(options.schedule, options::SCHEDULE_VARIABLE)?;
        if schedule == Some(Schedule::Direct) && options.chunks > 1 {
            let (name, chunks) = ("the number of chunks", options.chunks);
            return Err(Error::argument(name, "1 with the direct schedule", chunks));
        }
        let device = options::device_or_default(options.device.clone())?;
        let mut named = vec![];
        if device != Device::Auto {
            for id in opencl::locate(&device)? {
                let facts = DeviceInfo::of(id)?;
                facts.check_float::<T>()?;
                named.push(facts);
            }
        }
        let allowance = MemoryFractions {
            points: options.point_memory,
            queries: options.query_memory,
        };
        Ok(Self {
            automatic: device == Device::Auto,
            named,
            wishes: Wishes {
                schedule: schedule.unwrap_or_default(),
                top_depth: options.tree_depth,
                least_chunks: options.chunks,
                allowance,
            },
            opencl: opencl::Engine::new(allowance),
            has_used_a_device: AtomicBool::new(false),
            float: PhantomData,
        })
    }

    /// The named devices, which a forked child has lost.
    fn named(&self) -> &[DeviceInfo] {
        match self.named.is_empty() || opencl::forked() {
            true => &[],
            false => &self.named,
        }
    }

    /// Answers one slab of a call that has `total` queries. `history` is the index's counters.
    pub fn nearest(
        &self,
        search: &Search<T>,
        answers: &Answers<T>,
        total: usize,
        history: &Stats,
    ) -> Result<Choice> {
        let is_settled = !self.automatic && self.wishes.schedule != Schedule::Auto;
        if self.named().is_empty() && (is_settled || cpu::is_small(search, answers.k)) {
            return on_cpu(search, answers, self.wishes.schedule).map(Choice::Cpu);
        }
        let mut timer = LapTimer::start();
        let search = &Search {
            threads: Threads(search.threads.count()),
            ..*search
        };
        let plan = self.plan(search, answers.k, total, history, None)?;
        timer.lap(search.stats, Counter::Setup);
        match &plan.chosen().route {
            Route::Cpu(schedule) => on_cpu(search, answers, *schedule).map(Choice::Cpu),
            Route::OpenCl(plan) => self.on_devices(search, answers, plan),
            Route::Cluster => unreachable!("an index plans for one machine"),
        }
    }

    pub fn plan(
        &self,
        search: &Search<T>,
        k: usize,
        total: usize,
        history: &Stats,
        explaining: Option<Overrides>,
    ) -> Result<Plan> {
        if !search.is_euclidean() {
            self.cpu_only("a periodic box or a p other than 2")?;
        }
        let planner = Planner {
            wishes: self.wishes,
            named: self.named(),
            may_look: self.automatic && self.named.is_empty(),
            is_loaded: self.has_used_a_device.load(Relaxed),
            spent: history.get(Counter::Execution) as f64 * 1e-9,
            explaining,
        };
        planner.plan(search, k, total)
    }

    fn on_devices(
        &self,
        search: &Search<T>,
        answers: &Answers<T>,
        plan: &opencl::Config,
    ) -> Result<Choice> {
        match self.opencl.nearest(search, answers, plan) {
            Ok(layout) => {
                self.has_used_a_device.store(true, Relaxed);
                Ok(Choice::OpenCl(plan.devices.clone(), layout))
            }
            Err(Unfinished {
                error: error @ Error::Device(_),
                queries,
            }) if self.automatic => {
                let mut schedule = self.wishes.schedule;
                for left in queries {
                    schedule = on_cpu(
                        &search.band(left.start, left.len()),
                        answers,
                        self.wishes.schedule,
                    )?;
                }
                Ok(Choice::Rescued(schedule, error))
            }
            Err(unfinished) => Err(unfinished.error),
        }
    }

    /// The schedule for a `job` that only the CPU engine can do. A named device refuses it.
    pub fn cpu_only(&self, job: &str) -> Result<Schedule> {
        match self.named().first() {
            None => Ok(self.wishes.schedule),
            Some(DeviceInfo { id, .. }) => Err(Error::Device(format!(
                "{id}: only the CPU engine can do {job}; use the device \"cpu\" or \"auto\""
            ))),
        }
    }

    pub fn describe(&self, token: Token, threads: Threads) -> String {
        let device =
            |facts: &DeviceInfo| format!("{} ({}, {})", facts.id, facts.name, facts.platform);
        let devices: Vec<_> = self.named().iter().map(device).collect();
        match devices.is_empty() {
            true => format!("cpu, {}, {} threads", token.set(), threads.count()),
            false => devices.join(", "),
        }
    }

    /// The queries that one pass holds. Under the automatic choice any number is served as well.
    pub fn queries_per_pass(&self, tree: &Tree<T>, k: usize) -> Result<usize> {
        if self.named().is_empty() {
            return Ok(cpu::SLAB);
        }
        let plan = opencl::Config {
            devices: self.named().iter().map(|facts| facts.id).collect(),
            schedule: self.wishes.schedule,
            top_depth: self.wishes.top_depth,
            chunks: self.wishes.least_chunks,
        };
        let layouts = self.opencl.layouts(&plan, tree, k)?;
        Ok(layouts.iter().map(|layout| layout.batch_capacity(1)).sum())
    }

    pub fn release_query_memory(&self) {
        self.opencl.release_query_memory();
    }
}

#[cfg(test)]
impl<T> Engines<T> {
    /// Treats the named devices as chosen ones, which a machine without a GPU never has.
    pub fn pretend_automatic(&mut self) {
        self.automatic = true;
    }
}

fn on_cpu<T: Real>(
    search: &Search<T>,
    answers: &Answers<T>,
    schedule: Schedule,
) -> Result<Schedule> {
    let schedule = match schedule {
        Schedule::Auto => cpu::unplanned_schedule(search),
        given => given,
    };
    cpu::nearest(search, answers, schedule).map(|()| schedule)
}
