//! The minimum spanning tree, by Boruvka's method.
//!
//! ```text
//! list a few nearest neighbours of each point
//! until one component is left:
//!     each point takes its shortest listed edge to another component
//!     a point searches the tree only if an unlisted edge could be its component's shortest
//!     add each component's shortest edge
//! ```
//!
//! 1. Edges are ordered by (length, lower row, higher row), so the tree is unique. Among one point's
//!    edges that is the order of (length, other row).
//! 2. Each point keeps a lower bound on its unlisted edges, which every search raises.
//! 3. A search skips a node whose points are all in its own component.
//! 4. The largest component sits out a round. Its search would be the dearest, and is not needed.
//!
//! Lengths are held as their bits, which sort as they do.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicI64, AtomicU32, Ordering::Relaxed};

use super::union_find::UnionFind;
use crate::cpu::{Bounds, CpuBackend, Join, LeafPair, Pairing, Visitor};
use crate::query::{Backend, Batch, Context, KeyFault, NearestWriter, Outputs, Schedule, Task};
use crate::support::error::Result;
use crate::support::float::{FloatExt, NO_ROW, Real};
use crate::support::matrix::Matrix;
use crate::support::memory::{collect_vec, reserved_vec, zeroed_vec};
use crate::support::parallel;
use crate::support::simd::{at_most, dispatch, set_bits};
use crate::tree::{LEAF, Node, NodeData};

/// The neighbours listed beyond those that set the core distance, and the least and most in all.
const SPARE: usize = 7;
const LISTED: RangeInclusive<usize> = 8..=24;
/// The most neighbours that are searched for at once.
const SLOTS_AT_ONCE: usize = 1 << 20;
/// No position, or a node of several components.
const NONE: u32 = u32::MAX;

/// The length's bits, the lower row and the higher row.
type Edge = (i64, u32, u32);

/// The edges in order. A length is at least the distance to either end's `min_samples`-th nearest.
pub(crate) fn spanning_tree<T: Real>(
    context: &Context<T>,
    min_samples: usize,
) -> Result<Vec<Edge>> {
    let (tree, count) = (context.tree, context.tree.points);
    let graph = Graph::new(context, min_samples)?;
    let (sets, mut edges) = (UnionFind::new(count)?, reserved_vec(count)?);
    let (mut components, mut shortest) = (zeroed_vec(tree.rows.len())?, zeroed_vec::<u32>(count)?);
    let mut bounds = zeroed_vec::<AtomicI64>(count)?;
    while edges.len() + 1 < count {
        // For now `shortest` holds the sizes.
        shortest.fill(0);
        let mut largest = 0;
        for (position, component) in components[..count].iter_mut().enumerate() {
            let root = sets.find(position);
            (*component, shortest[root]) = (root as u32, shortest[root] + 1);
            largest = if shortest[root] > shortest[largest] {
                root
            } else {
                largest
            };
        }
        bounds.fill_with(|| T::INF.to_bits().into());
        let shared = |labels: &[u32]| {
            if labels.iter().all(|&label| label == labels[0]) {
                labels[0]
            } else {
                NONE
            }
        };
        let round = Round {
            graph: &graph,
            labels: NodeData::fold(tree, |positions| shared(&components[positions]), shared)?,
            components: &components,
            bounds: &bounds,
            resting: largest as u32,
        };
        round.run()?;

        shortest.fill(NONE);
        for position in (0..count).filter(|&position| components[position] != largest as u32) {
            let (component, point) = (components[position] as usize, &graph.points[position]);
            let best = &mut shortest[component];
            if point.other.load(Relaxed) != NONE
                && point.length.load(Relaxed) <= *bounds[component].get_mut()
                && (*best == NONE || graph.edge(position) < graph.edge(*best as usize))
            {
                *best = position as u32;
            }
        }
        let before = edges.len();
        for position in shortest
            .iter()
            .filter(|&&best| best != NONE)
            .map(|&best| best as usize)
        {
            if sets.union(
                position,
                graph.points[position].other.load(Relaxed) as usize,
            ) {
                edges.push(graph.edge(position));
            }
        }
        context.advance(edges.len() - before, 2);
    }
    context.advance(count.min(1), 2);
    edges.sort_unstable();
    match edges.iter().find(|edge| edge.0 == T::INF.to_bits()) {
        Some(&(_, row, _)) => Err(context.range_error(row as usize, KeyFault::Overflow)),
        None => Ok(edges),
    }
}

/// What is known of each point's edges, by position.
struct Graph<'a, T: Real> {
    context: &'a Context<'a, T>,
    rows: &'a [u32],
    /// The same number of neighbours for each point: their positions and distances.
    neighbors: Vec<u32>,
    distances: Vec<T>,
    cores: Vec<T>,
    /// The least core distance and the lowest row under each node.
    least: NodeData<(i64, u32)>,
    points: Vec<Point>,
}

#[derive(zerocopy::FromZeros)]
struct Point {
    /// Its shortest known edge to another component. `other` is a position, or `NONE`.
    length: AtomicI64,
    other: AtomicU32,
    /// No unlisted edge that would beat that one is shorter than this.
    unlisted: AtomicI64,
}

