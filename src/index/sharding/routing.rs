//! Finds the shards that each query needs, in a binary tree of their boxes.
//!
//! ```text
//! stack = the root
//! while the stack is not empty:
//!     pop a node, and drop it if its key is above the limit
//!     if it is a shard: hand it over, which may lower the limit
//!     or else: push its two halves, the nearer last
//! ```
//!
//! 1. The tree halves ranges of shards as the splits do, so its boxes are compact if theirs are.
//! 2. A box's key is computed like a point's, so it never exceeds the key of a point inside.

use super::handle::{Sharding, by_shard, check_shards};
use crate::index::results::RadiusNeighbors;
use crate::metric::{Limits, Metric, Radii, Role};
use crate::support::error::{Result, expect_size};
use crate::support::float::{Float, FloatExt, Real};
use crate::support::memory::{reserve, reserved_vec};
use crate::support::rows::Rows;
use crate::support::simd::dispatch;

impl<T: Float> Sharding<'_, T> {
    /// For each shard, the queries that may have a point there within their radius. `boxes` is the
    /// shards' [`bounds`](crate::Index::bounds), one after the other. An empty shard gets no query.
    pub fn route<'q>(
        &self,
        queries: impl Into<Rows<'q, T>>,
        boxes: &[(T, T)],
        radii: impl Into<Radii<'q>>,
    ) -> Result<RadiusNeighbors<T>> {
        self.route_rows(queries.into(), boxes, Some(radii.into()))
    }

    /// [`route`](Self::route), but each query goes to one shard: that with the nearest box.
    pub fn route_to_nearest<'q>(
        &self,
        queries: impl Into<Rows<'q, T>>,
        boxes: &[(T, T)],
    ) -> Result<RadiusNeighbors<T>> {
        self.route_rows(queries.into(), boxes, None)
    }

    fn route_rows(
        &self,
        queries: Rows<T>,
        boxes: &[(T, T)],
        radii: Option<Radii>,
    ) -> Result<RadiusNeighbors<T>> {
        let (metric, width) = (self.index.metric().with_p(self.p)?, self.index.tree.columns);
        let shards = boxes.len().div_ceil(width);
        check_shards(shards)?;
        expect_size("length of the boxes", (shards * width) as u128, boxes.len())?;
        let limits = match radii {
            None => Limits::<T>::NONE,
            Some(radii) => Limits::within(radii, metric.formula(), queries.rows())?,
        };
        let (tree, wants_one) = (BoxTree::new(boxes, width)?, radii.is_none());
        let (mut visits, mut stack) = (reserved_vec(queries.rows())?, vec![]);
        dispatch!(self.index.token, _simd => {
            self.for_each_row(&queries, Role::Queries, #[inline(always)] |position, query| {
                let mut limit = limits.get(position);
                // Below the normal range, keys are rounded too coarsely to rule a point out.
                if limit >= T::ZERO {
                    limit = limit.max(T::SMALLEST_NORMAL);
                }
                let mut nearest = None;
                stack.push(tree.node(&metric, query, 0, 0, shards));
                while let Some(Node { key, number, first, count }) = stack.pop() {
                    if key > limit || (nearest.is_some() && key == limit) || tree.is_empty(number) {
                        continue;
                    } else if count > 1 {
                        let half = count / 2;
                        let lower = tree.node(&metric, query, number + 1, first, half);
                        let upper = tree.node(&metric, query, number + 2 * half, first + half, count - half);
                        stack.extend(if lower.key <= upper.key { [upper, lower] } else { [lower, upper] });
                    } else if wants_one {
                        (nearest, limit) = (Some((first, position)), key);
                    } else {
                        reserve(&mut visits, 1)?;
                        visits.push((first, position));
                    }
                }
                visits.extend(nearest);
                Ok(())
            })
        })?;
        by_shard(shards, visits.iter().copied())
    }
}

/// The boxes of all nodes, in preorder.
struct BoxTree<T> {
    boxes: Vec<(T, T)>,
    width: usize,
}

/// A range of shards, its place in the tree, and the key of its box.
#[derive(Clone, Copy)]
struct Node<T> {
    key: T,
    number: usize,
    first: usize,
    count: usize,
}

impl<T: Real> BoxTree<T> {
    fn new(shards: &[(T, T)], width: usize) -> Result<Self> {
        let boxes = reserved_vec(2 * shards.len())?;
        let mut tree = Self { boxes, width };
        tree.add(shards);
        Ok(tree)
    }

    fn add(&mut self, shards: &[(T, T)]) {
        let width = self.width;
        self.boxes.extend((0..width).map(|column| {
            let sides = shards[column..].iter().step_by(width);
            sides.fold((T::INF, -T::INF), |a, b| (a.0.min(b.0), a.1.max(b.1)))
        }));
        if shards.len() > width {
            let (lower, upper) = shards.split_at(shards.len() / width / 2 * width);
            self.add(lower);
            self.add(upper);
        }
    }

    #[inline(always)]
    fn is_empty(&self, number: usize) -> bool {
        let (low, high) = self.boxes[number * self.width];
        low > high
    }

    #[inline(always)]
    fn node(
        &self,
        metric: &Metric,
        query: &[T],
        number: usize,
        first: usize,
        count: usize,
    ) -> Node<T> {
        let sides = self.boxes[number * self.width..].iter().zip(query);
        let gaps = (sides.enumerate()).map(|(column, (&sides, &x))| metric.gap(column, sides, x));
        Node {
            key: metric.formula().for_boxes().key(gaps),
            number,
            first,
            count,
        }
    }
}
