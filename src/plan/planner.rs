//! Lists the ways to run a job, has each estimated, and picks the fastest.

use super::cost::Settings;
use super::device::{self, Crew};
use super::job::Job;
use super::rates::{DEVICE_START, DeviceRates, Overrides, imagined_gpu, typical_host_rate};
use super::table::{Candidate, Plan, Route};
use super::{host, probes, workers};
use crate::error::{Error, Result};
use crate::float::Real;
use crate::opencl::{self, DeviceInfo, DeviceKind, Layout, MemoryFractions, Shape};
use crate::options::{self, Schedule};
use crate::parallel::Threads;
use crate::search::Search;
use crate::simd::Token;
use crate::{MAX_COLUMNS, MAX_POINTS};

/// The most queries in a sample, and the queries of the job that repay each.
const SAMPLE: usize = 32;
const QUERIES_FOR_A_SAMPLED_ONE: usize = 128;
/// A few sampled queries may read the whole index, which only a job of many more repays.
const LEAST_SAMPLE: usize = 4;
/// Seconds of searching that repay starting and probing a device.
const WORTH_A_PROBE: f64 = 2.0 * DEVICE_START;

/// What the caller has fixed. The planner chooses the rest.
#[derive(Clone, Copy)]
pub(crate) struct Wishes {
    pub schedule: Schedule,
    /// 0 leaves it open.
    pub top_depth: usize,
    pub least_chunks: usize,
    pub allowance: MemoryFractions,
}

pub(crate) struct Planner<'a> {
    pub wishes: Wishes,
    /// The devices that must be used. Without any, the CPU is a candidate.
    pub named: &'a [DeviceInfo],
    /// Whether other devices are candidates too.
    pub may_look: bool,
    /// Whether an earlier call has left the points on a device.
    pub is_loaded: bool,
    /// Seconds that the index has searched so far. Many short calls repay a device as one long one.
    pub spent: f64,
    /// `Some` asks for the best prediction, whatever sampling and probing cost.
    pub explaining: Option<Overrides>,
}

