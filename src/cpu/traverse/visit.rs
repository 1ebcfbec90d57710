//! The way down of the buffered traversal.
//!
//! ```text
//! visit(node, queries):
//!     for each query: compute the min key of each of the node's 16 boxes
//!     for each child that any query needs, nearest first:
//!         buffer = the queries for which (min key, the child's lowest row) < threshold
//!         scan the child for the buffer if it is a leaf, or else visit(child, buffer)
//! ```
//!
//! 1. A query can be in the buffers of many children, so each child is read once for all of them.
//! 2. A buffer is filled only when its child's turn comes, by which time thresholds have fallen.
//! 3. Comparing the lowest row too prunes ties, so duplicate points do not make a search quadratic.
//! 4. In the lowest levels away from home, large buffers test the boxes with the prefilter alone.
//!    Thresholds hardly fall there, and rows prune only among copies of the query, whose key is 0.

use fearless_simd::Simd;

use super::buffers::{ActiveQueries, Level};
use crate::cpu::distance::Distance;
use crate::cpu::tile_search::{GROUP, TileSearch};
use crate::support::float::{FloatExt, Real};
use crate::support::simd::{at_most, set_bits, vectorized};
use crate::tree::{BoxColumn, LEAF, NODE_SPLITS, WIDTH};

/// The fewest queries for which it pays to quantize a node's boxes.
const MIN_PREFILTERED: usize = 6;
/// How many of the lowest levels may use the prefilter.
const PREFILTERED_LEVELS: usize = 2;
/// The prefilter passes a leaf faster than memory delivers the next, so several are prefetched.
const CHILDREN_AHEAD: usize = 3;

