//! Takes a tile of ordered queries through the tree together, from their homes upward.

mod serve;
mod visit;

use std::ops::Range;

use fearless_simd::prelude::*;

use super::buffers::{Level, Party};
use super::finds::Finds;
use super::measure::Measure;
use super::nodes::Nodes;
use super::sieve::Sieve;
use crate::float::Real;
use crate::progress::Progress;
use crate::search::Search;
use crate::simd::vectorized;
use crate::tree::{NODE_SPLITS, Placed, Tree, WIDTH};

/// Queries that are measured together, to hide the latency of the multiply-add.
const GROUP: usize = 4;
/// The fewest queries that repay finding the walls of a node's cell.
const WALLED_AT_A_NODE: usize = 8;

/// One tile's search.
pub(super) struct Walk<'a, S, T: Real, M> {
    simd: S,
    measure: M,
    tree: &'a Tree<T>,
    nodes: Nodes<'a, T>,
    progress: &'a Progress,
    tile: &'a [Placed],
    coordinates: &'a [T],
    /// 0, 1, 2 and so on, past the size of the tile.
    numbers: &'a [u32],
    finds: Finds<'a, T>,
    pub sieve: Option<Sieve<'a, T>>,
    pub boxes_tested: u64,
    pub distances_computed: u64,
}

impl<'a, S: Simd, T: Real, M: Measure<T>> Walk<'a, S, T, M> {
    #[inline(always)]
    pub fn new(
        simd: S,
        measure: M,
        search: &Search<'a, T>,
        tile: &'a [Placed],
        coordinates: &'a [T],
        numbers: &'a [u32],
        finds: Finds<'a, T>,
    ) -> Self {
        Self {
            simd,
            measure,
            tree: search.tree,
            nodes: Nodes::new(search.tree),
            progress: search.progress,
            tile,
            coordinates,
            numbers,
            finds,
            sieve: None,
            boxes_tested: 0,
            distances_computed: 0,
        }
    }

    /// A constant, so that no sieve is compiled for the instruction sets that never use one.
    const SIEVES: bool = M::IS_SIEVED && S::f32s::LEN >= 8;

    #[inline(always)]
    fn ready_sieve(&mut self) -> Option<&mut Sieve<'a, T>> {
        self.sieve.as_mut().filter(|sieve| sieve.is_ready())
    }

    #[inline(always)]
    fn columns(&self) -> usize {
        self.measure.columns()
    }

    #[inline(always)]
    fn queries<const Q: usize>(&self, queries: &[u32; Q]) -> [&'a [T]; Q] {
        let mut coordinates = [self.coordinates; Q];
        for (coordinates, &query) in coordinates.iter_mut().zip(queries) {
            let start = query as usize * self.columns();
            *coordinates = &coordinates[start..start + self.columns()];
        }
        coordinates
    }

    #[inline(always)]
    fn radius(&self, query: u32) -> T {
        T::key(self.finds.worst[query as usize])
    }

    /// Searches the node at the last of `levels` over each of the `queries`' homes: first the child over
    /// the home, which gives a tight radius, then the rest. It lists in `unsettled` the queries that
    /// may have neighbours outside that node, and gives their number.
    #[inline(never)]
    pub fn climb(
        &mut self,
        queries: Range<usize>,
        levels: &mut [Level<T>],
        unsettled: &mut [u32],
    ) -> usize {
        vectorized!(self.simd, {
            let (height, shift) = (levels.len(), NODE_SPLITS * levels.len());
            let (unsettled, lower) = unsettled.split_at_mut(unsettled.len() / (height + 1));
            let (mut first, mut count) = (queries.start, 0);
            while first < queries.end {
                let node = self.tile[first].home() >> shift;
                let size = self.tile[first..queries.end]
                    .partition_point(|placed| placed.home() >> shift == node);
                let family = first..first + size;
                let party = match height {
                    1 => Party {
                        padded: &self.numbers[first..],
                        len: size,
                    },
                    _ => Party {
                        len: self.climb(family.clone(), &mut levels[..height - 1], lower),
                        padded: lower,
                    },
                };
                if height > 1 {
                    self.fit_sieve(family);
                }
                if party.len > 0 {
                    self.visit(node, party, levels, height > 1);
                    count += self.keep_unsettled(
                        node << shift,
                        shift,
                        party.queries(),
                        &mut unsettled[count..],
                    );
                }
                first += size;
            }
            self.finds.absorb(self.simd);
            count
        })
    }

    /// Copies the `queries` whose radius reaches a wall of the cell around `2^splits` leaves from
    /// `first_leaf` on. Only in few columns do enough of them stay inside to repay the test.
    #[inline(always)]
    fn keep_unsettled(
        &mut self,
        first_leaf: usize,
        splits: usize,
        queries: &[u32],
        into: &mut [u32],
    ) -> usize {
        if !M::HAS_FEW_COLUMNS || queries.len() < WALLED_AT_A_NODE {
            into[..queries.len()].copy_from_slice(queries);
            return queries.len();
        }
        self.finds.absorb(self.simd);
        let mut walls = [[-T::INF, T::INF]; 3];
        for (column, value, is_right) in self.tree.splits_above(first_leaf, splits) {
            walls[column][usize::from(!is_right)] = value;
        }
        let mut count = 0;
        for &query in queries {
            let [coordinates] = self.queries(&[query]);
            let gaps = coordinates
                .iter()
                .zip(walls)
                .map(|(&x, [low, high])| (x - low).lesser(high - x));
            let gap = gaps.fold(T::INF, T::lesser);
            into[count] = query;
            count += usize::from(gap * gap <= self.radius(query));
        }
        count
    }

    /// Serves every leaf to every query, with no boxes.
    #[inline(never)]
    pub fn scan(&mut self, here: &mut Level<T>) {
        vectorized!(self.simd, {
            // A query with a negative limit must not meet the points at key 0.
            let wants = |query: &u32| self.finds.worst[*query as usize] > T::ZERO.candidate(0);
            let everyone: Vec<_> = (0..self.tile.len() as u32).filter(wants).collect();
            for leaf in (0..self.finds.rows.len()).take_while(|_| !self.progress.is_cancelled()) {
                // Radii shrink ever more slowly.
                if leaf % WIDTH == 0 && (leaf == 0 || leaf.is_power_of_two()) {
                    self.fit_sieve(0..self.tile.len());
                }
                if Self::SIEVES
                    && leaf % WIDTH == 0
                    && let Some(sieve) = &mut self.sieve
                {
                    sieve.aim_all(self.finds.worst);
                }
                here.buffer[..everyone.len()].copy_from_slice(&everyone);
                self.sift_and_serve(leaf, here.buffer, everyone.len());
            }
            self.finds.absorb(self.simd);
        });
    }

    #[inline(always)]
    fn fit_sieve(&mut self, queries: Range<usize>) {
        if Self::SIEVES
            && let Some(sieve) = &mut self.sieve
        {
            sieve.fit(self.simd, queries, self.coordinates, self.finds.worst);
        }
    }
}
