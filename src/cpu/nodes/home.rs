//! The search of a query's home node, where it has no threshold yet.
//!
//! ```text
//! sums = those of all the node's points
//! cut = a sum that about k points meet
//! repeat:
//!     measure the points up to the cut that are not measured yet
//!     stop if the threshold's limit is within the cut, or else raise the cut towards it
//! ```
//!
//! 1. The cut is only a guess, so clamped codes, masks and ties cost no more than another round.
//! 2. For a small k it is the k-th least of each lane's least sum, which about k + 2 points meet.

use fearless_simd::{i32x16, prelude::*};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::meter::PREFETCHED;
use super::passed::{Passed, SLOT_SHIFT};
use super::sieve::Sieve;
use super::table::{Node, with_words};
use crate::cpu::codes::{Line, PAIRS, RUN, Sums};
use crate::support::simd::{prefetch_start, set_bits, vectorized};
use crate::tree::{LEAF, WIDTH};

/// The largest k whose cut comes from the least sum of each lane.
const MAX_K_OF_LANES: usize = 20;

/// A run of queries at home.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub(super) struct Home {
    /// For each query, the sums of each leaf, and the least of each lane.
    sums: [[Line; WIDTH]; RUN],
    least: [Line; RUN],
    /// The greatest sum that each has measured.
    cuts: [i32; RUN],
    /// For each leaf and query, a bit for each point beyond the cut, and for each that is not measured.
    beyond: [[u32; RUN]; WIDTH],
    unmeasured: [[u32; RUN]; WIDTH],
}

impl Home {
    /// Starts a `run` of the sieve's encoded queries. Meanwhile it prefetches some `upcoming` points.
    #[inline(always)]
    pub fn begin<S: Simd>(
        &mut self,
        simd: S,
        node: Node,
        sieve: &Sieve,
        (run, k): (usize, usize),
        upcoming: &mut &[u32],
    ) {
        let len = RUN.min(sieve.len - run * RUN);
        with_words!(node.sides.len(), W => self.compute::<S, W>(simd, node, sieve, run, len, upcoming));
        // A reservoir lowers its threshold only when it has more than k.
        self.guess(simd, len, k + usize::from(k > MAX_K_OF_LANES));
        self.beyond = [[u32::MAX; RUN]; WIDTH];
        self.unmeasured = self.beyond;
    }

    #[inline(never)]
    fn compute<S: Simd, const W: usize>(
        &mut self,
        simd: S,
        node: Node,
        sieve: &Sieve,
        run: usize,
        len: usize,
        upcoming: &mut &[u32],
    ) {
        vectorized!(simd, {
            let leaves = &node.leaves[..WIDTH * (W + 1)];
            for lane in 0..len.min(RUN) {
                if let Some(lines) = upcoming.split_off(..PREFETCHED) {
                    prefetch_start(lines, PREFETCHED);
                }
                let query = usize::from((run * RUN + lane) as u8);
                let bias =
                    Sums::<S, PAIRS>::splat(simd, Sums::<S, PAIRS>::word_of(sieve.biases[query]));
                let words: [i32; W] = std::array::from_fn(|word| sieve.words[word][query]);
                let mut least = Sums::<S, PAIRS>::splat(simd, 0x7fff_7fff);
                for leaf in 0..WIDTH {
                    let lines = leaves[leaf * (W + 1)..][..W + 1].as_chunks().0;
                    let mut sums = bias.plus(Sums::load(simd, &lines[W]));
                    for word in 0..W {
                        sums = sums.add_products(Sums::load(simd, &lines[word]), words[word]);
                    }
                    sums.store(std::array::from_mut(&mut self.sums[lane][leaf]));
                    least = least.min(sums);
                }
                least.store(std::array::from_mut(&mut self.least[lane]));
            }
        })
    }

    /// Finds the first cuts by bisection of the distance, in whole steps.
    #[inline(never)]
    fn guess<S: Simd>(&mut self, simd: S, len: usize, k: usize) {
        vectorized!(simd, {
            let mut too_short = i32x16::splat(simd, 0);
            for step in [128, 64, 32, 16, 8, 4, 2, 1] {
                let steps = too_short + step;
                let cuts = <[i32; RUN]>::from(Sums::<S, PAIRS>::words_of((steps * steps) >> 1));
                let mut counts = [0; RUN];
                for lane in 0..len.min(RUN) {
                    if k <= MAX_K_OF_LANES {
                        counts[lane] =
                            within(simd, &self.least[lane], cuts[lane]).count_ones() as i32;
                        continue;
                    }
                    for sums in &self.sums[lane] {
                        counts[lane] += within(simd, sums, cuts[lane]).count_ones() as i32;
                    }
                }
                let is_short = i32x16::simd_from(simd, counts).simd_lt(k as i32);
                too_short = is_short.select(steps, too_short);
            }
            let steps = too_short + 1;
            self.cuts = ((steps * steps) >> 1).into();
        })
    }

    /// Lowers the first cuts to the queries' `limits`.
    #[inline(always)]
    pub fn cap<S: Simd>(&mut self, limits: i32x16<S>) {
        self.cuts = limits.min(i32x16::simd_from(limits.simd, self.cuts)).into();
    }

    /// Raises the cuts towards the queries' `limits`, and returns a bit for each that was below.
    #[inline(always)]
    pub fn raise<S: Simd>(&mut self, limits: i32x16<S>) -> u32 {
        let cuts = i32x16::simd_from(limits.simd, self.cuts);
        self.cuts = limits.min(cuts + (cuts >> 1) + 32).max(cuts).into();
        cuts.simd_lt(limits).to_bitmask() as u32
    }

    /// Lists the points that the cuts have newly reached, for some `lanes` of the adjacent queries.
    #[inline(never)]
    pub fn list<S: Simd>(&mut self, simd: S, first_slot: usize, lanes: u32, passed: &mut Passed) {
        vectorized!(simd, {
            let (home, passed, mut len) = (&mut *self, &mut *passed, 0);
            for lane in set_bits(lanes).map(|lane| lane % RUN) {
                let cut = Sums::<S, PAIRS>::word_of(home.cuts[lane]);
                for leaf in 0..WIDTH {
                    home.beyond[leaf][lane] = !within(simd, &home.sums[lane][leaf], cut);
                }
            }
            let width = S::u32s::LEN;
            let slots: [u32; RUN] = std::array::from_fn(|lane| (first_slot + lane) as u32);
            for leaf in 0..WIDTH {
                for start in (0..RUN / width).map(|vector| vector * width) {
                    let vector =
                        |values: &[u32]| S::u32s::from_slice(simd, &values[start..][..width]);
                    let beyond = vector(&home.beyond[leaf]);
                    let firsts = vector(&slots) << SLOT_SHIFT | (leaf * LEAF) as u32;
                    len = passed.put(simd, len, firsts, vector(&home.unmeasured[leaf]) & !beyond);
                    beyond.store_slice(&mut home.unmeasured[leaf][start..][..width]);
                }
            }
            passed.len = len;
        })
    }
}

/// A bit for each of a line's sums that is at most the `cut`, which is a word.
#[inline(always)]
fn within<S: Simd>(simd: S, sums: &Line, cut: i32) -> u32 {
    Sums::<S, PAIRS>::load(simd, std::array::from_ref(sums)).at_most(Sums::splat(simd, cut))
}
