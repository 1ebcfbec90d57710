//! Estimates what codes would save on a batch, from the plain search of a few of its queries.
//!
//! Times are in nanoseconds of one recent core. Only their ratios matter, and a poor estimate costs only time.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use super::axes::Axes;
use super::encode::DIAGONAL;
use super::queries::ALLOWANCE;
use crate::cpu::backend::CpuBackend;
use crate::cpu::collect::{MAX_SORTED, RadiusCount};
use crate::metric::Limits;
use crate::query::{Backend, Batch, Context, NearestWriter, Outputs, Schedule, Task};
use crate::support::float::Real;
use crate::support::simd::InstructionSet;
use crate::support::stats::{Counter, Stats};
use crate::tree::{LEAF, WIDTH};

/// One query in this many is sampled, within these bounds. More would slow small tables.
const SAMPLE_STEP: usize = 1024;
const MIN_SAMPLE: usize = 4;
const MAX_SAMPLE: usize = 48;
/// What codes save for each column of a leaf that the plain search visits, without and with a rotation.
/// AVX2 has the most to gain, since its prefilter is the slowest.
const A_COLUMN_WITH_AVX2: [f64; 2] = [0.19, 0.38];
const A_COLUMN: [f64; 2] = [0.025, 0.2];
/// What they save at home, where it takes so many leaves of the plain search to break even.
const A_HOME: f64 = 60.0;
const MIN_LEAVES: f64 = 14.0;
/// What a neighbour costs beyond the plain search: past a sorted list or in a radius, and if it is
/// read from a tree that is not copied.
const A_LOOSE_NEIGHBOR: f64 = 5.5;
const A_GATHERED_NEIGHBOR: f64 = 18.0;
/// What a query has cost when it is abandoned on its way.
const AN_ABANDONED_QUERY: f64 = 1_000.0;
/// A radius of more steps of its home's grid is likely to outgrow that of another node.
const MAX_STEPS: f64 = 110.0;

pub(super) struct Trial {
    samples: Vec<Sample>,
    /// What each leaf saves, without and with a rotation,
    a_leaf: [f64; 2],
    /// and what each neighbour costs.
    neighbor: f64,
}

struct Sample {
    coordinates: Vec<f64>,
    leaves: f64,
    neighbors: usize,
    radius: f64,
    /// The diagonal of its home node in the index's tree.
    diagonal: f64,
}

/// The time of a build, with some to spare for fresh memory that is slow to come.
pub(super) fn building<T: Real>(context: &Context<T>) -> f64 {
    let (points, columns) = (context.tree.points as f64, context.tree.columns as f64);
    points * (35.0 + columns * (2.5 + size_of::<T>() as f64)) + 1_000.0 * columns * columns
}

impl Trial {
    /// It gives `None` if the search would fail.
    pub fn run<T: Real>(batch: &Batch<T>, k: Option<usize>, is_mapped: bool) -> Option<Self> {
        let count = (batch.len() / SAMPLE_STEP).clamp(MIN_SAMPLE, MAX_SAMPLE);
        let sample =
            |number: usize| Sample::of(batch, (2 * number + 1) * batch.len() / (2 * count), k);
        let is_loose = k.is_none_or(|k| k > MAX_SORTED);
        let a_column = match batch.context.token.set() {
            InstructionSet::Avx2 => A_COLUMN_WITH_AVX2,
            _ => A_COLUMN,
        };
        Some(Self {
            samples: (0..count).map(sample).collect::<Option<_>>()?,
            // The plain search of f64 takes half as long again, and the codes are the same.
            a_leaf: a_column.map(|time| {
                time * batch.queries.columns as f64 * (0.5 + size_of::<T>() as f64 / 8.0)
            }),
            neighbor: f64::from(is_loose) * A_LOOSE_NEIGHBOR
                + f64::from(is_mapped) * A_GATHERED_NEIGHBOR,
        })
    }

    /// The most that a query can save on average, whatever the axes are.
    pub fn greatest_saving(&self) -> f64 {
        self.mean(|sample| self.saving_of(sample, true).max(0.0))
    }

    /// What a query saves on average.
    pub fn saving(&self, axes: &Axes) -> f64 {
        self.mean(
            |sample| match axes.holds(&sample.coordinates, sample.radius) {
                true => self.saving_of(sample, axes.is_rotated),
                false => 0.0,
            },
        )
    }

    fn saving_of(&self, sample: &Sample, is_rotated: bool) -> f64 {
        if sample.neighbors > ALLOWANCE
            || sample.radius * f64::from(DIAGONAL) > MAX_STEPS * sample.diagonal
        {
            return -AN_ABANDONED_QUERY;
        }
        let at_home = A_HOME * (1.0 - MIN_LEAVES / sample.leaves.max(1.0));
        at_home + self.a_leaf[usize::from(is_rotated)] * sample.leaves
            - self.neighbor * sample.neighbors as f64
    }

    fn mean(&self, value: impl Fn(&Sample) -> f64) -> f64 {
        self.samples.iter().map(value).sum::<f64>() / self.samples.len() as f64
    }
}

impl Sample {
    fn of<T: Real>(batch: &Batch<T>, query: usize, k: Option<usize>) -> Option<Self> {
        let (real, stats) = (batch.context, Stats::default());
        let limit = batch.limit(query);
        let mut context = Context {
            limits: Limits::Shared(limit, real.reach_of(limit)),
            ..Context::trial(real.tree, real.metric, real.token, real.progress, &stats)
        };
        context.points.filter.mask = real.points.filter.mask;
        let alone = Batch::new(&context, batch.queries.slice(query, 1), 0);
        let plain = CpuBackend(Schedule::Buffered);
        let mut key = [limit];
        let counts = [AtomicI64::new(k.unwrap_or(0) as i64)];
        let outcome = match k {
            Some(k) => {
                let writer = NearestWriter {
                    ranks: Some(&[k - 1]),
                    outputs: Outputs::default().distances(&mut key),
                    ..NearestWriter::discarding(k)
                };
                plain.run(&alone, Task::Nearest(&writer))
            }
            None => {
                let search = RadiusCount {
                    counts: &counts,
                    precedes_list: false,
                };
                plain.run(&alone, Task::Collect(&search))
            }
        };
        outcome.ok()?;
        let row = batch.queries.row(query);
        let node = real.tree.home(row) / WIDTH;
        let sides = real.tree.sides((1, node / WIDTH), node % WIDTH);
        Some(Self {
            coordinates: row.iter().map(|x| x.widen()).collect(),
            leaves: stats.get(Counter::DistancesComputed) as f64 / LEAF as f64,
            neighbors: counts[0].load(Relaxed) as usize,
            radius: key[0].widen().min(limit.widen()).max(0.0).sqrt(),
            diagonal: sides
                .map(|(low, high)| (high - low).widen().powi(2))
                .sum::<f64>()
                .sqrt(),
        })
    }
}
