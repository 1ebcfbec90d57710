//! Radius counts and lists for a packet.
//!
//! ```text
//! list the points within the greatest limit of the packet's box
//! measure them in all lanes, and either count those that a lane takes, or:
//!     transpose the tags, and pack each lane's hits to its front
//!     transpose back, and sort all lanes by one network
//!     write each lane's list
//! ```
//!
//! 1. The counts give the lists' lengths, so the outputs are prefetched before the search.
//! 2. Tags are inverted while they are packed, so that the zeros that packing leaves sort last.

use std::sync::atomic::Ordering::Relaxed;

use fearless_simd::prelude::*;

use super::lanes::with_shape;
use super::packet::{Keys, Packet, only, rounded, scale_for, store_keys, within};
use super::pool::{Candidates, MAX_CANDIDATES, Pool};
use super::ranking::Ranking;
use super::region::Region;
use super::scratch::Scratch;
use crate::query::{Batch, RadiusOutputs, SelfJoin};
use crate::support::float::Real;
use crate::support::simd::{
    BLOCK, MAX_LANES, prefetch, set_bits, sort_lanes, transpose, vectorized,
};

pub(super) struct RadiusSearch<'a, T: Real> {
    batch: &'a Batch<'a, T>,
    outputs: RadiusOutputs<'a, T>,
    ranking: Ranking<T>,
    /// The inverted tags of each lane's hits, one lane after the other.
    packed: Scratch<u32>,
}

/// What the leading bits of a tag are.
#[derive(Clone, Copy)]
enum Order<T> {
    /// The key times this scale.
    Key(T),
    /// The row, without this many bits that all candidates share.
    Row(u32),
}

impl<'a, T: Real> RadiusSearch<'a, T> {
    pub fn new(batch: &'a Batch<'a, T>, outputs: RadiusOutputs<'a, T>) -> Self {
        Self {
            batch,
            outputs,
            ranking: Ranking::new(),
            packed: Scratch::default(),
        }
    }

    /// Prefetches what the search of a query reads or writes first.
    #[inline(always)]
    pub fn prefetch(&self, query: usize) {
        let row = self.batch.caller_row(query);
        match self.outputs {
            RadiusOutputs::Counts(counts) => prefetch(&counts[row]),
            RadiusOutputs::Lists { offsets, .. } => {
                offsets[row..][..2].iter().for_each(|end| prefetch(end))
            }
        }
    }