impl Planner<'_> {
    /// Plans a call of `total` queries, of which `search` holds some.
    pub fn plan<T: Real>(&self, search: &Search<T>, k: usize, total: usize) -> Result<Plan> {
        let (overrides, is_explaining) = (
            self.explaining.unwrap_or_default(),
            self.explaining.is_some(),
        );
        let mut job = Job::of(search, k, total);
        match (search.queries.rows / QUERIES_FOR_A_SAMPLED_ONE).min(SAMPLE) {
            _ if is_explaining => job.sample(search, SAMPLE),
            count if count >= LEAST_SAMPLE => job.sample(search, count),
            _ => {}
        }
        let threads = search.threads.count();
        let mut settings = overrides.on_host(typical_host_rate(search.token.set()), threads);
        let on_cpu = host::estimate(&job, Schedule::Buffered, &settings)?.seconds();
        let is_large = self.spent + on_cpu > WORTH_A_PROBE;

        let imagines = self.named.is_empty() && overrides.describe_a_device() && job.is_euclidean;
        let looks = self.may_look && job.is_euclidean && !imagines && !opencl::forked();
        let found = if looks {
            accelerators::<T>(&job, is_large)
        } else {
            vec![]
        };
        if is_explaining || !found.is_empty() {
            settings = overrides.on_host(probes::host_rate(search.token), threads);
        }
        let probed = |facts: &DeviceInfo| probes::device_rates::<T>(facts, &job, search.token);

        let mut candidates = vec![];
        if !self.named.is_empty() {
            let crew = self.named.iter().map(|facts| {
                let probes = is_explaining || is_large || probes::is_probed::<T>(facts.id, &job);
                let rates = probes.then(|| probed(facts)).flatten();
                overrides.on_device(facts, rates.unwrap_or(DeviceRates::typical(facts)))
            });
            candidates = self.on_devices(&job, &crew.collect::<Vec<_>>(), &settings)?;
        } else {
            candidates.extend(self.on_cpu(&job, &settings)?);
            let working = found
                .iter()
                .filter_map(|facts| Some(overrides.on_device(facts, probed(facts)?)));
            let working: Vec<_> = working.collect();
            let together = (working.len() > 1).then_some(&working[..]);
            for crew in working.chunks(1).chain(together) {
                candidates.extend(self.on_optional_devices(&job, crew, &settings)?);
            }
            if imagines {
                candidates.extend(self.on_imagined_gpu(&job, &overrides, &settings)?);
            }
        }
        Plan::choose(candidates, job.pruning)
    }

    fn schedules(&self, job: &Job) -> impl Iterator<Item = Schedule> {
        // A needless scan can cost a thousand times the tree, so it is never chosen on a guess.
        let is_informed = match self.explaining {
            Some(_) => job.queries >= (LEAST_SAMPLE * QUERIES_FOR_A_SAMPLED_ONE) as f64,
            None => job.pruning.sampled > 0,
        };
        let wish = self.wishes.schedule;
        let all = [Schedule::Buffered, Schedule::Direct, Schedule::Scan];
        all.into_iter().filter(move |&schedule| match wish {
            Schedule::Auto => is_informed || schedule != Schedule::Scan,
            _ => schedule == wish,
        })
    }

    fn on_cpu(&self, job: &Job, settings: &Settings) -> Result<Vec<Candidate>> {
        let candidate = |schedule| {
            let mut estimate = host::estimate(job, schedule, settings)?;
            estimate.fits &= job.points <= MAX_POINTS as f64;
            Ok(Candidate {
                name: format!("cpu, {schedule}"),
                estimate,
                route: Route::Cpu(schedule),
            })
        };
        self.schedules(job).map(candidate).collect()
    }

    fn on_imagined_gpu(
        &self,
        job: &Job,
        overrides: &Overrides,
        settings: &Settings,
    ) -> Result<Vec<Candidate>> {
        let facts = imagined_gpu();
        let crew = [overrides.on_device(&facts, DeviceRates::typical(&facts))];
        let mut candidates = self.on_optional_devices(job, &crew, settings)?;
        for candidate in &mut candidates {
            candidate.name = candidate.name.replacen(&facts.id.to_string(), "gpu", 1);
        }
        Ok(candidates)
    }

    /// Devices that nobody named are no candidates if they are too small for the job.
    fn on_optional_devices(
        &self,
        job: &Job,
        devices: &[(DeviceInfo, DeviceRates)],
        settings: &Settings,
    ) -> Result<Vec<Candidate>> {
        match self.on_devices(job, devices, settings) {
            Err(Error::Device(_)) => Ok(vec![]),
            outcome => outcome,
        }
    }

    /// Fails with the reason if the devices can run none.
    fn on_devices(
        &self,
        job: &Job,
        devices: &[(DeviceInfo, DeviceRates)],
        settings: &Settings,
    ) -> Result<Vec<Candidate>> {
        let shape = Shape {
            points: job.points as usize,
            columns: job.columns as usize,
            float_bytes: job.cell_bytes.ceil() as usize,
            k: job.k as usize,
        };
        let crew = Crew {
            kind: devices[0].0.kind,
            count: devices.len(),
            rates: devices
                .iter()
                .map(|device| device.1)
                .fold(devices[0].1, DeviceRates::slower),
            is_loaded: self.is_loaded,
        };
        let rounds = self.explaining.and_then(|overrides| overrides.loop_trips);
        let (mut candidates, mut refusal) = (vec![], None);
        for (schedule, top_depth) in self.schedules(job).flat_map(|schedule| {
            self.depths(schedule, shape)
                .map(move |depth| (schedule, depth))
        }) {
            let ids = devices.iter().map(|(facts, _)| facts.id).collect();
            let plan = opencl::Config {
                devices: ids,
                schedule,
                top_depth,
                chunks: self.wishes.least_chunks,
            };
            let layouts = devices
                .iter()
                .map(|(facts, _)| Layout::new(&plan, shape, facts, self.wishes.allowance));
            match layouts.collect::<Result<Vec<_>>>() {
                Err(error) => _ = refusal.get_or_insert(error),
                Ok(layouts) => {
                    let tightest = layouts
                        .iter()
                        .max_by_key(|layout| layout.chunks)
                        .expect("a crew has a device");
                    let mut estimate = device::estimate(job, tightest, &crew, rounds, settings)?;
                    estimate.fits &= job.points <= MAX_POINTS as f64;
                    candidates.push(Candidate {
                        name: tightest.describe(&plan.devices),
                        estimate,
                        route: Route::OpenCl(plan),
                    });
                }
            }
        }
        refusal
            .filter(|_| candidates.is_empty())
            .map_or(Ok(candidates), Err)
    }

    fn depths(&self, schedule: Schedule, shape: Shape) -> impl Iterator<Item = usize> {
        let is_open = schedule == Schedule::Buffered && self.wishes.top_depth == 0;
        let deepest = shape.node_depth().min(shape.order_depth());
        let shallower = [3, 6]
            .into_iter()
            .filter(move |&less| is_open && less < deepest);
        std::iter::once(self.wishes.top_depth).chain(shallower.map(move |less| deepest - less))
    }
}

