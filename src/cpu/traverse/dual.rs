//! The dual traversal, which takes the leaves of a tree of queries through a tree of points.
//!
//! ```text
//! for each query leaf: visit(root, all its points)
//! visit(node, lanes):
//!     bound the keys between the leaf's box and each of the node's 16 boxes
//!     for each child whose min key is within a limit:
//!         offer it whole to the visitor, which may take or skip it for some lanes
//!         keep the lanes whose own min key to its box is within their limit
//!         visit(child, those), or if it is a leaf give the visitor their keys to its points
//! ```
//!
//! 1. One box test serves 32 queries, and a visitor can add a whole box without measuring it.
//! 2. A tree against itself starts with the leaf's own points, which may settle it. In the half
//!    mode it then meets only later leaves, so each pair is measured once.
//! 3. In a periodic box, a pair of boxes that cannot wrap is measured as in an open one.
//! 4. The leaves are divided into parts whatever the threads, and each is visited in a fixed order.
//!    So sums do not depend on the thread count.
//! 5. Under a mask, a node is offered whole only if all its points are live, and skipped if none is.

use std::ops::{Range, RangeInclusive};

use fearless_simd::prelude::*;

use super::visit::nearest_first;
use super::visitor::{Bounds, LeafPair, Visitor};
use crate::cpu::distance::{Distance, Euclidean, Minkowski, keys_to_box};
use crate::metric::WideLimit;
use crate::query::Context;
use crate::support::error::Result;
use crate::support::float::{FloatExt, Real};
use crate::support::parallel;
use crate::support::simd::{at_most, dispatch, each_at_most, extent, pack, set_bits, vectorized};
use crate::support::stats::{Counter, LapTimer};
use crate::tree::{Converted, LEAF, LeafColumn, Node, TreeView, WIDTH};

/// The fewest leaves that are worth a thread.
const MIN_PART: usize = 16;
const LANE_NUMBERS: [u32; LEAF] = {
    let (mut numbers, mut lane) = ([0; LEAF], 0);
    while lane < LEAF {
        numbers[lane] = lane as u32;
        lane += 1;
    }
    numbers
};

/// Which pairs a join has.
#[derive(Clone, Copy)]
pub(crate) enum Pairing<'a, T: Real> {
    /// Each point of this other tree with each of the context's.
    Cross(&'a TreeView<'a, T>),
    /// Each point of the context's tree with each, itself included.
    Whole,
    /// Each unordered pair of different points of the context's tree, once.
    Half,
}

/// A dual traversal of the context's only tree. The visitor meets only the points that the filter
/// shows, but must apply its self-join rule itself.
#[derive(Clone, Copy)]
pub(crate) struct Join<'a, T: Real> {
    pub context: &'a Context<'a, T>,
    pub pairing: Pairing<'a, T>,
    /// With this, keys leave out the last column, in which pairs may differ by at most so much.
    pub cylinder: Option<T>,
    /// Whether to meet the nearest boxes first, for a visitor that lowers its limits as it learns.
    pub nearest_first: bool,
    /// The most parts into which the query leaves are divided.
    pub max_parts: usize,
    /// The passes of the call, for its progress. With 0 this is none of them.
    pub passes: usize,
}

impl<'a, T: Real> Join<'a, T> {
    pub fn new(context: &'a Context<'a, T>, pairing: Pairing<'a, T>) -> Self {
        let is_cross = matches!(pairing, Pairing::Cross(_));
        debug_assert!(
            context.points.is_whole_tree() || (is_cross && context.points.live.is_some())
        );
        Self {
            context,
            pairing,
            cylinder: None,
            nearest_first: false,
            max_parts: 1024,
            passes: 1,
        }
    }

    pub fn queries(&self) -> &'a TreeView<'a, T> {
        match self.pairing {
            Pairing::Cross(queries) => queries,
            _ => self.context.tree,
        }
    }

    /// Runs a new visitor over each part of the query leaves, and returns what `keep` makes of each,
    /// in order.
    pub fn run_and_keep<V: Visitor<T>, R: Send>(
        &self,
        new: impl Fn() -> Result<V> + Sync,
        keep: impl Fn(V) -> R + Sync,
    ) -> Result<Vec<R>> {
        let (context, leaves) = (self.context, self.queries().points.div_ceil(LEAF));
        let size = leaves.div_ceil(self.max_parts).max(MIN_PART);
        let starts = (0..leaves).step_by(size);
        let threads = match starts.len() {
            0 | 1 => 1,
            parts => context.threads.count().min(parts),
        };
        context.stats.add(Counter::Workers, threads as u64);
        let kept = parallel::map(threads, starts, |start| {
            context.progress.check()?;
            let mut visitor = new()?;
            self.visit_part(start..leaves.min(start + size), &mut visitor)?;
            Ok(keep(visitor))
        });
        kept.into_iter().collect()
    }

