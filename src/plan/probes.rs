//! Short measurements: of how the queries prune, and once a process of this machine's speed.

use std::time::{Duration, Instant};

use once_cell::race::OnceBox;

use super::pricing::price;
use super::settings::{CostSettings, typical_host_rate};
use crate::cpu::CpuBackend;
use crate::metric::{Limits, Metric};
use crate::opencl::{self, Cache, DeviceInfo, KernelChoice};
use crate::query::{
    Backend, Batch, Context, DeviceId, DeviceRates, Job, NearestWriter, Pruning, Schedule, Task,
    Unfinished,
};
use crate::support::error::Result;
use crate::support::float::Real;
use crate::support::matrix::Matrix;
use crate::support::progress::Progress;
use crate::support::simd::Token;
use crate::support::stats::Stats;
use crate::tree::{BuildParameters, KdTree, Splitting};

/// A device's probe grows until it lasts this long. That fills a GPU, and is brief on a slow device.
const LONG_ENOUGH: f64 = 0.02;
const MAX_QUERIES: usize = 1 << 18;
const BUFFERED: CpuBackend = CpuBackend(Schedule::Buffered);

/// Counts the work of up to `count` of the batch's queries, evenly spread. It gives `None` if they
/// fail, as the search itself will then report the error.
pub(super) fn sample<T: Real>(batch: &Batch<T>, k: usize, count: usize) -> Option<Pruning> {
    let (real, count) = (batch.context, count.min(batch.len()));
    if count == 0 {
        return None;
    }
    let picked = (0..count).map(|i| batch.queries.row((2 * i + 1) * batch.len() / (2 * count)));
    let (values, stats): (Vec<T>, _) = (picked.flatten().copied().collect(), Stats::default());
    let mut context = Context {
        limits: match real.limits {
            Limits::Each(..) => Limits::NONE,
            shared => shared,
        },
        ..Context::trial(real.tree, real.metric, real.token, real.progress, &stats)
    };
    context.points.filter = real.points.filter;
    let queries = Matrix::new(&values, count, batch.queries.columns).ok()?;
    let (trial, writer) = (
        Batch::new(&context, queries, 0),
        NearestWriter::discarding(k),
    );
    BUFFERED.run(&trial, Task::Nearest(&writer)).ok()?;
    Some(Pruning::counted(&stats, count))
}

/// About the share of the tree's leaves among which a batch's queries lie, from the usual gap
/// between the homes of a few.
pub(super) fn spread<T: Real>(batch: &Batch<T>) -> f64 {
    const COUNT: usize = 32;
    let tree = batch.context.tree;
    let picked = (0..COUNT).map(|i| batch.queries.row((2 * i + 1) * batch.len() / (2 * COUNT)));
    let mut homes = [0; COUNT];
    tree.homes(&Vec::from_iter(picked.flatten().copied()), &mut homes);
    homes.sort_unstable();
    let mut gaps: [usize; COUNT - 1] = std::array::from_fn(|i| homes[i + 1] - homes[i]);
    // Among random homes this is the mean gap. It ignores the few jumps from one region to the next.
    let gap = *gaps.select_nth_unstable(COUNT * 5 / 8).1;
    ((gap * COUNT).max(1) as f64 / tree.leaves() as f64).min(1.0)
}

/// Random points and queries.
struct Workload<T: Real> {
    queries: Vec<T>,
    tree: KdTree<T>,
    token: Token,
}

impl<T: Real> Workload<T> {
    fn new(points: usize, queries: usize, columns: usize, token: Token) -> Result<Self> {
        let random = |index: usize| {
            let bits = (index as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            T::narrow(((bits ^ bits >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 40) as f64)
        };
        let mut values: Vec<T> = (0..(queries + points) * columns).map(random).collect();
        let parameters = BuildParameters {
            top_depth: 0,
            splitting: Splitting::default(),
            threads: 1,
            token,
            progress: &Progress::default(),
        };
        let points = Matrix::new(&values[queries * columns..], points, columns)?;
        let tree = KdTree::build(points.into(), Metric::default(), parameters)?;
        values.truncate(queries * columns);
        Ok(Self {
            queries: values,
            tree,
            token,
        })
    }

    /// Has `engine` answer some of the queries. Returns that job as it was counted, and the outcome.
    fn run<R>(
        &self,
        count: usize,
        k: usize,
        engine: impl FnOnce(&Batch<T>, &NearestWriter<T>) -> Result<R, Unfinished>,
    ) -> Result<(Job, R)> {
        let (stats, progress, columns) = (Stats::default(), Progress::default(), self.tree.columns);
        let tree = self.tree.view();
        let context = Context::trial(&tree, &self.tree.metric, self.token, &progress, &stats);
        let queries = Matrix::new(&self.queries[..count * columns], count, columns)?;
        let outcome = engine(
            &Batch::new(&context, queries, 0),
            &NearestWriter::discarding(k),
        )
        .map_err(|unfinished| unfinished.error)?;
        let job = Job {
            pruning: Pruning::counted(&stats, count),
            ..Job::of(&context, k, count)
        };
        Ok((job, outcome))
    }
}

/// One thread's flops a second, as the model of the CPU engine counts them.
pub(super) fn host_rate(token: Token) -> f64 {
    // There is no lock, which a fork could leave held. If threads race, the first result is kept.
    static RATES: [OnceBox<f64>; 4] = [const { OnceBox::new() }; 4];
    let typical = typical_host_rate(token.set());
    let measure = || -> Result<f64> {
        let (workload, mut best) = (Workload::<f32>::new(16_384, 2_048, 8, token)?, 0.0f64);
        for _ in 0..3 {
            let start = Instant::now();
            let (job, _) = workload.run(2_048, 10, |batch, writer| {
                BUFFERED.run(batch, Task::Nearest(writer))
            })?;
            let seconds = start.elapsed().as_secs_f64();
            let host = CostSettings::default().on_host(typical, 1);
            let predicted = price(&Backend::<f32>::estimate(&BUFFERED, &job), &host)?;
            best = best.max(typical * predicted.seconds() / seconds);
        }
        Ok(best)
    };
    *RATES[token.set() as usize].get_or_init(|| Box::new(measure().unwrap_or(typical)))
}

/// The rates of each device in each float type. `None` records a device that failed its probe.
static DEVICES: Cache<(DeviceId, &str, KernelChoice), Option<DeviceRates>> = Cache::new();

/// Measures devices, each once in a process. It searches like the job that first asks, so that the
/// job finds its program compiled.
pub(super) struct Probe<'a, T: Real> {
    context: &'a Context<'a, T>,
    pub k: usize,
    kernel: KernelChoice,
}

impl<'a, T: Real> Probe<'a, T> {
    pub fn new(context: &'a Context<'a, T>, k: usize, kernel: KernelChoice) -> Self {
        Self { context, k, kernel }
    }