/// The devices worth considering. OpenCL on the processor itself never beats the CPU engine.
fn accelerators<T: Real>(job: &Job, is_large: bool) -> Vec<DeviceInfo> {
    if !is_large && !opencl::is_loaded() {
        return vec![];
    }
    let mut devices = opencl::list().unwrap_or_default();
    devices.retain(|facts| {
        facts.kind != DeviceKind::Cpu
            && facts.check_float::<T>().is_ok()
            && (is_large || probes::is_probed::<T>(facts.id, job))
    });
    devices
}

/// Plans from sizes alone: on this machine, or over several workers like it.
pub(crate) fn estimate(
    [points, queries, columns, k, workers]: [u64; 5],
    overrides: &Overrides,
) -> Result<Plan> {
    if !(1..=MAX_COLUMNS as u64).contains(&columns) {
        return Err(Error::ColumnCount {
            columns: columns as usize,
        });
    } else if !(1..=points).contains(&k) {
        return Err(Error::NeighborCount {
            k: k.into(),
            points: points as usize,
        });
    } else if workers == 0 {
        return Err(Error::argument(
            "the number of workers",
            "at least 1",
            workers,
        ));
    }
    let token = Token::best(options::or_variable(None, options::SIMD_VARIABLE)?);
    let threads = if workers == 1 {
        Threads(0).count()
    } else {
        Settings::default().remote.threads
    };
    let settings = overrides.on_host(
        overrides
            .compute_rate
            .unwrap_or_else(|| probes::host_rate(token)),
        threads,
    );
    settings.check()?;
    let job = Job::assumed(
        points as f64,
        queries as f64,
        columns as f64,
        k as f64,
        settings.bytes_per_cell,
    );
    if workers > 1 {
        let candidate = |name, estimate| Candidate {
            name,
            estimate,
            route: Route::Cluster,
        };
        let (shards, sharded) = workers::shard(&job, workers as usize, &settings)?;
        let replicated = workers::replicate(&job, workers as usize, &settings)?;
        let candidates = vec![
            candidate("replicate".into(), replicated),
            candidate(format!("shard, {shards} shards"), sharded),
        ];
        return Plan::choose(candidates, job.pruning);
    } else if points > MAX_POINTS as u64 {
        return Err(Error::PointCount {
            points: points as usize,
        });
    }
    let planner = Planner {
        wishes: Wishes {
            schedule: Schedule::Auto,
            top_depth: 0,
            least_chunks: 1,
            allowance: MemoryFractions {
                points: 0.0,
                queries: 0.0,
            },
        },
        named: &[],
        may_look: false,
        is_loaded: false,
        spent: 0.0,
        explaining: Some(*overrides),
    };
    let mut candidates = planner.on_cpu(&job, &settings)?;
    if overrides.describe_a_device() {
        candidates.extend(planner.on_imagined_gpu(&job, overrides, &settings)?);
    }
    Plan::choose(candidates, job.pruning)
}
