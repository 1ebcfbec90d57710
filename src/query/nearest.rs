//! The result writer of a k-nearest search: from an engine's keys and rows to the caller's outputs.

use super::batch::Batch;
use super::collector::SelfJoin;
use super::context::KeyFault;
use super::outputs::Outputs;
use super::wide::WideCandidate;
use crate::metric::{Formula, Limits, WideKey};
use crate::support::error::Result;
use crate::support::float::{NO_ROW, Real};

/// Where the k nearest of each query go.
pub(crate) struct NearestWriter<'a, T: Real> {
    /// The neighbours that an engine finds, from 1 to the number of points.
    pub k: usize,
    /// The slots in a row of the outputs.
    pub width: usize,
    /// Whether a query's own row is dropped from its neighbours, for which `k` has one to spare.
    pub drops_own_row: bool,
    pub outputs: Outputs<'a, T>,
    /// Without one, keys are written in place of distances, and may be infinite.
    pub formula: Option<Formula>,
    /// The index of an empty slot.
    pub missing: i64,
}

impl<T: Real> NearestWriter<'_, T> {
    /// A writer for the planner's trial runs, which stores nothing.
    pub fn discarding(k: usize) -> Self {
        Self {
            k,
            width: k,
            drops_own_row: false,
            outputs: Outputs::default(),
            formula: None,
            missing: -1,
        }
    }

    /// Prefetches both ends of a query's row. The hardware prefetcher takes over on a long one.
    #[inline(always)]
    pub fn prefetch(&self, batch: &Batch<T>, query: usize) {
        let start = batch.caller_row(query) * self.width;
        self.outputs.prefetch([start, start + self.width - 1]);
    }

    /// Prefetches a query's whole row.
    #[inline(always)]
    pub fn prefetch_all(&self, batch: &Batch<T>, query: usize) {
        let start = batch.caller_row(query) * self.width;
        self.outputs.prefetch_run(start..start + self.width);
    }

    /// Writes a query's `k` nearest, given in order. They may end in entries that do not count: any
    /// with a row of `NO_ROW` or more, or with a key above the query's limit.
    #[inline(always)]
    pub fn write(&self, batch: &Batch<T>, query: usize, keys: &[T], rows: &[u32]) {
        let (keys, rows, last) = (&keys[..self.k], &rows[..self.k], self.k - 1);
        let is_ordinary = self.k == self.width
            && !self.drops_own_row
            && matches!(batch.context.limits, Limits::Shared(limit, _) if keys[last] <= limit)
            && keys[0] >= T::SMALLEST_NORMAL
            && keys[last] < T::INF
            && rows[last] < NO_ROW;
        if is_ordinary {
            let start = batch.caller_row(query) * self.width;
            self.outputs.write(start, self.formula, keys, rows);
        } else {
            self.write_any(batch, query, keys, rows);
        }
    }

    /// The general case: it drops the query's own row, checks the keys' range, and pads.
    #[inline(never)]
    fn write_any(&self, batch: &Batch<T>, query: usize, keys: &[T], rows: &[u32]) {
        let (row, limit) = (batch.caller_row(query), batch.limit(query));
        let counts = |slot: &usize| rows[*slot] < NO_ROW && keys[*slot] <= limit;
        let found = match counts(&(self.k - 1)) {
            true => self.k,
            false => (0..self.k).take_while(counts).count(),
        };
        debug_assert!(keys[..found].is_sorted());
        let is_own = |&other: &u32| other as usize == row;
        let own = (self.drops_own_row).then(|| rows[..found].iter().position(is_own));
        let own = own.flatten();
        let end = found.min(self.width + usize::from(own.is_some()));

        let (keys, rows, start) = (&keys[..end], &rows[..end], row * self.width);
        let (context, fault) = (batch.context, batch.fault_among(query, keys, rows));
        let has_small_limit = || limit < T::INF && batch.fault_within(query, limit).is_some();
        if self.takes_wide_keys() && (fault.is_some() || has_small_limit()) {
            return (self.write_wide(batch, query))
                .unwrap_or_else(|error| context.record_fault(error));
        } else if fault == Some(KeyFault::Underflow) {
            context.record_fault(context.range_error(row, KeyFault::Underflow));
        }
        let (outputs, before) = (&self.outputs, own.unwrap_or(end));
        outputs.write(start, self.formula, &keys[..before], &rows[..before]);
        if let Some(own) = own {
            outputs.write(
                start + own,
                self.formula,
                &keys[own + 1..],
                &rows[own + 1..],
            );
        }
        let filled = end - usize::from(own.is_some());
        if filled < self.width {
            outputs.pad(start + filled, self.width - filled, self.missing);
        }
    }

    /// Whether the outputs can hold a neighbour whose plain key is out of range.
    pub fn takes_wide_keys(&self) -> bool {
        self.formula.is_some() || self.outputs.has_exponents()
    }

    /// Searches a query again, with keys of a wider exponent.
    #[cold]
    fn write_wide(&self, batch: &Batch<T>, query: usize) -> Result<()> {
        let (row, k) = (batch.caller_row(query), self.k.min(self.width));
        let self_join = match self.drops_own_row {
            true => SelfJoin::Others,
            false => SelfJoin::All,
        };
        let (nearest, start) = (batch.wide_nearest(query, k, self_join)?, row * self.width);
        for (slot, &(key, neighbor)) in (start..).zip(&nearest) {
            if self.formula.is_some() {
                batch.context.wide_distance(row, key)?;
            }
            self.outputs.write_one(slot, self.written(key), neighbor);
        }
        let empty = self.width - nearest.len();
        self.outputs.pad(start + nearest.len(), empty, self.missing);
        Ok(())
    }

    /// What the outputs get for a key: a distance, or else the key's value and exponent.
    fn written(&self, key: WideKey) -> (T, i16) {
        match (self.formula, key.value()) {
            (Some(formula), _) => (key.distance(formula), 0),
            (None, value) if value == T::ZERO => (value, 0),
            (None, value) => (value, key.exponent),
        }
    }

    /// Gives the query in a row no neighbours.
    pub fn write_empty(&self, row: usize) {
        self.outputs.pad(row * self.width, self.width, self.missing);
    }

    /// Whether a row of the outputs holds exactly these neighbours, and then padding.
    pub fn holds(&self, row: usize, expected: &[WideCandidate]) -> bool {
        (0..self.width).all(|slot| {
            let (distance, index) = match expected.get(slot) {
                Some(&(key, row)) => (self.written(key).0, row.into()),
                None => (T::INF, self.missing),
            };
            self.outputs.holds(row * self.width + slot, distance, index)
        })
    }
}
