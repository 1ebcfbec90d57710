//! The transfers of a radius search: the host's side of `kernels/within.cl`.
//!
//! The lists of a batch lie one after the other in the stream's keys and rows.

use std::ops::Range;

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::sink::{List, RadiusSink};
use crate::opencl::driver::Read;
use crate::opencl::layout::RADIUS_STATE_BYTES;
use crate::opencl::stream::{MAX_WRITERS, MIN_TILE, Stream};
use crate::query::{Batch, SelfJoin};
use crate::support::error::Result;
use crate::support::float::{FloatExt, Real};
use crate::support::memory::Array;
use crate::support::parallel;

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
struct RadiusState {
    limit: u64,
    next: u32,
    end: u32,
    first_excluded: u32,
    end_excluded: u32,
}

const _: () = assert!(size_of::<RadiusState>() == RADIUS_STATE_BYTES);

/// The slots that a stream gives to the queries of a batch.
pub(super) struct Slots<'a, T: Real> {
    sink: RadiusSink<'a, T>,
    room: usize,
}

impl<'a, T: Real> Slots<'a, T> {
    pub fn new(sink: RadiusSink<'a, T>, stream: &Stream) -> Self {
        let room = stream.slots();
        Self { sink, room }
    }

    /// A list that is longer than the whole stream gets none.
    fn of(&self, batch: &Batch<T>, query: usize) -> usize {
        let length = (self.sink.length)(batch.caller_row(query));
        if length <= self.room { length } else { 0 }
    }

    /// The first queries, at least one, whose lists fit the stream together.
    pub fn fitting<'b>(&self, batch: &Batch<'b, T>) -> Batch<'b, T> {
        self.up_to(batch, self.room)
    }

    fn up_to<'b>(&self, batch: &Batch<'b, T>, slots: usize) -> Batch<'b, T> {
        let mut total = 0;
        let fits = |&query: &usize| {
            total += self.of(batch, query);
            total <= slots
        };
        batch.slice(0, (0..batch.len()).take_while(fits).count().max(1))
    }

    /// Gives each query its limit, its slots and the rows that it leaves out.
    pub fn upload(&self, batch: &Batch<T>, stream: &mut Stream) -> Result<()> {
        let mut end = 0;
        stream.upload_limits(batch.len(), batch.context.stats, |query| {
            let (next, own) = (end, batch.caller_row(query) as u32);
            end += self.of(batch, query);
            // Kernels write to these slots without a check of their own.
            assert!(end <= self.room);
            let (first_excluded, end_excluded) = match batch.context.points.filter.self_join {
                SelfJoin::All => (0, 0),
                SelfJoin::Others => (own, own + 1),
                SelfJoin::HigherRows => (0, own + 1),
            };
            RadiusState {
                limit: T::ZERO.max(batch.limit(query)).to_bits() as u64,
                next: next as u32,
                end: end as u32,
                first_excluded,
                end_excluded,
            }
        })
    }

    /// Passes the hits to the sink in parts, and then each part to `on_written`. A thread downloads a
    /// part while the others sort and write theirs.
    pub fn download(
        &self,
        batch: &Batch<T>,
        stream: &Stream,
        threads: usize,
        on_written: impl Fn(&Batch<T>) + Sync,
    ) -> Result<()> {
        let mut parts = vec![];
        let (mut first, mut first_slot) = (0, 0);
        while first < batch.len() {
            let part = self.up_to(&batch.slice(first, MIN_TILE), MIN_TILE);
            parts.push((part, first, first_slot));
            first += part.len();
            first_slot += (0..part.len())
                .map(|query| self.of(&part, query))
                .sum::<usize>();
        }
        let threads = threads.min(MAX_WRITERS);
        let outcomes = parallel::map(threads, parts.into_iter(), |(part, first, first_slot)| {
            self.download_part(&part, first, first_slot, stream)?;
            on_written(&part);
            Ok(())
        });
        outcomes.into_iter().collect()
    }

    /// The part starts at the stream's query `first`, and its lists at `first_slot`.
    fn download_part(
        &self,
        part: &Batch<T>,
        first: usize,
        first_slot: usize,
        stream: &Stream,
    ) -> Result<()> {
        part.context.progress.check()?;
        let mut end = 0;
        let slots_of = |query| {
            let start = end;
            end += self.of(part, query);
            start..end
        };
        let slots: Vec<_> = (0..part.len()).map(slots_of).collect();
        let mut states = Array::<RadiusState>::zeroed(part.len())?;
        let (mut keys, mut rows) = (Array::zeroed(end)?, Array::zeroed(end)?);
        let reads = &mut [
            Read::new(&stream.buffers.limits, first, &mut states),
            Read::new(&stream.buffers.keys, first_slot, &mut keys),
            Read::new(&stream.buffers.rows, first_slot, &mut rows),
        ];
        stream.queue.read_during(reads, part.context.stats, || ())?;
        let list = |(slots, state): (Range<usize>, &RadiusState)| List {
            count: state.next.wrapping_sub((first_slot + slots.start) as u32) as usize,
            slots,
        };
        let lists: Vec<_> = slots.into_iter().zip(states.iter()).map(list).collect();
        (self.sink.write)(part, &lists, &keys, &rows)
    }
}
