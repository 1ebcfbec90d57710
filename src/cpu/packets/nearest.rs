//! The k nearest for a packet.
//!
//! ```text
//! reach = a little more than the k-th key of recent queries
//! while some lanes are open, for a few rounds:
//!     list the points within reach of the open lanes' box
//!     measure them in all lanes, and select each lane's k least tags
//!     for each open lane whose k-th key is within reach: write it, and close it
//!     reach = what the open lanes may need
//! ```
//!
//! 1. A point that is not listed has a key above the reach in every open lane. So a poor guess costs
//!    time, and never changes an answer.
//! 2. The selection is a network, so no query pays for insertions or for mispredicted branches.
//! 3. The outputs are prefetched before the first round.

use fearless_simd::prelude::*;

use super::lanes::with_shape;
use super::packet::{Packet, rounded, scale_for, store_keys};
use super::pool::{Candidates, MAX_CANDIDATES, Pool};
use super::ranking::Ranking;
use super::region::Region;
use crate::query::{Batch, NearestWriter};
use crate::support::float::{FloatExt, Real};
use crate::support::simd::{BLOCK, at_most, select_lanes, selected, vectorized};
use crate::tree::{LEAF, TreeView, WIDTH};

const MAX_ROUNDS: usize = 5;
/// The pool reaches this much farther than a round needs, so that it serves the next ones too.
const POOL_SLACK: f64 = 1.4;
/// The factors on the reach after a round with too few candidates, and with too many.
const GROWTH: f64 = 3.0;
const SHRINKAGE: f64 = 0.3;
/// Makes up for the bits that a tag lacks.
const MARGIN: f64 = 1.002;

pub(super) struct NearestSearch<'a, T: Real> {
    batch: &'a Batch<'a, T>,
    writer: &'a NearestWriter<'a, T>,
    ranking: Ranking<T>,
    /// Room for one lane's keys and rows.
    list: (Vec<T>, Vec<u32>),
    /// The running mean of the k-th keys, unless the last packet says nothing of the next.
    mean: Option<T>,
    /// The first reach, in means.
    slack: T,
}

impl<'a, T: Real> NearestSearch<'a, T> {
    pub fn new(batch: &'a Batch<'a, T>, writer: &'a NearestWriter<'a, T>) -> Self {
        // The volume that holds k points varies by about the root of k.
        let volume = 1.0 + 2.3 / (writer.k as f64).sqrt() + 1.8 / writer.k as f64;
        Self {
            batch,
            writer,
            ranking: Ranking::new(),
            list: Default::default(),
            mean: None,
            slack: T::narrow(volume.powf(2.0 / batch.queries.columns as f64)),
        }
    }

    /// The next packet is not near the last.
    pub fn forget(&mut self) {
        self.mean = None;
    }

    /// Answers a packet near the leaf `home`, and returns the lanes that it could not answer.
    #[inline(never)]
    pub fn search<S: Simd>(
        &mut self,
        simd: S,
        packet: &Packet<T>,
        home: usize,
        pool: &mut Pool<T>,
    ) -> u32 {
        vectorized!(simd, {
            let (batch, k) = (self.batch, self.writer.k);
            let queries = &packet.queries;
            self.writer.prefetch_lanes(queries);
            let mean = (self.mean).unwrap_or_else(|| typical_key(batch.context.tree, home, k));
            let most = MAX_CANDIDATES.min(512 + 24 * k);
            let mut open = queries.lanes();
            let mut reach = (mean * self.slack).max(T::SMALLEST_NORMAL);
            let mut sum = T::ZERO;
            for _ in 0..MAX_ROUNDS {
                reach = reach.min(packet.greatest_limit(simd, open));
                let generous = reach * T::narrow(POOL_SLACK);
                if generous >= T::LARGEST {
                    break;
                }
                let region = packet.region(simd, open, &pool.group, reach);
                let Some(listed) = pool.list(simd, &region, reach, generous, most) else {
                    reach *= T::narrow(SHRINKAGE);
                    continue;
                };
                let candidates = pool.candidates(BLOCK);
                let places = selected(k + 1);
                let scale = scale_for(reach);
                (self.ranking).begin(simd, listed.max(places).next_multiple_of(BLOCK), places);
                with_shape!(
                    region,
                    self.measure::<S>(simd, packet, &region, scale, candidates)
                );
                let ranking = &mut self.ranking;
                ranking.pad(simd, listed, u32::MAX);
                select_lanes(simd, &ranking.tags, &mut ranking.sorted);

                // No lane's k-th key is above this.
                let bounds = ranking.tags_at(simd, k - 1) | ranking.numbers;
                let reached = ((reach * scale).widen() as f32).to_bits();
                let full = bounds.simd_lt(reached).to_bitmask() as u32 & open;
                let closing = full | at_most(simd, &queries.limits, reach) & open;
                if closing != 0 {
                    self.settle(simd, closing, reached);
                    pool.effort.tie_steps += self.ranking.steps;
                    let lasts =
                        only_tags(simd, closing, bounds.min(reached) & !self.ranking.numbers);
                    sum += T::narrow(S::f32s::from_bits(lasts).reduce_sum().into()) / scale;
                    let lists = self.ranking.lists(simd, k);
                    (self.writer).write_lanes(batch, queries, lists, closing, &mut self.list);
                    pool.effort.neighbors += full.count_ones() as usize * k;
                    open ^= closing;
                }
                if open == 0 {
                    let own = sum / T::from_count(queries.len);
                    let weight = T::narrow(if k < 4 { 0.25 } else { 0.5 });
                    self.mean = Some(mean + (own - mean) * weight).filter(|&mean| mean > T::ZERO);
                    return 0;
                }
                let needed = f32::from_bits(only_tags(simd, open, bounds).reduce_max());
                let needed = T::narrow(f64::from(needed) * MARGIN) / scale;
                reach = match needed < T::INF {
                    true => needed.min(reach * T::narrow(GROWTH * GROWTH)),
                    false => reach * T::narrow(GROWTH),
                };
            }
            self.mean = None;
            open
        })
    }

