//! The greatest products of many queries, by Euclidean searches among points of like length.
//!
//! ```text
//! sort the points by length, longest first
//! for each shell of nearly equal lengths, of which n is the greatest:
//!     drop the queries for which |q| n cannot reach their k-th product; stop if none is left
//!     lift each point p to the unit vector (p / n, the root of 1 - |p / n|^2), and q to (q / |q|, 0)
//!     search the lifted points, whose squared distance from the query is 2 - 2 q.p / (|q| n)
//!     measure the products of those that may be among the k best
//! ```
//!
//! 1. The lifted search only filters, in f32 and with a slack for all rounding. It is the ordinary
//!    one, so narrow data gets the tree and wide data the 8-bit scan.
//! 2. Within a shell the added column is small, so it does not blunt those codes.
//! 3. A search takes a few more than k. If even the last is within the slack of the k-th, it is made
//!    again for many more, and after that the query is left to the exact scan.

use super::best::Best;
use super::scan::{CHAINS, keys_to};
use crate::metric::{Limits, Metric};
use crate::plan::{Planner, Router};
use crate::query::{Context, NearestWriter, Outputs, QuerySet, Source};
use crate::support::error::Result;
use crate::support::float::{FloatExt, Real};
use crate::support::matrix::Matrix;
use crate::support::memory::{Array, reserved_vec, zeroed_vec};
use crate::support::parallel;
use crate::support::simd::dispatch;
use crate::tree::{Converted, KdTree, LEAF};

/// A shell takes the points down to this share of its greatest length.
const THICKNESS: f64 = 0.9;
/// But it has at least so many, and half of all before it: each search of one has a cost for each query.
const MIN_POINTS: usize = 2048;
/// The most neighbours of one lifted search.
const RESULTS: usize = 1 << 20;
/// The most bytes of a shell's points.
const MAX_BYTES: usize = 64 << 20;
/// Relative to the greatest coordinate. The squares of a shorter point may have underflowed.
const LEAST_LENGTH: f64 = 1e-100;

#[derive(Clone, Copy)]
struct Place {
    /// In units of [`Shells::unit`].
    length: f64,
    tree: u32,
    position: u32,
}

pub(super) struct Shells<'a, T: Real> {
    context: &'a Context<'a, T>,
    planner: &'a Planner,
    /// The greatest magnitude of a coordinate. Dividing by it keeps squares in range.
    unit: f64,
    /// The shown points, longest first.
    places: Vec<Place>,
}

struct Shell<T: Real> {
    /// No point is longer.
    length: f64,
    /// Packed, and in the order of the tree's rows.
    points: Array<T>,
    rows: Vec<u32>,
    lifted: KdTree<f32>,
}

/// A query on its way through the shells.
struct Seeker<'q, T> {
    /// Its place among the queries.
    number: usize,
    values: &'q [T],
    length: f64,
    lifted: &'q [f32],
    best: Best<T>,
    /// Whether the present shell may still hold a point for it that it has not measured.
    is_open: bool,
}

impl<'a, T: Real> Shells<'a, T> {
    /// `largest` is the greatest magnitude of a coordinate.
    pub fn new(context: &'a Context<'a, T>, planner: &'a Planner, largest: f64) -> Result<Self> {
        let (trees, unit) = (context.points.trees, largest.max(f64::MIN_POSITIVE));
        let mut places = reserved_vec(trees.iter().map(|tree| tree.points).sum())?;
        for (number, tree) in (0..).zip(trees) {
            let mut converted = Converted::new();
            for (leaf, rows) in tree.leaf_rows()[..tree.leaves()].iter().enumerate() {
                context.progress.check()?;
                let (mut squares, scale) = ([0.0; LEAF], unit.recip());
                dispatch!(context.token, simd => {
                    for column in tree.leaf(simd, leaf, tree.columns, &mut converted) {
                        for (sum, x) in squares.iter_mut().zip(column) {
                            *sum += (x.widen() * scale) * (x.widen() * scale);
                        }
                    }
                });
                let shown = (0..LEAF).filter(|&lane| context.points.filter.shows(rows[lane]));
                places.extend(shown.map(|lane| Place {
                    length: squares[lane].sqrt().max(LEAST_LENGTH),
                    tree: number,
                    position: (leaf * LEAF + lane) as u32,
                }));
            }
        }
        places.sort_unstable_by_key(|place| std::cmp::Reverse(place.length.to_bits()));
        Ok(Self {
            context,
            planner,
            unit,
            places,
        })
    }

