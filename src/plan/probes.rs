//! Short measurements of this machine, each made once a process.

use std::time::Instant;

use once_cell::race::OnceBox;

use super::job::{Job, Pruning, discarded};
use super::rates::{DeviceRates, Overrides, typical_host_rate};
use super::{device, host};
use crate::answers::Answers;
use crate::cpu;
use crate::error::Result;
use crate::float::Real;
use crate::matrix::Matrix;
use crate::metric::{Limits, Norm};
use crate::opencl::{self, Cache, DeviceInfo, MemoryFractions};
use crate::options::{DeviceId, Schedule, Splitting};
use crate::parallel::Threads;
use crate::progress::Progress;
use crate::search::{FirstFault, Search};
use crate::simd::Token;
use crate::space::Space;
use crate::stats::{Counter, Stats};
use crate::tree::{Recipe, Tree};

/// A device's probe grows until it lasts this long, which fills a GPU and spares a slow device.
const LONG_ENOUGH: f64 = 0.02;

/// Random points, which are also the queries.
struct Bench<T: Real> {
    cells: Vec<T>,
    tree: Tree<T>,
    token: Token,
}

impl<T: Real> Bench<T> {
    fn new(points: usize, queries: usize, columns: usize, token: Token) -> Result<Self> {
        let random = |place: usize| {
            let bits = (place as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            T::narrow(((bits ^ bits >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 40) as f64)
        };
        let mut cells: Vec<T> = (0..(queries + points) * columns).map(random).collect();
        let recipe = Recipe {
            top_depth: 0,
            splitting: Splitting::default(),
            threads: 1,
            token,
            progress: &Progress::default(),
        };
        let tree = Tree::build(
            Matrix::new(&cells[queries * columns..], points, columns)?.into(),
            Space::Open,
            recipe,
        )?;
        cells.truncate(queries * columns);
        Ok(Self { cells, tree, token })
    }

    /// Has `engine` answer some queries. Gives that job as it was counted, and its counters.
    fn run(
        &self,
        queries: usize,
        k: usize,
        engine: impl FnOnce(&Search<T>, &Answers<T>) -> Result<()>,
    ) -> Result<(Job, Stats)> {
        let (stats, columns) = (Stats::default(), self.tree.columns);
        let search = Search {
            tree: &self.tree,
            queries: Matrix::new(&self.cells[..queries * columns], queries, columns)?,
            first: 0,
            own: false,
            rows: None,
            row_offset: 0,
            norm: Norm::Euclidean,
            limits: Limits::Shared(T::INF),
            mask: None,
            threads: Threads(1),
            token: self.token,
            progress: &Progress::default(),
            is_trial: true,
            stats: &stats,
            faults: &FirstFault::default(),
        };
        engine(&search, &discarded(k))?;
        let job = Job {
            pruning: Pruning::counted(&stats, queries),
            ..Job::of(&search, k, queries)
        };
        Ok((job, stats))
    }
}

/// One thread's flops a second, as the model of the CPU engine counts them.
pub(super) fn host_rate(token: Token) -> f64 {
    // No lock, which a fork could leave held; of threads that race, the first to finish is kept.
    static RATES: [OnceBox<f64>; 4] = [const { OnceBox::new() }; 4];
    let typical = typical_host_rate(token.set());
    let measure = || -> Result<f64> {
        let (bench, mut best) = (Bench::<f32>::new(16_384, 2_048, 8, token)?, 0.0f64);
        for _ in 0..3 {
            let start = Instant::now();
            let (job, _) = bench.run(2_048, 10, |search, answers| {
                cpu::nearest(search, answers, Schedule::Buffered)
            })?;
            let seconds = start.elapsed().as_secs_f64();
            let predicted = host::estimate(
                &job,
                Schedule::Buffered,
                &Overrides::default().on_host(typical, 1),
            )?;
            best = best.max(typical * predicted.seconds() / seconds);
        }
        Ok(best)
    };
    *RATES[token.set() as usize].get_or_init(|| Box::new(measure().unwrap_or(typical)))
}

/// A device, and what its program is compiled for.
type Variant = (DeviceId, &'static str, usize, usize);

/// `None` records a device that failed its probe.
static DEVICES: Cache<Variant, (Variant, Option<DeviceRates>)> = Cache::new();

fn variant<T: Real>(id: DeviceId, job: &Job) -> Variant {
    // The kernels treat all sizes from these on alike.
    (
        id,
        T::NAME,
        job.columns.min(17.0) as usize,
        job.k.min(33.0) as usize,
    )
}

pub(super) fn is_probed<T: Real>(id: DeviceId, job: &Job) -> bool {
    DEVICES
        .values()
        .iter()
        .any(|(probed, _)| *probed == variant::<T>(id, job))
}

/// The rates of a device, which the probe leaves started and with the job's program compiled.
pub(super) fn device_rates<T: Real>(
    facts: &DeviceInfo,
    job: &Job,
    token: Token,
) -> Option<DeviceRates> {
    let variant = variant::<T>(facts.id, job);
    let probed = DEVICES.get(variant, || {
        Ok((variant, probe_device::<T>(variant, token).ok()))
    });
    probed.ok()?.1
}

fn probe_device<T: Real>((id, _, columns, k): Variant, token: Token) -> Result<DeviceRates> {
    let seconds = |stats: &Stats, counter| stats.get(counter).max(1) as f64 * 1e-9;
    let multiply = |side: usize| {
        let (vector, stats) = (vec![T::narrow(1.5); side], Stats::default());
        let start = Instant::now();
        opencl::outer_product(
            id,
            (&vector, &vector),
            &mut vec![T::ZERO; side * side],
            &stats,
        )?;
        Ok((
            start.elapsed().as_secs_f64() - seconds(&stats, Counter::Setup),
            stats,
        ))
    };
    // The first launch of a kernel may finish its compilation, so each is made once unmeasured.
    multiply(1)?;
    let latency = multiply(1)?.0.max(0.0) / 4.0;
    let (side, product) = grow(64..=2_048, multiply)?;
    let bytes = (side * side * size_of::<T>()) as f64;

    let most = 1 << 18;
    let (bench, engine) = (
        Bench::<T>::new(4_096, most, columns, token)?,
        opencl::Engine::new(MemoryFractions {
            points: 0.0,
            queries: 0.0,
        }),
    );
    let plan = opencl::Config {
        devices: vec![id],
        schedule: Schedule::Direct,
        top_depth: 0,
        chunks: 1,
    };
    let search = |queries| {
        let (job, stats) = bench.run(queries, k, |search, answers| {
            engine
                .nearest(search, answers, &plan)
                .map(drop)
                .map_err(|left| left.error)
        })?;
        let kernel = seconds(&stats, Counter::Search);
        Ok((
            kernel,
            job.queries * device::flops_of_a_query(&job, Schedule::Direct) / kernel,
        ))
    };
    search(1)?;
    Ok(DeviceRates {
        compute: grow(16..=most, search)?.1,
        read: bytes / seconds(&product, Counter::Search),
        bus: bytes / seconds(&product, Counter::TransferFromDevice),
        latency,
        setup: 0.0,
    })
}

/// Runs `probe`, which gives its seconds and a finding, on growing sizes until it is long enough.
fn grow<R>(
    sizes: std::ops::RangeInclusive<usize>,
    probe: impl Fn(usize) -> Result<(f64, R)>,
) -> Result<(usize, R)> {
    let mut size = *sizes.start();
    loop {
        let (seconds, finding) = probe(size)?;
        if seconds >= LONG_ENOUGH || size == *sizes.end() {
            return Ok((size, finding));
        }
        size = (4 * size).min(*sizes.end());
    }
}
