//! The transfers of a radius search: the host's side of `kernels/within.cl`.
//!
//! The lists of a batch lie one after the other in the stream's keys and rows.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::sink::{List, RadiusSink};
use crate::opencl::layout::RADIUS_STATE_BYTES;
use crate::opencl::stream::Stream;
use crate::query::{Batch, SelfJoin};
use crate::support::error::Result;
use crate::support::float::{FloatExt, Real};
use crate::support::memory::Array;

/// The most queries, and slots unless one list has more, that the host holds at once.
const MAX_HELD: usize = 1 << 20;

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

    /// Passes the hits to the sink in parts. `on_written` gets the number of queries in each.
    pub fn download(
        &self,
        batch: &Batch<T>,
        stream: &mut Stream,
        on_written: impl Fn(usize),
    ) -> Result<()> {
        let (Stream { queue, buffers, .. }, stats) = (stream, batch.context.stats);
        let (mut first, mut first_slot) = (0, 0);
        while first < batch.len() {
            batch.context.progress.check()?;
            let part = self.up_to(&batch.slice(first, MAX_HELD), MAX_HELD);
            let mut states = Array::<RadiusState>::zeroed(part.len())?;
            queue.read(&buffers.limits, first, &mut states, stats)?;
            let mut end = 0;
            let list = |(query, state): (usize, &RadiusState)| {
                let start = end;
                end += self.of(&part, query);
                List {
                    count: state.next.wrapping_sub((first_slot + start) as u32) as usize,
                    slots: start..end,
                }
            };
            let lists: Vec<_> = states.iter().enumerate().map(list).collect();
            let (mut keys, mut rows) = (Array::zeroed(end)?, Array::zeroed(end)?);
            queue.read(&buffers.keys, first_slot, &mut keys, stats)?;
            queue.read(&buffers.rows, first_slot, &mut rows, stats)?;
            (self.sink.write)(&part, &lists, &keys, &rows)?;
            on_written(part.len());
            (first, first_slot) = (first + part.len(), first_slot + end);
        }
        Ok(())
    }
}
