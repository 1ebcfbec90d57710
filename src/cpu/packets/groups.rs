//! Cuts a tile into groups: queries that share a subtree, and are dense enough in it for packets.

use std::ops::Range;

use super::split::MAX_GROUP;
use crate::query::QueryRef;
use crate::tree::{LEAF, WIDTH};

/// The most leaves that the homes of a group of several packets may span.
const MAX_SPAN: usize = 2 * WIDTH;
/// The most points in a group's subtree for each of its queries.
pub(in crate::cpu) const MAX_SPARSITY: usize = 8;
/// A larger group takes longer to split, and its pool outgrows the cache.
const LARGEST: usize = MAX_GROUP * 3 / 4;

/// When queries make a group.
#[derive(Clone, Copy)]
pub(super) struct Grouping {
    pub lanes: usize,
    /// The queries that make a node dense.
    dense_node: usize,
}

impl Grouping {
    pub fn new(lanes: usize, points: usize) -> Self {
        let dense_node = (points.min(WIDTH * LEAF) / MAX_SPARSITY).max(lanes);
        Self { lanes, dense_node }
    }

    /// Whether a tile, which is ordered by node, has a dense one.
    pub fn finds_any(self, tile: &[QueryRef]) -> bool {
        let mut runs = tile.windows(self.dense_node).step_by(self.lanes);
        runs.any(|run| node(run[0]) == node(run[run.len() - 1]))
    }

    /// Copies a tile into `ordered`, and lists the groups in that.
    pub fn cut(
        self,
        tile: &[QueryRef],
        ordered: &mut Vec<QueryRef>,
        groups: &mut Vec<Range<usize>>,
    ) {
        ordered.clear();
        ordered.extend_from_slice(tile);
        let mut first = 0;
        for run in tile.chunk_by(|&a, &b| node(a) == node(b)) {
            if !run.is_sorted_by_key(|query| query.home()) {
                sort_by_home(run, &mut ordered[first..]);
            }
            first += run.len();
        }
        groups.clear();
        self.divide(ordered, 0, groups);
    }

    /// Halves the subtree of some `queries`, which are the ordered ones from `first` on.
    fn divide(self, queries: &[QueryRef], first: usize, groups: &mut Vec<Range<usize>>) {
        if queries.len() < self.lanes / 2 {
            return;
        }
        let (low, high) = (queries[0].home(), queries[queries.len() - 1].home());
        let span = high - low + 1;
        let is_dense = queries.len() * MAX_SPARSITY >= span * LEAF;
        if is_dense && queries.len() <= LARGEST && span <= MAX_SPAN {
            return groups.push(first..first + queries.len());
        }
        let middle = match (low ^ high).checked_ilog2() {
            Some(bit) => queries.partition_point(|query| query.home() >> bit == low >> bit),
            None if queries.len() <= LARGEST => return,
            None => (queries.len() / 2).next_multiple_of(self.lanes),
        };
        if is_dense || span > WIDTH {
            self.divide(&queries[..middle], first, groups);
            self.divide(&queries[middle..], first + middle, groups);
        }
    }
}

fn node(query: QueryRef) -> usize {
    query.home() / WIDTH
}

/// A counting sort of the queries of one node.
fn sort_by_home(queries: &[QueryRef], into: &mut [QueryRef]) {
    let mut starts = [0; WIDTH];
    for query in queries {
        starts[query.home() % WIDTH] += 1;
    }
    let mut next = 0;
    for start in &mut starts {
        next += std::mem::replace(start, next);
    }
    for &query in queries {
        let start = &mut starts[query.home() % WIDTH];
        into[*start] = query;
        *start += 1;
    }
}