    /// Answers a packet, and returns the lanes that it could not answer.
    #[inline(never)]
    pub fn search<S: Simd>(&mut self, simd: S, packet: &Packet<T>, pool: &mut Pool<T>) -> u32 {
        vectorized!(simd, {
            let queries = &packet.queries;
            let reads_keys = matches!(self.outputs, RadiusOutputs::Lists { .. });
            let mut own_rows = [0; MAX_LANES];
            let mut lengths = [0; MAX_LANES];
            // The lanes that plain keys do not serve, and those to search. An empty list needs none.
            let (mut wide, mut open) = (0, 0);
            for lane in 0..queries.len {
                let query = queries.numbers[lane];
                let row = queries.rows[lane];
                own_rows[lane] = row as u32;
                if (self.batch).needs_wide_keys(query, queries.limits[lane], reads_keys) {
                    wide |= 1 << lane;
                } else if let RadiusOutputs::Lists {
                    offsets, outputs, ..
                } = self.outputs
                {
                    outputs.prefetch_run(offsets[row] as usize..offsets[row + 1] as usize);
                    lengths[lane] = self.outputs.length(row);
                    open |= u32::from(lengths[lane] > 0) << lane;
                } else {
                    open |= 1 << lane;
                }
            }
            if open == 0 {
                return wide;
            }
            let reach = packet.greatest_limit(simd, open);
            if reach >= T::LARGEST {
                return wide | open;
            }
            let region = packet.region(simd, open, &pool.group, reach);
            let Some(listed) = pool.list(simd, &region, reach, reach, MAX_CANDIDATES) else {
                return wide | open;
            };
            let rule = Rule {
                simd,
                limits: only(simd, open, &queries.limits, T::narrow(-1.0)),
                own_rows: S::u32s::from_slice(simd, &own_rows[..S::u32s::LEN]),
                self_join: self.batch.context.points.filter.self_join,
            };
            match self.outputs {
                RadiusOutputs::Counts(slots) => {
                    let candidates = pool.candidates(1);
                    let counts = with_shape!(region, rule.count(packet, &region, candidates));
                    for lane in set_bits(open) {
                        slots[queries.rows[lane]].store(counts[lane].into(), Relaxed);
                    }
                    pool.effort.neighbors += counts.reduce_sum() as usize;
                }
                RadiusOutputs::Lists {
                    offsets,
                    outputs,
                    by_row,
                } => {
                    let candidates = pool.candidates(1);
                    let longest = lengths.iter().copied().fold(0, usize::max);
                    let places = longest.next_multiple_of(S::u32s::LEN);
                    let ranking = &mut self.ranking;
                    ranking.begin(simd, listed.next_multiple_of(S::u32s::LEN), places);
                    let order = match by_row {
                        true => Order::Row(shared_bits(candidates)),
                        false => Order::Key(scale_for(reach)),
                    };
                    with_shape!(
                        region,
                        rule.tag(packet, &region, candidates, order, ranking)
                    );
                    ranking.pad(simd, listed, 0);
                    self.sort(simd, &lengths, longest, by_row);
                    pool.effort.tie_steps += self.ranking.steps;
                    let start = |lane: usize| offsets[queries.rows[lane]] as usize;
                    let slots = |lane: usize| start(lane)..start(lane) + lengths[lane];
                    let lists = self.ranking.lists(simd, longest);
                    outputs.write_lanes(self.batch.context.metric.ruler(), lists, open, slots);
                    pool.effort.neighbors += lengths.iter().sum::<usize>();
                }
            }
            wide
        })
    }

    /// Turns the tags into each lane's sorted list.
    #[inline(always)]
    fn sort<S: Simd>(
        &mut self,
        simd: S,
        lengths: &[usize; MAX_LANES],
        longest: usize,
        by_row: bool,
    ) {
        let (ranking, lanes) = (&mut self.ranking, S::u32s::LEN);
        self.packed.resize(ranking.sorted.len() + lanes * lanes);
        let found = pack_lanes(simd, &ranking.tags, &mut self.packed, &mut ranking.sorted);
        assert!(found == *lengths, "both passes read the same queries");
        sort_lanes(
            simd,
            &mut ranking.sorted[..longest.next_multiple_of(BLOCK) * lanes],
        );
        ranking.unpack(simd, longest);
        let tied = ranking.near_ties(simd, longest, u32::MAX - 1);
        if tied != 0 {
            ranking.settle(simd, tied, longest, by_row);
        }
    }
}

/// Which candidates are hits in each lane.
#[derive(Clone, Copy)]
struct Rule<S: Simd, T: Real> {
    simd: S,
    limits: Keys<S, T>,
    own_rows: S::u32s,
    self_join: SelfJoin,
}

impl<S: Simd, T: Real> Rule<S, T> {
    #[inline(always)]
    fn takes(&self, keys: Keys<S, T>, row: impl FnOnce() -> u32) -> S::mask32s {
        let is_near = within::<S, T>(self.simd, keys, self.limits);
        match self.self_join {
            SelfJoin::All => is_near,
            rule => is_near & rule.allows_each::<S>(self.simd, self.own_rows, row()),
        }
    }

    #[inline(never)]
    fn count<const COLUMNS: usize, const WRAPS: bool>(
        &self,
        packet: &Packet<T>,
        region: &Region<T>,
        candidates: Candidates<T>,
    ) -> S::u32s {
        vectorized!(self.simd, {
            let kernel = packet.kernel::<S, COLUMNS, WRAPS>(self.simd, region, candidates);
            let zero = S::u32s::splat(self.simd, 0);
            let (rule, mut counts) = (*self, zero);
            for &position in candidates.positions {
                let is_hit =
                    rule.takes(kernel.keys(position), || candidates.rows[position as usize]);
                counts += is_hit.select(zero + 1, zero);
            }
            counts
        })
    }