    /// The `k` best of each query, or `None` for one that has too many near ties.
    pub fn search(&self, queries: &[&[T]], k: usize) -> Result<Vec<Option<Best<T>>>> {
        let width = self.context.tree.columns + 1;
        let mut lifted = zeroed_vec(queries.len() * width)?;
        let mut seekers = reserved_vec(queries.len())?;
        for (number, (&values, lifted)) in queries.iter().zip(lifted.chunks_mut(width)).enumerate()
        {
            let length = write_direction(values, lifted);
            seekers.extend((length > 0.0).then(|| Seeker {
                number,
                values,
                length,
                lifted,
                best: Best::new(k),
                is_open: false,
            }));
        }
        let (mut results, mut first) = (vec![None; queries.len()], 0);
        while let Some(longest) = self.places.get(first) {
            let length = longest.length * self.unit;
            let is_done = |seeker: &mut Seeker<T>| self.limit(seeker, length) < 0.0;
            for seeker in seekers.extract_if(.., is_done) {
                results[seeker.number] = Some(seeker.best);
            }
            if seekers.is_empty() {
                break;
            }
            let shell = self.shell(first, k)?;
            first += shell.rows.len();
            seekers.iter_mut().for_each(|seeker| seeker.is_open = true);
            for wanted in [k + k / 8 + 3, 8 * k + 256] {
                let mut open = Vec::from_iter(seekers.iter_mut().filter(|seeker| seeker.is_open));
                let wanted = wanted.min(shell.rows.len());
                for part in open.chunks_mut(RESULTS.div_ceil(wanted)) {
                    self.visit(&shell, part, k, wanted)?;
                }
            }
            seekers.retain(|seeker| !seeker.is_open);
        }
        for seeker in seekers {
            results[seeker.number] = Some(seeker.best);
        }
        Ok(results)
    }

    /// The most by which a lifted key can differ from the one that a measured product stands for. It
    /// covers both chains, the lifted coordinates, and products that underflow.
    fn slack(&self, seeker: &Seeker<T>, length: f64) -> f64 {
        let steps = (seeker.values.len() + 16) as f64;
        let underflow = T::SMALLEST_NORMAL.widen() / (seeker.length * length);
        steps * (4.0 * f64::from(f32::EPSILON) + 2.0 * underflow)
    }

    /// The greatest lifted key of a point that matters, in a shell of this `length`.
    fn limit(&self, seeker: &Seeker<T>, length: f64) -> f64 {
        let share = seeker.best.threshold.widen() / seeker.length / length;
        match 2.0 + 2.0 * share + self.slack(seeker, length) {
            limit if limit < 4.0 => limit,
            _ => f64::INFINITY,
        }
    }

    /// The shell that starts at the place `first`.
    fn shell(&self, first: usize, k: usize) -> Result<Shell<T>> {
        let (context, rest) = (self.context, &self.places[first..]);
        let (trees, columns) = (context.points.trees, context.tree.columns);
        let alike = rest.partition_point(|place| place.length >= THICKNESS * rest[0].length);
        let count = (alike
            .max(first / 2)
            .min(MAX_BYTES / size_of::<T>() / columns))
        .max(MIN_POINTS.max(k))
        .min(rest.len());
        let mut places = rest[..count].to_vec();
        places.sort_unstable_by_key(|place| (place.tree, place.position));

        let mut points = Array::zeroed(count * columns)?;
        let mut lifted = Array::<f32>::zeroed(count * (columns + 1))?;
        let step = parallel::job_size(count, context.threads.count(), MIN_POINTS);
        let outputs =
            (points.chunks_mut(step * columns)).zip(lifted.chunks_mut(step * (columns + 1)));
        let jobs = places.chunks(step).zip(outputs);
        let (to_units, to_shell) = (self.unit.recip(), rest[0].length.recip());
        parallel::map(
            context.threads.count(),
            jobs,
            |(places, (points, lifted))| {
                let outputs = points
                    .chunks_mut(columns)
                    .zip(lifted.chunks_mut(columns + 1));
                for (place, (point, lifted)) in places.iter().zip(outputs) {
                    trees[place.tree as usize].copy_point(place.position as usize, point);
                    let mut squares = 0.0;
                    for (y, x) in lifted.iter_mut().zip(&*point) {
                        let share = x.widen() * to_units * to_shell;
                        *y = share as f32;
                        squares += share * share;
                    }
                    lifted[columns] = f64::max(1.0 - squares, 0.0).sqrt() as f32;
                }
            },
        );
        let lifted = Matrix::new(&lifted, count, columns + 1)?.into();
        let row_of = |place: &Place| trees[place.tree as usize].rows[place.position as usize];
        Ok(Shell {
            length: rest[0].length * self.unit,
            points,
            rows: places.iter().map(row_of).collect(),
            lifted: KdTree::build(lifted, Metric::minkowski(), context.build_parameters())?,
        })
    }

