//! Keeps the k nearest of each query, in the structure that is fastest for k.

use fearless_simd::prelude::*;

use super::reservoir::{self, Reservoir};
use super::sorted_list::{self, EMPTY};
use crate::query::{
    Batch, Collect, Collector, HitQueue, LaneLists, LaneQueries, NearestWriter, Pairs, QueryRef,
    Requirements, abandoned,
};
use crate::support::error::Result;
use crate::support::float::Real;
use crate::support::memory::Array;
use crate::support::simd::{MAX_LANES, Token, dispatch, vectorized};
use crate::tree::LEAF;

/// An insertion shifts the whole list, so beyond this k a reservoir is faster.
pub(in crate::cpu) const MAX_SORTED: usize = 24;
/// A tile's results go all over the outputs, so each row is prefetched this many queries ahead.
const PREFETCH_AHEAD: usize = 16;

pub(crate) struct TopK<'a, T: Real>(pub &'a NearestWriter<'a, T>);

impl<T: Real> Collect<T> for TopK<'_, T> {
    fn requirements(&self) -> Requirements {
        let k = self.0.k;
        let slots = match k <= MAX_SORTED {
            true => MAX_SORTED,
            false => reservoir::slots(k),
        };
        Requirements {
            k: Some(k),
            expected_hits: k,
            bytes_per_query: (slots + 2) * size_of::<T::Candidate>(),
            ..Requirements::new("a k-nearest search")
        }
    }

    fn collector<'a>(
        &'a self,
        batch: &'a Batch<'a, T>,
        tile_size: usize,
    ) -> Result<Box<dyn Collector<T> + 'a>> {
        let (writer, token) = (self.0, batch.context.token);
        let storage = match writer.k {
            1 => Storage::Threshold,
            k if k <= MAX_SORTED => Storage::Lists(Lists::new(tile_size, k, token)?),
            k => Storage::Reservoirs(Reservoirs::new(tile_size, k)?),
        };
        Ok(Box::new(TopKCollector {
            writer,
            batch,
            token,
            storage,
        }))
    }
}

struct TopKCollector<'a, T: Real> {
    writer: &'a NearestWriter<'a, T>,
    batch: &'a Batch<'a, T>,
    token: Token,
    storage: Storage<T>,
}

enum Storage<T: Real> {
    /// For k = 1, the threshold is itself the nearest neighbour.
    Threshold,
    Lists(Lists<T>),
    Reservoirs(Reservoirs<T>),
}

impl<T: Real> Collector<T> for TopKCollector<'_, T> {
    fn begin(&mut self, tile: &[QueryRef]) -> Result<usize> {
        match &mut self.storage {
            Storage::Threshold => {}
            Storage::Lists(lists) => {
                let words = lists.keys.len() * sorted_list::words::<T>();
                lists.words[..tile.len() * words].fill(EMPTY);
            }
            Storage::Reservoirs(reservoirs) => reservoirs.filled[..tile.len()].fill(0),
        }
        Ok(tile.len())
    }

    fn flush(
        &mut self,
        hits: &mut HitQueue<T>,
        rows: &[[u32; LEAF]],
        thresholds: &mut [T::Candidate],
    ) {
        dispatch!(self.token, simd => self.storage.flush(simd, hits, rows, thresholds));
    }

    fn take(&mut self, pairs: Pairs<T>, thresholds: &mut [T::Candidate]) {
        dispatch!(self.token, simd => self.storage.take(simd, pairs, thresholds));
    }

    fn finish(&mut self, tile: &[QueryRef], thresholds: &[T::Candidate]) {
        let (writer, batch) = (self.writer, self.batch);
        if let Storage::Threshold = self.storage {
            return dispatch!(self.token, _simd => write_nearest(writer, batch, tile, thresholds));
        }
        dispatch!(self.token, simd => {
            for (position, query) in tile.iter().enumerate() {
                if let Some(later) = tile.get(position + PREFETCH_AHEAD) {
                    writer.prefetch(batch, later.query());
                }
                if thresholds[position] == abandoned::<T>() {
                    continue;
                }
                let (keys, rows) = match &mut self.storage {
                    Storage::Threshold => unreachable!("it is written above"),
                    Storage::Lists(lists) => lists.sorted(position),
                    Storage::Reservoirs(reservoirs) => {
                        // The row arrives during the sort.
                        writer.prefetch_all(batch, query.query());
                        reservoirs.sorted(simd, position)
                    }
                };
                writer.write(batch, query.query(), keys, rows);
            }
        });
    }
}

