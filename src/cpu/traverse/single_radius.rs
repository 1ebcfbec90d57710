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
use crate::query::{Context, SelfJoin};
use crate::support::float::{FloatExt, NO_ROW, Real};
use crate::support::matrix::Matrix;
use crate::support::simd::{at_most, dispatch, set_bits, vectorized};
use crate::support::stats::Counter;
use crate::tree::{LEAF, TreeView, WIDTH};

/// A search that measures more coordinates is worth threads, and must notice when it is cancelled.
const MAX_WORK: usize = 1 << 18;

/// Appends each query's unordered hits to `hits`, and writes their number to `counts`. Returns
/// whether it did so for all.
pub(crate) fn list_few<T: Real>(
    context: &Context<T>,
    queries: Matrix<T>,
    self_join: SelfJoin,
    hits: &mut Vec<T::Candidate>,
    counts: &mut [i64],
) -> bool {
    let is_euclidean = context.metric.is_euclidean();
    dispatch!(context.token, simd => with_distance!(context, is_euclidean, distance => {
        let mut search = Search {
            simd,
            distance,
            tree: TreeView::new(context.tree),
            mask: context.mask,
            self_join,
            own_row: 0,
            query: &[],
            limit: T::ZERO,
            hits,
            nodes: 0,
            leaves: 0,
        };
        for (row, count) in counts.iter_mut().enumerate() {
            let (query, limit, before) = (queries.row(row), context.limits.get(row), search.hits.len());
            let is_plain = query.iter().all(|x| x.abs() < T::INF)
                && context.fault_within(query, limit).is_none()
                && context.fault_within(query, limit.min(T::ZERO)).is_none();
            (search.query, search.limit, search.own_row) = (query, limit, row);
            let is_whole = is_plain && context.trees().all(|tree| {
                search.tree = TreeView::new(tree);
                search.visit(search.tree.height() - 1, 0)
            });
            if !is_whole {
                return false;
            }
            *count = (search.hits.len() - before) as i64;
        }
        context.stats.add(Counter::BoxesTested, (search.nodes * WIDTH) as u64);
        context.stats.add(Counter::DistancesComputed, (search.leaves * LEAF) as u64);
        true
    }))
}

struct Search<'a, S, T: Real, D> {
    simd: S,
    distance: D,
    tree: TreeView<'a, T>,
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
    fn visit(&mut self, level: usize, node: usize) -> bool {
        vectorized!(self.simd, {
            let (simd, tree, limit, columns) =
                (self.simd, self.tree, self.limit, self.distance.columns());
            let [min_keys] = (self.distance).min_keys(
                simd,
                tree.boxes(level, node, columns),
                [self.query],
                |_| limit,
            );
            let children = at_most(simd, &min_keys, limit) & tree.children(level, node);
            self.nodes += 1;
            for child in set_bits(children).map(|child| node * WIDTH + child) {
                if (self.leaves + self.nodes) * LEAF * columns > MAX_WORK {
                    return false;
                } else if level > 0 {
                    if !self.visit(level - 1, child) {
                        return false;
                    }
                    continue;
                }
                let [keys] = (self.distance).leaf_keys(
                    simd,
                    tree.leaf(child, columns),
                    [self.query],
                    |_| limit,
                );
                for lane in set_bits(at_most(simd, &keys, limit)) {
                    let row = tree.rows[child][lane];
                    if row != NO_ROW
                        && self.self_join.allows(self.own_row, row as usize)
                        && self.mask.is_none_or(|mask| mask[row as usize] == 0)
                    {
                        self.hits.push(keys[lane].candidate(row));
                    }
                }
                self.leaves += 1;
            }
            true
        })
    }
}
