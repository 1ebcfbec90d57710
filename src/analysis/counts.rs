//! Radius counts by whole boxes, for queries that have very many neighbours.
//!
//! A collector takes time for each neighbour. Adding whole boxes keeps a count near-linear, and so
//! shows quickly that a list of the neighbours would not fit in memory.

use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};

use super::query_trees::for_each_query_tree;
use super::sums::RadiusSums;
use super::weights::Weights;
use crate::cpu::{Join, Pairing};
use crate::metric::Radii;
use crate::query::{Batch, Context, SelfJoin};
use crate::support::error::{Error, Result};
use crate::support::float::Real;
use crate::support::matrix::Matrix;
use crate::support::memory::Array;
use crate::support::stats::{Counter, Stats};

/// A batch with fewer pairs than this is counted quickly either way.
const MIN_PAIRS: u128 = 1 << 28;
/// The mean number of neighbours from which whole boxes pay.
const MIN_NEIGHBORS: u64 = 4096;
const SAMPLE: usize = 8;
/// The queries in the first step. Each later one has twice as many.
const FIRST_STEP: usize = 1024;
/// Once a result is known to be too large, its exact size is worth this many distances.
const WORK_FOR_A_MESSAGE: u64 = 1 << 27;

/// The state of one call's count.
pub(crate) struct BoxCounter<'a> {
    pub radii: Radii<'a>,
    pub self_join: SelfJoin,
    /// A slot for each of the caller's queries.
    pub counts: &'a [AtomicI64],
    /// If the neighbours will be listed, the bytes of each.
    pub listed_bytes: Option<usize>,
    /// The neighbours of the queries that it has counted.
    pub total: u128,
}

impl BoxCounter<'_> {
    /// Counts a batch if it is worth it, and returns whether it did.
    pub fn try_count<T: Real>(&mut self, batch: &Batch<T>) -> Result<bool> {
        let context = batch.context;
        let pairs = batch.len() as u128 * context.tree.points as u128;
        // Boxes cannot tell which rows are higher, so those counts serve only to size a list.
        let only_sizes = self.self_join == SelfJoin::HigherRows;
        if pairs < MIN_PAIRS || (only_sizes && self.listed_bytes.is_none()) {
            return Ok(false);
        }
        let mean = self.sample(batch);
        let estimate = u128::from(mean) * self.counts.len() as u128;
        if mean < MIN_NEIGHBORS || (only_sizes && self.check_size(2 * estimate).is_ok()) {
            return Ok(false);
        }
        let unmasked = |mask: &[u8]| {
            let mut weights = Array::zeroed(mask.len())?;
            (weights.iter_mut().zip(mask))
                .for_each(|(weight, &byte)| *weight = f64::from(byte == 0));
            Weights::new(context.tree, Some(&weights))
        };
        let weights = context.mask.map(unmasked).transpose()?;
        let (mut first, mut step) = (0, FIRST_STEP);
        while first < batch.len() {
            self.total += u128::from(self.count(&batch.slice(first, step), weights.as_ref())?);
            (first, step) = (first + step, 2 * step);
            if context.stats.get(Counter::DistancesComputed) > WORK_FOR_A_MESSAGE {
                self.check_size(self.total)?;
            }
        }
        self.check_size(self.total).map(|()| !only_sizes)
    }

    /// Fails if a list for so many counted neighbours cannot be allocated.
    fn check_size(&self, counted: u128) -> Result<()> {
        let neighbors = counted >> u8::from(self.self_join == SelfJoin::HigherRows);
        let bytes = neighbors * self.listed_bytes.unwrap_or(0) as u128;
        let room = usize::try_from(bytes)
            .ok()
            .and_then(|bytes| Array::<u8>::zeroed(bytes).ok());
        room.map(drop)
            .ok_or(Error::ResultTooLarge { neighbors, bytes })
    }

    /// The mean count of a few queries, without the mask. It is 0 if they are invalid.
    fn sample<T: Real>(&self, batch: &Batch<T>) -> u64 {
        let (context, stats) = (batch.context, Stats::default());
        let trial = Context {
            reports_progress: false,
            stats: &stats,
            ..context.over(context.tree)
        };
        let count = |which: usize| {
            let query = (2 * which + 1) * batch.len() / (2 * SAMPLE);
            let point = Matrix::new(batch.queries.row(query), 1, batch.queries.columns)?;
            self.count(&Batch::new(&trial, point, batch.caller_row(query)), None)
        };
        (0..SAMPLE).map(count).sum::<Result<u64>>().unwrap_or(0) / SAMPLE as u64
    }

    /// Writes the counts of some queries, and returns their sum.
    fn count<T: Real>(&self, batch: &Batch<T>, weights: Option<&Weights>) -> Result<u64> {
        let (total, mask) = (AtomicU64::new(0), batch.context.mask);
        let radius = |row: usize| match self.radii {
            Radii::Shared(radius) => radius,
            Radii::Each(radii) => radii[row],
        };
        let write = |row: usize, sum: f64| {
            let is_shown = |row: usize| mask.is_none_or(|mask| mask[row] == 0);
            let has_own = self.self_join != SelfJoin::All && radius(row) >= 0.0 && is_shown(row);
            let count = sum as u64 - u64::from(has_own);
            self.counts[row].store(count as i64, Relaxed);
            // Halving the total gives a lower bound on the pairs only if both rows find each other.
            let is_mutual = || matches!(self.radii, Radii::Shared(_)) && is_shown(row);
            if self.self_join != SelfJoin::HigherRows || is_mutual() {
                total.fetch_add(count, Relaxed);
            }
        };
        let passes = match (self.self_join, self.listed_bytes) {
            (SelfJoin::HigherRows, _) => 0,
            (_, listed) => 1 + usize::from(listed.is_some()),
        };
        for_each_query_tree(batch, |context, queries, base| {
            let sums = RadiusSums {
                radii_per_query: 1,
                radius: &|row, _| radius(base + row),
                weights,
                enough: None,
                write: &|row, _, sum| write(base + row, sum),
            };
            sums.run(Join {
                passes,
                ..Join::new(context, Pairing::Cross(queries))
            })
        })?;
        Ok(total.into_inner())
    }
}
