//! Room on a device for one slab of queries, and the way there and back.

use zerocopy::IntoBytes;

use super::api::{Buffer, Pinned, Queue};
use super::layout::Shape;
use super::runtime::{Runtime, TALLIES, slots};
use crate::answers::Answers;
use crate::error::Result;
use crate::float::Real;
use crate::matrix::check_finite;
use crate::memory::{Array, cast_mut};
use crate::metric::Limits;
use crate::parallel;
use crate::search::Search;
use crate::stats::{Counter, LapTimer, Stats};
use crate::tree::LEAF;

/// Pinned memory that transfers pass through, unless one query needs more.
const STAGING_BYTES: usize = 16 << 20;
/// Cells below which copying or delivering does not repay a thread.
const GRAIN: usize = 1 << 16;

/// `kernels/buffers.cl` and `kernels/walk.cl` say what these hold.
pub(super) struct Buffers {
    pub queries: Buffer,
    pub limits: Buffer,
    pub keys: Buffer,
    pub rows: Buffer,
    pub homes: Buffer,
    pub cursors: Buffer,
    pub tickets: Buffer,
    /// All queries, by home leaf.
    pub ordered: Buffer,
    /// The waiting queries of one round and of the next.
    pub waiting: [Buffer; 2],
    pub counts: Buffer,
    pub starts: Buffer,
    pub tallies: Buffer,
}

pub(super) struct Slab {
    pub shape: Shape,
    pub capacity: usize,
    pub queue: Queue,
    pub buffers: Buffers,
    staging: Pinned,
}

impl Slab {
    pub fn new(runtime: &Runtime, shape: Shape, capacity: usize, stats: &Stats) -> Result<Self> {
        let link = &runtime.link;
        let [
            queries,
            limits,
            keys,
            rows,
            homes,
            cursors,
            tickets,
            ordered,
            this,
            next,
        ] = (shape.query_bytes()).map(|bytes| link.buffer(capacity * bytes));
        let [counts, starts, tallies] = shape.slab_bytes().map(|bytes| link.buffer(bytes));
        let buffers = Buffers {
            queries: queries?,
            limits: limits?,
            keys: keys?,
            rows: rows?,
            homes: homes?,
            cursors: cursors?,
            tickets: tickets?,
            ordered: ordered?,
            waiting: [this?, next?],
            counts: counts?,
            starts: starts?,
            tallies: tallies?,
        };
        let mut queue = Queue::new(link)?;
        let [counts, _, tallies] = shape.slab_bytes();
        for (buffer, bytes) in [(&buffers.counts, counts), (&buffers.tallies, tallies)] {
            queue.write(buffer, 0, &vec![0u8; bytes], upload(stats))?;
        }
        let [cells, _, keys, rows, ..] = shape.query_bytes();
        let staged = cells.max(keys + rows);
        let room = STAGING_BYTES.min(runtime.facts().largest_buffer);
        Ok(Self {
            shape,
            capacity,
            queue,
            buffers,
            staging: Pinned::new(link, staged * (room / staged).clamp(1, capacity))?,
        })
    }

    /// Checks and uploads the queries and their limits.
    pub fn send<T: Real>(&mut self, search: &Search<T>, threads: usize) -> Result<()> {
        let (stats, columns) = (search.stats, search.queries.columns);
        let staging = self.staging.bytes();
        let piece_rows = staging.len() / (columns * size_of::<T>());
        let staging: &mut [T] = cast_mut(&mut staging[..piece_rows * columns * size_of::<T>()]);
        for first in (0..search.queries.rows).step_by(piece_rows) {
            search.progress.check()?;
            let (piece, mut timer) = (search.band(first, piece_rows), LapTimer::start());
            let cells = &mut staging[..piece.queries.cells.len()];
            let share = parallel::share(piece.queries.rows, threads, GRAIN / columns);
            let jobs = cells.chunks_mut(share * columns).enumerate();
            let checks = parallel::map(threads, jobs, |(job, into)| {
                let part = piece.band(job * share, share);
                into.copy_from_slice(part.queries.cells);
                check_finite(part.queries, "queries", part.row_offset + part.first)
            });
            checks.into_iter().collect::<Result<()>>()?;
            timer.lap(stats, Counter::BatchIndexing);
            (self.queue).write(&self.buffers.queries, first * columns, cells, upload(stats))?;

            let count = match search.limits {
                Limits::Shared(_) => usize::from(first == 0),
                Limits::Each { .. } => piece.queries.rows,
            };
            // The device orders keys by their bits, so it takes no sign. Delivery applies the rest.
            for (query, limit) in staging[..count].iter_mut().enumerate() {
                *limit = T::ZERO.greater(piece.limit(query));
            }
            (self.queue).write(
                &self.buffers.limits,
                first,
                &staging[..count],
                upload(stats),
            )?;
        }
        Ok(())
    }