    /// Gives some lanes their lists, which are right as far as the tag `reached`.
    #[inline(always)]
    fn settle<S: Simd>(&mut self, simd: S, lanes: u32, reached: u32) {
        let (ranking, k) = (&mut self.ranking, self.writer.k);
        let tied = ranking.near_ties(simd, k + 1, reached | ranking.numbers) & lanes;
        let places = if tied == 0 { k } else { selected(k + 1) };
        ranking.unpack(simd, places);
        if tied != 0 {
            ranking.settle(simd, tied, places, false);
            ranking.admit_ties(simd, tied, k);
        }
    }

    #[inline(never)]
    fn measure<S: Simd, const COLUMNS: usize, const WRAPS: bool>(
        &mut self,
        simd: S,
        packet: &Packet<T>,
        region: &Region<T>,
        scale: T,
        candidates: Candidates<T>,
    ) {
        vectorized!(simd, {
            let kernel = packet.kernel::<S, COLUMNS, WRAPS>(simd, region, candidates);
            let (ranking, lanes) = (&mut self.ranking, S::u32s::LEN);
            let leading = S::u32s::splat(simd, !ranking.numbers);
            let mut number = S::u32s::splat(simd, 0);
            let key_blocks = ranking.keys.chunks_exact_mut(BLOCK * lanes);
            let blocks = key_blocks.zip(ranking.tags.chunks_exact_mut(BLOCK * lanes));
            let positions = candidates.positions.as_chunks::<BLOCK>().0;
            let positions = positions
                .iter()
                .zip(ranking.rows.as_chunks_mut::<BLOCK>().0);
            for ((positions, rows), (key_block, tag_block)) in positions.zip(blocks) {
                for place in 0..BLOCK {
                    rows[place] = candidates.rows[positions[place] as usize];
                }
                for (place, &position) in positions.iter().enumerate() {
                    let keys = kernel.keys(position);
                    let tags = rounded::<S, T>(simd, keys, scale) & leading | number;
                    store_keys::<S, T>(keys, &mut key_block[place * lanes..][..lanes]);
                    tags.store_slice(&mut tag_block[place * lanes..][..lanes]);
                    number += 1;
                }
            }
        })
    }
}

/// The tags of some lanes, and zero in the others.
#[inline(always)]
fn only_tags<S: Simd>(simd: S, lanes: u32, tags: S::u32s) -> S::u32s {
    S::mask32s::from_bitmask(simd, lanes.into()).select(tags, S::u32s::splat(simd, 0))
}

/// About the k-th key of a query in a leaf, if the points around are as dense as the leaf's.
fn typical_key<T: Real>(tree: &TreeView<T>, leaf: usize, k: usize) -> T {
    let sides = tree.sides((0, leaf / WIDTH), leaf % WIDTH);
    let diagonal: T = (sides.map(|(low, high)| (high - low).max(T::ZERO)))
        .map(|width| width * width)
        .sum();
    let share = (k as f64 / LEAF as f64).powf(2.0 / tree.columns as f64);
    diagonal * T::narrow(share / 7.0)
}
