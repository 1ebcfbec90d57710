//! The result writer of a k-nearest search: from an engine's keys and rows to the caller's outputs.

use super::batch::Batch;
use super::context::{Context, KeyFault};
use super::outputs::Outputs;
use super::wide::WideCandidate;
use crate::metric::{Limits, Ruler, WideKey};
use crate::support::error::Result;
use crate::support::float::{NO_ROW, Real};

/// Where the k nearest of each query go.
pub(crate) struct NearestWriter<'a, T: Real> {
    /// The neighbours that an engine finds, from 1 to the number of points.
    pub k: usize,
    /// The neighbours that the caller asked for.
    pub wanted: usize,
    /// Which of them each slot in a row of the outputs gets. Without these it gets all, in order.
    pub ranks: Option<&'a [usize]>,
    /// Whether a query's own row is dropped from its neighbours, for which `k` has one to spare.
    pub drops_own_row: bool,
    pub outputs: Outputs<'a, T>,
    /// Whether keys are written in place of distances. They may be infinite.
    pub returns_keys: bool,
    /// The index of an empty slot.
    pub missing: i64,
}

impl<'a, T: Real> NearestWriter<'a, T> {
    /// A writer for the planner's trial runs, which stores nothing.
    pub fn discarding(k: usize) -> Self {
        Self {
            k,
            wanted: k,
            ranks: None,
            drops_own_row: false,
            outputs: Outputs::default(),
            returns_keys: true,
            missing: -1,
        }
    }

