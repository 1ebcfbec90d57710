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
use crate::support::simd::{BLOCK, select_lanes, selected, set_bits, vectorized};
use crate::tree::{LEAF, TreeView, WIDTH};

const MAX_ROUNDS: usize = 5;
/// The pool reaches this much farther than a round needs, so that it serves the next ones too.
const POOL_SLACK: f64 = 1.4;
/// The factors on the reach after a round with too few candidates, and with too many.
const GROWTH: f64 = 3.0;
const SHRINKAGE: f64 = 0.15;

pub(super) struct NearestSearch<'a, T: Real> {
    batch: &'a Batch<'a, T>,
    writer: &'a NearestWriter<'a, T>,
    ranking: Ranking<T>,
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
            for lane in 0..packet.len {
                self.writer.prefetch(batch, packet.query(lane));
                if k > 12 {
                    self.writer.prefetch_all(batch, packet.query(lane));
                }
            }
            let mean = (self.mean).unwrap_or_else(|| typical_key(batch.context.tree, home, k));
            let most = MAX_CANDIDATES.min(512 + 24 * k);
            let mut open = packet.lanes();
            let mut reach = mean * self.slack;
            let mut sum = T::ZERO;
            for _ in 0..MAX_ROUNDS {
                reach = reach.min(packet.greatest_limit(open));
                let generous = reach * T::narrow(POOL_SLACK);
                if generous >= T::LARGEST {
                    break;
                }
                let region = packet.region(open, reach);
                if pool.list(simd, &region, reach, generous, most).is_none() {
                    reach *= T::narrow(SHRINKAGE);
                    continue;
                }
                let candidates = pool.candidates(selected(k + 1), BLOCK);
                let tie_steps = self.rank(simd, packet, open, &region, reach, candidates);
                pool.effort.tie_steps += tie_steps;

                let mut needed = T::ZERO;
                let mut full = 0;
                for lane in set_bits(open) {
                    let (keys, rows) = self.ranking.list(lane, k);
                    let last = keys[k - 1].min(packet.limits[lane]);
                    if last <= reach {
                        self.writer.write(batch, packet.query(lane), keys, rows);
                        open ^= 1 << lane;
                        sum += last;
                        full += usize::from(keys[k - 1] <= reach);
                    } else {
                        needed = needed.max(last);
                    }
                }
                pool.effort.neighbors += full * k;
                if open == 0 {
                    let own = sum / T::from_count(packet.len);
                    let weight = T::narrow(if k < 4 { 0.25 } else { 0.5 });
                    self.mean = Some(mean + (own - mean) * weight).filter(|&mean| mean > T::ZERO);
                    return 0;
                }
                // Near ties beyond the reach were not settled, so a k-th key may be a little low.
                reach = match needed < T::INF {
                    true => (needed * T::narrow(1.002)).min(reach * T::narrow(GROWTH * GROWTH)),
                    false => reach * T::narrow(GROWTH),
                };
            }
            self.mean = None;
            open
        })
    }

    /// Gives each open lane a list of k candidates, which is right up to `reach`. Returns the steps
    /// that near ties took.
    #[inline(always)]
    fn rank<S: Simd>(
        &mut self,
        simd: S,
        packet: &Packet<T>,
        open: u32,
        region: &Region<T>,
        reach: T,
        candidates: Candidates<T>,
    ) -> usize {
        let (k, scale) = (self.writer.k, scale_for(reach));
        (self.ranking).begin(candidates.positions.len(), selected(k + 1), S::u32s::LEN);
        with_shape!(
            region,
            self.measure::<S>(simd, packet, region, scale, candidates)
        );
        let ranking = &mut self.ranking;
        select_lanes(simd, &ranking.tags, &mut ranking.sorted);
        ranking.unpack(simd, candidates, set_bits(open), |_| k);
        let highest = ((reach * scale).widen() as f32).to_bits() | ranking.numbers;
        let mut steps = 0;
        for lane in set_bits(ranking.near_ties(simd, k + 1, highest) & open) {
            ranking.settle(lane, k, false);
            steps += 2 * k + ranking.admit_ties(candidates, lane, k);
        }
        steps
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
            for (positions, (key_block, tag_block)) in positions.iter().zip(blocks) {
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

/// About the k-th key of a query in a leaf, if the points around are as dense as the leaf's.
fn typical_key<T: Real>(tree: &TreeView<T>, leaf: usize, k: usize) -> T {
    let sides = tree.sides((0, leaf / WIDTH), leaf % WIDTH);
    let diagonal: T = (sides.map(|(low, high)| (high - low).max(T::ZERO)))
        .map(|width| width * width)
        .sum();
    let share = (k as f64 / LEAF as f64).powf(2.0 / tree.columns as f64);
    diagonal * T::narrow(share / 7.0)
}
