//! The entry point: fits a configuration to each device, shares the batches among the devices, and
//! tries again with less memory if a named one refuses an allocation.

use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex, PoisonError};

use super::batch_queue::{BatchQueue, Batching};
use super::cache::Cache;
use super::device_info::DeviceInfo;
use super::driver::{forked, is_out_of_memory, is_refusal_by, remember_this_process};
use super::kernel_choice::KernelChoice;
use super::layout::{Config, Layout, MemoryFractions, Shape};
use super::outcome::{Host, Outcome};
use super::programs::ProgramKey;
use super::resident_index::ResidentIndex;
use super::results::Results;
use super::runtime::{Runtime, release_if_idle};
use super::search::{List, RadiusSink, Search, Searched, Sink};
use super::self_test::{Verdict, test_once};
use crate::query::{Batch, Context, DeviceId, RadiusOutputs, Task, Unfinished};
use crate::support::error::{Error, Result};
use crate::support::float::Real;
use crate::support::parallel;
use crate::support::stats::{Counter, LapTimer};

/// The OpenCL side of one index. Making it touches no device.
pub(crate) struct Engine {
    pub fractions: MemoryFractions,
    pub kernel: KernelChoice,
    residents: Cache<DeviceId, Arc<ResidentIndex>>,
    /// The optional devices that had no room for this index.
    refusing: Mutex<Vec<DeviceId>>,
}

impl Engine {
    pub fn new(fractions: MemoryFractions, kernel: KernelChoice) -> Self {
        remember_this_process();
        Self {
            fractions,
            kernel,
            residents: Cache::new(),
            refusing: Mutex::default(),
        }
    }

    /// The layout of the search on each device of `config`. This starts no device.
    pub(super) fn layouts<T: Real>(&self, config: &Config, shape: Shape) -> Result<Vec<Layout>> {
        let fit = |&id| {
            let info = DeviceInfo::of(id)?;
            info.check_float::<T>()?;
            Layout::new(config, shape, &info, self.fractions)
        };
        config.devices.iter().map(fit).collect()
    }

    /// A radius search gets as many slots for each query as the mean list has, or as fit.
    fn layouts_for<T: Real>(
        &self,
        config: &Config,
        batch: &Batch<T>,
        task: Task<T>,
    ) -> Result<Vec<Layout>> {
        let outputs = match task {
            Task::Nearest(writer) => {
                return self.layouts::<T>(config, Shape::of(batch.context.tree, writer.k));
            }
            Task::Collect(_) => radius_outputs(task),
        };
        let lengths = (0..batch.len()).map(|query| outputs.length(batch.caller_row(query)));
        let mean = lengths.sum::<usize>().div_ceil(batch.len().max(1));
        let mut shape = Shape {
            is_radius: true,
            ..Shape::of(batch.context.tree, mean.max(1))
        };
        loop {
            match self.layouts::<T>(config, shape) {
                Err(_) if shape.k > 1 => shape.k /= 2,
                layouts => return layouts,
            }
        }
    }

    fn forget_lost_devices(&self) {
        self.residents.forget(|resident| resident.runtime.is_lost());
    }

    pub(super) fn resident(&self, id: DeviceId) -> Result<Arc<ResidentIndex>> {
        self.forget_lost_devices();
        (self.residents).get(id, || Ok(Arc::new(ResidentIndex::new(Runtime::start(id)?))))
    }

    /// Runs a task for which there are kernels. It must not be called in a forked child. `host` gets
    /// the queries for which a device would give other bits.
    pub fn run<T: Real>(
        &self,
        batch: &Batch<T>,
        task: Task<T>,
        config: &Config,
        host: Host<T>,
    ) -> Result<Outcome, Unfinished> {
        debug_assert!(!forked() && !config.devices.is_empty());
        debug_assert!(batch.context.points.is_lasting);
        let layouts = self.layouts_for(config, batch, task);
        let mut layouts = layouts.map_err(|error| unstarted(batch, error))?;
        let mut outcome = Outcome::planned(&layouts);
        // The unanswered queries, with the first of them last.
        let mut left = Vec::from_iter((batch.len() > 0).then_some(0..batch.len()));
        while let Some(range) = left.pop() {
            let part = batch.slice(range.start, range.len());
            let batching = Batching::new(part.len(), &layouts, batch.context.threads.count());
            let attempt = Attempt {
                engine: self,
                task,
                host,
                devices: &config.devices,
                layouts: &layouts,
                batching,
            };
            let Err(Unfinished { error, queries }) = attempt.run(&part, &mut outcome) else {
                continue;
            };
            let queries = queries.into_iter();
            left.extend(queries.map(|part| range.start + part.start..range.start + part.end));
            left.sort_by_key(|range| std::cmp::Reverse(range.start));
            let smaller = |layout: &Layout| layout.smaller(batching.streams, batching.batch_size);
            let can_shrink = layouts.iter().any(|layout| smaller(layout).is_some());
            if config.is_optional || !can_shrink || !is_out_of_memory(&error) {
                self.forget_lost_devices();
                self.give_up(config, &error);
                left.reverse();
                return Err(Unfinished {
                    error,
                    queries: left,
                });
            }
            self.release_query_memory();
            for layout in &mut layouts {
                *layout = smaller(layout).unwrap_or(*layout);
            }
            outcome.layout = Outcome::planned(&layouts).layout;
        }
        Ok(outcome)
    }

    /// Leaves an optional device that is full to the programs that fill it.
    fn give_up(&self, config: &Config, error: &Error) {
        let refusing = config.devices.iter().find(|&&id| is_refusal_by(id, error));
        if let Some(&id) = refusing.filter(|_| config.is_optional) {
            (self.refusing.lock().unwrap_or_else(PoisonError::into_inner)).push(id);
            (self.residents).forget(|resident| resident.runtime.info().id == id);
            release_if_idle(id);
        }
    }

