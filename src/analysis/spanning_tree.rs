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

use std::hint::select_unpredictable;
use std::ops::{Range, RangeInclusive};
use std::sync::atomic::{AtomicI64, AtomicU32, Ordering::Relaxed};

use super::union_find::UnionFind;
use crate::cpu::{Bounds, CpuBackend, Join, LeafPair, Pairing, Visitor};
use crate::query::{Backend, Batch, Context, KeyFault, NearestWriter, Outputs, Schedule, Task};
use crate::support::error::Result;
use crate::support::float::{FloatExt, NO_ROW, Real};
use crate::support::matrix::Matrix;
use crate::support::memory::{Array, cast_mut, collect_vec, reserved_vec, zeroed_vec};
use crate::support::parallel;
use crate::support::simd::{at_most, differing, dispatch, set_bits};
use crate::tree::{LEAF, Node, NodeData};

/// The neighbours listed beyond those that set the core distance, and the least and most in all.
const SPARE: usize = 6;
const LISTED: RangeInclusive<usize> = 8..=24;
/// The most neighbours that are searched for at once, for each thread.
const SLOTS_AT_ONCE: usize = 1 << 18;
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
    let mut points = Array::<i64>::zeroed(count * size_of::<Point>() / size_of::<i64>())?;
    let graph = Graph::new(context, min_samples, cast_mut(&mut points))?;
    let (sets, mut edges) = (UnionFind::new(count)?, reserved_vec(count)?);
    let (mut components, mut roots) = (
        collect_vec(0..tree.rows.len() as u32)?,
        collect_vec(0..count as u32)?,
    );
    // These three have a slot for each root.
    let (mut sizes, mut shortest) = (
        collect_vec((0..count).map(|_| 1u32))?,
        zeroed_vec::<u32>(count)?,
    );
    let mut bounds = Array::<i64>::zeroed(count)?;
    let bounds: &[AtomicI64] = cast_mut(&mut bounds);
    while roots.len() > 1 {
        for &root in &roots {
            bounds[root as usize].store(T::INF.to_bits(), Relaxed);
            shortest[root as usize] = NONE;
        }
        let shared = |labels: &[u32]| match labels
            .iter()
            .fold(0, |bits, label| bits | label ^ labels[0])
        {
            0 => labels[0],
            _ => NONE,
        };
        let round = Round {
            graph: &graph,
            labels: NodeData::fold(tree, |positions| shared(&components[positions]), shared)?,
            components: &components,
            bounds,
            resting: *(roots.iter().max_by_key(|&&root| sizes[root as usize])).unwrap_or(&NONE),
        };
        round.run()?;
        round.find_shortest(&mut shortest);

        let before = edges.len();
        for position in roots
            .iter()
            .map(|&root| shortest[root as usize])
            .filter(|&best| best != NONE)
        {
            if sets.union(
                position as usize,
                graph.points[position as usize].other.load(Relaxed) as usize,
            ) {
                edges.push(graph.edge(position as usize));
            }
        }
        context.advance(edges.len() - before, 2);

        // For now `shortest` holds the new root of each old one.
        let mut kept = 0;
        for slot in 0..roots.len() {
            let (old, new) = (roots[slot] as usize, sets.find(roots[slot] as usize));
            sizes[new] += if old == new { 0 } else { sizes[old] };
            (shortest[old], roots[kept]) = (new as u32, old as u32);
            kept += usize::from(old == new);
        }
        roots.truncate(kept);
        (components[..count].iter_mut())
            .for_each(|component| *component = shortest[*component as usize]);
    }
    context.advance(count.min(1), 2);
    // One number compares without a branch.
    edges.sort_unstable_by_key(|&(length, low, high)| {
        (length as u128) << 64 | u128::from(low) << 32 | u128::from(high)
    });
    match edges.iter().find(|edge| edge.0 == T::INF.to_bits()) {
        Some(&(_, row, _)) => Err(context.range_error(row as usize, KeyFault::Overflow)),
        None => Ok(edges),
    }
}

/// What is known of each point's edges, by position.
struct Graph<'a, T: Real> {
    context: &'a Context<'a, T>,
    rows: &'a [u32],
    /// The positions of each point's `listed` neighbours, and the lengths of its edges to them.
    listed: usize,
    neighbors: Array<u32>,
    lengths: Array<T>,
    cores: Vec<T>,
    /// The least core distance and the lowest row under each node.
    least: NodeData<(i64, u32)>,
    points: &'a [Point],
    /// For each leaf, the lanes that know an edge.
    with_edges: Vec<AtomicU32>,
}

#[derive(zerocopy::FromBytes, zerocopy::IntoBytes, zerocopy::KnownLayout)]
#[repr(C)]
struct Point {
    /// No unlisted edge that would beat its shortest known one is shorter than this.
    unlisted: AtomicI64,
    /// Its shortest known edge to another component: the length, and the other end's position, or
    /// `NONE`, and row.
    length: AtomicI64,
    other: AtomicU32,
    other_row: AtomicU32,
}

