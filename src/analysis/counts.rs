//! Radius counts by whole boxes, for queries that have very many neighbours.
//!
//! A collector takes time for each neighbour. Adding whole boxes keeps a count near-linear, and so
//! shows quickly that a list of the neighbours would not fit in memory.

use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};

use super::query_trees::for_each_query_tree;
use super::sums::RadiusSums;
use crate::cpu::{Join, Pairing};
use crate::metric::Limits;
use crate::query::{Batch, Context, RowFilter, SelfJoin};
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
    pub filter: RowFilter<'a>,
    /// A slot for each of the caller's queries.
    pub counts: &'a [AtomicI64],
    /// If the neighbours will be listed, the bytes of each.
    pub listed_bytes: Option<usize>,
    /// The neighbours of the queries that it has counted.
    pub total: u128,
}

impl BoxCounter<'_> {
    /// Whether a batch is worth counting by boxes.
    pub fn pays<T: Real>(&self, batch: &Batch<T>) -> bool {
        let pairs = batch.len() as u128 * batch.context.tree.points as u128;
        if pairs < MIN_PAIRS || (self.only_sizes() && self.listed_bytes.is_none()) {
            return false;
        }
        let mean = self.sample(batch);
        let estimate = u128::from(mean) * self.counts.len() as u128;
        mean >= MIN_NEIGHBORS && !(self.only_sizes() && self.check_size(2 * estimate).is_ok())
    }

    /// Counts a batch whose points are joinable, and returns whether the counts are final.
    pub fn run<T: Real>(&mut self, batch: &Batch<T>) -> Result<bool> {
        let mut first = 0;
        let mut step = FIRST_STEP;
        while first < batch.len() {
            self.total += u128::from(self.count(&batch.slice(first, step))?);
            first += step;
            step *= 2;
            if batch.context.stats.get(Counter::DistancesComputed) > WORK_FOR_A_MESSAGE {
                self.check_size(self.total)?;
            }
        }
        self.check_size(self.total).map(|()| !self.only_sizes())
    }

    /// Boxes cannot tell which rows are higher, so such counts serve only to size a list.
    fn only_sizes(&self) -> bool {
        self.filter.self_join == SelfJoin::HigherRows
    }

    /// Fails if a list for so many counted neighbours cannot be allocated.
    fn check_size(&self, counted: u128) -> Result<()> {
        let neighbors = if self.only_sizes() {
            counted / 2
        } else {
            counted
        };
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
            ..context.over_tree(context.tree)
        };
        let count = |which: usize| {
            let query = (2 * which + 1) * batch.len() / (2 * SAMPLE);
            let point = Matrix::new(batch.queries.row(query), 1, batch.queries.columns)?;
            self.count(&Batch::new(&trial, point, batch.caller_row(query)))
        };
        (0..SAMPLE).map(count).sum::<Result<u64>>().unwrap_or(0) / SAMPLE as u64
    }

    /// Writes the counts of some queries, and returns their sum.
    fn count<T: Real>(&self, batch: &Batch<T>) -> Result<u64> {
        let total = AtomicU64::new(0);
        let limits = batch.context.limits;
        let radius = |row: usize| limits.radius(row).expect("a radius search has radii");
        let write = |row: usize, sum: f64| {
            let is_own_shown =
                self.filter.self_join != SelfJoin::All && self.filter.shows(row as u32);
            let count = (sum as u64).saturating_sub(u64::from(is_own_shown && radius(row) >= 0.0));
            self.counts[row].store(count as i64, Relaxed);
            // Halving the total gives a lower bound on the pairs only if both rows find each other.
            let is_mutual = matches!(limits, Limits::Shared(..)) && is_own_shown;
            if !self.only_sizes() || is_mutual {
                total.fetch_add(count, Relaxed);
            }
        };
        let passes = match self.only_sizes() {
            true => 0,
            false => 1 + usize::from(self.listed_bytes.is_some()),
        };
        for_each_query_tree(batch, |context, queries, base| {
            let sums = RadiusSums {
                radii_per_query: 1,
                radius: &|row, _| radius(base + row),
                weights: None,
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