impl<'a, T: Real> Graph<'a, T> {
    fn new(context: &'a Context<'a, T>, min_samples: usize) -> Result<Self> {
        let (tree, count) = (context.tree, context.tree.points);
        let listed = (min_samples + SPARE)
            .clamp(*LISTED.start(), *LISTED.end())
            .min(count)
            .max(1);
        let k = listed.max(min_samples);
        let rows = &tree.rows[..count];
        let mut positions =
            zeroed_vec::<u32>(rows.iter().max().map_or(0, |&row| row as usize + 1))?;
        (rows.iter().zip(0..)).for_each(|(&row, position)| positions[row as usize] = position);
        let (mut neighbors, mut distances) =
            (reserved_vec(count * listed)?, reserved_vec(count * listed)?);
        let (mut cores, mut points) = (reserved_vec(count)?, zeroed_vec::<Point>(count)?);

        let step = (SLOTS_AT_ONCE / k.max(tree.columns)).clamp(1, count.max(1));
        let (mut found, mut lengths) = (zeroed_vec::<i32>(step * k)?, zeroed_vec(step * k)?);
        let slots = collect_vec(0..step as u32)?;
        let silent = Context {
            is_trial: true,
            ..context.over(tree)
        };
        for first in (0..count).step_by(step) {
            let size = step.min(count - first);
            let values =
                collect_vec((first..first + size).flat_map(|position| tree.point(position)))?;
            let mut batch = Batch::new(&silent, Matrix::new(&values, size, tree.columns)?, first);
            batch.is_own = true;
            let writer = NearestWriter {
                outputs: Outputs::default()
                    .distances(&mut lengths)
                    .indices(&mut found),
                formula: Some(context.metric.formula()),
                ..NearestWriter::discarding(k)
            };
            let searched = CpuBackend(Schedule::Buffered)
                .run(&batch.in_rows(0, &slots[..size]), Task::Nearest(&writer));
            searched.map_err(|unfinished| match unfinished.error.row() {
                Some(slot) => context.range_error(
                    rows[first + slot - context.row_offset] as usize,
                    KeyFault::Overflow,
                ),
                None => unfinished.error,
            })?;
            for ((found, lengths), point) in found
                .chunks(k)
                .zip(lengths.chunks(k))
                .zip(&mut points[first..][..size])
            {
                neighbors.extend(found[..listed].iter().map(|&row| positions[row as usize]));
                distances.extend(&lengths[..listed]);
                cores.push(lengths[min_samples - 1]);
                *point.unlisted.get_mut() = lengths[k - 1].to_bits();
            }
            context.advance(size, 2);
        }
        // An edge to itself is in its own component, so the first round replaces it.
        (points.iter_mut().zip(0..))
            .for_each(|(point, position)| *point.other.get_mut() = position);
        let lesser = |a: (i64, u32), b: (i64, u32)| (a.0.min(b.0), a.1.min(b.1));
        let of_point = |position: usize| (T::to_bits(cores[position]), rows[position]);
        let least = NodeData::fold(
            tree,
            |positions| positions.map(of_point).fold((i64::MAX, NO_ROW), lesser),
            |children| children.iter().copied().fold((i64::MAX, NO_ROW), lesser),
        )?;
        Ok(Self {
            context,
            rows,
            neighbors,
            distances,
            cores,
            least,
            points,
        })
    }

    #[inline(always)]
    fn length(&self, a: usize, b: usize, distance: T) -> i64 {
        distance.max(self.cores[a]).max(self.cores[b]).to_bits()
    }

    /// A point's shortest known edge, which it must have.
    #[inline(always)]
    fn edge(&self, position: usize) -> Edge {
        let point = &self.points[position];
        let (a, b) = (
            self.rows[position],
            self.rows[point.other.load(Relaxed) as usize],
        );
        (point.length.load(Relaxed), a.min(b), a.max(b))
    }
}

struct Round<'a, T: Real> {
    graph: &'a Graph<'a, T>,
    /// Each position's component, named by its lowest position, and that of each node.
    components: &'a [u32],
    labels: NodeData<u32>,
    /// For each component, the length of the shortest edge out of it so far.
    bounds: &'a [AtomicI64],
    resting: u32,
}

