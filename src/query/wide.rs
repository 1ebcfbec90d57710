//! The search for a query whose keys leave the range of the float type. It runs on the host for
//! every engine, with keys of a wider exponent. Those are scalar, so a [`Ball`] first drops most points.
//!
//! ```text
//! stack = the root
//! while the stack is not empty:
//!     pop a node, and drop it unless (its min key, its lowest row) is below the threshold
//!     if it is a leaf: hand over each point below the threshold, which that may lower
//!     or else: push its children, the nearest last
//! ```

use std::collections::BinaryHeap;

use super::ball::Ball;
use super::batch::Batch;
use super::context::{Context, KeyFault};
use crate::metric::{Metric, WideKey, WideLimit};
use crate::support::error::Result;
use crate::support::float::{NO_ROW, Real};
use crate::support::memory::reserved_vec;
use crate::support::simd::{dispatch, set_bits};
use crate::support::stats::Counter;
use crate::tree::{BoxColumn, Converted, LEAF, Node, WIDTH};

/// A key and a row, which sort in the order of neighbours.
pub(crate) type WideCandidate = (WideKey, u32);

/// Takes a hit and its position in its tree. It may return a new threshold.
type Take<'a> = &'a mut dyn FnMut(WideCandidate, usize) -> Result<Option<WideCandidate>>;

impl<T: Real> Context<'_, T> {
    /// Gives `take` the shown points within `limit` of a query.
    #[inline(never)]
    pub fn search_wide(&self, query: &[T], limit: WideLimit<T>, take: Take) -> Result<()> {
        let metric = self.metric;
        let mut threshold = None;
        let mut ball = Ball::new(metric, query, limit.radius().unwrap_or(f64::INFINITY));
        let counts = |candidate: WideCandidate, threshold: Option<WideCandidate>| {
            candidate.1 != NO_ROW
                && threshold.is_none_or(|threshold| candidate < threshold)
                && limit.admits(candidate.0, metric.ruler())
        };
        let (mut nodes, mut leaves) = (0, 0);
        let mut converted = Converted::new();
        dispatch!(self.token, simd => {
            for tree in self.points.trees {
                let mut stack = vec![(None, tree.height(), 0)];
                while let Some((least, height, node)) = stack.pop() {
                    self.progress.check()?;
                    if least.is_some_and(|least| !counts(least, threshold)) {
                        continue;
                    } else if height == 0 {
                        leaves += 1;
                        let leaf = tree.leaf(simd, node, query.len(), &mut converted);
                        for lane in set_bits(ball.may_touch(simd, leaf.iter().map(|column| [column; 2]))) {
                            let row = tree.leaf_rows()[node][lane];
                            let point = leaf.iter().map(|column| column[lane]);
                            let candidate = (metric.wide_key(point, query), row);
                            if counts(candidate, threshold)
                                && self.points.filter.shows(row)
                            {
                                threshold = take(candidate, node * LEAF + lane)?.or(threshold);
                            }
                        }
                        if let Some((key, _)) = threshold {
                            ball = Ball::new(metric, query, key.distance::<T>(metric.ruler()).widen());
                        }
                        continue;
                    }
                    nodes += 1;
                    let (level, start) = (height - 1, stack.len());
                    let boxes = tree.boxes(simd, (level, node), query.len(), &mut converted);
                    let near = ball.may_touch(simd, boxes.iter().map(BoxColumn::each_ref));
                    for child in set_bits(near & tree.children(level, node)) {
                        let sides = boxes.iter().map(|[lows, highs]| (lows[child], highs[child]));
                        let key = min_key(metric, sides, query);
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
        let parent = (node.height, node.index / WIDTH);
        min_key(
            self.metric,
            self.tree.sides(parent, node.index % WIDTH),
            query,
        )
    }

    /// The distance of a key of the query in a row. It fails if the float type cannot hold it.
    pub fn wide_distance(&self, row: usize, key: WideKey) -> Result<T> {
        match key.distance::<T>(self.metric.ruler()) {
            distance if distance < T::INF => Ok(distance),
            _ => Err(self.range_error(row, KeyFault::Overflow)),
        }
    }
}

/// A lower bound on the keys of the points in a box.
#[inline(always)]
fn min_key<T: Real>(
    metric: &Metric,
    sides: impl Iterator<Item = (T, T)> + Clone,
    query: &[T],
) -> WideKey {
    let columns = sides.zip(query).enumerate();
    let gaps = columns.map(|(column, (sides, &x))| metric.gap(column, sides, x));
    let mut ruler = metric.ruler();
    ruler.formula = ruler.formula.for_boxes();
    WideKey::of(ruler, gaps)
}

impl<T: Real> Batch<'_, T> {
    /// Gives `take` each point within a query's limit, and its distance.
    pub fn wide_within(&self, query: usize, mut take: impl FnMut(WideCandidate, T)) -> Result<()> {
        let (context, own) = (self.context, self.caller_row(query));
        let limit = context.limits.wide(own, context.metric.ruler());
        context.search_wide(self.queries.row(query), limit, &mut |(key, row), _| {
            if context.points.filter.allows(own, row) {
                take((key, row), context.wide_distance(own, key)?);
            }
            Ok(None)
        })
    }

    /// A query's `k` nearest within its limit, in order. They are known to be within `reach`.
    pub fn wide_nearest(
        &self,
        query: usize,
        k: usize,
        reach: f64,
        drops_own_row: bool,
    ) -> Result<Vec<WideCandidate>> {
        let (context, own) = (self.context, self.caller_row(query));
        let mut nearest = BinaryHeap::from(reserved_vec(k + 1)?);
        let ruler = context.metric.ruler();
        let limit = match context.limits.radius(own) {
            Some(radius) => WideLimit::new(radius.min(reach), ruler),
            None => context.limits.wide(own, ruler),
        };
        context.search_wide(self.queries.row(query), limit, &mut |candidate, _| {
            if !drops_own_row || candidate.1 as usize != own {
                nearest.push(candidate);
            }
            if nearest.len() > k {
                nearest.pop();
            }
            Ok(nearest.peek().copied().filter(|_| nearest.len() == k))
        })?;
        Ok(nearest.into_sorted_vec())
    }
}
