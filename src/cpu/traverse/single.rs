//! The k nearest of single queries, for batches too sparse to share any work.
//!
//! ```text
//! threshold = the initial bound, and insert the hits in its leaves
//! for each node from the one over the home leaf up to the root:
//!     visit(node), skipping the children that have been searched
//! visit(node):
//!     for each child, nearest first, whose (min key, lowest row) < threshold:
//!         visit(child), or if it is a leaf insert its hits and lower the threshold
//! ```
//!
//! 1. A single query mostly waits for memory, so the next queries' leaves and a node's children are
//!    prefetched.
//! 2. A call may take only a microsecond, so it allocates nothing, and inserts without a queue.

use std::hint::select_unpredictable;

use fearless_simd::Simd;

use crate::cpu::collect::sorted_list::{self, EMPTY};
use crate::cpu::distance::{Distance, Euclidean, with_distance};
use crate::cpu::initial_bound::InitialBound;
use crate::query::{Batch, NearestWriter, Outputs, QueryRef, RowFilter};
use crate::support::float::{FloatExt, NO_ROW, Real};
use crate::support::progress::Progress;
use crate::support::simd::{Token, at_most, dispatch, set_bits, vectorized};
use crate::tree::{Converted, LEAF, NODE_SPLITS, TreeView, WIDTH};

pub(crate) const MAX_K: usize = 32;
/// How many queries ahead memory is prefetched.
const AHEAD: usize = 2;
/// More bytes of leaves than this are read in storage order, which the hardware prefetcher follows.
const MAX_PREFETCHED_BYTES: usize = 16 << 10;

/// Answers each query of a `tile` on its own, or without one those of the batch in their order.
/// Returns how many boxes it tested and how many distances it computed.
#[inline(always)]
pub(in crate::cpu) fn search<T: Real>(
    batch: &Batch<T>,
    writer: &NearestWriter<T>,
    tile: Option<&[QueryRef]>,
) -> (u64, u64) {
    debug_assert!(writer.k <= MAX_K);
    let is_euclidean = batch.context.metric.is_euclidean();
    dispatch!(batch.context.token, simd => with_distance!(batch.context, is_euclidean, distance => {
        search_with(simd, distance, batch, writer, tile)
    }))
}

#[inline(never)]
fn search_with<S: Simd, T: Real, D: Distance<T>>(
    simd: S,
    distance: D,
    batch: &Batch<T>,
    writer: &NearestWriter<T>,
    tile: Option<&[QueryRef]>,
) -> (u64, u64) {
    vectorized!(simd, {
        let (context, k, columns) = (batch.context, writer.k, distance.columns());
        let (tree, mut scratch) = (context.tree, Scratch::new());
        let initial = InitialBound::new(
            context.tree,
            Some(k).filter(|_| context.points.filter.is_open()),
        );
        let keeps_hits = initial.fits_a_node() && context.metric.is_euclidean();
        let mut single = SingleQuery::new(simd, distance, tree, k, &mut scratch.words);
        single.progress = context.progress;
        single.filter = context.points.filter;
        let count = tile.map_or(batch.len(), <[_]>::len);
        let (mut upcoming, mut located) = ([QueryRef::new(0, 0); 2 * AHEAD], 0);
        for step in 0..count {
            while located < count.min(step + AHEAD + 1) {
                let later = match tile {
                    Some(tile) => tile[located],
                    None => QueryRef::new(tree.home(batch.queries.row(located)), located),
                };
                single.prefetch(initial, later.home());
                writer.prefetch(batch, later.query());
                upcoming[located % upcoming.len()] = later;
                located += 1;
            }
            let current = upcoming[step % upcoming.len()];
            let (query, home) = (current.query(), current.home());
            let terms = (
                &batch.queries.row(query)[..columns],
                home,
                batch.limit(query),
            );
            single.ascend(initial, keeps_hits, terms, &mut scratch.initial_keys);
            for other in &context.points.trees[1..] {
                single.tree = other;
                single.descend(single.tree.height() - 1, 0);
                single.tree = tree;
            }
            single.with_nearest(
                #[inline(always)]
                |keys, rows| writer.write(batch, query, keys, rows),
            );
        }
        single.work()
    })
}

/// One Euclidean query for [`search_one`].
#[derive(Clone, Copy)]
pub(crate) struct OneQuery<'a, T: Real> {
    pub coordinates: &'a [T],
    pub k: usize,
    /// The largest key that counts.
    pub limit: T,
    pub outputs: &'a Outputs<'a, T>,
    /// The index of an empty slot.
    pub missing: i64,
}

