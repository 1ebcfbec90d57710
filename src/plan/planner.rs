//! Chooses the backend of each call on one index, and runs it.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::automatic::AutomaticDevices;
use super::candidates::{Candidates, Constraints};
use super::pricing::price;
use super::probes::{self, Probe};
use super::settings::{CostSettings, typical_host_rate};
use super::table::Plan;
use crate::cpu::{self, CodedBackend, CpuBackend, NodeCache, OneQuery};
use crate::opencl::{self, DeviceBackend, DeviceInfo, KernelChoice, MemoryFractions, Shape};
use crate::query::{
    Backend, Batch, Context, Device, DeviceRates, Job, Schedule, SearchKind, Task, Unfinished,
};
use crate::support::error::{Error, Result};
use crate::support::float::Real;
use crate::support::simd::Token;
use crate::support::stats::{Counter, LapTimer};
use crate::tree::TreeView;

/// The most queries that are sampled to see how the data prunes.
const MAX_SAMPLE: usize = 32;
/// One sampled query may read the whole index, so a smaller sample would not pay for itself.
const MIN_SAMPLE: usize = 4;
/// One query in this many is sampled.
const SAMPLE_STEP: usize = 128;
/// The seconds of searching that make it worth starting and probing a device. It is less than a
/// start may take, because a process pays for that once, and a job of this size is rarely its last.
pub(crate) const WORTH_A_PROBE: f64 = 0.25;

pub(crate) struct Planner {
    /// Whether it may choose a device, and fall back to the CPU if that fails.
    pub is_automatic: bool,
    /// The devices that the caller named.
    named: Vec<DeviceInfo>,
    constraints: Constraints,
    kernel: KernelChoice,
    pub opencl: opencl::Engine,
    pub node_codes: Arc<NodeCache>,
    /// The nanoseconds of all searches so far, so that many short calls add up to starting a device.
    /// It is not one of the statistics, which users may reset.
    searched: AtomicU64,
}

impl Planner {
    /// Looks for named devices. It loads no OpenCL otherwise.
    pub fn new<T: Real>(
        device: &Device,
        constraints: Constraints,
        fractions: MemoryFractions,
    ) -> Result<Self> {
        let mut named = vec![];
        if *device != Device::Auto {
            for id in opencl::locate(device)? {
                let info = DeviceInfo::of(id)?;
                info.check_float::<T>()?;
                named.push(info);
            }
        }
        let kernel = match device {
            Device::Cpu => KernelChoice::default(),
            _ => KernelChoice::from_environment()?,
        };
        Ok(Self {
            is_automatic: *device == Device::Auto,
            named,
            constraints,
            kernel,
            opencl: opencl::Engine::new(fractions, kernel),
            node_codes: Arc::default(),
            searched: AtomicU64::new(0),
        })
    }

    /// A planner with the same constraints that uses only the CPU engine.
    pub fn on_cpu<T: Real>(&self) -> Result<Self> {
        let (points, queries) = (0.0, 0.0);
        Self::new::<T>(
            &Device::Cpu,
            self.constraints,
            MemoryFractions { points, queries },
        )
    }

    /// A planner for the same tree that chooses freely on the CPU. It shares the node codes.
    pub fn unforced<T: Real>(&self) -> Result<Self> {
        let constraints = Constraints {
            low_memory: self.constraints.low_memory,
            ..Constraints::default()
        };
        Ok(Self {
            node_codes: self.node_codes.clone(),
            ..Self::new::<T>(&Device::Cpu, constraints, MemoryFractions::default())?
        })
    }

    /// A planner with the same settings for another tree. It drops the devices that lack its type.
    pub fn for_another<T: Real>(&self) -> Self {
        let mut named = self.named.clone();
        named.retain(|info| info.check_float::<T>().is_ok());
        Self {
            is_automatic: self.is_automatic,
            named,
            constraints: self.constraints,
            kernel: self.kernel,
            opencl: opencl::Engine::new(self.opencl.fractions, self.kernel),
            node_codes: Arc::default(),
            searched: AtomicU64::new(0),
        }
    }

    /// The named devices, which a forked child has lost.
    #[inline]
    pub fn named(&self) -> &[DeviceInfo] {
        match self.named.is_empty() || opencl::forked() {
            true => &[],
            false => &self.named,
        }
    }

    /// The named devices, if they can run a search. Otherwise it runs on the CPU.
    #[inline]
    pub fn devices_for<T: Real>(&self, context: &Context<T>, kind: SearchKind) -> &[DeviceInfo] {
        match self.named.is_empty() || self.obstacle(context, kind).is_some() {
            true => &[],
            false => self.named(),
        }
    }

