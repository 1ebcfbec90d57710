//! Tells whether a mask wastes more work than building a tree of the unmasked points would take.
//!
//! A traversal does not know which boxes a mask has emptied. So a query in a masked region measures
//! all points up to the nearest unmasked ones. A few sampled queries show how many that is.

use std::collections::BinaryHeap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::backend::collect;
use crate::metric::Limits;
use crate::query::{
    Batch, Collect, Collector, Context, HitQueue, QueryRef, Requirements, RowFilter, Schedule, Task,
};
use crate::support::error::Result;
use crate::support::float::Real;
use crate::support::matrix::Matrix;
use crate::support::parallel::Threads;
use crate::support::stats::{Counter, Stats};
use crate::tree::LEAF;

/// One query in this many is sampled, and at most this many.
const SAMPLE: usize = 16;
/// Beyond this k a search takes so long that a build hardly adds to it.
const MAX_K: usize = 1 << 14;

// Costs, in units of dropping one masked hit.
const SELECTING_A_POINT: f64 = 0.5;
const BUILDING_A_COORDINATE: f64 = 4.0;
const MEASURING_A_COORDINATE: f64 = 0.02;

/// Whether `total` queries like those of the batch should search a tree of the unmasked points.
pub(crate) fn subset_pays<T: Real>(batch: &Batch<T>, task: Task<T>, total: usize) -> bool {
    let (context, count) = (batch.context, (batch.len() / SAMPLE).min(SAMPLE));
    let filter = context.points.filter;
    let Some(mask) = filter.mask.filter(|_| count > 0) else {
        return false;
    };
    let k = match task {
        Task::Nearest(writer) if writer.k > MAX_K => return true,
        Task::Nearest(writer) => Some(writer.k),
        Task::Collect(_) => None,
    };
    let (columns, scale) = (context.tree.columns as f64, total as f64 / count as f64);
    let selecting = mask.len() as f64 * SELECTING_A_POINT;
    let building = |points: usize| selecting + points as f64 * columns * BUILDING_A_COORDINATE;

    let sample = (0..count).map(|which| (2 * which + 1) * batch.len() / (2 * count));
    let limits: Vec<_> = sample
        .clone()
        .map(|query| batch.limit(query).widen())
        .collect();
    let values: Vec<_> = sample
        .flat_map(|query| batch.queries.row(query))
        .copied()
        .collect();
    let stats = Stats::default();
    let trial = Context {
        limits: Limits::Each(&limits, None),
        threads: Threads::new(1),
        reports_progress: false,
        stats: &stats,
        ..context.over_tree(context.tree)
    };
    let probe = Probe {
        filter,
        k,
        enough: (building(mask.len()) / scale) as u64,
        masked: AtomicU64::new(0),
        unmasked: AtomicU64::new(0),
    };
    // If the sample fails, so will the search, which then names the right row.
    let _ = Matrix::new(&values, count, context.tree.columns).and_then(|queries| {
        collect(
            &Batch::new(&trial, queries, 0),
            &probe,
            Schedule::Direct,
            None,
        )
    });

    let masked = probe.masked.into_inner() as f64;
    let share = masked / (masked + probe.unmasked.into_inner() as f64 + 1.0);
    let measuring = stats.get(Counter::DistancesComputed) as f64 * columns * MEASURING_A_COORDINATE;
    let wasted = scale * (masked + share * measuring);
    wasted > selecting && wasted > building(mask.iter().filter(|&&byte| byte == 0).count())
}

/// Searches without the mask, applies it here, and counts the hits of each kind.
struct Probe<'a> {
    filter: RowFilter<'a>,
    k: Option<usize>,
    /// So many masked hits settle the question, and end the search.
    enough: u64,
    masked: AtomicU64,
    unmasked: AtomicU64,
}

impl<T: Real> Collect<T> for Probe<'_> {
    fn requirements(&self) -> Requirements {
        Requirements::new("a trial")
    }

    fn collector<'a>(
        &'a self,
        _: &'a Batch<'a, T>,
        _: usize,
    ) -> Result<Box<dyn Collector<T> + 'a>> {
        Ok(Box::new(ProbeCollector::<T>(self, vec![])))
    }
}

/// It keeps each query's k nearest, for their threshold.
struct ProbeCollector<'a, T: Real>(&'a Probe<'a>, Vec<BinaryHeap<T::Candidate>>);

impl<T: Real> Collector<T> for ProbeCollector<'_, T> {
    fn begin(&mut self, tile: &[QueryRef]) -> Result<usize> {
        self.1 = vec![BinaryHeap::new(); tile.len()];
        Ok(tile.len())
    }

    fn flush(
        &mut self,
        hits: &mut HitQueue<T>,
        rows: &[[u32; LEAF]],
        thresholds: &mut [T::Candidate],
    ) {
        let (Self(probe, nearest), mut masked, mut unmasked) = (self, 0, 0);
        hits.drain(rows, |query, key, row| {
            if !probe.filter.shows(row) {
                return masked += 1;
            }
            unmasked += 1;
            let Some(k) = probe.k else { return };
            nearest[query].push(key.candidate(row));
            if nearest[query].len() > k {
                let dropped = nearest[query].pop();
                thresholds[query] = dropped.into_iter().fold(thresholds[query], Ord::min);
            }
        });
        probe.unmasked.fetch_add(unmasked, Relaxed);
        if probe.masked.fetch_add(masked, Relaxed) > probe.enough {
            thresholds.fill(T::ZERO.candidate(0));
        }
    }

    fn take(&mut self, _: crate::query::Pairs<T>, _: &mut [T::Candidate]) {
        unreachable!("a trial has no node codes")
    }

    fn finish(&mut self, _: &[QueryRef], _: &[T::Candidate]) {}
}