    /// Searches a shell for the `wanted` nearest, and closes the seekers for which those suffice.
    fn visit(
        &self,
        shell: &Shell<T>,
        seekers: &mut [&mut Seeker<T>],
        k: usize,
        wanted: usize,
    ) -> Result<()> {
        let (keys, members) = self.nearest_lifted(shell, seekers, wanted)?;
        let threads = self.context.threads.count();
        let step = parallel::job_size(seekers.len(), threads, 256);
        let found = keys
            .chunks(step * wanted)
            .zip(members.chunks(step * wanted));
        parallel::map(
            threads,
            seekers.chunks_mut(step).zip(found),
            |(seekers, (keys, members))| {
                let found = keys.chunks(wanted).zip(members.chunks(wanted));
                for (seeker, (keys, members)) in seekers.iter_mut().zip(found) {
                    let kth = keys.get(k - 1).map_or(f64::INFINITY, |&key| key.into());
                    let edge = kth + 2.0 * self.slack(seeker, shell.length);
                    let count =
                        keys.partition_point(|&key| key.is_finite() && f64::from(key) <= edge);
                    if count < wanted || wanted == shell.rows.len() {
                        dispatch!(self.context.token, _simd => seeker.measure(shell, &members[..count]));
                        seeker.is_open = false;
                    }
                }
            },
        );
        Ok(())
    }

    /// Each seeker's least lifted keys within its limit, and their places in the shell.
    fn nearest_lifted(
        &self,
        shell: &Shell<T>,
        seekers: &[&mut Seeker<T>],
        wanted: usize,
    ) -> Result<(Vec<f32>, Vec<i32>)> {
        let (outer, count, tree) = (self.context, seekers.len(), shell.lifted.view());
        let mut queries = reserved_vec(count * tree.columns)?;
        (seekers.iter()).for_each(|seeker| queries.extend_from_slice(seeker.lifted));
        let limits = Vec::from_iter(
            seekers
                .iter()
                .map(|seeker| self.limit(seeker, shell.length)),
        );
        let metric = &shell.lifted.metric;
        let context = Context {
            limits: Limits::of_keys(&limits, count)?,
            threads: parallel::Threads::new(outer.threads.count()),
            ..Context::trial(&tree, metric, outer.token, outer.progress, outer.stats)
        };
        let queries = QuerySet {
            source: Source::Rows(Matrix::new(&queries, count, tree.columns)?.into()),
            count,
            pads_invalid: false,
        };
        let mut keys = zeroed_vec(count * wanted)?;
        let mut members = zeroed_vec(count * wanted)?;
        let mut exponents = zeroed_vec(count * wanted)?;
        let writer = NearestWriter {
            outputs: Outputs::new(&mut keys, &mut members).key_exponents(&mut exponents),
            ..NearestWriter::discarding(wanted)
        };
        let planner = self.planner.on_cpu::<f32>()?;
        Router::new(&planner, count).nearest(&context, &queries, writer, 0)?;
        // Between unit vectors, a key with an exponent is all but zero.
        let tiny = keys
            .iter_mut()
            .zip(exponents)
            .filter(|(_, exponent)| *exponent != 0);
        tiny.for_each(|(key, _)| *key = 0.0);
        Ok((keys, members))
    }
}

impl<T: Real> Seeker<'_, T> {
    #[inline(always)]
    fn measure(&mut self, shell: &Shell<T>, members: &[i32]) {
        let columns = self.values.len();
        for members in members.chunks(CHAINS) {
            let member = |chain: usize| members[chain.min(members.len() - 1)] as usize;
            let points =
                std::array::from_fn(|chain| &shell.points[member(chain) * columns..][..columns]);
            for (key, &member) in keys_to(self.values, points).into_iter().zip(members) {
                self.best.offer(key, shell.rows[member as usize]);
            }
        }
        self.best.settle();
    }
}

/// Writes a query's unit vector, and returns its length. That is 0 if it has none that f64 can use.
fn write_direction<T: Real>(query: &[T], into: &mut [f32]) -> f64 {
    let largest = query.iter().fold(T::ZERO, |most, x| most.max(x.abs()));
    let scale = largest.widen().recip();
    let length = query
        .iter()
        .map(|x| (x.widen() * scale).powi(2))
        .sum::<f64>()
        .sqrt();
    let factor = scale / length;
    (into.iter_mut().zip(query)).for_each(|(y, x)| *y = (x.widen() * factor) as f32);
    if factor.is_normal() {
        factor.recip()
    } else {
        0.0
    }
}
