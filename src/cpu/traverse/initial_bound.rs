//! A query's first threshold: a key that k points near its home leaf are known to meet.
//!
//! ```text
//! keys = the keys of the points in a few leaves around home
//! small k: reduce them to the least key of each lane, and take the k-th least of those
//! large k: take the k-th least of all
//! ```
//!
//! 1. It needs no rows and no sorting, and saves most of the insertions of a search from infinity.
//! 2. Each lane's least key belongs to a different point, so the k-th least is a valid bound. It is
//!    a tight one because the near points are spread evenly over the lanes.

use std::ops::Range;

use fearless_simd::prelude::*;

use crate::cpu::distance::Distance;
use crate::cpu::order_statistics::{bisect, kth_least};
use crate::query::Context;
use crate::support::float::{FloatExt, NO_ROW, Real};
use crate::support::simd::extent;
use crate::tree::{LEAF, LeafColumn};

/// The largest k whose bound comes from the least key of each of 16 lanes,
const MAX_K_OF_16_LANES: usize = 11;
/// and of each of 32.
const MAX_K_OF_32_LANES: usize = 24;
/// Beyond this k, collecting the neighbours costs so much that a first bound makes no difference.
const MAX_K: usize = 4096;

pub(in crate::cpu) struct InitialBound<'a, T> {
    coordinates: &'a [LeafColumn<T>],
    leaves: usize,
    k: usize,
    /// How many leaves around home to measure.
    span: usize,
    keys: Vec<[T; LEAF]>,
}

impl<'a, T: Real> InitialBound<'a, T> {
    /// Without a `k`, a query starts from its limit. So it does under a mask, which may hide the
    /// points around home.
    #[inline(always)]
    pub fn new(context: &Context<'a, T>, k: Option<usize>) -> Self {
        let k = k.unwrap_or(0);
        let wanted = match k {
            _ if k == 0 || k > MAX_K || context.mask.is_some() => 0,
            1 => 1,
            _ if k <= MAX_K_OF_32_LANES => 4,
            _ => (4 * k).div_ceil(LEAF).next_power_of_two(),
        };
        let leaves = context.tree.leaves();
        let span = wanted.min(leaves);
        Self {
            coordinates: context.tree.coordinates.as_chunks().0,
            leaves,
            k,
            span,
            keys: vec![[T::ZERO; LEAF]; if k > MAX_K_OF_32_LANES { span } else { 0 }],
        }
    }

    /// The points that it measures for each query.
    pub fn points(&self) -> usize {
        self.span * LEAF
    }

    /// The leaves that it measures for a query with this `home`.
    #[inline(always)]
    pub fn leaves_near(&self, home: usize) -> Range<usize> {
        let start = (home & !(self.span.next_power_of_two() - 1)).min(self.leaves - self.span);
        start..start + self.span
    }

    /// The first threshold of a query with this `home` leaf and `limit`.
    #[inline(always)]
    pub fn threshold<S: Simd>(
        &mut self,
        simd: S,
        distance: impl Distance<T>,
        query: &[T],
        home: usize,
        limit: T,
    ) -> T::Candidate {
        if limit < T::ZERO {
            // No point is below row 0 at key 0.
            return T::ZERO.candidate(0);
        } else if self.span == 0 {
            return limit.candidate(NO_ROW);
        }
        let start = self.leaves_near(home).start;
        let leaves = &self.coordinates[start * query.len()..][..self.span * query.len()];
        let bound = self.kth_key(simd, distance, leaves, query);
        bound.min(limit).candidate(NO_ROW)
    }

    #[inline(always)]
    fn kth_key<S: Simd>(
        &mut self,
        simd: S,
        distance: impl Distance<T>,
        leaves: &[LeafColumn<T>],
        query: &[T],
    ) -> T {
        let k = self.k;
        let points_of = |leaf: usize| &leaves[leaf * query.len()..][..query.len()];
        if k > MAX_K_OF_32_LANES {
            for (leaf, keys) in self.keys.iter_mut().enumerate() {
                *keys = distance.key_ceilings(simd, points_of(leaf), query);
            }
            let keys = self.keys.as_flattened();
            return match keys.len() < k {
                true => T::INF,
                false => bisect(simd, keys, keys.len(), k),
            };
        }
        let mut least = [T::INF; LEAF];
        for leaf in 0..self.span {
            let keys = distance.key_ceilings(simd, points_of(leaf), query);
            least = lanewise_min(simd, &least, &keys);
        }
        let halves = least.as_chunks::<{ LEAF / 2 }>().0;
        if k > MAX_K_OF_16_LANES {
            let first = kth_least(simd, &halves[0], k / 2);
            return first.max(kth_least(simd, &halves[1], k - k / 2));
        }
        let least = lanewise_min(simd, &halves[0], &halves[1]);
        match k {
            1 => extent(simd, &least).0,
            _ => kth_least(simd, &least, k),
        }
    }
}

#[inline(always)]
fn lanewise_min<S: Simd, T: Real, const N: usize>(simd: S, a: &[T; N], b: &[T; N]) -> [T; N] {
    let lanes = T::Vector::<S>::LEN;
    let mut least = *a;
    for (least, b) in least.chunks_exact_mut(lanes).zip(b.chunks_exact(lanes)) {
        let b = T::Vector::<S>::from_slice(simd, b);
        (T::Vector::<S>::from_slice(simd, least).min(b)).store_slice(least);
    }
    least
}
