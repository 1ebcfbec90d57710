//! Lists the points within each query's limit, after a first pass has counted them.

use std::ops::Range;

use crate::cpu::order_statistics::{MAX_RANKED, sort_by_rank};
use crate::query::{
    Batch, Collect, Collector, Context, HitQueue, Outputs, Pairs, QueryRef, RadiusOutputs,
    Requirements, abandoned,
};
use crate::support::error::Result;
use crate::support::float::Real;
use crate::support::memory::{Array, reserved_vec};
use crate::support::simd::dispatch;
use crate::tree::LEAF;

/// The most neighbours that a thread holds at once, unless one query has more.
const MAX_HELD: usize = 1 << 18;
/// A tile's lists go all over the outputs, so each is prefetched this many queries ahead.
const PREFETCH_AHEAD: usize = 2;

pub(crate) struct RadiusList<'a, T: Real> {
    /// The first slot of each query's list, and the end of the last.
    pub offsets: &'a [i64],
    pub outputs: Outputs<'a, T>,
    /// Whether to order each list by row, and not by (key, row).
    pub by_row: bool,
}

impl<T: Real> Collect<T> for RadiusList<'_, T> {
    fn requirements(&self) -> Requirements {
        let defaults = Requirements::new("a radius search");
        let mean = self.offsets[self.offsets.len() - 1] as usize / self.offsets.len();
        Requirements {
            expected_hits: mean.max(defaults.expected_hits),
            reads_keys: true,
            passes: 2,
            ..defaults
        }
    }

    fn radius_outputs(&self) -> Option<RadiusOutputs<'_, T>> {
        Some(RadiusOutputs::Lists {
            offsets: self.offsets,
            outputs: &self.outputs,
            by_row: self.by_row,
        })
    }

    fn collector<'a>(
        &'a self,
        batch: &'a Batch<'a, T>,
        _: usize,
    ) -> Result<Box<dyn Collector<T> + 'a>> {
        Ok(Box::new(ListCollector {
            search: self,
            batch,
            candidates: Array::zeroed(0)?,
            free: vec![],
        }))
    }

    fn collect_wide(&self, batch: &Batch<T>, query: usize) -> Result<()> {
        let row = batch.caller_row(query);
        let slots = self.offsets[row] as usize..self.offsets[row + 1] as usize;
        let mut list = reserved_vec(slots.len())?;
        batch.wide_within(query, |hit, distance| list.push((hit, distance)))?;
        assert_eq!(list.len(), slots.len(), "both passes read the same queries");
        match self.by_row {
            true => list.sort_unstable_by_key(|&((_, row), _)| row),
            false => list.sort_unstable_by_key(|&(hit, _)| hit),
        }
        for (slot, ((_, row), distance)) in slots.zip(list) {
            self.outputs.write_one(slot, (distance, 0), row);
        }
        Ok(())
    }
}

struct ListCollector<'a, T: Real> {
    search: &'a RadiusList<'a, T>,
    batch: &'a Batch<'a, T>,
    /// The unsorted lists of a tile, one after the other.
    candidates: Array<T::Candidate>,
    /// Each query's slots in `candidates` that are not filled yet.
    free: Vec<Range<usize>>,
}

impl<T: Real> ListCollector<'_, T> {
    /// A query's slots in the outputs.
    fn slots(&self, query: QueryRef) -> Range<usize> {
        let (offsets, row) = (self.search.offsets, self.batch.caller_row(query.query()));
        offsets[row] as usize..offsets[row + 1] as usize
    }
}

impl<T: Real> Collector<T> for ListCollector<'_, T> {
    fn begin(&mut self, tile: &[QueryRef]) -> Result<usize> {
        let mut total = 0;
        self.free.clear();
        for &query in tile {
            let end = total + self.slots(query).len();
            if total > 0 && end > MAX_HELD {
                break;
            }
            self.free.push(total..end);
            total = end;
        }
        if self.candidates.len() < total {
            self.candidates = Array::zeroed(total + total / 8)?;
        }
        Ok(self.free.len())
    }

    fn flush(&mut self, hits: &mut HitQueue<T>, rows: &[[u32; LEAF]], _: &mut [T::Candidate]) {
        let (candidates, free) = (&mut self.candidates[..], &mut self.free[..]);
        dispatch!(self.batch.context.token, _simd => {
            hits.drain(rows, |query, key, row| {
                let slot = free[query].next().expect("both passes read the same queries");
                candidates[slot] = key.candidate(row);
            });
        });
    }

    fn take(&mut self, pairs: Pairs<T>, thresholds: &mut [T::Candidate]) {
        let (candidates, free) = (&mut self.candidates[..], &mut self.free[..]);
        for (query, key, row) in pairs.iter() {
            if key.candidate(row) < thresholds[query] {
                let slot = free[query]
                    .next()
                    .expect("both passes read the same queries");
                candidates[slot] = key.candidate(row);
            }
        }
    }

    fn finish(&mut self, tile: &[QueryRef], thresholds: &[T::Candidate]) {
        for (position, &query) in tile.iter().enumerate() {
            if thresholds[position] == abandoned::<T>() {
                continue;
            }
            if let Some(&later) = tile.get(position + PREFETCH_AHEAD) {
                self.search.outputs.prefetch_run(self.slots(later));
            }
            let (slots, free) = (self.slots(query), &self.free[position]);
            assert!(free.is_empty(), "both passes read the same queries");
            let list = &mut self.candidates[free.end - slots.len()..free.end];
            self.search.write(slots.start, list, self.batch.context);
        }
    }
}

impl<T: Real> RadiusList<'_, T> {
    /// Orders one query's hits, and writes them to the slots from `start` on.
    #[inline]
    pub fn write(&self, start: usize, list: &mut [T::Candidate], context: &Context<T>) {
        if !list.is_empty() {
            self.write_some(start, list, context);
        }
    }

    fn write_some(&self, start: usize, list: &mut [T::Candidate], context: &Context<T>) {
        const RUN: usize = 64;
        const MIN_RANKED: usize = 6;
        dispatch!(context.token, simd => {
            match list.len() {
                MIN_RANKED..=MAX_RANKED => sort_by_rank::<_, T>(simd, list, self.by_row),
                _ if self.by_row => list.sort_unstable_by_key(|&candidate| T::row(candidate)),
                _ => list.sort_unstable(),
            }
            let (mut keys, mut rows) = ([T::ZERO; RUN], [0; RUN]);
            for (number, run) in list.chunks(RUN).enumerate() {
                let (keys, rows) = (&mut keys[..run.len()], &mut rows[..run.len()]);
                for (slot, &candidate) in run.iter().enumerate() {
                    (keys[slot], rows[slot]) = (T::key(candidate), T::row(candidate));
                }
                self.outputs.write(start + number * RUN, context.metric.ruler(), keys, rows);
            }
        });
    }
}
