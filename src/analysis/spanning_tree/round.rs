//! The state of one round, and its steps that need no search of the tree.

use std::hint::select_unpredictable;
use std::ops::Range;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use super::graph::{Graph, NONE};
use crate::support::float::{FloatExt, NO_ROW, Real};
use crate::support::parallel;
use crate::support::simd::set_bits;
use crate::tree::{LEAF, NodeData};

pub(super) struct Round<'a, T: Real> {
    pub graph: &'a Graph<'a, T>,
    /// Each position's component, named by its lowest position, and that of each node.
    pub components: &'a [u32],
    pub labels: NodeData<u32>,
    /// For each component, the length of the shortest edge out of it so far.
    pub bounds: &'a [AtomicI64],
    pub resting: u32,
}

impl<T: Real> Round<'_, T> {
    /// [`Self::take_listed_edges`] for every leaf, on all threads.
    pub fn take_all_listed_edges(&self) {
        const PART: usize = 512;
        let (context, leaves) = (self.graph.context, self.graph.with_edges.len());
        parallel::map(
            context.threads.count(),
            (0..leaves).step_by(PART),
            |first| {
                self.take_listed_edges(first..leaves.min(first + PART));
            },
        );
    }

    /// Replaces each known edge that now lies inside a component by the shortest listed one.
    fn take_listed_edges(&self, leaves: Range<usize>) {
        let (graph, components, listed) = (self.graph, self.components, self.graph.listed);
        let (neighbors, lengths) = (&graph.neighbors[..], &graph.lengths[..]);
        let (points, nothing) = (graph.points, T::INF.candidate(NO_ROW));
        for leaf in leaves {
            let (mut lanes, mut lost) = (graph.with_edges[leaf].load(Relaxed), 0);
            for lane in set_bits(lanes) {
                let position = leaf * LEAF + lane;
                let other = points[position].other.load(Relaxed) as usize;
                lost |= u32::from(components[other] == components[position]) << lane;
            }
            for lane in set_bits(lost) {
                let position = leaf * LEAF + lane;
                let (point, component) = (&points[position], components[position]);
                // Edges as long as the lost one were beaten only by it.
                let length = point.length.load(Relaxed);
                if point.unlisted.load(Relaxed) == length + 1
                    && point.other.load(Relaxed) as usize != position
                {
                    point.unlisted.store(length, Relaxed);
                }
                let (mut best, mut other) = (nothing, NONE);
                let list = neighbors[position * listed..][..listed]
                    .iter()
                    .zip(&lengths[position * listed..]);
                for (&neighbor, length) in list {
                    let edge = length.candidate(graph.rows[neighbor as usize]);
                    let edge = select_unpredictable(
                        components[neighbor as usize] != component,
                        edge,
                        nothing,
                    );
                    (best, other) =
                        select_unpredictable(edge < best, (edge, neighbor), (best, other));
                }
                point.set_edge(T::key(best).to_bits(), other, T::row(best));
                lanes ^= u32::from(other == NONE) << lane;
            }
            graph.with_edges[leaf].store(lanes, Relaxed);
            for position in set_bits(lanes).map(|lane| leaf * LEAF + lane) {
                let length = points[position].length.load(Relaxed);
                self.lower_bound(components[position], length);
                self.lower_bound(
                    components[points[position].other.load(Relaxed) as usize],
                    length,
                );
            }
        }
    }

    /// If two threads race, the greater length may stay. It is a bound too.
    #[inline(always)]
    pub fn lower_bound(&self, component: u32, length: i64) {
        let (bound, unused) = (&self.bounds[component as usize], &AtomicI64::new(0));
        select_unpredictable(length < bound.load(Relaxed), bound, unused).store(length, Relaxed);
    }

    /// Gives each component but the resting one the position that has its shortest edge.
    pub fn find_shortest(&self, shortest: &mut [u32]) {
        let graph = self.graph;
        for (leaf, lanes) in graph.with_edges.iter().enumerate() {
            let mut candidates = 0;
            for lane in set_bits(lanes.load(Relaxed)) {
                let (position, component) =
                    (leaf * LEAF + lane, self.components[leaf * LEAF + lane]);
                let is_short = graph.points[position].length.load(Relaxed)
                    <= self.bounds[component as usize].load(Relaxed);
                candidates |= u32::from(is_short & (component != self.resting)) << lane;
            }
            for position in set_bits(candidates).map(|lane| leaf * LEAF + lane) {
                let best = &mut shortest[self.components[position] as usize];
                if *best == NONE || graph.edge(position) < graph.edge(*best as usize) {
                    *best = position as u32;
                }
            }
        }
    }

    /// A limit that lets through every key whose distance is at most a length.
    pub fn limit(&self, length: i64) -> T {
        let context = self.graph.context;
        let ruler = context.metric.ruler();
        let plain = &context.plain_keys;
        match ruler.limit::<T>(T::from_bits(length).widen()) {
            // The key of a pair there is only close to its wide one.
            limit if limit >= plain.end => limit + limit,
            limit if context.tree.has_tiny => limit.max(plain.start),
            limit => limit,
        }
    }
}