/// Writes the one neighbour of each query, many at a time, so that they share the writer's decisions.
#[inline(always)]
fn write_nearest<T: Real>(
    writer: &NearestWriter<T>,
    batch: &Batch<T>,
    tile: &[QueryRef],
    nearest: &[T::Candidate],
) {
    let (mut keys, mut rows) = ([T::ZERO; MAX_LANES], [0; MAX_LANES]);
    let mut queries = LaneQueries::NONE;
    let mut scratch = Default::default();
    for (first, nearest) in (0..)
        .step_by(MAX_LANES)
        .zip(nearest[..tile.len()].chunks(MAX_LANES))
    {
        let later = tile.iter().skip(first + 2 * MAX_LANES).take(MAX_LANES);
        (writer.outputs).prefetch(later.map(|query| batch.caller_row(query.query())));
        queries.fill(
            batch,
            tile[first..][..nearest.len()]
                .iter()
                .map(|query| query.query()),
        );
        let mut lanes = 0;
        for (lane, &nearest) in nearest.iter().enumerate() {
            lanes |= u32::from(nearest != abandoned::<T>()) << lane;
            (keys[lane], rows[lane]) = (T::key(nearest), T::row(nearest));
        }
        let lists = LaneLists {
            width: MAX_LANES,
            keys: &mut keys,
            rows: &rows,
        };
        writer.write_lanes(batch, &queries, lists, lanes, &mut scratch);
    }
}

impl<T: Real> Storage<T> {
    #[inline(always)]
    fn flush<S: Simd>(
        &mut self,
        simd: S,
        hits: &mut HitQueue<T>,
        rows: &[[u32; LEAF]],
        thresholds: &mut [T::Candidate],
    ) {
        match self {
            Self::Threshold => {
                hits.drain(rows, |query, key, row| {
                    thresholds[query] = thresholds[query].min(key.candidate(row));
                });
            }
            // With a constant length, a list stays in registers during a leaf's insertions.
            Self::Lists(lists) => match lists.keys.len() {
                4 if S::f64s::LEN <= 4 => lists.flush(simd, hits, rows, thresholds, 4),
                8 => lists.flush(simd, hits, rows, thresholds, 8),
                12 if S::f64s::LEN <= 4 => lists.flush(simd, hits, rows, thresholds, 12),
                16 => lists.flush(simd, hits, rows, thresholds, 16),
                slots => lists.flush(simd, hits, rows, thresholds, slots),
            },
            Self::Reservoirs(reservoirs) => reservoirs.flush(simd, hits, rows, thresholds),
        }
    }

    #[inline(always)]
    fn take<S: Simd>(&mut self, simd: S, pairs: Pairs<T>, thresholds: &mut [T::Candidate]) {
        match self {
            Self::Threshold => {
                for (query, key, row) in pairs.iter() {
                    thresholds[query] = thresholds[query].min(key.candidate(row));
                }
            }
            Self::Lists(lists) => match lists.keys.len() {
                4 if S::f64s::LEN <= 4 => lists.take(simd, pairs, thresholds, 4),
                8 => lists.take(simd, pairs, thresholds, 8),
                12 if S::f64s::LEN <= 4 => lists.take(simd, pairs, thresholds, 12),
                16 => lists.take(simd, pairs, thresholds, 16),
                slots => lists.take(simd, pairs, thresholds, slots),
            },
            Self::Reservoirs(reservoirs) => reservoirs.take(simd, pairs, thresholds),
        }
    }
}

/// A sorted list for each query.
struct Lists<T> {
    k: usize,
    words: Array<f64>,
    /// The slots of one list, unpacked.
    keys: Vec<T>,
    rows: Vec<u32>,
    /// The word of each pair that it is taking.
    entries: Vec<f64>,
}

impl<T: Real> Lists<T> {
    fn new(queries: usize, k: usize, token: Token) -> Result<Self> {
        let slots = dispatch!(token, simd => sorted_list::slots(simd, k));
        Ok(Self {
            k,
            words: Array::zeroed(queries * slots * sorted_list::words::<T>())?,
            keys: vec![T::ZERO; slots],
            rows: vec![0; slots],
            entries: vec![],
        })
    }

    #[inline(always)]
    fn flush(
        &mut self,
        simd: impl Simd,
        hits: &mut HitQueue<T>,
        rows: &[[u32; LEAF]],
        thresholds: &mut [T::Candidate],
        slots: usize,
    ) {
        let (lists, words) = (&mut self.words[..], slots * sorted_list::words::<T>());
        // The `min` never applies. It lets the compiler drop a bounds check.
        let last = (self.k - 1).min(slots - 1);
        for (query, leaf, keys, lanes) in hits.drain_visits() {
            let list = &mut lists[query * words..query * words + words];
            sorted_list::insert(simd, list, keys, &rows[leaf], lanes);
            thresholds[query] = thresholds[query].min(sorted_list::candidate::<T>(list, last));
        }
    }

