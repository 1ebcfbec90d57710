//! The k nearest of single queries, for batches too sparse to share any work.
//!
//! ```text
//! threshold = the initial bound
//! for each node from the one over the home leaf up to the root:
//!     visit(node), skipping the child that has just been searched
//! visit(node):
//!     for each child, nearest first, whose (min key, lowest row) < threshold:
//!         visit(child), or if it is a leaf insert its hits and lower the threshold
//! ```
//!
//! 1. A single query mostly waits for memory, so the next queries' leaves and a node's children are
//!    prefetched.
//! 2. A call may take only a microsecond, so it allocates nothing, and inserts without a queue.

use fearless_simd::Simd;

use super::initial_bound::InitialBound;
use crate::cpu::collect::sorted_list::{self, EMPTY};
use crate::cpu::distance::{Distance, with_distance};
use crate::query::{Batch, NearestWriter, QueryRef};
use crate::support::float::{FloatExt, Real};
use crate::support::progress::Progress;
use crate::support::simd::{at_most, dispatch, set_bits, vectorized};
use crate::support::stats::Counter;
use crate::tree::{LEAF, NODE_SPLITS, TreeView, WIDTH};

pub(in crate::cpu) const MAX_K: usize = 32;
/// How many queries ahead memory is prefetched.
const AHEAD: usize = 2;
/// More bytes of leaves than this are read in storage order, which the hardware prefetcher follows.
const MAX_PREFETCHED_BYTES: usize = 16 << 10;

/// Answers each of the `queries` on its own.
pub(in crate::cpu) fn search<T: Real>(
    batch: &Batch<T>,
    writer: &NearestWriter<T>,
    queries: &[QueryRef],
) {
    debug_assert!(batch.context.mask.is_none() && writer.k <= MAX_K);
    let is_euclidean = batch.context.metric.is_euclidean();
    dispatch!(batch.context.token, simd => with_distance!(batch.context, is_euclidean, distance => {
        search_with(simd, distance, batch, writer, queries);
    }));
}

#[inline(never)]
fn search_with<S: Simd, T: Real>(
    simd: S,
    distance: impl Distance<T>,
    batch: &Batch<T>,
    writer: &NearestWriter<T>,
    queries: &[QueryRef],
) {
    vectorized!(simd, {
        let (context, k) = (batch.context, writer.k);
        let tree = TreeView::new(context.tree);
        let mut initial = InitialBound::new(context, Some(k));
        let mut words = [EMPTY; 2 * MAX_K];
        let mut single = SingleQuery {
            simd,
            distance,
            tree,
            progress: context.progress,
            k,
            query: &[],
            top_k: &mut words[..sorted_list::slots(k, context.token) * sorted_list::words::<T>()],
            threshold: T::ZERO.candidate(0),
            nodes_visited: 0,
            leaves_scanned: 0,
        };
        let (mut keys, mut rows) = ([T::ZERO; MAX_K], [0; MAX_K]);
        for step in 0..queries.len() + AHEAD {
            if let Some(later) = queries.get(step) {
                (initial.leaves_near(later.home())).for_each(|leaf| tree.prefetch_leaf(leaf));
                tree.prefetch_boxes(0, later.home() / WIDTH);
                writer.prefetch(batch, later.query());
            }
            let Some(current) = queries.get(step.wrapping_sub(AHEAD)) else {
                continue;
            };
            let (query, home) = (current.query(), current.home());
            single.query = batch.queries.row(query);
            single.top_k.fill(EMPTY);
            single.threshold =
                initial.threshold(simd, distance, single.query, home, batch.limit(query));
            for level in 0..tree.height() {
                let child = home >> (NODE_SPLITS * level);
                let searched = u32::from(level > 0) << (child % WIDTH);
                single.visit(level, child / WIDTH, searched);
            }
            for other in context.trees().skip(1) {
                single.tree = TreeView::new(other);
                single.visit(single.tree.height() - 1, 0, 0);
                single.tree = tree;
            }
            sorted_list::unpack(single.top_k, &mut keys, &mut rows);
            writer.write(batch, query, &keys[..k], &rows[..k]);
        }
        let boxes = single.nodes_visited * WIDTH;
        let distances = single.leaves_scanned * LEAF + queries.len() * initial.points();
        context.stats.add(Counter::BoxesTested, boxes as u64);
        (context.stats).add(Counter::DistancesComputed, distances as u64);
    });
}

struct SingleQuery<'a, S, T: Real, D> {
    simd: S,
    distance: D,
    tree: TreeView<'a, T>,
    progress: &'a Progress,
    k: usize,
    query: &'a [T],
    /// A sorted list.
    top_k: &'a mut [f64],
    threshold: T::Candidate,
    nodes_visited: usize,
    leaves_scanned: usize,
}

impl<S: Simd, T: Real, D: Distance<T>> SingleQuery<'_, S, T, D> {
    /// Searches a node, except for the children whose bits are in `searched`.
    #[inline(never)]
    fn visit(&mut self, level: usize, node: usize, searched: u32) {
        vectorized!(self.simd, {
            let (simd, tree, threshold) = (self.simd, self.tree, T::key(self.threshold));
            let boxes = tree.boxes(level, node, self.distance.columns());
            let [min_keys] = (self.distance).min_keys(simd, boxes, [self.query], |_| threshold);
            let mut children =
                at_most(simd, &min_keys, threshold) & tree.children(level, node) & !searched;
            self.nodes_visited += 1;
            let bytes = children.count_ones() as usize * LEAF * size_of_val(self.query);
            let in_storage_order = level == 0 && bytes > MAX_PREFETCHED_BYTES;
            for child in set_bits(children).filter(|_| !in_storage_order) {
                tree.prefetch_child(level, node * WIDTH + child);
            }
            let next = |children| match in_storage_order {
                true => set_bits(children).next(),
                false => set_bits(children).min_by_key(|&child| min_keys[child].to_bits()),
            };
            while let Some(child) = next(children).filter(|_| !self.progress.is_cancelled()) {
                children ^= 1 << child;
                let (min_key, threshold) = (min_keys[child], T::key(self.threshold));
                // The lowest rows are read only for a tie, as that may be a cache miss.
                let loses_tie = || tree.lowest_rows(level, node)[child] >= T::row(self.threshold);
                if min_key > threshold || (min_key == threshold && loses_tie()) {
                    continue;
                }
                match level {
                    0 => self.scan_leaf(node * WIDTH + child),
                    _ => self.visit(level - 1, node * WIDTH + child, 0),
                }
            }
        });
    }

    #[inline(always)]
    fn scan_leaf(&mut self, leaf: usize) {
        let (simd, threshold) = (self.simd, T::key(self.threshold));
        let points = self.tree.leaf(leaf, self.distance.columns());
        let [keys] = (self.distance).leaf_keys(simd, points, [self.query], |_| threshold);
        let (rows, top_k) = (&self.tree.rows[leaf], &mut *self.top_k);
        for lane in set_bits(at_most(simd, &keys, threshold)) {
            sorted_list::insert(simd, top_k, keys[lane], rows[lane]);
        }
        self.threshold = (self.threshold).min(sorted_list::candidate::<T>(top_k, self.k - 1));
        self.leaves_scanned += 1;
    }
}