/// Answers one query with no batch and no context. It gives `None` if a key may leave the range of
/// the float type. Otherwise it returns what [`search`] does.
#[inline(always)]
pub(crate) fn search_one<T: Real>(
    tree: &TreeView<T>,
    token: Token,
    query: &OneQuery<T>,
) -> Option<(u64, u64)> {
    debug_assert!((1..=MAX_K.min(tree.points)).contains(&query.k));
    dispatch!(token, simd => match tree.columns {
        2 => search_one_with(simd, Euclidean::<2>(2), tree, query),
        3 => search_one_with(simd, Euclidean::<3>(3), tree, query),
        columns => search_one_with(simd, Euclidean::<0>(columns), tree, query),
    })
}

#[inline(always)]
fn search_one_with<S: Simd, T: Real>(
    simd: S,
    distance: impl Distance<T>,
    tree: &TreeView<T>,
    one: &OneQuery<T>,
) -> Option<(u64, u64)> {
    let query = &one.coordinates[..distance.columns()];
    if tree.has_tiny || !query.iter().all(|x| x.abs() < T::INF && !x.is_tiny()) {
        return None;
    }
    let mut scratch = Scratch::new();
    let home = tree.home(query);
    let mut single = SingleQuery::new(simd, distance, tree, one.k, &mut scratch.words);
    let terms = (query, home, one.limit);
    // The compiler makes the commonest k a far shorter copy.
    if one.k == 1 {
        let initial = InitialBound::new(tree, Some(1));
        single.ascend(initial, true, terms, &mut scratch.initial_keys);
    } else {
        let initial = InitialBound::new(tree, Some(one.k));
        single.prefetch(initial, home);
        single.ascend(initial, true, terms, &mut scratch.initial_keys);
    }
    let mut is_in_range = true;
    single.with_nearest(
        #[inline(always)]
        |keys, rows| {
            let counts = |slot: &usize| rows[*slot] < NO_ROW && keys[*slot] <= one.limit;
            let found = match counts(&(one.k - 1)) {
                true => one.k,
                false => (0..one.k).take_while(counts).count(),
            };
            is_in_range = one.limit < T::INF || (found == one.k && keys[found - 1] < T::INF);
            one.outputs.write_first(&keys[..found], &rows[..found]);
            if found < one.k {
                one.outputs.pad(found, one.k - found, one.missing);
            }
        },
    );
    is_in_range.then(|| single.work())
}

struct Scratch<T> {
    words: [f64; 2 * MAX_K],
    initial_keys: [[T; LEAF]; 4],
}

impl<T: Real> Scratch<T> {
    #[inline(always)]
    fn new() -> Self {
        Self {
            words: [0.0; _],
            initial_keys: [[T::ZERO; _]; _],
        }
    }
}

struct SingleQuery<'a, S, T: Real, D> {
    simd: S,
    distance: D,
    tree: &'a TreeView<'a, T>,
    progress: &'a Progress,
    filter: RowFilter<'a>,
    k: usize,
    query: &'a [T],
    /// A sorted list. For k = 1 it is empty, and the threshold is itself the nearest neighbour.
    top_k: &'a mut [f64],
    threshold: T::Candidate,
    converted: Converted<T>,
    nodes_visited: usize,
    leaves_scanned: usize,
}

impl<'a, S: Simd, T: Real, D: Distance<T>> SingleQuery<'a, S, T, D> {
    /// Without a mask, and never cancelled.
    #[inline(always)]
    fn new(
        simd: S,
        distance: D,
        tree: &'a TreeView<'a, T>,
        k: usize,
        words: &'a mut [f64],
    ) -> Self {
        static UNWATCHED: Progress = Progress::new();
        let slots = if k == 1 {
            0
        } else {
            sorted_list::slots(simd, k)
        };
        Self {
            simd,
            distance,
            tree,
            progress: &UNWATCHED,
            filter: RowFilter::default(),
            k,
            query: &[],
            top_k: &mut words[..slots * sorted_list::words::<T>()],
            threshold: T::ZERO.candidate(0),
            converted: Converted::new(),
            nodes_visited: 0,
            leaves_scanned: 0,
        }
    }

    /// Prefetches what a query with this `home` reads first.
    #[inline(always)]
    fn prefetch(&self, initial: InitialBound, home: usize) {
        for leaf in initial.leaves_near(self.tree, home) {
            self.tree.prefetch_leaf(leaf, self.distance.columns());
        }
        (self.tree).prefetch_child(1, home / WIDTH, self.distance.columns());
    }

