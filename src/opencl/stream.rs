//! A stream: the command queue and the memory that take one batch of queries at a time to a device,
//! and its results back.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use zerocopy::IntoBytes;

use super::driver::{Buffer, Pinned, Queue, Read};
use super::layout::{COUNTER_STRIPES, Shape};
use super::runtime::Runtime;
use crate::query::Batch;
use crate::support::error::Result;
use crate::support::float::Real;
use crate::support::matrix::check_finite;
use crate::support::memory::{Plain, cast_mut};
use crate::support::parallel;
use crate::support::stats::{Counter, LapTimer, Stats};
use crate::tree::LEAF;

/// The size of the pinned memory that transfers pass through, unless two queries need more.
const STAGING_BYTES: usize = 16 << 20;
/// The most results in one download: few enough to be in a cache when they are written, and enough
/// to repay a transfer's latency.
const PART_BYTES: usize = 4 << 20;
/// The most threads that write one stream's results. More would wait for the bus.
pub(super) const MAX_WRITERS: usize = 16;
/// The fewest coordinates to copy, or results to write, that are worth a thread.
pub(super) const MIN_TILE: usize = 1 << 16;

/// Takes some queries with their k keys and k rows each, in ascending order.
pub(super) type WriteTopK<'a, T> = &'a (dyn Fn(&Batch<T>, &[T], &[u32]) -> Result<()> + Sync);

/// The device's state of a batch. `kernels/buffers.cl` and `kernels/upper_tree.cl` show its use.
pub(super) struct QueryBuffers {
    pub queries: Buffer,
    /// The largest key that counts: one for all queries, or one for each. In a radius search, the
    /// whole state of each query.
    pub limits: Buffer,
    /// With `rows`, the top-k of each query, or the lists of a radius search.
    pub keys: Buffer,
    pub rows: Buffer,
    /// The leaf whose cell contains each query.
    pub homes: Buffer,
    /// Each query's position in its traversal.
    pub cursors: Buffer,
    /// For each entry of the current list, its next buffer and its rank there.
    pub assignments: Buffer,
    /// The list of all queries, by home leaf.
    pub ordered: Buffer,
    /// The lists of waiting queries, for one round and for the next.
    pub waiting: [Buffer; 2],
    /// The number of queries in each buffer of the counting sort. All zero between sorts.
    pub counts: Buffer,
    /// The total of the counts, and then the position of each buffer in the next list. The sums
    /// of the blocks of counts follow.
    pub starts: Buffer,
    /// The numbers of boxes tested and of leaves scanned.
    pub counters: Buffer,
}

/// Staging memory for the top-k of some queries.
struct Area<'a, T> {
    keys: &'a mut [T],
    rows: &'a mut [u32],
}

pub(super) struct Stream {
    shape: Shape,
    /// The most queries in a batch.
    capacity: usize,
    pub queue: Queue,
    pub buffers: QueryBuffers,
    staging: Pinned,
}

impl Stream {
    pub fn new(runtime: &Runtime, shape: Shape, capacity: usize, stats: &Stats) -> Result<Self> {
        let connection = &runtime.connection;
        let [
            queries,
            limits,
            keys,
            rows,
            homes,
            cursors,
            assignments,
            ordered,
            this,
            next,
        ] = (shape.query_bytes()).map(|bytes| connection.buffer(capacity * bytes));
        let [counts, starts, counters] = shape
            .fixed_stream_bytes()
            .map(|bytes| connection.buffer(bytes));
        let buffers = QueryBuffers {
            queries: queries?,
            limits: limits?,
            keys: keys?,
            rows: rows?,
            homes: homes?,
            cursors: cursors?,
            assignments: assignments?,
            ordered: ordered?,
            waiting: [this?, next?],
            counts: counts?,
            starts: starts?,
            counters: counters?,
        };
        let mut queue = Queue::new(connection)?;
        let [counts, _, counters] = shape.fixed_stream_bytes();
        for (buffer, bytes) in [(&buffers.counts, counts), (&buffers.counters, counters)] {
            queue.write(buffer, 0, &vec![0u8; bytes], as_upload(stats))?;
        }
        let [coordinates, limit, keys, rows, ..] = shape.query_bytes();
        let staged = coordinates.max(if shape.is_radius { limit } else { keys + rows });
        let max_bytes = STAGING_BYTES.min(runtime.info().largest_buffer);
        Ok(Self {
            shape,
            capacity,
            queue,
            buffers,
            staging: Pinned::new(
                connection,
                staged * (max_bytes / staged).clamp(2, 2 * capacity),
            )?,
        })
    }

    /// Whether the buffers can hold a batch of this many queries.
    pub fn fits(&self, shape: Shape, queries: usize) -> bool {
        self.shape == shape && queries <= self.capacity
    }

    /// The slots that the lists of a radius search can fill.
    pub fn slots(&self) -> usize {
        self.capacity * self.shape.k
    }