    /// Whether an optional device has had no room for this index.
    pub fn was_refused_by(&self, id: DeviceId) -> bool {
        (self.refusing.lock().unwrap_or_else(PoisonError::into_inner)).contains(&id)
    }

    /// Whether an earlier call has left the tree on a device.
    pub fn is_resident(&self, id: DeviceId) -> bool {
        !forked() && self.residents.peek(&id).is_some()
    }

    pub fn release_query_memory(&self) {
        if !forked() {
            for resident in self.residents.values() {
                resident.release_query_memory();
            }
        }
    }
}

fn unstarted<T: Real>(batch: &Batch<T>, error: Error) -> Unfinished {
    let queries = std::iter::once(0..batch.len()).collect();
    Unfinished { error, queries }
}

fn radius_outputs<T: Real>(task: Task<'_, T>) -> RadiusOutputs<'_, T> {
    let outputs = match task {
        Task::Collect(search) => search.radius_outputs(),
        Task::Nearest(_) => None,
    };
    outputs.expect("the only collector that devices support is a radius search")
}

/// One try at answering a batch, with a layout for each device.
struct Attempt<'a, 't, T: Real> {
    engine: &'a Engine,
    task: Task<'t, T>,
    host: Host<'a, T>,
    devices: &'a [DeviceId],
    layouts: &'a [Layout],
    batching: Batching,
}

/// A device with the programs that have passed their self-test.
struct Started {
    resident: Arc<ResidentIndex>,
    layout: Layout,
    programs: Vec<ProgramKey>,
    /// Whether any of them flushes subnormals.
    flushes: bool,
}

impl<T: Real> Attempt<'_, '_, T> {
    fn run(&self, batch: &Batch<T>, outcome: &mut Outcome) -> Result<(), Unfinished> {
        let (context, mut timer) = (batch.context, LapTimer::start());
        let start = |(&id, &layout)| self.start(id, layout, context);
        let started: Result<Vec<_>> = self.devices.iter().zip(self.layouts).map(start).collect();
        let mut devices = started.map_err(|error| unstarted(batch, error))?;
        timer.lap(context.stats, Counter::Setup);
        devices.retain(|device| !(device.flushes && context.tree.has_tiny));
        if devices.is_empty() {
            outcome.on_host += batch.len();
            return Ok((self.host)(batch)?);
        }

        let batches = BatchQueue::new(batch.len(), self.batching);
        let on_host = AtomicUsize::new(0);
        // Reserve a first batch for each device, so that a device with no work allocates nothing.
        let firsts = std::iter::from_fn(|| batches.take());
        let active: Vec<_> = devices.into_iter().zip(firsts).collect();
        context.stats.add(Counter::Workers, active.len() as u64);
        let searches = parallel::map(active.len(), active.into_iter(), |(device, first)| {
            self.with_sink(&device, &on_host, |sink| {
                let search = Search {
                    resident: &device.resident,
                    batch,
                    sink,
                    layout: device.layout,
                    programs: &device.programs,
                    batches: &batches,
                };
                search.run(first)
            })
        });
        if let Some(slowest) = searches.into_iter().flatten().max_by_key(|one| one.time) {
            outcome.searched += slowest.time;
            outcome.layout.schedule = slowest.schedule;
            outcome.kernel = slowest.program.choice();
        }
        outcome.on_host += on_host.into_inner();
        batches.outcome()
    }

    /// Takes the first program that passes, or all that do if a batch is large enough to time them.
    fn start(&self, id: DeviceId, layout: Layout, context: &Context<T>) -> Result<Started> {
        let info = self.engine.resident(id)?.runtime.info().clone();
        let is_large = self.batching.batch_size >= info.items_that_fill();
        let (mut programs, mut flushes, mut failure) = (vec![], false, None);
        for key in ProgramKey::candidates(self.engine.kernel, &layout, context.metric, &info)? {
            if is_large || programs.is_empty() {
                match test_once::<T>(id, key, &layout, context.token)? {
                    Verdict::Failed(cause) => _ = failure.get_or_insert(cause),
                    verdict => {
                        programs.push(key);
                        flushes |= verdict == Verdict::Flushes;
                    }
                }
            }
        }
        match failure {
            Some(cause) if programs.is_empty() => Err(Error::Device(cause)),
            _ => Ok(Started {
                // Only now, since a program that failed may have taken the context with it.
                resident: self.engine.resident(id)?,
                layout,
                programs,
                flushes,
            }),
        }
    }

    /// Calls `search` with a sink that writes to the task's outputs.
    fn with_sink(
        &self,
        device: &Started,
        on_host: &AtomicUsize,
        search: impl FnOnce(Sink<T>) -> Option<Searched>,
    ) -> Option<Searched> {
        let results = |passes| Results {
            id: device.resident.runtime.info().id,
            flushes: device.flushes,
            passes,
            host: self.host,
            on_host,
        };
        match self.task {
            Task::Nearest(writer) => {
                search(Sink::TopK(&|batch: &Batch<T>, keys: &[T], rows: &[u32]| {
                    results(1).write_top_k(writer, batch, (keys, rows))
                }))
            }
            Task::Collect(collect) => {
                let (outputs, needs) = (radius_outputs(self.task), collect.requirements());
                search(Sink::Radius(RadiusSink {
                    length: &|row| outputs.length(row),
                    write: &|batch: &Batch<T>, lists: &[List], keys: &[T], rows: &[u32]| {
                        results(needs.passes).write_within(outputs, batch, lists, (keys, rows))
                    },
                }))
            }
        }
    }
}