    /// Starts a query with this `home` and `limit`, and searches the tree.
    #[inline(always)]
    fn ascend(
        &mut self,
        initial: InitialBound,
        keeps_hits: bool,
        (query, home, limit): (&'a [T], usize, T),
        keys: &mut [[T; LEAF]],
    ) {
        let (simd, distance, tree) = (self.simd, self.distance, self.tree);
        self.top_k.fill(EMPTY);
        self.query = query;
        self.threshold = initial.threshold(
            simd,
            distance,
            tree,
            (query, home, limit),
            keys,
            &mut self.converted,
        );
        self.leaves_scanned += initial.span;
        let (mut node, mut searched) = (home, 0);
        if keeps_hits {
            for (leaf, keys) in initial.kept_leaves(tree, home, keys) {
                self.insert(leaf, keys);
            }
            searched = initial.children(home);
        }
        for level in 0..self.tree.height() {
            node >>= NODE_SPLITS;
            self.visit(level, node, searched);
            searched = 1 << (node % WIDTH);
        }
    }

    /// Passes on the keys and the rows of the k nearest so far.
    #[inline(always)]
    fn with_nearest(&self, take: impl FnOnce(&[T], &[u32])) {
        if self.k == 1 {
            return take(&[T::key(self.threshold)], &[T::row(self.threshold)]);
        }
        let (mut keys, mut rows) = ([T::ZERO; MAX_K], [0; MAX_K]);
        sorted_list::unpack(self.top_k, &mut keys, &mut rows);
        take(&keys[..self.k], &rows[..self.k]);
    }

    /// The boxes that it has tested, and the distances that it has computed.
    #[inline(always)]
    fn work(&self) -> (u64, u64) {
        (
            (self.nodes_visited * WIDTH) as u64,
            (self.leaves_scanned * LEAF) as u64,
        )
    }

    /// Searches a node, except for the children whose bits are in `searched`.
    #[inline(always)]
    fn visit(&mut self, level: usize, node: usize, searched: u32) {
        let (simd, threshold) = (self.simd, T::key(self.threshold));
        let boxes = self.tree.boxes(
            simd,
            (level, node),
            self.distance.columns(),
            &mut self.converted,
        );
        let [min_keys] = (self.distance).min_keys(simd, boxes, [self.query], |_| threshold);
        let children = at_most(simd, &min_keys, threshold) & !searched;
        self.nodes_visited += 1;
        if children != 0 {
            self.visit_children(level, node, children, &min_keys);
        }
    }

    #[inline(never)]
    fn descend(&mut self, level: usize, node: usize) {
        vectorized!(self.simd, self.visit(level, node, 0));
    }

    #[inline(never)]
    fn visit_children(
        &mut self,
        level: usize,
        node: usize,
        mut children: u32,
        min_keys: &[T; WIDTH],
    ) {
        vectorized!(self.simd, {
            let (simd, columns) = (self.simd, self.distance.columns());
            children &= self.tree.children(level, node);
            let bytes = children.count_ones() as usize * LEAF * columns * size_of::<T>();
            let in_storage_order = level == 0 && bytes > MAX_PREFETCHED_BYTES;
            // A lone child is read at once.
            let prefetches = !in_storage_order && !children.is_power_of_two();
            for child in set_bits(children).take_while(|_| prefetches) {
                self.tree
                    .prefetch_child(level, node * WIDTH + child, columns);
            }
            while children != 0 && !self.progress.is_cancelled() {
                let mut child = children.trailing_zeros() as usize % WIDTH;
                for other in set_bits(children & (children - 1)).take_while(|_| !in_storage_order) {
                    child = select_unpredictable(
                        min_keys[other % WIDTH] < min_keys[child],
                        other % WIDTH,
                        child,
                    );
                }
                children ^= 1 << child;
                let (min_key, threshold) = (min_keys[child], T::key(self.threshold));
                // The lowest rows are read only for a tie, as that may be a cache miss.
                let loses_tie =
                    || self.tree.lowest_rows(level, node)[child] >= T::row(self.threshold);
                if min_key > threshold || (min_key == threshold && loses_tie()) {
                    continue;
                }
                let child = node * WIDTH + child;
                if level > 0 {
                    self.descend(level - 1, child);
                    continue;
                }
                let points = self.tree.leaf(simd, child, columns, &mut self.converted);
                let [keys] = (self.distance).leaf_keys(simd, points, [self.query], |_| threshold);
                self.insert(child, &keys);
                self.leaves_scanned += 1;
            }
        });
    }

    /// Inserts the hits among a leaf's `keys`, and lowers the threshold.
    #[inline(always)]
    fn insert(&mut self, leaf: usize, keys: &[T; LEAF]) {
        let (rows, mut lanes) = (
            &self.tree.leaf_rows()[leaf],
            at_most(self.simd, keys, T::key(self.threshold)),
        );
        if !self.filter.is_open() {
            lanes = self.filter.lanes(self.simd, 0, rows, lanes);
        }
        if self.k == 1 {
            for lane in set_bits(lanes) {
                self.threshold = self.threshold.min(keys[lane].candidate(rows[lane]));
            }
        } else {
            sorted_list::insert(self.simd, self.top_k, keys, rows, lanes);
            let kth = sorted_list::candidate::<T>(self.top_k, self.k - 1);
            self.threshold = self.threshold.min(kth);
        }
    }
}
