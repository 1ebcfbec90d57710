//! Decides which engine answers, and calls it.

use std::fmt;
use std::marker::PhantomData;

use crate::answers::Answers;
use crate::cpu;
use crate::error::{Error, Result};
use crate::float::Real;
use crate::opencl::{self, Allowance, Facts, Kind, Layout, Plan, Unfinished};
use crate::options::{self, Device, DeviceId, Options, Schedule};
use crate::parallel::Threads;
use crate::search::Search;
use crate::simd::Token;
use crate::tree::Tree;

/// Fewer queries do not repay the start of a GPU, and are too few to fill its buffers.
const LARGE_BATCH: usize = 100_000;
/// With fewer columns a query visits too few top leaves for regrouping to pay.
const BUFFERED_COLUMNS: usize = 6;

pub(crate) struct Engines<T> {
    /// Whether the library may choose a device, and leave it again if it fails.
    automatic: bool,
    /// The devices that the caller named.
    named: Vec<Facts>,
    schedule: Schedule,
    top_depth: usize,
    chunks: usize,
    pub(crate) opencl: opencl::Engine,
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
            Self::OpenCl(devices, layout) => {
                let devices: Vec<_> = devices.iter().map(DeviceId::to_string).collect();
                write!(f, "{}, {}", devices.join(","), layout.schedule)?;
                if layout.schedule == Schedule::Buffered {
                    write!(f, ", top depth {}", layout.top_depth)?;
                }
                let (chunks, bytes) = (layout.chunks, layout.point_bytes);
                let plural = if chunks == 1 { "" } else { "s" };
                write!(f, ", {chunks} chunk{plural} in {bytes} bytes")
            }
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
                let facts = Facts::of(id)?;
                facts.check_float::<T>()?;
                named.push(facts);
            }
        }
        Ok(Self {
            automatic: device == Device::Auto,
            named,
            schedule: schedule.unwrap_or_default(),
            top_depth: options.tree_depth,
            chunks: options.chunks,
            opencl: opencl::Engine::new(Allowance {
                points: options.point_memory,
                queries: options.query_memory,
            }),
            float: PhantomData,
        })
    }

    /// The named devices, which a forked child has lost.
    fn named(&self) -> &[Facts] {
        match self.named.is_empty() || opencl::forked() {
            true => &[],
            false => &self.named,
        }
    }

    /// Answers one slab of a call that has `total` queries.
    pub fn nearest(
        &self,
        search: &Search<T>,
        answers: &Answers<T>,
        total: usize,
    ) -> Result<Choice> {
        let plan = match search.is_euclidean() {
            true => self.plan(search.tree, answers.k, total),
            false => self
                .cpu_only("a periodic box or a p other than 2")
                .map(|_| None)?,
        };
        self.run(search, answers, plan)
    }

    /// The rule of `docs/opencl.md`. No plan means the CPU engine.
    fn plan(&self, tree: &Tree<T>, k: usize, total: usize) -> Option<Plan> {
        let large = total >= LARGE_BATCH;
        let gpu = (self.automatic && large).then(first_gpu).flatten();
        let devices = gpu.as_ref().map_or(self.named(), std::slice::from_ref);
        let regroups = devices.first()?.kind == Kind::Gpu && tree.columns >= BUFFERED_COLUMNS;
        Some(Plan {
            devices: devices.iter().map(|facts| facts.id).collect(),
            schedule: match self.schedule {
                Schedule::Auto if large && 2 * k > tree.points => Schedule::Scan,
                Schedule::Auto if large && regroups => Schedule::Buffered,
                schedule => schedule,
            },
            top_depth: self.top_depth,
            chunks: self.chunks,
        })
    }

    /// Answers a slab by a plan, or else on the CPU. A plan needs a Euclidean search.
    pub fn run(
        &self,
        search: &Search<T>,
        answers: &Answers<T>,
        plan: Option<Plan>,
    ) -> Result<Choice> {
        let Some(plan) = plan else {
            cpu::nearest(search, answers, self.schedule)?;
            return Ok(Choice::Cpu(self.schedule));
        };
        match self.opencl.nearest(search, answers, &plan) {
            Ok(layout) => Ok(Choice::OpenCl(plan.devices, layout)),
            Err(Unfinished {
                error: error @ Error::Device(_),
                queries,
            }) if self.automatic => {
                for left in queries {
                    cpu::nearest(&search.band(left.start, left.len()), answers, self.schedule)?;
                }
                Ok(Choice::Rescued(self.schedule, error))
            }
            Err(unfinished) => Err(unfinished.error),
        }
    }

    /// The schedule for a `job` that only the CPU engine can do. A named device refuses it.
    pub fn cpu_only(&self, job: &str) -> Result<Schedule> {
        match self.named().first() {
            None => Ok(self.schedule),
            Some(Facts { id, .. }) => Err(Error::Device(format!(
                "{id}: only the CPU engine can do {job}; use the device \"cpu\" or \"auto\""
            ))),
        }
    }

    pub fn describe(&self, token: Token, threads: Threads) -> String {
        let device = |facts: &Facts| format!("{} ({}, {})", facts.id, facts.name, facts.platform);
        let devices: Vec<_> = self.named().iter().map(device).collect();
        match devices.is_empty() {
            true => format!("cpu, {}, {} threads", token.set(), threads.count()),
            false => devices.join(", "),
        }
    }

    /// The queries that one pass holds. Under the automatic choice any number is served as well.
    pub fn queries_per_pass(&self, tree: &Tree<T>, k: usize) -> Result<usize> {
        let Some(plan) = self.plan(tree, k, 0) else {
            return Ok(cpu::SLAB);
        };
        let layouts = self.opencl.layouts(&plan, tree, k)?;
        Ok(layouts.iter().map(|layout| layout.slab_capacity(1)).sum())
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

fn first_gpu() -> Option<Facts> {
    Facts::of(*opencl::locate(&Device::Gpu).ok()?.first()?).ok()
}