    /// [`Self::run_and_keep`] for visitors that write their own results.
    pub fn run<V: Visitor<T>>(&self, new: impl Fn() -> Result<V> + Sync) -> Result<()> {
        self.run_and_keep(new, drop).map(drop)
    }

    fn visit_part(&self, leaves: Range<usize>, visitor: &mut dyn Visitor<T>) -> Result<()> {
        let (context, queries, mut timer) = (self.context, self.queries(), LapTimer::start());
        let columns = queries.columns;
        let key_columns = columns - usize::from(self.cylinder.is_some());
        let mut search = LeafSearch {
            join: self,
            visitor,
            tree: context.tree,
            distance: Minkowski::new(context.metric, key_columns),
            key_columns,
            leaf: 0,
            columns: vec![[T::ZERO; LEAF]; columns],
            converted: Converted::new(),
            converted_boxes: Vec::from_iter(context.tree.levels.iter().map(|_| Converted::new())),
            points: vec![T::ZERO; LEAF * columns],
            corners: [vec![T::ZERO; columns], vec![T::ZERO; columns]],
            limits: [T::ZERO; LEAF],
            keys: Keys([[T::ZERO; LEAF]; LEAF]),
            boxes_tested: 0,
            distances_computed: 0,
        };
        for leaf in leaves {
            let filled = Node::leaf(leaf).positions(queries.points).len();
            search.limits = [T::narrow(-1.0); LEAF];
            let distances = search.visitor.begin(leaf, &mut search.limits);
            search.limits[filled..].fill(T::narrow(-1.0));
            if context.tree.points > 0 && search.limits.iter().any(|&limit| limit >= T::ZERO) {
                dispatch!(context.token, simd => search.load(simd, leaf));
                match distances.filter(|distances| search.needs_wide_keys(distances, filled)) {
                    Some(distances) => search.search_wide(*distances.end())?,
                    None => dispatch!(context.token, simd => search.search(simd)),
                }
            }
            // A cancelled search stops early, so its visitor has not seen all pairs.
            context.progress.check()?;
            search.visitor.end();
            if self.passes > 0 {
                context.advance(filled, self.passes);
            }
        }
        context.stats.add(Counter::BoxesTested, search.boxes_tested);
        (context.stats).add(Counter::DistancesComputed, search.distances_computed);
        timer.lap(context.stats, Counter::Search);
        Ok(())
    }
}

#[repr(align(64))]
struct Keys<T>([[T; LEAF]; LEAF]);

/// One query leaf's way through the tree.
struct LeafSearch<'a, T: Real> {
    join: &'a Join<'a, T>,
    visitor: &'a mut dyn Visitor<T>,
    tree: &'a TreeView<'a, T>,
    converted: Converted<T>,
    /// One for each level.
    converted_boxes: Vec<Converted<T>>,
    distance: Minkowski<'a>,
    key_columns: usize,
    leaf: usize,
    /// Its points by column, the same by row, and the low and the high corner of its box.
    columns: Vec<LeafColumn<T>>,
    points: Vec<T>,
    corners: [Vec<T>; 2],
    limits: [T; LEAF],
    keys: Keys<T>,
    boxes_tested: u64,
    distances_computed: u64,
}

impl<'a, T: Real> LeafSearch<'a, T> {
    #[inline(always)]
    fn load<S: Simd>(&mut self, simd: S, leaf: usize) {
        let queries = self.join.queries();
        let width = queries.columns;
        self.leaf = leaf;
        (self.columns).copy_from_slice(queries.leaf(simd, leaf, width, &mut self.converted));
        let sides = queries.sides((0, leaf / WIDTH), leaf % WIDTH);
        for (column, (values, (low, high))) in self.columns.iter().zip(sides).enumerate() {
            self.corners[0][column] = low;
            self.corners[1][column] = high;
            for (point, &value) in self.points.chunks_exact_mut(width).zip(values) {
                point[column] = value;
            }
        }
    }

    /// Whether a key that matters at these distances may underflow or overflow.
    fn needs_wide_keys(&self, distances: &RangeInclusive<f64>, filled: usize) -> bool {
        let context = self.join.context;
        let ruler = context.metric.ruler();
        let plain = &context.plain_keys;
        let points = self.points.chunks_exact(self.columns.len()).take(filled);
        let any_fault = |limit| (points.clone()).any(|x| context.fault_within(x, limit).is_some());
        let may_underflow = || match self.join.cylinder {
            None => any_fault(T::ZERO),
            // The last column can set apart a pair whose key underflows without it.
            Some(_) => {
                (context.tree.has_tiny || self.join.queries().has_tiny)
                    && points.clone().flatten().any(|x| x.abs() < T::TINY)
            }
        };
        (*distances.start() <= ruler.distance(plain.start).widen() && may_underflow())
            || (*distances.end() >= ruler.distance(plain.end.min(T::LARGEST)).widen()
                && any_fault(T::INF))
    }

