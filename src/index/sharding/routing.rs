//! Finds the shards that each query needs, in a binary tree of their boxes.
//!
//! ```text
//! within(node, queries):
//!     keep the queries whose key to the node's box is at most their limit
//!     if it is a shard: hand them over
//!     or else: within(each half, those queries)
//! nearest: descend to the nearer half; unless that ends inside a box, look within its key
//! ```
//!
//! 1. The tree halves ranges of shards as the splits do, so its boxes are compact if theirs are.
//! 2. A box's key is computed like a point's, so it never exceeds the key of a point inside.
//! 3. A batch of queries goes through the tree together, so no branch depends on one query.

use super::handle::{Lists, RowBatch, Sharding, partition};
use crate::index::results::RadiusNeighbors;
use crate::metric::{Limits, Metric, Radii, Role};
use crate::support::error::{Result, expect_size};
use crate::support::float::{Float, FloatExt, Real};
use crate::support::memory::reserved_vec;
use crate::support::rows::Rows;
use crate::support::simd::{Token, dispatch};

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
        let mut lists = Lists::new(shards)?;
        expect_size("length of the boxes", (shards * width) as u128, boxes.len())?;
        let to_limits = |radii| Limits::<T>::within(radii, metric.formula(), queries.rows());
        let limits = radii.map(to_limits).transpose()?;
        let mut tree = BoxTree {
            boxes: reserved_vec(2 * boxes.len())?,
            width,
            metric: &metric,
            token: self.index.token,
        };
        tree.add(boxes);
        let root = Node {
            number: 0,
            first: 0,
            count: shards,
        };
        self.for_each_batch(&queries, Role::Queries, |batch| {
            let Some(limits) = limits else {
                return tree.nearest(root, batch, &mut lists);
            };
            // Below the normal range, keys are rounded too coarsely to rule a point out.
            let raised = |limit: T| match limit >= T::ZERO {
                true => limit.max(T::SMALLEST_NORMAL),
                false => limit,
            };
            let rows = batch.first..batch.first + batch.len();
            let limits = Vec::from_iter(rows.map(|row| raised(limits.get(row))));
            tree.within(root, batch, batch.valid, &limits, &mut |shard, offsets| {
                lists.add(shard.first, batch.first, offsets)
            })
        })?;
        lists.finish()
    }
}

struct BoxTree<'a, T> {
    /// Those of all nodes, in preorder.
    boxes: Vec<(T, T)>,
    width: usize,
    metric: &'a Metric,
    token: Token,
}

/// A range of shards, and its place in the tree.
#[derive(Clone, Copy)]
struct Node {
    number: usize,
    first: usize,
    count: usize,
}

impl Node {
    fn halves(self) -> [Self; 2] {
        let (
            Self {
                number,
                first,
                count,
            },
            half,
        ) = (self, self.count / 2);
        [
            (number + 1, first, half),
            (number + 2 * half, first + half, count - half),
        ]
        .map(|(number, first, count)| Self {
            number,
            first,
            count,
        })
    }
}

/// Takes a shard, and the offsets of some queries.
type Take<'a> = &'a mut dyn FnMut(Node, &[u32]) -> Result<()>;

impl<T: Real> BoxTree<'_, T> {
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

    fn is_empty(&self, node: Node) -> bool {
        let (low, high) = self.boxes[node.number * self.width];
        low > high
    }

    /// The keys from some queries to a node's box.
    fn keys(&self, node: Node, batch: &RowBatch<T>, offsets: &[u32]) -> Vec<T> {
        let (metric, sides) = (self.metric, &self.boxes[node.number * self.width..]);
        let mut keys = vec![T::ZERO; offsets.len()];
        dispatch!(self.token, _simd => {
            for (column, &sides) in sides[..self.width].iter().enumerate() {
                for (key, &offset) in keys.iter_mut().zip(offsets) {
                    let gap = metric.gap(column, sides, batch.row(offset)[column]);
                    *key = metric.formula().add_gap(*key, gap);
                }
            }
        });
        keys
    }

    /// `limits` has one for each offset of the batch.
    fn within(
        &self,
        node: Node,
        batch: &RowBatch<T>,
        offsets: &[u32],
        limits: &[T],
        take: Take,
    ) -> Result<()> {
        if offsets.is_empty() || self.is_empty(node) {
            return Ok(());
        }
        let keys = self.keys(node, batch, offsets).into_iter().zip(offsets);
        let [near, _] = partition(offsets, keys.map(|(key, &at)| key <= limits[at as usize]));
        match node.count {
            1 => take(node, &near),
            _ => (node.halves().into_iter())
                .try_for_each(|half| self.within(half, batch, &near, limits, take)),
        }
    }

    fn descend(&self, node: Node, batch: &RowBatch<T>, offsets: &[u32], take: Take) -> Result<()> {
        if offsets.is_empty() || self.is_empty(node) {
            return Ok(());
        } else if node.count == 1 {
            return take(node, offsets);
        }
        let halves = node.halves();
        let [lower, upper] = halves.map(|half| self.keys(half, batch, offsets));
        let [no_lower, no_upper] = halves.map(|half| self.is_empty(half));
        let goes_lower = (lower.iter().zip(&upper)).map(|(a, b)| !no_lower & (no_upper | (a <= b)));
        let mut parts = halves.into_iter().zip(partition(offsets, goes_lower));
        parts.try_for_each(|(half, offsets)| self.descend(half, batch, &offsets, take))
    }

    fn nearest(&self, root: Node, batch: &RowBatch<T>, lists: &mut Lists) -> Result<()> {
        let mut homes: Vec<Option<(T, usize)>> = vec![None; batch.len()];
        let improve = |homes: &mut [Option<(T, usize)>], shard: Node, offsets: &[u32]| {
            for (key, &offset) in self.keys(shard, batch, offsets).into_iter().zip(offsets) {
                let home = &mut homes[offset as usize];
                if home.is_none_or(|(least, _)| key < least) {
                    *home = Some((key, shard.first));
                }
            }
            Ok(())
        };
        self.descend(root, batch, batch.valid, &mut |shard, offsets| {
            improve(&mut homes, shard, offsets)
        })?;
        let limits = Vec::from_iter(
            homes
                .iter()
                .map(|home| home.map_or(T::ZERO, |(key, _)| key)),
        );
        let is_outside = batch.valid.iter().map(|&at| limits[at as usize] > T::ZERO);
        let [outside, _] = partition(batch.valid, is_outside);
        self.within(root, batch, &outside, &limits, &mut |shard, offsets| {
            improve(&mut homes, shard, offsets)
        })?;
        (0..).zip(homes).try_for_each(|(offset, home)| {
            home.map_or(Ok(()), |(_, shard)| {
                lists.add(shard, batch.first, &[offset])
            })
        })
    }
}
