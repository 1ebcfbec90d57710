//! Before a program answers a real query, it must reproduce a small fixed search bit for bit.
//!
//! That finds a miscompiled kernel, or an `fma` that rounds twice. The same search on tiny
//! coordinates then shows whether the program flushes subnormals, whatever the device says.

use std::sync::OnceLock;

use super::batch_queue::{BatchQueue, Batching};
use super::cache::Cache;
use super::driver::is_out_of_memory;
use super::layout::{Config, Layout, Shape};
use super::outer_product::ensure_exact_products;
use super::programs::{Collector, ProgramKey};
use super::resident_index::ResidentIndex;
use super::runtime::Runtime;
use super::search::{List, RadiusSink, Search, Sink};
use crate::metric::{Limits, Metric};
use crate::query::{Batch, Context, DeviceId};
use crate::support::error::{Error, Result};
use crate::support::float::Real;
use crate::support::matrix::Matrix;
use crate::support::progress::Progress;
use crate::support::simd::Token;
use crate::support::stats::Stats;
use crate::tree::{BuildParameters, KdTree, Splitting};

/// Four bottom nodes, the last of them with a partial leaf.
const POINTS: usize = 2027;
/// The queries have about this many neighbours in all.
const NEIGHBORS: usize = 64;

#[derive(Clone, PartialEq)]
pub(super) enum Verdict {
    Exact,
    /// Exact, except that it flushes subnormals to zero.
    Flushes,
    /// Why the program must not be used.
    Failed(String),
}

/// Compiles and tests a program for searches with this layout, once in a process. After an error the
/// next caller tries again.
pub(super) fn test_once<T: Real>(
    id: DeviceId,
    key: ProgramKey,
    layout: &Layout,
    token: Token,
) -> Result<Verdict> {
    // A search in chunks runs one more kernel.
    static VERDICTS: Cache<(DeviceId, ProgramKey, bool), Verdict> = Cache::new();
    let test = || {
        let resident = ResidentIndex::new(Runtime::start(id)?);
        ensure_exact_products::<T>(&resident.runtime)?;
        let run = |example: Example<T>| example.first_difference(&resident, layout, token);
        // Without a mask the kernel gets a null pointer, which a driver may get wrong too.
        for has_mask in [false, true] {
            if let Some(difference) = run(Example {
                has_mask,
                ..Example::ordinary(key)
            })? {
                let cause = format!("{id} failed its self-test: {difference}");
                return Ok(Verdict::Failed(cause));
            }
        }
        let says_so = T::NAME == f32::NAME && resident.runtime.info().hardware.flushes_f32;
        Ok(match says_so || run(Example::tiny(key))?.is_some() {
            true => Verdict::Flushes,
            false => Verdict::Exact,
        })
    };
    VERDICTS.get((id, key, layout.chunks > 1), || match test() {
        // A driver may be unable to compile or launch this kernel, and still run the other one.
        Err(error @ Error::Device(_)) if key.lanes() > 1 && !is_out_of_memory(&error) => {
            Ok(Verdict::Failed(error.to_string()))
        }
        verdict => verdict,
    })
}

struct Example<T> {
    key: ProgramKey,
    points: Vec<T>,
    queries: Vec<T>,
    /// The coordinates lie from 0 to this.
    scale: f64,
    has_mask: bool,
}

impl<T: Real> Example<T> {
    fn ordinary(key: ProgramKey) -> Self {
        let (_, k) = key.example_sizes();
        let queries = NEIGHBORS.div_ceil(k).max(4);
        Self::new(key, POINTS, queries, 1.0)
    }

    /// Every key is subnormal.
    fn tiny(key: ProgramKey) -> Self {
        let (columns, k) = key.example_sizes();
        let normal = T::SMALLEST_NORMAL.widen() / columns as f64;
        let scale = if key.p() == 2.0 {
            normal.sqrt()
        } else {
            normal
        };
        Self::new(key, 2 * k, 1, scale / 2.0)
    }