    fn search_wide(&mut self, radius: f64) -> Result<()> {
        let (context, rows) = (self.join.context, &self.join.queries().rows);
        let limit = WideLimit::new(radius, context.metric.ruler());
        let is_half = matches!(self.join.pairing, Pairing::Half);
        for (lane, point) in self.points.chunks_exact(self.columns.len()).enumerate() {
            let own = self.leaf * LEAF + lane;
            if self.limits[lane] < T::ZERO {
                continue;
            }
            context.search_wide(point, limit, &mut |(key, _), position| {
                if !is_half || position > own {
                    let distance = context.wide_distance(rows[own] as usize, key)?;
                    self.visitor.wide_pair(lane, position, distance);
                }
                Ok(None)
            })?;
        }
        Ok(())
    }

    #[inline(always)]
    fn search<S: Simd>(&mut self, simd: S) {
        let is_periodic = !self.join.context.metric.box_sides().is_empty();
        if !matches!(self.join.pairing, Pairing::Cross(_)) {
            let bounds = Bounds {
                min_key: T::ZERO,
                max_key: T::INF,
                depths: [T::ZERO, T::INF],
            };
            let [low, high] = &self.corners;
            let wraps = is_periodic && self.may_wrap(|column| (low[column], high[column]));
            let (own, lanes) = (Node::leaf(self.leaf), self.active_lanes(simd));
            let lanes = self.visitor.accept(own, bounds, lanes, &mut self.limits);
            if lanes != 0 {
                self.scan(simd, self.leaf, bounds, lanes, wraps);
            }
        }
        let root = Node {
            height: self.tree.height(),
            index: 0,
        };
        self.visit(simd, root, self.active_lanes(simd), is_periodic);
    }

    #[inline(always)]
    fn active_lanes<S: Simd>(&self, simd: S) -> u32 {
        each_at_most(simd, &[T::ZERO; LEAF], &self.limits)
    }

    /// `wraps` is whether the shorter way between any pair may cross a wall of the periodic box.
    #[inline(never)]
    fn visit<S: Simd>(&mut self, simd: S, node: Node, lanes: u32, wraps: bool) {
        vectorized!(simd, {
            let (join, level) = (self.join, node.height - 1);
            if lanes == 0 || join.context.progress.is_cancelled() {
                return;
            }
            let mut converted =
                std::mem::replace(&mut self.converted_boxes[level], Converted::new());
            let boxes = (self.tree).boxes(
                simd,
                (level, node.index),
                self.columns.len(),
                &mut converted,
            );
            let (distance, mut widest) = (self.measure(wraps), extent(simd, &self.limits).1);
            let corners = [&self.corners[0][..], &self.corners[1][..]];
            let sums_squares = join.context.metric.formula().sums_squares();
            let min_keys = distance.box_keys::<S, T, false>(simd, boxes, corners, widest);
            let max_keys = distance.box_keys::<S, T, true>(simd, boxes, corners, widest);
            let mut children =
                at_most(simd, &min_keys, widest) & self.tree.children(level, node.index);
            let mut depths = [[T::ZERO; WIDTH]; 2];
            if let Some(limit) = join.cylinder {
                let last = self.key_columns;
                let along = Minkowski::of_column(join.context.metric, last);
                let (boxes, corners) = (&boxes[last..], corners.map(|corner| &corner[last..]));
                depths[0] = along.box_keys::<S, T, false>(simd, boxes, corners, T::INF);
                depths[1] = along.box_keys::<S, T, true>(simd, boxes, corners, T::INF);
                children &= at_most(simd, &depths[0], limit);
            }
            self.boxes_tested += WIDTH as u64;

            let mut ordered = join
                .nearest_first
                .then(|| nearest_first(children, &min_keys));
            let mut unordered = set_bits(children);
            while let Some(slot) = ordered
                .as_mut()
                .map_or_else(|| unordered.next(), Iterator::next)
            {
                let (child, own) = (node.child(slot), self.leaf * LEAF);
                let bounds = Bounds {
                    min_key: min_keys[slot],
                    max_key: max_keys[slot],
                    depths: [depths[0][slot], depths[1][slot]],
                };
                let holds_own = child.positions(usize::MAX).contains(&own);
                let live = join.context.points.live;
                let mut lanes = match join.pairing {
                    _ if bounds.min_key > widest => 0,
                    _ if live.is_some_and(|live| live.has_none(child)) => 0,
                    _ if live.is_some_and(|live| !live.has_all(child)) => lanes,
                    Pairing::Whole | Pairing::Half if holds_own && level == 0 => 0,
                    Pairing::Whole | Pairing::Half if holds_own => lanes,
                    Pairing::Half if child.start() < own => 0,
                    _ => self.visitor.accept(child, bounds, lanes, &mut self.limits),
                };
                if lanes == 0 {
                    continue;
                }
                let wraps = wraps
                    && self.may_wrap(|column| (boxes[column][0][slot], boxes[column][1][slot]));
                let near = match !wraps && sums_squares {
                    true => keys_to_box(simd, &self.columns[..self.key_columns], boxes, slot),
                    false => (self.measure(wraps)).keys_to_box(
                        simd,
                        &self.columns,
                        (boxes, slot),
                        widest,
                    ),
                };
                lanes &= each_at_most(simd, &near, &self.limits);
                self.boxes_tested += LEAF as u64;
                match level {
                    _ if lanes == 0 => continue,
                    0 => self.scan(simd, child.index, bounds, lanes, wraps),
                    _ => self.visit(simd, child, lanes, wraps),
                }
                if join.nearest_first {
                    widest = extent(simd, &self.limits).1;
                } else if self.active_lanes(simd) == 0 {
                    break;
                }
            }
            self.converted_boxes[level] = converted;
        });
    }