impl Point {
    #[inline(always)]
    fn set_edge(&self, length: i64, other: u32, other_row: u32) {
        self.length.store(length, Relaxed);
        self.other.store(other, Relaxed);
        self.other_row.store(other_row, Relaxed);
    }
}

impl<'a, T: Real> Graph<'a, T> {
    fn new(context: &'a Context<'a, T>, min_samples: usize, points: &'a [Point]) -> Result<Self> {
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
        let (mut neighbors, mut distances) = (
            Array::<u32>::zeroed(count * listed)?,
            Array::<T>::zeroed(count * listed)?,
        );
        let mut cores = reserved_vec(count)?;

        let at_once = SLOTS_AT_ONCE.saturating_mul(context.threads.count());
        let step = (at_once / k.max(tree.columns)).clamp(1, count.max(1));
        let (mut found, mut lengths) = (zeroed_vec::<i32>(step * k)?, zeroed_vec(step * k)?);
        let slots = collect_vec(0..step as u32)?;
        let silent = Context {
            reports_progress: false,
            ..context.over(tree)
        };
        let mut values = zeroed_vec(step * tree.columns)?;
        for first in (0..count).step_by(step) {
            let size = step.min(count - first);
            let values = &mut values[..size * tree.columns];
            for (position, query) in (first..).zip(values.chunks_exact_mut(tree.columns)) {
                (query.iter_mut().zip(tree.point(position))).for_each(|(slot, x)| *slot = x);
            }
            let mut batch = Batch::new(&silent, Matrix::new(values, size, tree.columns)?, first);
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
            let lists = (neighbors[first * listed..].chunks_exact_mut(listed))
                .zip(distances[first * listed..].chunks_exact_mut(listed));
            for (slot, (neighbors, distances)) in lists.take(size).enumerate() {
                let (found, lengths) = (&found[slot * k..][..k], &lengths[slot * k..][..k]);
                for ((neighbor, distance), (&row, &length)) in
                    (neighbors.iter_mut().zip(distances)).zip(found.iter().zip(lengths))
                {
                    (*neighbor, *distance) = (positions[row as usize], length);
                }
                cores.push(lengths[min_samples - 1]);
                let point = &points[first + slot];
                point.unlisted.store(lengths[k - 1].to_bits(), Relaxed);
                // An edge to itself is in its own component, so the first round replaces it.
                point.other.store((first + slot) as u32, Relaxed);
            }
            context.advance(size, 2);
        }
        if min_samples > 1 {
            let lists = neighbors
                .chunks_exact(listed)
                .zip(distances.chunks_exact_mut(listed));
            for ((neighbors, lengths), &core) in lists.zip(&cores) {
                for (length, &neighbor) in lengths.iter_mut().zip(neighbors) {
                    *length = T::max(*length, core).max(cores[neighbor as usize]);
                }
            }
        }
        let filled = |leaf| (1u64 << Node::leaf(leaf).positions(count).len()) - 1;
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
            listed,
            neighbors,
            lengths: distances,
            with_edges: collect_vec(
                (0..tree.leaves()).map(|leaf| AtomicU32::new(filled(leaf) as u32)),
            )?,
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
        let (a, b) = (self.rows[position], point.other_row.load(Relaxed));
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
        const PART: usize = 512;
        let (context, leaves) = (self.graph.context, self.graph.with_edges.len());
        parallel::map(
            context.threads.count(),
            (0..leaves).step_by(PART),
            |first| {
                self.take_listed_edges(first..leaves.min(first + PART));
            },
        );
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
        join.run(|| Ok(new()))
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
    fn lower_bound(&self, component: u32, length: i64) {
        let (bound, unused) = (&self.bounds[component as usize], &AtomicI64::new(0));
        select_unpredictable(length < bound.load(Relaxed), bound, unused).store(length, Relaxed);
    }

    /// Gives each component but the resting one the position that has its shortest edge.
    fn find_shortest(&self, shortest: &mut [u32]) {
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

    /// The least distance from a lane to a node's box, for keys that are out of range.
    #[cold]
    fn wide_floor(&self, lane: usize, node: Node) -> i64 {
        let context = self.round.graph.context;
        let query = Vec::from_iter(context.tree.point(self.start + lane));
        context
            .wide_min_key(node, &query)
            .distance::<T>(context.metric.formula())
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
        let key = if bounds.min_key < T::SMALLEST_NORMAL {
            T::ZERO
        } else {
            bounds.min_key.min(T::LARGEST)
        };
        let (core, lowest_row) = graph.least[node];
        let floor = core.max(graph.context.metric.formula().distance(key).to_bits());
        let is_wide = bounds.min_key == T::INF || (key == T::ZERO && graph.context.tree.has_tiny);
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
