//! The search for a query whose keys leave the range of the float type. It runs on the host for
//! every engine, one point at a time, with keys of a wider exponent.
//!
//! ```text
//! stack = the root
//! while the stack is not empty:
//!     pop a node, and drop it unless (its min key, its lowest row) is below the threshold
//!     if it is a leaf: hand over each point below the threshold, which that may lower
//!     or else: push its children, the nearest last
//! ```

use std::collections::BinaryHeap;

use super::batch::Batch;
use super::collector::SelfJoin;
use super::context::{Context, KeyFault};
use crate::metric::{Metric, WideKey, WideLimit};
use crate::support::error::Result;
use crate::support::float::{NO_ROW, Real};
use crate::support::memory::reserved_vec;
use crate::support::simd::{dispatch, set_bits};
use crate::support::stats::Counter;
use crate::tree::{BoxColumn, LEAF, Node, TreeView, WIDTH};

/// A key and a row, which sort in the order of neighbours.
pub(crate) type WideCandidate = (WideKey, u32);

/// Takes a hit and its position in its tree. It may return a new threshold.
type Take<'a> = &'a mut dyn FnMut(WideCandidate, usize) -> Result<Option<WideCandidate>>;

impl<T: Real> Context<'_, T> {
    /// Gives `take` the unmasked points within `limit` of a query.
    #[inline(never)]
    pub fn search_wide(&self, query: &[T], limit: WideLimit<T>, take: Take) -> Result<()> {
        let (metric, columns, mut threshold) = (self.metric, query.len(), None);
        let counts = |candidate: WideCandidate, threshold: Option<WideCandidate>| {
            candidate.1 != NO_ROW
                && threshold.is_none_or(|threshold| candidate < threshold)
                && limit.admits(candidate.0, metric.formula())
        };
        let (mut nodes, mut leaves) = (0, 0);
        dispatch!(self.token, _simd => {
            for tree in self.trees().map(TreeView::new) {
                let mut stack = vec![(None, tree.height(), 0)];
                while let Some((least, height, node)) = stack.pop() {
                    self.progress.check()?;
                    if least.is_some_and(|least| !counts(least, threshold)) {
                        continue;
                    } else if height == 0 {
                        leaves += 1;
                        for (lane, &row) in tree.rows[node].iter().enumerate() {
                            let point = tree.leaf(node, columns).iter().map(|column| column[lane]);
                            let candidate = (metric.wide_key(point, query), row);
                            if counts(candidate, threshold)
                                && self.mask.is_none_or(|mask| mask[row as usize] == 0)
                            {
                                threshold = take(candidate, node * LEAF + lane)?.or(threshold);
                            }
                        }
                        continue;
                    }
                    nodes += 1;
                    let (level, start) = (height - 1, stack.len());
                    for child in set_bits(tree.children(level, node)) {
                        let key = min_key(metric, tree.boxes(level, node, columns), child, query);
                        let least = (key, tree.lowest_rows(level, node)[child]);
                        stack.push((Some(least), level, node * WIDTH + child));
                    }
                    stack[start..].sort_unstable_by(|a, b| b.cmp(a));
                }
            }
            Result::<()>::Ok(())
        })?;
        self.stats.add(Counter::BoxesTested, nodes * WIDTH as u64);
        (self.stats).add(Counter::DistancesComputed, leaves * LEAF as u64);
        Ok(())
    }

    /// A lower bound on the keys from a query to the points of a node below the root.
    pub fn wide_min_key(&self, node: Node, query: &[T]) -> WideKey {
        let boxes = TreeView::new(self.tree).boxes(node.height, node.index / WIDTH, query.len());
        min_key(self.metric, boxes, node.index % WIDTH, query)
    }

    /// The distance of a key of the query in a row. It fails if the float type cannot hold it.
    pub fn wide_distance(&self, row: usize, key: WideKey) -> Result<T> {
        match key.distance::<T>(self.metric.formula()) {
            distance if distance < T::INF => Ok(distance),
            _ => Err(self.range_error(row, KeyFault::Overflow)),
        }
    }
}

/// A lower bound on the keys of the points in a child's box.
#[inline(always)]
fn min_key<T: Real>(metric: &Metric, boxes: &[BoxColumn<T>], child: usize, query: &[T]) -> WideKey {
    let columns = boxes.iter().zip(query).enumerate();
    let gaps = columns
        .map(|(column, ([lows, highs], &x))| metric.gap(column, (lows[child], highs[child]), x));
    WideKey::of(metric.formula().for_boxes(), gaps)
}

impl<T: Real> Batch<'_, T> {
    /// Gives `take` each point within a query's limit, and its distance.
    pub fn wide_within(
        &self,
        query: usize,
        self_join: SelfJoin,
        mut take: impl FnMut(WideCandidate, T),
    ) -> Result<()> {
        let (context, own) = (self.context, self.caller_row(query));
        let limit = context.limits.wide(own);
        context.search_wide(self.queries.row(query), limit, &mut |(key, row), _| {
            if self_join.allows(own, row as usize) {
                take((key, row), context.wide_distance(own, key)?);
            }
            Ok(None)
        })
    }

    /// A query's `k` nearest within its limit, in order.
    pub fn wide_nearest(
        &self,
        query: usize,
        k: usize,
        self_join: SelfJoin,
    ) -> Result<Vec<WideCandidate>> {
        let (context, own) = (self.context, self.caller_row(query));
        let mut nearest = BinaryHeap::from(reserved_vec(k + 1)?);
        let limit = context.limits.wide(own);
        context.search_wide(self.queries.row(query), limit, &mut |candidate, _| {
            nearest.extend(
                self_join
                    .allows(own, candidate.1 as usize)
                    .then_some(candidate),
            );
            if nearest.len() > k {
                nearest.pop();
            }
            Ok(nearest.peek().copied().filter(|_| nearest.len() == k))
        })?;
        Ok(nearest.into_sorted_vec())
    }
}