impl<T: Real> Round<'_, T> {
    /// Afterwards each component but the resting one has a point that knows its shortest edge.
    fn run(&self) -> Result<()> {
        const PART: usize = 1 << 14;
        let (context, count) = (self.graph.context, self.graph.rows.len());
        parallel::map(context.threads.count(), (0..count).step_by(PART), |first| {
            (first..count.min(first + PART)).for_each(|position| self.take_listed_edge(position));
        });
        let join = Join {
            nearest_first: true,
            passes: 0,
            ..Join::new(context, Pairing::Whole)
        };
        let new = || Search {
            round: self,
            start: 0,
            lanes: 0,
            thresholds: [(0, 0); LEAF],
        };
        join.run(|| Ok(new())).map(drop)
    }

    #[inline(always)]
    fn take_listed_edge(&self, position: usize) {
        let (graph, component) = (self.graph, self.components[position]);
        let point = &graph.points[position];
        let (mut length, mut other) = (point.length.load(Relaxed), point.other.load(Relaxed));
        if other != NONE && self.components[other as usize] == component {
            // Edges as long as the lost one were beaten only by it.
            if other as usize != position && point.unlisted.load(Relaxed) == length + 1 {
                point.unlisted.store(length, Relaxed);
            }
            let listed = graph.neighbors.len() / graph.rows.len();
            (length, other) = (i64::MAX, NONE);
            for slot in position * listed..(position + 1) * listed {
                let neighbor = graph.neighbors[slot] as usize;
                if graph.distances[slot].to_bits() > length {
                    break;
                } else if self.components[neighbor] != component {
                    let new = graph.length(position, neighbor, graph.distances[slot]);
                    if new < length
                        || (new == length && graph.rows[neighbor] < graph.rows[other as usize])
                    {
                        (length, other) = (new, neighbor as u32);
                    }
                }
            }
            point.length.store(length, Relaxed);
            point.other.store(other, Relaxed);
        }
        if other != NONE {
            self.lower_bound(component, length);
            self.lower_bound(self.components[other as usize], length);
        }
    }

    #[inline(always)]
    fn lower_bound(&self, component: u32, length: i64) {
        let bound = &self.bounds[component as usize];
        if length < bound.load(Relaxed) {
            bound.fetch_min(length, Relaxed);
        }
    }

    /// A limit that lets through every key whose distance is at most a length.
    fn limit(&self, length: i64) -> T {
        let context = self.graph.context;
        let limit: T = context.metric.formula().limit(T::from_bits(length).widen());
        if context.tree.has_tiny {
            limit.max(T::SMALLEST_NORMAL)
        } else {
            limit
        }
    }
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
        if key == T::INF || (key < T::SMALLEST_NORMAL && tree.has_tiny) {
            let query = Vec::from_iter(tree.point(a));
            return metric
                .wide_key(tree.point(b), &query)
                .distance(metric.formula());
        }
        metric.formula().distance(key)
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
        for (lane, position) in Node::leaf(leaf).positions(graph.rows.len()).enumerate() {
            let (component, point) = (round.components[position], &graph.points[position]);
            let bound = round.bounds[component as usize].load(Relaxed);
            if component != round.resting && point.unlisted.load(Relaxed) <= bound {
                let row = graph.rows.get(point.other.load(Relaxed) as usize);
                let known = row.map(|&row| (point.length.load(Relaxed), row));
                self.thresholds[lane] = known.into_iter().fold((bound, NO_ROW), Ord::min);
                if last.0 != bound {
                    last = (bound, round.limit(bound));
                }
                (limits[lane], self.lanes) = (last.1, self.lanes | 1 << lane);
            }
        }
        None
    }

    fn accept(&mut self, node: Node, bounds: Bounds<T>, mut lanes: u32, _: &mut [T; LEAF]) -> u32 {
        let (round, graph, label) = (self.round, self.round.graph, self.round.labels[node]);
        if label != NONE && label == round.labels[Node::leaf(self.start / LEAF)] {
            return 0;
        }
        let key = if bounds.min_key < T::SMALLEST_NORMAL {
            T::ZERO
        } else {
            bounds.min_key.min(T::LARGEST)
        };
        let (core, lowest_row) = graph.least[node];
        let floor = core.max(graph.context.metric.formula().distance(key).to_bits());
        for lane in set_bits(lanes) {
            let position = self.start + lane;
            let least = (floor.max(graph.cores[position].to_bits()), lowest_row);
            lanes ^=
                u32::from(round.components[position] == label || least >= self.thresholds[lane])
                    << lane;
        }
        lanes
    }

    fn scan(&mut self, pair: &LeafPair<T>, limits: &mut [T; LEAF]) {
        let (round, graph, first) = (self.round, self.round.graph, pair.leaf * LEAF);
        let real = u32::MAX >> (LEAF - Node::leaf(pair.leaf).positions(graph.rows.len()).len());
        dispatch!(graph.context.token, simd => {
            for (lane, keys) in pair.rows() {
                let (own, mut found) = (self.start + lane, None);
                let component = round.components[own];
                for slot in set_bits(at_most(simd, keys, limits[lane]) & real) {
                    let other = first + slot;
                    if round.components[other] != component {
                        let length = graph.length(own, other, self.distance(own, other, keys[slot]));
                        if (length, graph.rows[other]) < self.thresholds[lane] {
                            (self.thresholds[lane], found) = ((length, graph.rows[other]), Some((length, other)));
                        }
                    }
                }
                if let Some((length, other)) = found {
                    graph.points[own].length.store(length, Relaxed);
                    graph.points[own].other.store(other as u32, Relaxed);
                    self.share(component, length, limits);
                }
            }
        });
    }

    fn end(&mut self) {
        for lane in set_bits(self.lanes) {
            // It has seen every edge up to this length, and kept the best.
            let point = &self.round.graph.points[self.start + lane];
            point
                .unlisted
                .fetch_max(self.thresholds[lane].0 + 1, Relaxed);
        }
    }
}