    /// Downloads and delivers the answers, and tells `delivered` how many each piece had.
    pub fn receive<T: Real>(
        &mut self,
        search: &Search<T>,
        answers: &Answers<T>,
        threads: usize,
        delivered: impl Fn(usize),
    ) -> Result<()> {
        let (stats, k) = (search.stats, answers.k);
        let staging = self.staging.bytes();
        let piece_rows = staging.len() / (k * (size_of::<T>() + size_of::<u32>()));
        for first in (0..search.queries.rows).step_by(piece_rows) {
            search.progress.check()?;
            let piece = search.band(first, piece_rows);
            let cells = piece.queries.rows * k;
            let (keys, rest) = staging.split_at_mut(cells * size_of::<T>());
            let keys: &mut [T] = cast_mut(keys);
            let rows: &mut [u32] = cast_mut(&mut rest[..cells * size_of::<u32>()]);
            (self.queue).read(&self.buffers.keys, first * k, keys, stats)?;
            (self.queue).read(&self.buffers.rows, first * k, rows, stats)?;

            let share = parallel::share(piece.queries.rows, threads, GRAIN / k);
            let jobs = keys.chunks_mut(share * k).zip(rows.chunks_mut(share * k));
            let outcomes = parallel::map(threads, jobs.enumerate(), |(job, (keys, rows))| {
                deliver(&piece.band(job * share, share), answers, keys, rows)
            });
            outcomes.into_iter().collect::<Result<()>>()?;
            search.progress.advance(piece.queries.rows);
            delivered(piece.queries.rows);
        }
        Ok(())
    }

    /// Moves the kernels' work counters to `stats`.
    pub fn collect_tallies(&mut self, stats: &Stats) -> Result<()> {
        let mut tallies = [[[0u32; TALLIES]; 2]; 2];
        let buffer = &self.buffers.tallies;
        self.queue.read(buffer, 0, tallies.as_mut_bytes(), stats)?;
        let sum = |words: [u32; TALLIES]| words.into_iter().map(u64::from).sum::<u64>();
        let [boxes, leaves] = tallies.map(|[low, high]| sum(low) + (sum(high) << u32::BITS));
        stats.add(Counter::BoxesTested, boxes);
        stats.add(Counter::DistancesComputed, leaves * LEAF as u64);
        (self.queue).write(buffer, 0, &[0u32; 4 * TALLIES], upload(stats))
    }
}

pub(super) fn upload(stats: &Stats) -> (&Stats, Counter) {
    (stats, Counter::TransferToDevice)
}

fn deliver<T: Real>(
    search: &Search<T>,
    answers: &Answers<T>,
    keys: &mut [T],
    rows: &mut [u32],
) -> Result<()> {
    let (k, mut timer) = (answers.k, LapTimer::start());
    let mut heap = slots(k).is_none().then(|| Array::zeroed(k)).transpose()?;
    let lists = keys.chunks_exact_mut(k).zip(rows.chunks_exact_mut(k));
    for (query, (keys, rows)) in lists.enumerate() {
        if let Some(heap) = &mut heap {
            sort(keys, rows, heap);
        }
        answers.deliver(search, query, keys, rows);
    }
    timer.lap(search.stats, Counter::Aggregation);
    Ok(())
}

fn sort<T: Real>(keys: &mut [T], rows: &mut [u32], pairs: &mut [T::Candidate]) {
    for ((pair, key), &row) in pairs.iter_mut().zip(&*keys).zip(&*rows) {
        *pair = key.candidate(row);
    }
    pairs.sort_unstable();
    for ((&pair, key), row) in pairs.iter().zip(keys).zip(rows) {
        (*key, *row) = (T::key(pair), T::row(pair));
    }
}