impl<S: Simd, T: Real, D: Distance<T>> TileSearch<'_, S, T, D> {
    /// Searches a node whose level is the last of `levels`. Queries that are `ascending` have
    /// already searched the node below on their way, or the leaves of their initial bound.
    #[inline(never)]
    pub(super) fn visit(
        &mut self,
        node: usize,
        active: ActiveQueries,
        levels: &mut [Level<T>],
        ascending: bool,
    ) {
        vectorized!(self.simd, {
            let (here, below) = levels.split_last_mut().expect("a node has a level");
            let (level, queries) = (below.len(), active.queries());
            let lowest_rows = self.tree.lowest_rows(level, node);
            self.test_boxes((level, node), queries, here);
            if ascending
                && level == 0
                && let Some(initial) = self.searched
            {
                for (wanted, &query) in here.wanted.iter_mut().zip(queries) {
                    *wanted &= !initial.children(self.tile[query as usize].home());
                }
            } else if ascending && level > 0 {
                for (wanted, &query) in here.wanted.iter_mut().zip(queries) {
                    let home = self.tile[query as usize].home();
                    *wanted &= !(1 << ((home >> (NODE_SPLITS * level)) % WIDTH));
                }
            }
            let children =
                here.wanted_by_any(self.simd, queries.len()) & self.tree.children(level, node);
            if below.is_empty() {
                for child in set_bits(children) {
                    let len = self.fill_buffer(lowest_rows, child, queries, here);
                    if len > 0 {
                        let leaf = node * WIDTH + child;
                        let points = self.leaf(leaf, &mut here.converted);
                        self.scan_leaf(leaf, points, &here.buffer[..len]);
                        self.distances_computed += (len * LEAF) as u64;
                    }
                }
                return;
            }
            // The middle query stands for all in the order of the children.
            for child in nearest_first(children, &here.min_keys[queries.len() / 2]) {
                let len = self.fill_buffer(lowest_rows, child, queries, here);
                let buffer = ActiveQueries::new(here.buffer, len);
                self.descend(node * WIDTH + child, buffer, below);
            }
        });
    }

    /// Searches a node that is not over the queries' homes.
    #[inline(always)]
    fn descend(&mut self, node: usize, active: ActiveQueries, levels: &mut [Level<T>]) {
        let is_large = levels.len() <= PREFILTERED_LEVELS && active.len >= MIN_PREFILTERED;
        if Self::PREFILTERS && is_large && self.ready_prefilter().is_some() {
            self.visit_by_prefilter(node, active, levels);
        } else if active.len > 0 && !self.progress.is_cancelled() {
            self.visit(node, active, levels, false);
        }
    }

    /// [`Self::visit`] without exact min keys.
    #[inline(never)]
    fn visit_by_prefilter(&mut self, node: usize, active: ActiveQueries, levels: &mut [Level<T>]) {
        vectorized!(self.simd, {
            let (here, below) = levels.split_last_mut().expect("a node has a level");
            let (simd, tree, level) = (self.simd, self.tree, below.len());
            let columns = self.columns();
            let prefilter = self.prefilter.as_mut().expect("the caller has checked");
            let boxes = tree.boxes(simd, (level, node), columns, &mut here.converted);
            let thresholds = &*self.sink.thresholds;
            prefilter.filter_boxes(simd, boxes, active.queries(), thresholds, here.wanted);
            let lowest_rows = tree.lowest_rows(level, node);
            for (wanted, &query) in here.wanted.iter_mut().zip(active.queries()) {
                let threshold = thresholds[query as usize];
                if T::key(threshold) == T::ZERO {
                    let is_lower = |child: usize| u32::from(lowest_rows[child] < T::row(threshold));
                    *wanted &= (0..WIDTH)
                        .map(|child| is_lower(child) << child)
                        .sum::<u32>();
                }
            }
            self.boxes_tested += (active.len * WIDTH) as u64;
            let children = here.wanted_by_any(simd, active.len) & tree.children(level, node);
            let prefetch = |child: usize| tree.prefetch_child(level, node * WIDTH + child, columns);
            let mut upcoming = set_bits(children);
            upcoming.by_ref().take(CHILDREN_AHEAD).for_each(prefetch);
            for child in set_bits(children).take_while(|_| !self.progress.is_cancelled()) {
                upcoming.next().into_iter().for_each(prefetch);
                let len = here.select(simd, child, active.len, active.padded);
                let child = node * WIDTH + child;
                match level {
                    0 => self.filter_and_scan_leaf(child, here.buffer, len, &mut here.converted),
                    _ => self.descend(child, ActiveQueries::new(here.buffer, len), below),
                }
            }
        });
    }

    #[inline(always)]
    fn test_boxes(&mut self, node: (usize, usize), queries: &[u32], here: &mut Level<T>) {
        let boxes = (self.tree).boxes(self.simd, node, self.columns(), &mut here.converted);
        let (groups, rest) = queries.as_chunks::<GROUP>();
        for (group, queries) in groups.iter().enumerate() {
            self.test_for_group(boxes, queries, group * GROUP, here.min_keys, here.wanted);
        }
        for (single, &query) in rest.iter().enumerate() {
            self.test_for_group(
                boxes,
                &[query],
                groups.len() * GROUP + single,
                here.min_keys,
                here.wanted,
            );
        }
        self.boxes_tested += (queries.len() * WIDTH) as u64;
    }

    #[inline(always)]
    fn test_for_group<const Q: usize>(
        &self,
        boxes: &[BoxColumn<T>],
        queries: &[u32; Q],
        start: usize,
        all_min_keys: &mut [[T; WIDTH]],
        wanted: &mut [u32],
    ) {
        let threshold = |q: usize| self.threshold(queries[q]);
        let min_keys = (self.distance).min_keys(self.simd, boxes, self.queries(queries), threshold);
        all_min_keys[start..][..Q].copy_from_slice(&min_keys);
        for (q, wanted) in wanted[start..][..Q].iter_mut().enumerate() {
            *wanted = at_most(self.simd, &min_keys[q], threshold(q));
        }
    }

    /// Fills the buffer with the queries for which `child` may still hold a point below their
    /// threshold, and returns their number.
    #[inline(always)]
    fn fill_buffer(
        &self,
        lowest_rows: &[u32; WIDTH],
        child: usize,
        queries: &[u32],
        here: &mut Level<T>,
    ) -> usize {
        let len = here.select(self.simd, child, queries.len(), self.identity);
        let lowest_row = lowest_rows[child];
        let (buffer, min_keys) = (&mut here.buffer[..len], &here.min_keys[..queries.len()]);
        let (thresholds, mut kept) = (&*self.sink.thresholds, 0);
        for next in 0..len {
            let position = buffer[next] as usize;
            let (query, min_key) = (queries[position], min_keys[position][child % WIDTH]);
            buffer[kept] = query;
            kept += usize::from(min_key.candidate(lowest_row) < thresholds[query as usize]);
        }
        kept
    }
}

/// The set bits of `children`, by rising min key. Equal keys stay in order, so that of identical
/// points the lowest rows are met first.
#[inline(always)]
pub(in crate::cpu) fn nearest_first<T: Real>(
    children: u32,
    min_keys: &[T; WIDTH],
) -> impl Iterator<Item = usize> + use<T> {
    let mut ranks = [u32::MAX; WIDTH];
    for (child, rank) in ranks.iter_mut().enumerate() {
        // The leading 28 bits of a key order it well enough, and leave 4 for the child.
        let leading = (min_keys[child].to_bits() >> (8 * size_of::<T>() - 32)) as u32;
        *rank = leading & !(WIDTH as u32 - 1) | child as u32;
    }
    let mut order = [0u8; WIDTH];
    for (child, rank) in ranks.iter().enumerate() {
        order[ranks.iter().filter(|other| *other < rank).count() % WIDTH] = child as u8;
    }
    (order.into_iter().map(usize::from)).filter(move |child| children >> child & 1 != 0)
}