    /// The same writer for keys of type `U`.
    #[inline(always)]
    pub fn cast<U: Real>(&self) -> NearestWriter<'a, U> {
        NearestWriter {
            k: self.k,
            wanted: self.wanted,
            ranks: self.ranks,
            drops_own_row: self.drops_own_row,
            outputs: self.outputs.cast(),
            returns_keys: self.returns_keys,
            missing: self.missing,
        }
    }

    /// The slots in a row of the outputs.
    #[inline(always)]
    pub fn width(&self) -> usize {
        self.ranks.map_or(self.wanted, <[usize]>::len)
    }

    /// Each slot of a row of the outputs, and the rank of its neighbour.
    pub fn slots(&self, row: usize) -> impl Iterator<Item = (usize, usize)> {
        let rank = |column| self.ranks.map_or(column, |ranks| ranks[column]);
        (0..self.width()).map(move |column| (row * self.width() + column, rank(column)))
    }

    /// Prefetches both ends of a query's row. The hardware prefetcher takes over on a long one.
    #[inline(always)]
    pub fn prefetch(&self, batch: &Batch<T>, query: usize) {
        let start = batch.caller_row(query) * self.width();
        self.outputs.prefetch([start, start + self.width() - 1]);
    }

    /// Prefetches a query's whole row.
    #[inline(always)]
    pub fn prefetch_all(&self, batch: &Batch<T>, query: usize) {
        let start = batch.caller_row(query) * self.width();
        self.outputs.prefetch_run(start..start + self.width());
    }

    #[inline(always)]
    fn ruler(&self, context: &Context<T>) -> Ruler {
        match self.returns_keys {
            true => Ruler::IDENTITY,
            false => context.metric.ruler(),
        }
    }

    /// Writes a query's `k` nearest, given in order. They may end in entries that do not count: any
    /// with a row of `NO_ROW` or more, or with a key above the query's limit.
    #[inline(always)]
    pub fn write(&self, batch: &Batch<T>, query: usize, keys: &[T], rows: &[u32]) {
        let (keys, rows) = (&keys[..self.k], &rows[..self.k]);
        let last = self.k - 1;
        let row = batch.caller_row(query);
        let plain = &batch.context.plain_keys;
        let first = usize::from(self.drops_own_row);
        let is_ordinary = self.k == self.wanted + first
            && self.ranks.is_none()
            && (!self.drops_own_row || rows[0] as usize == row)
            && matches!(batch.context.limits, Limits::Shared(limit, _) if keys[last] <= limit)
            && keys[last] < plain.end
            && rows[last] < NO_ROW
            && (keys[first] >= plain.start || batch.fault_among(query, keys, rows).is_none());
        if is_ordinary {
            let ruler = self.ruler(batch.context);
            (self.outputs).write(row * self.wanted, ruler, &keys[first..], &rows[first..]);
        } else {
            self.write_any(batch, query, keys, rows);
        }
    }

    /// The general case: it drops the query's own row, checks the keys' range, and pads.
    #[inline(never)]
    fn write_any(&self, batch: &Batch<T>, query: usize, keys: &[T], rows: &[u32]) {
        let context = batch.context;
        let row = batch.caller_row(query);
        let limit = batch.limit(query);
        let counts = |slot: &usize| rows[*slot] < NO_ROW && keys[*slot] <= limit;
        let found = match counts(&(self.k - 1)) {
            true => self.k,
            false => (0..self.k).take_while(counts).count(),
        };
        debug_assert!(keys[..found].is_sorted());
        let is_own = |&other: &u32| other as usize == row;
        let own = (self.drops_own_row).then(|| rows[..found].iter().position(is_own));
        let own = own.flatten();
        let end = found.min(self.wanted + usize::from(own.is_some()));

        let fault = batch.fault_among(query, &keys[..end], &rows[..end]);
        let may_miss_some =
            || found < self.k && limit < T::INF && batch.fault_within(query, limit).is_some();
        if self.takes_wide_keys() && (fault.is_some() || may_miss_some()) {
            let reach = match found == self.k {
                true => context.reach_of(keys[found - 1]),
                false => f64::INFINITY,
            };
            return (self.write_wide(batch, query, reach))
                .unwrap_or_else(|error| context.record_fault(error));
        } else if fault == Some(KeyFault::Underflow) {
            context.record_fault(context.range_error(row, KeyFault::Underflow));
        }

        let (outputs, ruler) = (&self.outputs, self.ruler(context));
        let own = own.unwrap_or(end);
        if self.ranks.is_some() {
            for (slot, rank) in self.slots(row) {
                match rank + usize::from(rank >= own) {
                    at if at < end => outputs.write(slot, ruler, &[keys[at]], &[rows[at]]),
                    _ => outputs.pad(slot, 1, self.missing),
                }
            }
            return;
        }
        let start = row * self.wanted;
        outputs.write(start, ruler, &keys[..own], &rows[..own]);
        if own < end {
            outputs.write(start + own, ruler, &keys[own + 1..end], &rows[own + 1..end]);
        }
        let filled = end - usize::from(own < end);
        if filled < self.wanted {
            outputs.pad(start + filled, self.wanted - filled, self.missing);
        }
    }

    /// Whether the outputs can hold a neighbour whose plain key is out of range.
    pub fn takes_wide_keys(&self) -> bool {
        !self.returns_keys || self.outputs.has_exponents()
    }

    /// Searches a query again, with keys of a wider exponent. Its neighbours are within `reach`.
    #[cold]
    fn write_wide(&self, batch: &Batch<T>, query: usize, reach: f64) -> Result<()> {
        let row = batch.caller_row(query);
        let nearest =
            batch.wide_nearest(query, self.k.min(self.wanted), reach, self.drops_own_row)?;
        for (slot, rank) in self.slots(row) {
            let Some(&(key, neighbor)) = nearest.get(rank) else {
                self.outputs.pad(slot, 1, self.missing);
                continue;
            };
            if !self.returns_keys {
                batch.context.wide_distance(row, key)?;
            }
            (self.outputs).write_one(slot, self.written(batch.context, key), neighbor);
        }
        Ok(())
    }

    /// What the outputs get for a key: a distance, or else the key's value and exponent.
    fn written(&self, context: &Context<T>, key: WideKey) -> (T, i16) {
        match key.value() {
            _ if !self.returns_keys => (key.distance(context.metric.ruler()), 0),
            value if value == T::ZERO => (value, 0),
            value => (value, key.exponent),
        }
    }

    /// Gives the query in a row no neighbours.
    pub fn write_empty(&self, row: usize) {
        (self.outputs).pad(row * self.width(), self.width(), self.missing);
    }

    /// Whether a row of the outputs holds exactly these neighbours, and then padding.
    pub fn holds(&self, context: &Context<T>, row: usize, expected: &[WideCandidate]) -> bool {
        self.slots(row).all(|(slot, rank)| {
            let (distance, index) = match expected.get(rank) {
                Some(&(key, row)) => (self.written(context, key).0, self.outputs.index_of(row)),
                None => (T::INF, self.missing),
            };
            self.outputs.holds(slot, distance, index)
        })
    }
}
