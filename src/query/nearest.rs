//! The result writer of a k-nearest search: from an engine's keys and rows to the caller's outputs.

use super::batch::Batch;
use super::context::{Context, KeyFault};
use super::lanes::LaneQueries;
use super::outputs::{LaneLists, Outputs};
use super::wide::WideCandidate;
use crate::metric::{Ruler, WideKey};
use crate::support::error::Result;
use crate::support::float::{NO_ROW, Real};
use crate::support::simd::set_bits;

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

    /// [`Self::prefetch_all`] for each lane.
    #[inline(always)]
    pub fn prefetch_lanes(&self, queries: &LaneQueries<T>) {
        const SLOTS_IN_A_LINE: usize = 8;
        let (rows, width) = (&queries.rows[..queries.len], self.width());
        let column = |slot| rows.iter().map(move |row| row * width + slot);
        for line in 0..width.saturating_sub(2).div_ceil(SLOTS_IN_A_LINE) {
            self.outputs.prefetch(column(line * SLOTS_IN_A_LINE));
        }
        self.outputs.prefetch(column(width - 1));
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
        let neighbor = |place: usize| (keys[place], rows[place]);
        if self.is_ordinary(batch, query, batch.limit(query), neighbor) {
            let (start, first) = (
                batch.caller_row(query) * self.wanted,
                usize::from(self.drops_own_row),
            );
            let ruler = self.ruler(batch.context);
            (self.outputs).write(start, ruler, &keys[first..], &rows[first..]);
        } else {
            self.write_any(batch, query, keys, rows);
        }
    }

    /// [`Self::write`] for the lists in some `lanes`. `scratch` may be empty.
    #[inline(always)]
    pub fn write_lanes(
        &self,
        batch: &Batch<T>,
        queries: &LaneQueries<T>,
        lists: LaneLists<T>,
        mut lanes: u32,
        (keys, rows): &mut (Vec<T>, Vec<u32>),
    ) {
        for lane in set_bits(lanes & !self.plain_lanes(batch, queries, &lists)) {
            let neighbor = |place| lists.get(lane, place);
            if !self.is_ordinary(batch, queries.numbers[lane], queries.limits[lane], neighbor) {
                lanes ^= 1 << lane;
                keys.resize(self.k, T::ZERO);
                rows.resize(self.k, NO_ROW);
                (0..self.k).for_each(|place| (keys[place], rows[place]) = neighbor(place));
                self.write_any(batch, queries.numbers[lane], keys, rows);
            }
        }
        let first = usize::from(self.drops_own_row) * lists.width;
        let lists = LaneLists {
            width: lists.width,
            keys: &mut lists.keys[first..],
            rows: &lists.rows[first..],
        };
        let wanted = self.wanted;
        let slots = |lane: usize| queries.rows[lane] * wanted..(queries.rows[lane] + 1) * wanted;
        (self.outputs).write_lanes(self.ruler(batch.context), lists, lanes, slots);
    }

    /// The lanes whose lists are [ordinary](Self::is_ordinary) and have no key of zero.
    #[inline(always)]
    fn plain_lanes(&self, batch: &Batch<T>, queries: &LaneQueries<T>, lists: &LaneLists<T>) -> u32 {
        let (plain, width) = (&batch.context.plain_keys, lists.width);
        let first = usize::from(self.drops_own_row);
        if self.k != self.wanted + first || self.ranks.is_some() {
            return 0;
        }
        let firsts = &lists.keys[first * width..][..width];
        let lasts = &lists.keys[(self.k - 1) * width..][..width];
        let last_rows = &lists.rows[(self.k - 1) * width..][..width];
        let mut lanes = 0;
        for lane in 0..width {
            let is_plain = (firsts[lane] >= plain.start) & (lasts[lane] < plain.end);
            let is_full = (lasts[lane] <= queries.limits[lane]) & (last_rows[lane] < NO_ROW);
            lanes |= u32::from(is_plain & is_full) << lane;
        }
        if self.drops_own_row {
            for lane in 0..width {
                lanes &= !(u32::from(lists.rows[lane] as usize != queries.rows[lane]) << lane);
            }
        }
        lanes
    }

    /// Whether a query's `k` nearest fill its row as they are, after any own row that leads them.
    #[inline(always)]
    fn is_ordinary(
        &self,
        batch: &Batch<T>,
        query: usize,
        limit: T,
        neighbor: impl Fn(usize) -> (T, u32),
    ) -> bool {
        let plain = &batch.context.plain_keys;
        let first = usize::from(self.drops_own_row);
        let (last_key, last_row) = neighbor(self.k - 1);
        let has_only_copies_below = || {
            let mut keys = (first..self.k).map(|place| neighbor(place).0);
            keys.find(|&key| key > T::ZERO)
                .is_none_or(|key| key >= plain.start)
                && batch.has_only_true_zeros(query)
        };
        self.k == self.wanted + first
            && self.ranks.is_none()
            && (!self.drops_own_row || neighbor(0).1 as usize == batch.caller_row(query))
            && last_key <= limit
            && last_key < plain.end
            && last_row < NO_ROW
            && (neighbor(first).0 >= plain.start || has_only_copies_below())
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