    /// What keeps a search from the named devices, or without any from all.
    fn obstacle<T: Real>(&self, context: &Context<T>, kind: SearchKind) -> Option<&'static str> {
        if !context.points.is_lasting {
            return Some("points that a call gathers for itself");
        } else if self
            .named()
            .iter()
            .any(|info| info.check_float::<T>().is_err())
        {
            return Some("f64 queries");
        }
        opencl::lacks(kind, context.metric)
    }

    /// Why a search does not run on the devices that the caller named, if it does not.
    fn excuse<T: Real>(&self, context: &Context<T>, kind: SearchKind) -> Option<String> {
        let id = self.named().first()?.id;
        Some(format!(
            "only the CPU engine takes {}, so {id} is not used",
            self.obstacle(context, kind)?
        ))
    }

    #[inline]
    pub fn record_search(&self, nanoseconds: u64) {
        if self.searched.load(Relaxed) <= (WORTH_A_PROBE * 1e9) as u64 {
            self.searched.fetch_add(nanoseconds, Relaxed);
        }
    }

    /// Whether it pays to probe devices for a job that would take the CPU this many seconds.
    pub fn is_worth_a_probe(&self, seconds: f64) -> bool {
        self.searched.load(Relaxed) as f64 * 1e-9 + seconds > WORTH_A_PROBE
    }

    /// Answers one query on the CPU, unless it must take the general way. Returns the boxes that it
    /// tested and the distances that it computed.
    #[inline(always)]
    pub fn nearest_one<T: Real>(
        &self,
        tree: &TreeView<T>,
        token: Token,
        query: &OneQuery<T>,
    ) -> Option<(u64, u64)> {
        let is_direct = self.named.is_empty()
            && matches!(self.constraints.schedule, Schedule::Auto | Schedule::Direct)
            && (1..=cpu::MAX_SINGLE_K.min(tree.points)).contains(&query.k)
            && query.limit >= T::SMALLEST_NORMAL;
        is_direct.then(|| cpu::search_one(tree, token, query))?
    }

    /// Runs a task on one batch of a call that has `total` queries. Returns the backend's name.
    pub fn run<T: Real>(
        &self,
        batch: &Batch<T>,
        task: Task<T>,
        total: usize,
    ) -> Result<Cow<'static, str>> {
        let (context, mut on_cpu) = (batch.context, CpuBackend(self.constraints.schedule));
        let is_forced = !self.is_automatic && on_cpu.0 != Schedule::Auto;
        let is_on_host = self.devices_for(context, task.kind()).is_empty();
        let planned = match task {
            Task::Collect(_) if is_on_host => None,
            Task::Collect(_) => self
                .named_backend(context.tree, 1)?
                .map(|named| Box::new(named) as _),
            Task::Nearest(writer) => {
                if on_cpu.0 == Schedule::Auto {
                    on_cpu.0 = cpu::unplanned_schedule(batch);
                }
                if is_on_host && (is_forced || cpu::is_small(batch, writer.k)) {
                    None
                } else {
                    let mut timer = LapTimer::start();
                    let (_, backend) = self.candidates(batch, writer.k, total, None)?.choose()?;
                    timer.lap(context.stats, Counter::Setup);
                    Some(backend)
                }
            }
        };
        let coded = self.coded(on_cpu, total);
        let backend = planned.as_deref().unwrap_or(&coded);
        match backend.run(batch, task) {
            Ok(()) => Ok(match self.excuse(context, task.kind()) {
                Some(excuse) => format!("{}; {excuse}", backend.name()).into(),
                None => backend.name(),
            }),
            Err(Unfinished {
                error: error @ Error::Device(_),
                queries,
            }) if self.is_automatic => {
                for left in queries {
                    let outcome = on_cpu.run(&batch.slice(left.start, left.len()), task);
                    outcome.map_err(|unfinished| unfinished.error)?;
                }
                Ok(format!("{}, after {error}", Backend::<T>::name(&on_cpu)).into())
            }
            Err(unfinished) => Err(unfinished.error),
        }
    }

    #[inline(always)]
    fn coded(&self, plain: CpuBackend, total: usize) -> CodedBackend<'_> {
        CodedBackend {
            plain,
            cache: (!self.constraints.low_memory).then_some(&*self.node_codes),
            total,
        }
    }

    /// The plan for `total` queries like those of the batch, whatever sampling and probing cost.
    pub fn explain<T: Real>(
        &self,
        batch: &Batch<T>,
        k: usize,
        total: usize,
        settings: &CostSettings,
    ) -> Result<Plan> {
        settings.check()?;
        let (mut plan, _) = self.candidates(batch, k, total, Some(settings))?.choose()?;
        plan.remark = self.excuse(batch.context, SearchKind::Nearest);
        Ok(plan)
    }

    /// The queries that one pass holds. Without named devices, more are answered just as fast.
    pub fn queries_per_pass<T: Real>(&self, tree: &TreeView<T>, k: usize) -> Result<usize> {
        let named = self.named_backend(tree, k)?;
        Ok(named.map_or(cpu::MAX_BATCH, |named| named.capacity()))
    }

    /// The named devices under the caller's constraints alone.
    fn named_backend<T: Real>(
        &self,
        tree: &TreeView<T>,
        k: usize,
    ) -> Result<Option<DeviceBackend<'_, CpuBackend>>> {
        let with_rates = |info: &DeviceInfo| (info.clone(), opencl::typical_rates(info));
        let devices: Vec<_> = self.named().iter().map(with_rates).collect();
        let (config, shape) = (self.constraints.config(&devices), Shape::of(tree, k));
        let host = CpuBackend(Schedule::Buffered);
        let backend = || DeviceBackend::new(&self.opencl, host, config, shape, &devices, None);
        (!devices.is_empty()).then(backend).transpose()
    }

    /// The candidates for a call of `total` queries, of which `batch` holds some.
    fn candidates<T: Real>(
        &self,
        batch: &Batch<T>,
        k: usize,
        total: usize,
        explaining: Option<&CostSettings>,
    ) -> Result<Candidates<'_, T>> {
        let (context, settings) = (batch.context, explaining.copied().unwrap_or_default());
        let mut job = Job::of(context, k, total);
        job.is_graph = cpu::is_graph(batch, k);
        job.has_packets = cpu::has_nearest_packets(context, k, total);
        if job.has_packets && batch.len() > 0 {
            job.spread = probes::spread(batch);
        }
        let sample = match (batch.len() / SAMPLE_STEP).min(MAX_SAMPLE) {
            _ if explaining.is_some() => MAX_SAMPLE,
            ..MIN_SAMPLE => 0,
            count => count,
        };
        job.pruning = probes::sample(batch, k, sample).unwrap_or(job.pruning);
        context.progress.check()?;
        // A needless scan can cost a thousand times the tree, so it is never chosen on a guess.
        let may_scan = match explaining {
            Some(_) => is_sampled(total),
            None => job.pruning.sampled > 0,
        };

        let mut host = settings.on_host(typical_host_rate(context.token.set()), job.threads);
        let on_cpu = Backend::<T>::estimate(&CpuBackend(Schedule::Buffered), &job);
        let is_large = self.is_worth_a_probe(price(&on_cpu, &host)?.seconds());
        let named = self.devices_for(context, SearchKind::Nearest);
        let is_open =
            self.named().is_empty() && self.obstacle(context, SearchKind::Nearest).is_none();
        let imagines = is_open && settings.describes_a_device();
        let probe = Probe::new(context, k, self.opencl.kernel);
        let automatic = (is_open && self.is_automatic && !imagines)
            .then(|| AutomaticDevices::find(&self.opencl, context, &probe, is_large))
            .filter(|devices| !devices.is_empty());
        if explaining.is_some() || automatic.is_some() {
            host = settings.on_host(probes::host_rate(context.token), job.threads);
        }
        let none = |host| Candidates::new(job, host, self.constraints, may_scan);

        if !named.is_empty() {
            let with_rates = |info: &DeviceInfo| {
                let rates = match explaining.is_some() || is_large {
                    true => probe.rates(info),
                    false => probe.known(info.id).flatten(),
                };
                settings.on_device(info, rates.unwrap_or(opencl::typical_rates(info)))
            };
            let devices: Vec<_> = named.iter().map(with_rates).collect();
            let mut candidates = none(host);
            candidates.add_devices(&self.opencl, &devices, &settings, false)?;
            return Ok(candidates);
        }
        let with_optional = |devices: &[(DeviceInfo, DeviceRates)], host| -> Result<_> {
            let adjusted = |(info, rates): &(_, _)| settings.on_device(info, *rates);
            let devices: Vec<_> = devices.iter().map(adjusted).collect();
            let mut candidates = none(host);
            candidates.add_cpu(|plain| self.coded(plain, total))?;
            let together = (devices.len() > 1).then_some(&devices[..]);
            for group in devices.chunks(1).chain(together) {
                candidates.add_devices(&self.opencl, group, &settings, true)?;
            }
            Ok(candidates)
        };
        let seconds = |devices: &[_]| {
            let mut silent = host.clone();
            silent.print_operations = false;
            Ok(with_optional(devices, silent)?.seconds())
        };
        let devices = automatic.map_or(Ok(vec![]), |devices| devices.rated(seconds))?;
        let mut candidates = with_optional(&devices, host)?;
        if imagines {
            candidates.add_imagined_gpu(&self.opencl, &settings)?;
        }
        Ok(candidates)
    }
}

/// Whether a call of this many queries samples them.
pub(super) fn is_sampled(queries: usize) -> bool {
    queries >= MIN_SAMPLE * SAMPLE_STEP
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::query::Pruning;
    use crate::support::simd::InstructionSet;

    #[test]
    fn ten_million_queries_look_for_a_gpu_even_on_sixteen_fast_cores() {
        let planner = Planner::new::<f32>(&Device::Auto, Default::default(), Default::default());
        let host = CostSettings::default().on_host(typical_host_rate(InstructionSet::Avx512), 16);
        let looks = |queries| {
            // About what 10 columns of photometry need, which is far less than uniform points do.
            let pruning = Pruning {
                distances: 2000.0,
                boxes: 300.0,
                sampled: MAX_SAMPLE,
            };
            let job = Job {
                pruning,
                threads: 16,
                ..Job::assumed(2e6, queries, 10.0, 10.0, 4.0)
            };
            let work = Backend::<f32>::estimate(&CpuBackend(Schedule::Buffered), &job);
            planner
                .as_ref()
                .unwrap()
                .is_worth_a_probe(price(&work, &host).unwrap().seconds())
        };
        assert!(looks(1e7) && !looks(1e5));
    }
}
