//! Turns the bits of the points that have passed the codes into a list of pairs.
//!
//! ```text
//! while a visit to a leaf has points left:
//!     take the first of each such visit
//! ```
//!
//! 1. A visit is in each lane, so no branch depends on how many points it has.
//! 2. Successive pairs mostly belong to different queries, so their insertions overlap.

use fearless_simd::prelude::*;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::table::NODE;
use crate::support::simd::{MAX_LANES, Packing, vectorized};
use crate::tree::LEAF;

/// A pair is one word: the query's slot, and below it the point's place in the node.
pub(super) const SLOT_SHIFT: u32 = NODE.ilog2();
/// The most visits that are listed at once.
pub(super) const MAX_VISITS: usize = 4096;
/// So many pairs are measured before more are listed.
const ENOUGH: usize = 512;
/// The room for listed pairs. Its odd size keeps the arrays in different sets of the cache.
pub(super) const MAX_PAIRS: usize = ENOUGH + MAX_VISITS + 9 * MAX_LANES;

/// For each pair: its query's slot, and where its point starts.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub(super) struct Listed {
    pub slots: [u32; MAX_PAIRS],
    pub starts: [u32; MAX_PAIRS],
    pub len: usize,
}

/// Visits in which some of a leaf's points have passed.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub(super) struct Passed {
    /// For each, the pair of the query and the leaf's first point, and a bit for each point that is left.
    pub firsts: [u32; MAX_VISITS + MAX_LANES],
    pub lanes: [u32; MAX_VISITS + MAX_LANES],
    pub len: usize,
}

impl Passed {
    /// Adds those of a vector of visits that have `lanes` after `len` others, and returns their new number.
    #[inline(always)]
    pub fn put<S: Simd>(&mut self, simd: S, len: usize, firsts: S::u32s, lanes: S::u32s) -> usize {
        let has_any = (!lanes.simd_eq(0)).to_bitmask() as u32;
        let packing = Packing::of(simd, has_any);
        packing.store(firsts.as_slice(), &mut self.firsts[len % MAX_VISITS..]);
        packing.store(lanes.as_slice(), &mut self.lanes[len % MAX_VISITS..]);
        len + has_any.count_ones() as usize
    }

    /// Keeps those of the first `len` visits that have points.
    #[inline(always)]
    pub fn drop_empty<S: Simd>(&mut self, simd: S, len: usize) {
        let (len, width, mut kept) = (len.min(MAX_VISITS), S::u32s::LEN, 0);
        self.lanes[len..][..width].fill(0);
        for start in (0..len.div_ceil(width)).map(|vector| vector * width) {
            let firsts = S::u32s::from_slice(simd, &self.firsts[start..][..width]);
            let lanes = S::u32s::from_slice(simd, &self.lanes[start..][..width]);
            kept = self.put(simd, kept, firsts, lanes);
        }
        self.len = kept;
    }

    /// Makes pairs of the first point of each visit, for some `rounds` or until enough wait to be measured.
    /// A point starts at its place in the node times the `stride`.
    #[inline(never)]
    pub fn take<S: Simd>(
        &mut self,
        simd: S,
        rounds: &mut usize,
        stride: usize,
        pairs: &mut Listed,
    ) {
        vectorized!(simd, {
            let (passed, pairs, width) = (&mut *self, &mut *pairs, S::u32s::LEN);
            pairs.len = 0;
            while passed.len > 0 && *rounds > 0 && pairs.len < ENOUGH {
                let (len, taken, mut kept) = (passed.len.min(MAX_VISITS), pairs.len, 0);
                passed.lanes[len..][..width].fill(0);
                for start in (0..len.div_ceil(width)).map(|vector| vector * width) {
                    let firsts = S::u32s::from_slice(simd, &passed.firsts[start..][..width]);
                    let lanes = S::u32s::from_slice(simd, &passed.lanes[start..][..width]);
                    let rest = lanes & (lanes - 1);
                    // The exponent of a power of two is the place of its bit.
                    let lowest: S::f32s = (lanes ^ rest).bitcast::<S::i32s>().to_float();
                    let lane = ((lowest.bitcast::<S::u32s>() >> 23) + 1) & (LEAF as u32 - 1);
                    let starts = (firsts & (NODE as u32 - 1) | lane) * stride as u32;
                    starts.store_slice(&mut pairs.starts[taken + start..][..width]);
                    (firsts >> SLOT_SHIFT).store_slice(&mut pairs.slots[taken + start..][..width]);
                    kept = passed.put(simd, kept, firsts, rest);
                }
                pairs.len += len;
                passed.len = kept;
                *rounds -= 1;
            }
        })
    }

    /// Keeps the visits for which `keeps(slot, number of points)` is true.
    pub fn retain(&mut self, mut keeps: impl FnMut(usize, u32) -> bool) {
        for visit in 0..std::mem::take(&mut self.len) {
            let (first, lanes) = (self.firsts[visit], self.lanes[visit]);
            if keeps((first >> SLOT_SHIFT) as usize, lanes.count_ones()) {
                (self.firsts[self.len], self.lanes[self.len]) = (first, lanes);
                self.len += 1;
            }
        }
    }
}