    /// What an earlier probe gave, if there was one.
    pub fn known(&self, id: DeviceId) -> Option<Option<DeviceRates>> {
        DEVICES.peek(&(id, T::NAME, self.kernel))
    }

    /// `None` if the device fails.
    pub fn rates(&self, info: &DeviceInfo) -> Option<DeviceRates> {
        let measure = || Ok(self.measure(info).ok());
        DEVICES.get((info.id, T::NAME, self.kernel), measure).ok()?
    }

    /// All times are by the wall clock, because a driver's own may be wrong.
    fn measure(&self, info: &DeviceInfo) -> Result<DeviceRates> {
        let multiply = |side: usize| {
            // Not zeros, whose pages the download would be the first to touch.
            let (vector, mut product) = (vec![T::narrow(1.5); side], vec![T::INF; side * side]);
            let times = opencl::outer_product(info.id, (&vector, &vector), &mut product)?;
            Ok((seconds(times.kernel + times.download), times))
        };
        // The first launch of a kernel may finish its compilation, so each is made once unmeasured.
        multiply(1)?;
        let smallest = multiply(1)?.1;
        let latency = seconds(smallest.kernel + smallest.download) / 2.0;
        let (side, product) = grow(64..=2_048, multiply)?;
        let bytes = (side * side * size_of::<T>()) as f64;
        Ok(DeviceRates {
            compute: self.best_compute_rate(info)?,
            read: bytes / seconds(product.kernel),
            bus: bytes / seconds(product.download),
            latency,
            setup: 0.0,
        })
    }

    /// A large job gets the faster kernel, so each is measured alone. One that works is enough.
    fn best_compute_rate(&self, info: &DeviceInfo) -> Result<f64> {
        // The kernels treat all sizes from these on alike.
        let columns = self.context.tree.columns.min(17);
        let k = self.k.min(33);
        let workload = Workload::<T>::new(4_096, MAX_QUERIES, columns, self.context.token)?;
        let mut rates = vec![];
        for kernel in self.kernel.kernels(info) {
            match compute_rate(info.id, kernel, &workload, k) {
                Err(error) if opencl::is_out_of_memory(&error) => return Err(error),
                rate => rates.push(rate),
            }
        }
        let best = rates.iter().flatten().copied().reduce(f64::max);
        best.map_or_else(|| rates.swap_remove(0), Ok)
    }
}

fn seconds(time: Duration) -> f64 {
    time.as_secs_f64().max(1e-9)
}

/// The flops a second of one kernel, as the model of a device counts them.
fn compute_rate<T: Real>(
    id: DeviceId,
    kernel: KernelChoice,
    workload: &Workload<T>,
    k: usize,
) -> Result<f64> {
    let engine = opencl::Engine::new(Default::default(), kernel);
    let config = opencl::Config {
        devices: vec![id],
        schedule: Schedule::Direct,
        is_schedule_forced: false,
        top_depth: 0,
        chunks: 1,
        is_optional: true,
    };
    let search = |queries| {
        let (job, outcome) = workload.run(queries, k, |batch, writer| {
            // No coordinate is tiny, so the host gets no query.
            engine.run(batch, Task::Nearest(writer), &config, &|_| Ok(()))
        })?;
        let time = seconds(outcome.searched);
        let flops = job.queries * opencl::flops_per_query(&job, Schedule::Direct);
        Ok((time, flops / time))
    };
    search(1)?;
    Ok(grow(16..=MAX_QUERIES, search)?.1)
}

/// Runs `probe`, which gives its seconds and a result, on growing sizes until it is long enough.
fn grow<R>(
    sizes: std::ops::RangeInclusive<usize>,
    probe: impl Fn(usize) -> Result<(f64, R)>,
) -> Result<(usize, R)> {
    let mut size = *sizes.start();
    loop {
        let (seconds, result) = probe(size)?;
        if seconds >= LONG_ENOUGH || size == *sizes.end() {
            return Ok((size, result));
        }
        size = (4 * size).min(*sizes.end());
    }
}
