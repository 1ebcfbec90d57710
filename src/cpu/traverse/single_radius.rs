//! Lists the points within a radius of a few queries, in one pass and with no set-up.
//!
//! ```text
//! visit(node):
//!     for each child whose min key is within the limit:
//!         visit(child), or if it is a leaf append its hits
//! ```
//!
//! It gives up on whatever is not short and plain. The two passes of the general search then answer.

use fearless_simd::Simd;

use crate::cpu::distance::{Distance, with_distance};
use crate::query::{Batch, SelfJoin};
use crate::support::float::{FloatExt, Real};
use crate::support::simd::{above, at_most, differing, dispatch, set_bits, vectorized};
use crate::support::stats::Counter;
use crate::tree::{Converted, LEAF, TreeView, WIDTH};

/// A search that measures more coordinates is worth threads, and must notice when it is cancelled.
const MAX_WORK: usize = 1 << 18;

/// Appends each query's unordered hits to `hits`, and writes their number to its row of `counts`.
/// Returns whether it did so for all.
pub(crate) fn list_few<T: Real>(
    batch: &Batch<T>,
    self_join: SelfJoin,
    hits: &mut Vec<T::Candidate>,
    counts: &mut [i64],
) -> bool {
    let context = batch.context;
    let is_euclidean = context.metric.is_euclidean();
    dispatch!(context.token, simd => with_distance!(context, is_euclidean, distance => {
        let mut search = Search {
            simd,
            distance,
            tree: context.tree,
            converted: Converted::new(),
            mask: context.mask,
            self_join,
            own_row: 0,
            query: &[],
            limit: T::ZERO,
            hits,
            nodes: 0,
            leaves: 0,
        };
        for number in 0..batch.len() {
            let query = &batch.queries.row(number)[..Distance::<T>::columns(distance)];
            let limit = batch.limit(number);
            // An infinite limit would let the padding through.
            let is_plain = query.iter().all(|x| x.abs() < T::INF)
                && limit < context.plain_keys.end
                && context.fault_within(query, limit).is_none()
                && context.fault_within(query, limit.min(T::ZERO)).is_none();
            if !is_plain {
                return false;
            }
            search.query = query;
            search.limit = limit;
            search.own_row = batch.caller_row(number);
            let before = search.hits.len();
            for tree in context.trees() {
                search.tree = tree;
                if !search.visit(tree.height() - 1, 0) {
                    return false;
                }
            }
            counts[search.own_row] = (search.hits.len() - before) as i64;
        }
        context.stats.add_alone(Counter::BoxesTested, (search.nodes * WIDTH) as u64);
        context.stats.add_alone(Counter::DistancesComputed, (search.leaves * LEAF) as u64);
        true
    }))
}

struct Search<'a, S, T: Real, D> {
    simd: S,
    distance: D,
    tree: &'a TreeView<'a, T>,
    converted: Converted<T>,
    mask: Option<&'a [u8]>,
    self_join: SelfJoin,
    own_row: usize,
    query: &'a [T],
    limit: T,
    hits: &'a mut Vec<T::Candidate>,
    nodes: usize,
    leaves: usize,
}

impl<S: Simd, T: Real, D: Distance<T>> Search<'_, S, T, D> {
    /// Returns false if it gave up.
    #[inline(never)]
    fn visit(&mut self, mut level: usize, mut node: usize) -> bool {
        vectorized!(self.simd, {
            let (simd, limit, columns) = (self.simd, self.limit, self.distance.columns());
            let query = &self.query[..columns];
            loop {
                let boxes = self
                    .tree
                    .boxes(simd, (level, node), columns, &mut self.converted);
                let [min_keys] = (self.distance).min_keys(simd, boxes, [query], |_| limit);
                let children = at_most(simd, &min_keys, limit) & self.tree.children(level, node);
                self.nodes += 1;
                if (self.leaves + self.nodes) * LEAF * columns > MAX_WORK {
                    return false;
                } else if level == 0 {
                    for leaf in set_bits(children).map(|child| node * WIDTH + child) {
                        let points = self.tree.leaf(simd, leaf, columns, &mut self.converted);
                        let [keys] = (self.distance).leaf_keys(simd, points, [query], |_| limit);
                        self.append(leaf, &keys);
                    }
                    return true;
                } else if children == 0 {
                    return true;
                }
                // Most nodes have one child to visit, which then needs no call.
                for child in set_bits(children & (children - 1)) {
                    if !self.visit(level - 1, node * WIDTH + child) {
                        return false;
                    }
                }
                (level, node) = (level - 1, node * WIDTH + children.trailing_zeros() as usize);
            }
        })
    }

    /// Appends the hits among a leaf's `keys`.
    #[inline(always)]
    fn append(&mut self, leaf: usize, keys: &[T; LEAF]) {
        let (simd, rows, own_row) = (self.simd, &self.tree.leaf_rows()[leaf], self.own_row as u32);
        let mut lanes = at_most(simd, keys, self.limit);
        match self.self_join {
            SelfJoin::All => {}
            SelfJoin::Others => lanes &= differing(simd, rows, own_row),
            SelfJoin::HigherRows => lanes &= above(simd, rows, own_row),
        }
        if let Some(mask) = self.mask {
            for lane in set_bits(lanes) {
                lanes ^= u32::from(mask[rows[lane] as usize] != 0) << lane;
            }
        }
        self.hits.extend((0..lanes.count_ones()).map(|_| {
            let lane = lanes.trailing_zeros() as usize % LEAF;
            lanes &= lanes.wrapping_sub(1);
            keys[lane].candidate(rows[lane])
        }));
        self.leaves += 1;
    }
}
