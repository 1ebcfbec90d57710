//! The search of the tree for edges that are shorter than the listed ones.

use std::ops::RangeInclusive;
use std::sync::atomic::Ordering::Relaxed;

use super::graph::NONE;
use super::round::Round;
use crate::cpu::{Bounds, Join, LeafPair, Pairing, Visitor};
use crate::query::Context;
use crate::support::error::Result;
use crate::support::float::{FloatExt, NO_ROW, Real};
use crate::support::simd::{at_most, differing, dispatch, set_bits};
use crate::tree::{LEAF, Node};

/// Afterwards each component but the resting one has a point that knows its shortest edge.
pub(super) fn search_unlisted_edges<T: Real>(round: &Round<T>) -> Result<()> {
    let join = Join {
        nearest_first: true,
        passes: 0,
        ..Join::new(round.graph.context, Pairing::Whole)
    };
    let new = || Search {
        round,
        start: 0,
        lanes: 0,
        thresholds: [(0, 0); LEAF],
    };
    join.run(|| Ok(new()))
}

struct Search<'a, T: Real> {
    round: &'a Round<'a, T>,
    /// The position of the query leaf, and its lanes that search.
    start: usize,
    lanes: u32,
    /// The (length, other row) that an edge must be below to matter.
    thresholds: [(i64, u32); LEAF],
}

impl<T: Real> Search<'_, T> {
    /// The distance of a pair, measured again if its key is out of range.
    #[inline(always)]
    fn distance(&self, a: usize, b: usize, key: T) -> T {
        let Context { tree, metric, .. } = self.round.graph.context;
        let plain = &self.round.graph.context.plain_keys;
        if key >= plain.end || (key < plain.start && tree.has_tiny) {
            let query = Vec::from_iter(tree.point(a));
            return metric
                .wide_key(tree.point(b), &query)
                .distance(metric.ruler());
        }
        metric.ruler().distance(key)
    }

    /// The least distance from a lane to a node's box, for keys that are out of range.
    #[cold]
    fn wide_floor(&self, lane: usize, node: Node) -> i64 {
        let context = self.round.graph.context;
        let query = Vec::from_iter(context.tree.point(self.start + lane));
        context
            .wide_min_key(node, &query)
            .distance::<T>(context.metric.ruler())
            .to_bits()
    }

    /// Tells the lanes of a component that it has an edge of this length.
    fn share(&mut self, component: u32, length: i64, limits: &mut [T; LEAF]) {
        let (round, limit) = (self.round, self.round.limit(length));
        round.lower_bound(component, length);
        for lane in
            set_bits(self.lanes).filter(|lane| round.components[self.start + lane] == component)
        {
            self.thresholds[lane] = self.thresholds[lane].min((length, NO_ROW));
            limits[lane] = limits[lane].min(limit);
            if round.graph.points[self.start + lane].unlisted.load(Relaxed) > length {
                limits[lane] = T::narrow(-1.0);
            }
        }
    }
}

impl<T: Real> Visitor<T> for Search<'_, T> {
    fn begin(&mut self, leaf: usize, limits: &mut [T; LEAF]) -> Option<RangeInclusive<f64>> {
        let (round, graph, mut last) = (self.round, self.round.graph, (-1, T::ZERO));
        (self.start, self.lanes) = (leaf * LEAF, 0);
        if round.labels[Node::leaf(leaf)] == round.resting {
            return None;
        }
        for (lane, position) in Node::leaf(leaf).positions(graph.rows.len()).enumerate() {
            let component = round.components[position];
            let may_win = graph.points[position].unlisted.load(Relaxed)
                <= round.bounds[component as usize].load(Relaxed);
            self.lanes |= u32::from(may_win & (component != round.resting)) << lane;
        }
        for lane in set_bits(self.lanes) {
            let (position, point) = (self.start + lane, &graph.points[self.start + lane]);
            let bound = round.bounds[round.components[position] as usize].load(Relaxed);
            // Without an edge, these are infinity and `NO_ROW`.
            let known = (point.length.load(Relaxed), point.other_row.load(Relaxed));
            self.thresholds[lane] = known.min((bound, NO_ROW));
            if last.0 != bound {
                last = (bound, round.limit(bound));
            }
            limits[lane] = last.1;
        }
        None
    }

    fn accept(&mut self, node: Node, bounds: Bounds<T>, mut lanes: u32, _: &mut [T; LEAF]) -> u32 {
        let (round, graph, label) = (self.round, self.round.graph, self.round.labels[node]);
        if label != NONE && label == round.labels[Node::leaf(self.start / LEAF)] {
            return 0;
        }
        let plain = &graph.context.plain_keys;
        let key = match plain.contains(&bounds.min_key) {
            true => bounds.min_key,
            false => T::ZERO,
        };
        let (core, lowest_row) = graph.least[node];
        let floor = core.max(graph.context.metric.ruler().distance(key).to_bits());
        let is_wide = bounds.min_key >= plain.end
            || (bounds.min_key < plain.start && graph.context.tree.has_tiny);
        for lane in set_bits(lanes) {
            let position = self.start + lane;
            let floor = if is_wide {
                floor.max(self.wide_floor(lane, node))
            } else {
                floor
            };
            let least = (floor.max(graph.cores[position].to_bits()), lowest_row);
            lanes ^=
                u32::from((round.components[position] == label) | (least >= self.thresholds[lane]))
                    << lane;
        }
        lanes
    }

    fn scan(&mut self, pair: &LeafPair<T>, limits: &mut [T; LEAF]) {
        let (round, graph, first) = (self.round, self.round.graph, pair.leaf * LEAF);
        let real = u32::MAX >> (LEAF - Node::leaf(pair.leaf).positions(graph.rows.len()).len());
        let components = &round.components.as_chunks().0[pair.leaf];
        dispatch!(graph.context.token, simd => {
            for (lane, keys) in pair.rows() {
                let (own, mut found) = (self.start + lane, None);
                let component = round.components[own];
                let hits = at_most(simd, keys, limits[lane]) & differing(simd, components, component);
                for slot in set_bits(hits & real) {
                    let other = first + slot;
                    let edge = (graph.length(own, other, self.distance(own, other, keys[slot])), graph.rows[other]);
                    if edge < self.thresholds[lane] {
                        (self.thresholds[lane], found) = (edge, Some(other));
                    }
                }
                if let Some(other) = found {
                    let (length, row) = self.thresholds[lane];
                    graph.points[own].set_edge(length, other as u32, row);
                    graph.with_edges[self.start / LEAF].fetch_or(1 << lane, Relaxed);
                    self.share(component, length, limits);
                }
            }
        });
    }

    fn end(&mut self) {
        for lane in set_bits(self.lanes) {
            // It has seen every edge up to this length, and kept the best.
            let unlisted = &self.round.graph.points[self.start + lane].unlisted;
            unlisted.store(
                unlisted.load(Relaxed).max(self.thresholds[lane].0 + 1),
                Relaxed,
            );
        }
    }
}