    #[inline(always)]
    fn take(
        &mut self,
        simd: impl Simd,
        pairs: Pairs<T>,
        thresholds: &mut [T::Candidate],
        slots: usize,
    ) {
        let (lists, words) = (&mut self.words[..], slots * sorted_list::words::<T>());
        let last = (self.k - 1).min(slots - 1);
        // Made in a loop of their own, the words take a few vector instructions.
        self.entries.clear();
        let entries = pairs.keys.iter().zip(pairs.rows);
        (self.entries).extend(entries.map(|(&key, &row)| sorted_list::word(key, row)));
        for ((query, key, _), &word) in pairs.iter().zip(&self.entries) {
            let list = &mut lists[query * words..query * words + words];
            sorted_list::insert_entry(simd, list, key, word);
        }
        for query in pairs.involved.iter().map(|&query| query as usize) {
            let list = &lists[query * words..query * words + words];
            thresholds[query] = thresholds[query].min(sorted_list::candidate::<T>(list, last));
        }
    }

    #[inline(always)]
    fn sorted(&mut self, query: usize) -> (&[T], &[u32]) {
        let words = self.keys.len() * sorted_list::words::<T>();
        let list = &self.words[query * words..][..words];
        sorted_list::unpack(list, &mut self.keys, &mut self.rows);
        (&self.keys, &self.rows)
    }
}

/// A reservoir for each query.
struct Reservoirs<T: Real> {
    k: usize,
    keys: Array<T>,
    rows: Array<u32>,
    filled: Vec<usize>,
    /// As many slots as one reservoir has.
    scratch: Array<T::Candidate>,
}

impl<T: Real> Reservoirs<T> {
    fn new(queries: usize, k: usize) -> Result<Self> {
        let slots = reservoir::slots(k);
        Ok(Self {
            k,
            keys: Array::zeroed(queries * slots)?,
            rows: Array::zeroed(queries * slots)?,
            filled: vec![0; queries],
            scratch: Array::zeroed(slots)?,
        })
    }

    #[inline(never)]
    fn flush(
        &mut self,
        simd: impl Simd,
        hits: &mut HitQueue<T>,
        leaf_rows: &[[u32; LEAF]],
        thresholds: &mut [T::Candidate],
    ) {
        vectorized!(simd, {
            let (keys, rows, scratch) = (&mut *self.keys, &mut *self.rows, &mut *self.scratch);
            for (query, leaf, leaf_keys, lanes) in hits.drain_visits() {
                let mut own = Reservoir::of(query, scratch.len(), keys, rows, &mut self.filled);
                if own.add(simd, leaf_keys, &leaf_rows[leaf], lanes) {
                    thresholds[query] = thresholds[query].min(own.shrink(simd, self.k, scratch));
                }
            }
        });
    }

    #[inline(never)]
    fn take(&mut self, simd: impl Simd, pairs: Pairs<T>, thresholds: &mut [T::Candidate]) {
        vectorized!(simd, {
            let (keys, rows, scratch) = (&mut *self.keys, &mut *self.rows, &mut *self.scratch);
            for (query, key, row) in pairs.iter() {
                let mut own = Reservoir::of(query, scratch.len(), keys, rows, &mut self.filled);
                if own.add_one(key, row, key.candidate(row) < thresholds[query]) {
                    thresholds[query] = thresholds[query].min(own.shrink(simd, self.k, scratch));
                }
            }
            // These queries have no initial bound, so their first threshold should not wait.
            for query in pairs.involved.iter().map(|&query| query as usize) {
                if self.filled[query] > self.k && T::key(thresholds[query]) == T::INF {
                    let mut own = Reservoir::of(query, scratch.len(), keys, rows, &mut self.filled);
                    thresholds[query] = own.shrink(simd, self.k, scratch);
                }
            }
        });
    }

    #[inline(never)]
    fn sorted(&mut self, simd: impl Simd, query: usize) -> (&[T], &[u32]) {
        let (keys, rows, scratch) = (&mut *self.keys, &mut *self.rows, &mut *self.scratch);
        let mut own = Reservoir::of(query, scratch.len(), keys, rows, &mut self.filled);
        vectorized!(simd, own.sort(simd, self.k, scratch));
        (own.keys, own.rows)
    }
}
