//! A first radius for a query: a key that k points near its home leaf are known to meet.
//!
//! It needs no rows and no sorting, and it spares most of the insertions of a search from infinity.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::measure::Measure;
use super::ranks::{bisect, kth_least};
use crate::float::{NO_ROW, Real};
use crate::search::Search;
use crate::tree::{LEAF, LeafColumn};

/// The largest k that takes its radius from the least key of each lane.
const BY_LANES: usize = 24;
const BY_HALF_THE_LANES: usize = 11;
/// Beyond this k, collecting the neighbours costs so much that a first radius makes no difference.
const LARGEST_K: usize = 4096;

pub(super) struct Seeder<'a, T> {
    cells: &'a [LeafColumn<T>],
    leaves: usize,
    k: usize,
    /// How many leaves around home to measure.
    span: usize,
    keys: Vec<[T; LEAF]>,
}

impl<'a, T: Real> Seeder<'a, T> {
    /// A `k` of 0 leaves each query its limit. So does a mask, under which near points may not count.
    #[inline(always)]
    pub fn new(search: &Search<'a, T>, k: usize) -> Self {
        let wanted = match k {
            _ if k == 0 || k > LARGEST_K || search.mask.is_some() => 0,
            1 => 1,
            _ if k <= BY_LANES => 4,
            _ => (4 * k).div_ceil(LEAF).next_power_of_two(),
        };
        let (cells, leaves) = (search.tree.cells.as_chunks().0, search.tree.leaves());
        let span = wanted.min(leaves);
        let keys = vec![[T::ZERO; LEAF]; if k > BY_LANES { span } else { 0 }];
        Self {
            cells,
            leaves,
            k,
            span,
            keys,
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

    /// What a point must beat to matter to a query with this `home` leaf and `limit`.
    #[inline(always)]
    pub fn first_worst<S: Simd>(
        &mut self,
        simd: S,
        measure: impl Measure<T>,
        query: &[T],
        home: usize,
        limit: T,
    ) -> T::Candidate {
        if limit < T::ZERO {
            // No point beats row 0 at key 0.
            return T::ZERO.candidate(0);
        } else if self.span == 0 {
            return limit.candidate(NO_ROW);
        }
        let start = self.leaves_near(home).start;
        let near = &self.cells[start * query.len()..][..self.span * query.len()];
        self.radius(simd, measure, near, query)
            .lesser(limit)
            .candidate(NO_ROW)
    }

    #[inline(always)]
    fn radius<S: Simd>(
        &mut self,
        simd: S,
        measure: impl Measure<T>,
        near: &[LeafColumn<T>],
        query: &[T],
    ) -> T {
        let (k, leaf) = (self.k, |leaf: usize| {
            &near[leaf * query.len()..][..query.len()]
        });
        if k > BY_LANES {
            for (place, keys) in self.keys.iter_mut().enumerate() {
                *keys = measure.ceilings(simd, leaf(place), query);
            }
            let keys = self.keys.as_flattened();
            return if keys.len() < k {
                T::INF
            } else {
                bisect(simd, keys, keys.len(), k)
            };
        }
        // Each lane's least key belongs to a different point, and near points spread over the lanes.
        let mut least = [T::INF; LEAF];
        for place in 0..self.span {
            let keys = measure.ceilings(simd, leaf(place), query);
            least = lesser(simd, &least, &keys);
        }
        let halves = least.as_chunks::<{ LEAF / 2 }>().0;
        if k > BY_HALF_THE_LANES {
            return kth_least(simd, &halves[0], k / 2).greater(kth_least(
                simd,
                &halves[1],
                k - k / 2,
            ));
        }
        let least = lesser(simd, &halves[0], &halves[1]);
        match k {
            1 => crate::simd::extent(simd, &least).0,
            _ => kth_least(simd, &least, k),
        }
    }
}

#[inline(always)]
fn lesser<S: Simd, T: Real, const N: usize>(simd: S, a: &[T; N], b: &[T; N]) -> [T; N] {
    let lanes = T::Vector::<S>::LEN;
    let mut least = *a;
    for (least, b) in least.chunks_exact_mut(lanes).zip(b.chunks_exact(lanes)) {
        let b = T::Vector::<S>::from_slice(simd, b);
        T::Vector::<S>::from_slice(simd, least)
            .min(b)
            .store_slice(least);
    }
    least
}