    /// Stores all keys, the inverted tag of each hit, and zero for the others.
    #[inline(never)]
    fn tag<const COLUMNS: usize, const WRAPS: bool>(
        &self,
        packet: &Packet<T>,
        region: &Region<T>,
        candidates: Candidates<T>,
        order: Order<T>,
        ranking: &mut Ranking<T>,
    ) {
        vectorized!(self.simd, {
            let (rule, simd, lanes) = (*self, self.simd, S::u32s::LEN);
            let kernel = packet.kernel::<S, COLUMNS, WRAPS>(simd, region, candidates);
            let zero = S::u32s::splat(simd, 0);
            let leading = S::u32s::splat(simd, !ranking.numbers);
            let mut inverted_number = !zero;
            let slots =
                (ranking.keys.chunks_exact_mut(lanes)).zip(ranking.tags.chunks_exact_mut(lanes));
            let positions = candidates.positions.iter().zip(&mut *ranking.rows);
            for ((&position, row_slot), (key_slots, tag_slots)) in positions.zip(slots) {
                let keys = kernel.keys(position);
                let row = candidates.rows[position as usize];
                *row_slot = row;
                store_keys::<S, T>(keys, key_slots);
                let bits = match order {
                    Order::Key(scale) => rounded::<S, T>(simd, keys, scale),
                    Order::Row(shared) => S::u32s::splat(simd, row << shared),
                };
                let tags = bits & leading ^ inverted_number;
                (rule.takes(keys, || row).select(tags, zero)).store_slice(tag_slots);
                inverted_number -= 1;
            }
        })
    }
}

/// The number of leading bits that the candidates' rows share.
#[inline(always)]
fn shared_bits<T>(candidates: Candidates<T>) -> u32 {
    let (mut in_any, mut in_all) = (0, u32::MAX);
    for &position in candidates.positions {
        in_any |= candidates.rows[position as usize];
        in_all &= candidates.rows[position as usize];
    }
    (in_any ^ in_all | 1).leading_zeros()
}

/// Moves each lane's non-zero `inverted` tags to its first places in `tags`, the right way up, and
/// returns their numbers. `packed` is a square of vectors longer than `tags`.
#[inline(never)]
fn pack_lanes<S: Simd>(
    simd: S,
    inverted: &[u32],
    packed: &mut [u32],
    tags: &mut [u32],
) -> [usize; MAX_LANES] {
    vectorized!(simd, {
        let lanes = S::u32s::LEN;
        let room = packed.len() / lanes;
        let mut square = [S::u32s::splat(simd, 0); MAX_LANES];
        let mut ends = [0; MAX_LANES];
        for (lane, end) in ends[..lanes].iter_mut().enumerate() {
            *end = lane * room;
        }
        packed.fill(0);
        for values in inverted.chunks_exact(lanes * lanes) {
            for (vector, values) in square.iter_mut().zip(values.chunks_exact(lanes)) {
                *vector = S::u32s::from_slice(simd, values);
            }
            for (vector, end) in transpose(square)[..lanes].iter().zip(&mut ends) {
                let is_hit = vector.simd_ne(0);
                vector
                    .compress(is_hit)
                    .store_slice(&mut packed[*end..*end + lanes]);
                *end += is_hit.to_bitmask().count_ones() as usize;
            }
        }
        for (number, slots) in tags.chunks_exact_mut(lanes * lanes).enumerate() {
            for (lane, vector) in square[..lanes].iter_mut().enumerate() {
                *vector =
                    !S::u32s::from_slice(simd, &packed[lane * room + number * lanes..][..lanes]);
            }
            for (vector, slots) in transpose(square).iter().zip(slots.chunks_exact_mut(lanes)) {
                vector.store_slice(slots);
            }
        }
        for (lane, end) in ends[..lanes].iter_mut().enumerate() {
            *end -= lane * room;
        }
        ends
    })
}
