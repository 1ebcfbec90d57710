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

use super::handle::{BATCH_COORDINATES, Lists, RowBatch, Sharding, partition};
use crate::index::query::{Queries, Query, Source};
use crate::metric::{Frame, Limits, Metric, Radii};
use crate::query::RadiusNeighbors;
use crate::query::{Context, Converted};
use crate::support::error::{Error, Result, expect_size};
use crate::support::float::{Float, FloatExt, Real};
use crate::support::memory::{collect_vec, reserved_vec};
use crate::support::simd::{Token, dispatch};
use crate::support::stats::Stats;

impl<T: Float> Sharding<'_, T> {
    /// For each shard, the queries that may have a point there within their radius. `boxes` is the
    /// shards' [`bounds`](crate::Index::bounds), one after the other. An empty shard gets no query.
    pub fn route<'q>(
        &self,
        queries: impl Into<Queries<'q, T>>,
        boxes: &[(T, T)],
        radii: impl Into<Radii<'q>>,
    ) -> Result<RadiusNeighbors<T>> {
        self.route_rows(queries.into(), boxes, Some(radii.into()))
    }

    /// [`route`](Self::route), but each query goes to one shard: that with the nearest box.
    pub fn route_to_nearest<'q>(
        &self,
        queries: impl Into<Queries<'q, T>>,
        boxes: &[(T, T)],
    ) -> Result<RadiusNeighbors<T>> {
        self.route_rows(queries.into(), boxes, None)
    }

    fn route_rows(
        &self,
        queries: Queries<T>,
        boxes: &[(T, T)],
        radii: Option<Radii>,
    ) -> Result<RadiusNeighbors<T>> {
        if let Source::PointsOf(_) = queries.0 {
            return Err(Error::argument("the queries to route", "rows", "an index"));
        }
        let query = Query::new(self.index, queries.0, ()).p(self.p).threads(1);
        let common = (query
            .first_row(self.first_row)
            .pad_invalid(self.skips_invalid))
        .common;
        let metric = common.check()?;
        let width = self.index.tree.columns;
        let shards = boxes.len().div_ceil(width);
        let mut lists = Lists::new(shards)?;
        expect_size("length of the boxes", (shards * width) as u128, boxes.len())?;
        let total = common.queries();
        let limits = match radii {
            Some(radii) => Limits::<T>::within(radii, metric.ruler(), total)?,
            None => Limits::NONE,
        };
        common.with_context(&metric, limits, &Stats::default(), |context| {
            context.in_frame::<f64, _>(Frame::wide_of::<T>(), |wide| {
                let (stored, widened) = (BoxTree::new(context, boxes)?, BoxTree::new(wide, boxes)?);
                let mut converted = Converted::default();
                let step = BATCH_COORDINATES.div_ceil(width);
                for first in (0..total).step_by(step) {
                    common.query_set().convert(
                        context,
                        first..total.min(first + step),
                        &mut converted,
                    )?;
                    converted.check_finite(width, self.first_row + first)?;
                    let (values, valid) = converted.stored();
                    stored.route((first, values, &valid), radii.is_some(), &mut lists)?;
                    let (values, valid) = converted.widened();
                    widened.route((first, values, &valid), radii.is_some(), &mut lists)?;
                }
                Ok(())
            })
        })?;
        lists.finish()
    }
}

struct BoxTree<'a, T: Real> {
    /// Those of all nodes, in preorder.
    boxes: Vec<(T, T)>,
    width: usize,
    metric: &'a Metric,
    token: Token,
    limits: Limits<'a, T>,
    shards: usize,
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

impl<'a, T: Real> BoxTree<'a, T> {
    fn new<S: Real>(context: &Context<'a, T>, boxes: &[(S, S)]) -> Result<Self> {
        let convert = |x: S| T::narrow(x.widen());
        let boxes = collect_vec(
            boxes
                .iter()
                .map(|&(low, high)| (convert(low), convert(high))),
        )?;
        let mut tree = Self {
            boxes: reserved_vec(2 * boxes.len())?,
            width: context.tree.columns,
            metric: context.metric,
            token: context.token,
            limits: context.limits,
            shards: boxes.len() / context.tree.columns,
        };
        tree.add(&boxes);
        Ok(tree)
    }

    /// Adds the `valid` ones of some queries to the lists of the shards that they need.
    fn route(
        &self,
        (first, coordinates, valid): (usize, &[T], &[u32]),
        has_radii: bool,
        lists: &mut Lists,
    ) -> Result<()> {
        let batch = &RowBatch {
            first,
            width: self.width,
            coordinates,
            valid,
        };
        let root = Node {
            number: 0,
            first: 0,
            count: self.shards,
        };
        if valid.is_empty() {
            return Ok(());
        } else if !has_radii {
            return self.nearest(root, batch, lists);
        }
        // Below the normal range, keys are rounded too coarsely to rule a point out.
        let raised = |limit: T| match limit >= T::ZERO {
            true => limit.max(T::SMALLEST_NORMAL),
            false => limit,
        };
        let rows = first..first + batch.len();
        let limits = Vec::from_iter(rows.map(|row| raised(self.limits.get(row))));
        self.within(root, batch, valid, &limits, &mut |shard, offsets| {
            lists.add(shard.first, first, offsets)
        })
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
