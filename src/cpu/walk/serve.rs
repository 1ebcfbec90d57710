//! A leaf serves its buffer: its points stay in registers and cache while the queries pass.

use fearless_simd::Simd;

use super::{GROUP, Walk};
use crate::cpu::measure::Measure;
use crate::float::Real;
use crate::simd::{at_most, is_narrow};
use crate::tree::{LEAF, LeafColumn};

/// The fewest queries that repay the encoding of a leaf's points.
const SIEVED_AT_A_LEAF: usize = 4;

impl<S: Simd, T: Real, M: Measure<T>> Walk<'_, S, T, M> {
    #[inline(always)]
    pub(super) fn sift_and_serve(&mut self, leaf: usize, buffer: &mut [u32], mut len: usize) {
        self.distances_computed += (len * LEAF) as u64;
        let cells = self.nodes.leaf(leaf, self.columns());
        let simd = self.simd;
        if Self::SIEVES
            && len >= SIEVED_AT_A_LEAF
            && let Some(sieve) = self.ready_sieve()
        {
            len = sieve.sift(simd, cells, buffer, len);
        }
        self.serve(leaf, &buffer[..len]);
    }

    #[inline(always)]
    pub(super) fn serve(&mut self, leaf: usize, queries: &[u32]) {
        let cells = self.nodes.leaf(leaf, self.columns());
        let (groups, rest) = match is_narrow::<S>() {
            true => (&[][..], queries),
            false => queries.as_chunks::<GROUP>(),
        };
        // In many columns, or under a power, one buffer can take seconds.
        let progress = self.progress;
        let is_cancelled = || !M::HAS_FEW_COLUMNS && progress.is_cancelled();
        for queries in groups.iter().take_while(|_| !is_cancelled()) {
            self.serve_group(leaf, cells, queries);
        }
        let (pairs, rest) = rest.as_chunks::<2>();
        for pair in pairs.iter().take_while(|_| !is_cancelled()) {
            self.serve_group(leaf, cells, pair);
        }
        if let Some(&query) = rest.first() {
            self.serve_group(leaf, cells, &[query]);
        }
    }

    #[inline(always)]
    fn serve_group<const Q: usize>(
        &mut self,
        leaf: usize,
        cells: &[LeafColumn<T>],
        queries: &[u32; Q],
    ) {
        let radius = |q: usize| self.radius(queries[q]);
        let keys = self
            .measure
            .leaf_keys(self.simd, cells, self.queries(queries), radius);
        let mut lanes = [0; Q];
        for q in 0..Q {
            lanes[q] = at_most(self.simd, &keys[q], radius(q));
        }
        self.finds.hits.push(leaf, queries, &keys, lanes);
        if self.finds.hits.is_due() {
            self.finds.absorb(self.simd);
        }
    }
}