    /// The last points are copies of the first, so that there are ties.
    fn new(key: ProgramKey, points: usize, queries: usize, scale: f64) -> Self {
        let (columns, _) = key.example_sizes();
        let random = |index: usize| {
            let bits = (index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let bits = (bits ^ bits >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9);
            T::narrow(bits as f64 / u64::MAX as f64 * 0.999 * scale)
        };
        let originals = (points - points / 8) * columns;
        let points = (0..points * columns).map(|i| random(i % originals));
        // The first query is at the centre, where it needs every node.
        let centre = std::iter::repeat_n(T::narrow(scale / 2.0), columns);
        let queries = centre.chain((columns..queries * columns).map(|i| random(originals + i)));
        Self {
            key,
            points: points.collect(),
            queries: queries.collect(),
            scale,
            has_mask: false,
        }
    }

    fn is_masked(&self, row: usize) -> bool {
        self.has_mask && row % 7 == 3
    }

    /// Every third column of a periodic box is open.
    fn metric(&self) -> Metric {
        let side = |column| if column % 3 == 2 { 0.0 } else { self.scale };
        match self.key.is_periodic {
            true => Metric::periodic((0..self.key.example_sizes().0).map(side)),
            false => Metric::minkowski(),
        }
    }

    /// Each query's neighbours by brute force, and the limit that gives them in a radius search.
    fn expected(&self, metric: &Metric) -> (Vec<Vec<T::Candidate>>, T) {
        let (columns, k) = self.key.example_sizes();
        let in_order = |query: &[T]| {
            let points = self.points.chunks(columns).enumerate();
            let mut all: Vec<_> = (points.filter(|&(row, _)| !self.is_masked(row)))
                .map(|(row, point)| {
                    metric
                        .key(point.iter().copied(), query)
                        .candidate(row as u32)
                })
                .collect();
            all.sort_unstable();
            all
        };
        let mut lists: Vec<_> = self.queries.chunks(columns).map(in_order).collect();
        let limit = match self.key.collector {
            Collector::Radius => T::key(lists[0][k]),
            _ => T::INF,
        };
        for list in &mut lists {
            list.retain(|&found| T::key(found) <= limit);
            list.truncate(if limit == T::INF { k } else { list.len() });
        }
        (lists, limit)
    }

    /// Searches as `like` says, and describes the first wrong neighbour.
    fn first_difference(
        &self,
        resident: &ResidentIndex,
        like: &Layout,
        token: Token,
    ) -> Result<Option<String>> {
        let ((columns, k), info) = (self.key.example_sizes(), resident.runtime.info());
        let (progress, stats) = (Progress::default(), Stats::default());
        let points = Matrix::new(&self.points, self.points.len() / columns, columns)?;
        let queries = Matrix::new(&self.queries, self.queries.len() / columns, columns)?;
        let parameters = BuildParameters {
            top_depth: 0,
            splitting: Splitting::default(),
            threads: 1,
            token,
            progress: &progress,
        };
        let tree = KdTree::build(points.into(), self.metric(), parameters)?;
        let metric = tree.metric.with_p(self.key.p())?;
        let tree = tree.view();
        let (expected, limit) = self.expected(&metric);
        let mask = Vec::from_iter((0..points.rows).map(|row| u8::from(self.is_masked(row))));
        let mut context = Context {
            // Only the host reads the radius, and it answers none of these queries.
            limits: Limits::Shared(limit, f64::INFINITY),
            ..Context::trial(&tree, &metric, token, &progress, &stats)
        };
        context.points.filter.mask = self.has_mask.then_some(&mask[..]);

        let difference = OnceLock::new();
        let compare = |row: usize, found: &[T::Candidate]| {
            let text = |&pair| format!("row {} at key {:e}", T::row(pair), T::key(pair).widen());
            if let Some((a, b)) = found.iter().zip(&expected[row]).find(|(a, b)| a != b) {
                _ = difference.set(format!("a search gave {}, and not {}", text(a), text(b)));
            }
        };
        let pairs = |keys: &[T], rows: &[u32]| {
            Vec::from_iter(keys.iter().zip(rows).map(|(key, &row)| key.candidate(row)))
        };
        let compare_top_k = |batch: &Batch<T>, keys: &[T], rows: &[u32]| {
            for (query, found) in pairs(keys, rows).chunks(k).enumerate() {
                compare(batch.caller_row(query), found);
            }
            Ok(())
        };
        let compare_lists = |batch: &Batch<T>, lists: &[List], keys: &[T], rows: &[u32]| {
            let mut found = pairs(keys, rows);
            for (query, List { count, slots }) in lists.iter().enumerate() {
                if *count != slots.len() {
                    _ = difference.set(format!("a count was {count}, and not {}", slots.len()));
                }
                found[slots.clone()].sort_unstable();
                compare(batch.caller_row(query), &found[slots.clone()]);
            }
            Ok(())
        };
        let (length, is_radius) = (|row: usize| expected[row].len(), like.shape.is_radius);
        let sink = match is_radius {
            true => Sink::Radius(RadiusSink {
                length: &length,
                write: &compare_lists,
            }),
            false => Sink::TopK(&compare_top_k),
        };

        let config = Config {
            devices: vec![info.id],
            schedule: like.schedule,
            is_schedule_forced: like.is_schedule_forced,
            top_depth: 0,
            chunks: 1,
            is_optional: false,
        };
        let longest = expected.iter().map(Vec::len).fold(k, usize::max);
        let shape = Shape {
            is_radius,
            ..Shape::of(&tree, longest)
        };
        let layout = Layout::new(&config, shape, info, Default::default())?;
        let layout = layout.in_chunks(like.chunks.min(2));
        let batches = BatchQueue::new(queries.rows, Batching::new(queries.rows, &[layout], 1));
        let search = Search {
            resident,
            batch: &Batch::new(&context, queries, 0),
            sink,
            layout,
            programs: &[self.key],
            batches: &batches,
        };
        batches.take().and_then(|first| search.run(first));
        batches.outcome().map_err(|unfinished| unfinished.error)?;
        Ok(difference.get().cloned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a neighbour of the example would get another key if each square were rounded.
    fn exposes_an_unfused_fma<T: Real>(key: ProgramKey) -> bool {
        let (example, (columns, _)) = (Example::<T>::ordinary(key), key.example_sizes());
        let metric = example.metric();
        let lists = example.expected(&metric).0;
        (example.queries.chunks(columns).zip(lists)).any(|(query, list)| {
            list.into_iter().any(|found| {
                let point = &example.points[T::row(found) as usize * columns..];
                let gaps = (0..columns).map(|c| metric.difference(c, point[c], query[c]));
                gaps.fold(T::ZERO, |sum, gap| gap * gap + sum) != T::key(found)
            })
        })
    }

    #[test]
    fn the_examples_expose_an_unfused_fma() {
        let mut seen = std::collections::BTreeSet::new();
        for key in ProgramKey::all_for_gpus() {
            let (columns, _) = key.example_sizes();
            // It is hardest with the fewest columns, where the fewest sums are rounded.
            let fuses = key.p() == 2.0 && matches!(columns, 2 | 3);
            if fuses && seen.insert((columns, key.collector, key.is_periodic)) {
                assert!(exposes_an_unfused_fma::<f32>(key), "{key:?}");
                assert!(exposes_an_unfused_fma::<f64>(key), "{key:?}");
            }
        }
    }
}
