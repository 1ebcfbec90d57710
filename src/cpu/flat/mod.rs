//! The flat scan: brute force, for data that the tree does not prune.
//!
//! ```text
//! for each leaf:
//!     scan it for every query of the tile
//! ```
//!
//! 1. Leaves are the outer loop, so each is read from memory once for the whole tile.
//! 2. The prefilter is fitted again each time the number of scanned leaves has doubled, as the
//!    thresholds fall ever more slowly.
//! 3. Wide data has a filter of its own, which serves `wide_scan.rs` and `graph.rs`.

mod coded_leaf;
mod fitting;
mod graph;
mod pairs;
mod prefix;
#[cfg(test)]
mod tests;
mod wide_filter;
mod wide_scan;

use fearless_simd::Simd;

pub(super) use self::graph::write_graph;
pub(crate) use self::graph::{is_graph, may_be_graph};
pub(super) use self::wide_filter::WideFilter;
pub(super) use self::wide_scan::{MIN_COLUMNS, scans_by_codes};
use super::distance::Distance;
use super::tile_search::TileSearch;
use super::traverse::Level;
use crate::support::float::Real;
use crate::support::simd::vectorized;
use crate::tree::WIDTH;

impl<S: Simd, T: Real, D: Distance<T>> TileSearch<'_, S, T, D> {
    /// It uses a level's scratch space.
    #[inline(never)]
    pub fn scan_all_leaves(&mut self, level: &mut Level<T>) {
        vectorized!(self.simd, {
            // The lowest threshold means that nothing counts, but a key of 0 would pass its test.
            let is_active =
                |&query: &u32| self.sink.thresholds[query as usize] > T::ZERO.candidate(0);
            let active: Vec<_> = (0..self.tile.len() as u32).filter(is_active).collect();
            for leaf in (0..self.tree.leaves()).take_while(|_| !self.progress.is_cancelled()) {
                if leaf % WIDTH == 0 && (leaf == 0 || leaf.is_power_of_two()) {
                    self.fit_prefilter(0..self.tile.len());
                }
                if Self::PREFILTERS
                    && leaf % WIDTH == 0
                    && let Some(prefilter) = &mut self.prefilter
                {
                    prefilter.set_thresholds(self.sink.thresholds);
                }
                level.buffer[..active.len()].copy_from_slice(&active);
                self.filter_and_scan_leaf(leaf, level.buffer, active.len(), &mut level.converted);
            }
            self.sink.flush(self.simd);
        });
    }
}
