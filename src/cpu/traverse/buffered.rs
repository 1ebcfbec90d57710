//! The buffered traversal, which takes a tile of ordered queries through the tree together.
//!
//! ```text
//! ascend(level, queries):
//!     for each node at this level, with the queries whose home leaf is under it:
//!         active = those queries if level is 0, or else ascend(level - 1, those queries)
//!         visit(node, active), skipping for each query the child that it has just come from
//!         keep the active queries whose threshold reaches beyond the node's cell
//!     return the kept queries, which need backtracking
//! ```
//!
//! 1. It starts at the home leaves, so thresholds are tight before any distant node is tested.
//! 2. The tile is sorted by home, so the queries under one node are adjacent.
//! 3. The test against the cell's bounds is made only in two or three columns. In more, too few
//!    queries stay inside their cell.
//!
//! `visit.rs` has the way down.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::buffers::{ActiveQueries, Level};
use crate::cpu::distance::Distance;
use crate::cpu::tile_search::TileSearch;
use crate::support::float::{FloatExt, Real};
use crate::support::simd::vectorized;
use crate::tree::NODE_SPLITS;

/// The fewest queries for which it pays to find the bounds of a node's cell.
const MIN_CELL_TESTED: usize = 8;

impl<S: Simd, T: Real, D: Distance<T>> TileSearch<'_, S, T, D> {
    /// Searches the node over each query's home, at the last of `levels`. `lists` has room for a
    /// list of queries for each level and one more. The first gets the queries that need
    /// backtracking, and their number is returned.
    #[inline(never)]
    pub fn ascend(
        &mut self,
        queries: Range<usize>,
        levels: &mut [Level<T>],
        lists: &mut [u32],
    ) -> usize {
        vectorized!(self.simd, {
            let (height, shift) = (levels.len(), NODE_SPLITS * levels.len());
            debug_assert!(self.tile[queries.clone()].is_sorted_by_key(|q| q.home() >> shift));
            let (kept, lower) = lists.split_at_mut(lists.len() / (height + 1));
            let (mut first, mut count) = (queries.start, 0);
            while first < queries.end {
                let node = self.tile[first].home() >> shift;
                let len = self.tile[first..queries.end]
                    .partition_point(|query| query.home() >> shift == node);
                let at_home = first..first + len;
                let active = match height {
                    1 => ActiveQueries::new(&self.identity[first..], len),
                    _ => {
                        let len = self.ascend(at_home.clone(), &mut levels[..height - 1], lower);
                        ActiveQueries::new(lower, len)
                    }
                };
                if height > 1 {
                    self.fit_prefilter(at_home);
                }
                if active.len > 0 {
                    self.visit(node, active, levels, true);
                    let (queries, into) = (active.queries(), &mut kept[count..]);
                    count += self.keep_backtracking(node << shift, shift, queries, into);
                }
                first += len;
            }
            self.sink.flush(self.simd);
            count
        })
    }

    /// Searches a whole tree without a start at the queries' homes.
    #[inline(always)]
    pub fn descend_from_root(&mut self, active: ActiveQueries, levels: &mut [Level<T>]) {
        if active.len == 0 {
            return;
        }
        self.fit_prefilter(0..self.tile.len());
        self.visit(0, active, levels, false);
        self.sink.flush(self.simd);
    }

    /// Copies the `queries` that may have neighbours outside the cell of the `2^splits` leaves from
    /// `first_leaf` on, and returns their number.
    #[inline(always)]
    fn keep_backtracking(
        &mut self,
        first_leaf: usize,
        splits: usize,
        queries: &[u32],
        into: &mut [u32],
    ) -> usize {
        if !D::HAS_FEW_COLUMNS || queries.len() < MIN_CELL_TESTED {
            into[..queries.len()].copy_from_slice(queries);
            return queries.len();
        }
        self.sink.flush(self.simd);
        let mut cell = [[-T::INF, T::INF]; 3];
        for (column, value, is_right) in self.tree.splits_above(first_leaf, splits) {
            cell[column][usize::from(!is_right)] = value;
        }
        let mut count = 0;
        for &query in queries {
            let [coordinates] = self.queries(&[query]);
            let gaps =
                (coordinates.iter().zip(cell)).map(|(&x, [low, high])| (x - low).min(high - x));
            let gap = gaps.fold(T::INF, T::min);
            into[count] = query;
            count += usize::from(gap * gap <= self.threshold(query));
        }
        count
    }
}