    #[inline(always)]
    fn measure(&self, wraps: bool) -> Minkowski<'a> {
        if wraps {
            self.distance
        } else {
            self.distance.open()
        }
    }

    /// Whether a point of the leaf and one of a box may be more than half a side apart.
    #[inline(always)]
    fn may_wrap(&self, box_sides: impl Fn(usize) -> (T, T)) -> bool {
        let ([low, high], sides) = (&self.corners, self.join.context.metric.box_sides());
        (0..self.key_columns).any(|column| {
            let (least, greatest) = box_sides(column);
            let span = (greatest - low[column]).max(high[column] - least);
            sides[column] > 0.0 && 2.0 * span.widen() > sides[column]
        })
    }

    /// Computes the keys from some lanes to the points of a leaf, and hands them to the visitor.
    #[inline(never)]
    fn scan<S: Simd>(
        &mut self,
        simd: S,
        leaf: usize,
        mut bounds: Bounds<T>,
        lanes: u32,
        wraps: bool,
    ) {
        vectorized!(simd, {
            let mut list = [0; LEAF];
            let count = pack::<S, S::u32s>(simd, &LANE_NUMBERS, lanes, &mut list);
            let width = self.columns.len();
            let distance = self.measure(wraps);
            let others =
                &self.tree.leaf(simd, leaf, width, &mut self.converted)[..self.key_columns];
            if wraps || !self.join.context.metric.formula().sums_squares() {
                for (keys, lane) in self.keys.0.iter_mut().zip(set_bits(lanes)) {
                    let query = &self.points[lane * width..];
                    *keys = distance.point_keys(simd, others, query, self.limits[lane]);
                }
            } else {
                // With a constant number of columns, the leaf stays in registers.
                let pairs = &list.as_chunks().0[..count.div_ceil(2)];
                let (points, keys) = (&self.points, &mut self.keys);
                match others.len() {
                    2 => keys.measure(simd, points, pairs, &others[..2]),
                    3 => keys.measure(simd, points, pairs, &others[..3]),
                    _ => keys.measure(simd, points, pairs, others),
                }
            }
            if matches!(self.join.pairing, Pairing::Half) && leaf == self.leaf {
                for (keys, lane) in self.keys.0.iter_mut().zip(set_bits(lanes)) {
                    keys[..=lane].fill(T::INF);
                }
            }
            if let Some(live) = self.join.context.points.live {
                for hidden in set_bits(!live.lanes(leaf)) {
                    for keys in &mut self.keys.0[..count] {
                        keys[hidden] = T::INF;
                    }
                }
                // So that no visitor takes all of the leaf's points by its bounds.
                if !live.has_all(Node::leaf(leaf)) {
                    bounds.max_key = T::INF;
                }
            }
            self.distances_computed += (count * LEAF) as u64;
            let pair = LeafPair {
                leaf,
                bounds,
                lanes: &list[..count],
                keys: &self.keys.0[..count],
            };
            self.visitor.scan(&pair, &mut self.limits);
        });
    }
}

impl<T: Real> Keys<T> {
    /// The Euclidean keys from some `lanes` of a leaf's packed `points` to another leaf.
    #[inline(always)]
    fn measure<S: Simd>(
        &mut self,
        simd: S,
        points: &[T],
        lanes: &[[u32; 2]],
        others: &[LeafColumn<T>],
    ) {
        let width = points.len() / LEAF;
        for (keys, &[first, second]) in self.0.as_chunks_mut().0.iter_mut().zip(lanes) {
            let queries = [
                &points[first as usize % LEAF * width..],
                &points[second as usize % LEAF * width..],
            ];
            *keys = Euclidean::<0>(others.len()).leaf_keys(simd, others, queries, |_| T::INF);
        }
    }
}
