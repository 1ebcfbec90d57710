//! The result writer of a k-nearest search: from an engine's keys and rows to the caller's outputs.

use super::batch::Batch;
use super::context::KeyFault;
use super::outputs::Outputs;
use crate::metric::{Formula, Limits};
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
        self.outputs.prefetch(start);
        self.outputs.prefetch(start + self.width - 1);
    }

    /// Writes a query's `k` nearest, given in order. They may end in entries that do not count: any
    /// with a row of `NO_ROW` or more, or with a key above the query's limit.
    #[inline(always)]
    pub fn write(&self, batch: &Batch<T>, query: usize, keys: &[T], rows: &[u32]) {
        let (keys, rows, last) = (&keys[..self.k], &rows[..self.k], self.k - 1);
        let is_ordinary = self.k == self.width
            && !self.drops_own_row
            && matches!(batch.context.limits, Limits::Shared(limit) if keys[last] <= limit)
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
        match batch.fault_among(query, keys, rows) {
            Some(KeyFault::Overflow) if self.formula.is_none() => {}
            Some(fault) => batch.context.record_fault(row, fault),
            None => {}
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

    /// Gives the query in a row no neighbours.
    pub fn write_empty(&self, row: usize) {
        self.outputs.pad(row * self.width, self.width, self.missing);
    }

    /// Whether a row of the outputs holds exactly these neighbours, and then padding.
    pub fn holds(&self, row: usize, expected: &[T::Candidate]) -> bool {
        let written = |key| self.formula.map_or(key, |formula| formula.distance(key));
        (0..self.width).all(|slot| {
            let (distance, index) = match expected.get(slot) {
                Some(&found) => (written(T::key(found)), T::row(found).into()),
                None => (T::INF, self.missing),
            };
            self.outputs.holds(row * self.width + slot, distance, index)
        })
    }
}