    /// Checks that the queries are finite, and uploads them. They pass through the
    /// staging memory in parts, and each host thread copies one tile of a part.
    pub fn upload_queries<T: Real>(&mut self, batch: &Batch<T>, threads: usize) -> Result<()> {
        debug_assert!(batch.len() <= self.capacity);
        let (stats, columns) = (batch.context.stats, batch.queries.columns);
        let staging = self.staging.bytes();
        let part_rows = staging.len() / (columns * size_of::<T>());
        let staging: &mut [T] = cast_mut(&mut staging[..part_rows * columns * size_of::<T>()]);
        for first in (0..batch.len()).step_by(part_rows) {
            batch.context.progress.check()?;
            let (part, mut timer) = (batch.slice(first, part_rows), LapTimer::start());
            let coordinates = &mut staging[..part.queries.values.len()];
            let tile_rows = parallel::job_size(part.queries.rows, threads, MIN_TILE / columns);
            let tiles = coordinates.chunks_mut(tile_rows * columns).enumerate();
            let checks = parallel::map(threads, tiles, |(number, into)| {
                let tile = part.slice(number * tile_rows, tile_rows);
                into.copy_from_slice(tile.queries.values);
                check_finite(tile.queries, "queries", tile.first_error_row())
            });
            checks.into_iter().collect::<Result<()>>()?;
            timer.lap(stats, Counter::BatchIndexing);
            (self.queue).write(
                &self.buffers.queries,
                first * columns,
                coordinates,
                as_upload(stats),
            )?;
        }
        Ok(())
    }

    /// Uploads `limit(query)` for the first `count` queries, which it takes in order.
    pub fn upload_limits<V: Plain>(
        &mut self,
        count: usize,
        stats: &Stats,
        mut limit: impl FnMut(usize) -> V,
    ) -> Result<()> {
        let staging = self.staging.bytes();
        let part_rows = staging.len() / size_of::<V>();
        let staging: &mut [V] = cast_mut(&mut staging[..part_rows * size_of::<V>()]);
        for first in (0..count).step_by(part_rows) {
            let part = &mut staging[..part_rows.min(count - first)];
            (part.iter_mut().zip(first..)).for_each(|(slot, query)| *slot = limit(query));
            (self.queue).write(&self.buffers.limits, first, part, as_upload(stats))?;
        }
        Ok(())
    }

    /// Downloads each query's top-k, and passes it to `write` in parts. Each thread has two areas of
    /// the staging memory, and writes the part in one while its next part arrives in the other.
    pub fn download_top_k<T: Real>(
        &mut self,
        batch: &Batch<T>,
        threads: usize,
        write: WriteTopK<T>,
    ) -> Result<()> {
        debug_assert!(batch.len() <= self.capacity);
        let (stats, k) = (batch.context.stats, self.shape.k);
        let staging = self.staging.bytes();
        let query_bytes = k * (size_of::<T>() + size_of::<u32>());
        let room = staging.len() / query_bytes;
        let worth_starting = (batch.len() * k).div_ceil(MIN_TILE);
        let threads = threads.min(MAX_WRITERS).min(worth_starting).min(room / 2);
        let part_rows = (room / (2 * threads))
            .min(batch.len().div_ceil(threads))
            .min(PART_BYTES.div_ceil(query_bytes));

        let (keys, rows) = staging[..room * query_bytes].split_at_mut(room * k * size_of::<T>());
        let keys = cast_mut::<_, T>(keys).chunks_exact_mut(part_rows * k);
        let rows = cast_mut::<_, u32>(rows).chunks_exact_mut(part_rows * k);
        let mut areas = keys.zip(rows).map(|(keys, rows)| Area { keys, rows });
        let pairs = std::iter::from_fn(|| areas.next().zip(areas.next()));
        let pairs: Vec<_> = pairs.take(threads).collect();

        let (queue, buffers) = (&self.queue, &self.buffers);
        let next = AtomicUsize::new(0);
        let outcomes = parallel::map(threads, pairs.into_iter(), |(mut front, mut back)| {
            let mut arrived: Option<Batch<T>> = None;
            loop {
                batch.context.progress.check()?;
                let write_arrived = || match &arrived {
                    Some(part) => {
                        let slots = part.len() * k;
                        write(part, &front.keys[..slots], &front.rows[..slots])
                    }
                    None => Ok(()),
                };
                let first = next.fetch_add(part_rows, Relaxed);
                if first >= batch.len() {
                    return write_arrived();
                }
                let part = batch.slice(first, part_rows);
                let reads = &mut [
                    Read::new(&buffers.keys, first * k, &mut back.keys[..part.len() * k]),
                    Read::new(&buffers.rows, first * k, &mut back.rows[..part.len() * k]),
                ];
                queue.read_during(reads, stats, write_arrived)??;
                std::mem::swap(&mut front, &mut back);
                arrived = Some(part);
            }
        });
        outcomes.into_iter().collect()
    }

    /// Adds the kernels' counters to `stats`, and clears them.
    pub fn collect_counters(&mut self, stats: &Stats) -> Result<()> {
        let mut counters = [[[0u32; COUNTER_STRIPES]; 2]; 2];
        let buffer = &self.buffers.counters;
        self.queue.read(buffer, 0, counters.as_mut_bytes(), stats)?;
        let sum = |words: [u32; COUNTER_STRIPES]| words.into_iter().map(u64::from).sum::<u64>();
        let [boxes, leaves] = counters.map(|[low, high]| sum(low) + (sum(high) << u32::BITS));
        stats.add(Counter::BoxesTested, boxes);
        stats.add(Counter::DistancesComputed, leaves * LEAF as u64);
        (self.queue).write(buffer, 0, &[0u32; 4 * COUNTER_STRIPES], as_upload(stats))
    }
}

/// Tells `Queue::write` to count its time as a transfer to the device.
pub(super) fn as_upload(stats: &Stats) -> (&Stats, Counter) {
    (stats, Counter::TransferToDevice)
}
