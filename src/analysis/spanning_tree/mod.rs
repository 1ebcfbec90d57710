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

mod graph;
mod round;
mod search;

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use self::graph::{Edge, Graph, NONE, Point, Search};
use self::round::Round;
use self::search::search_unlisted_edges;
use super::union_find::UnionFind;
use crate::query::{Context, KeyFault};
use crate::support::error::Result;
use crate::support::float::{FloatExt, Real};
use crate::support::memory::{Array, cast_mut, collect_vec, reserved_vec, zeroed_vec};
use crate::tree::NodeData;

/// The edges in order. A length is at least the distance to either end's `min_samples`-th nearest.
pub(crate) fn spanning_tree<T: Real>(
    context: &Context<T>,
    min_samples: usize,
    search: Search<T>,
) -> Result<Vec<Edge>> {
    let (tree, count) = (context.tree, context.tree.points);
    let mut points = Array::<i64>::zeroed(count * size_of::<Point>() / size_of::<i64>())?;
    let graph = Graph::new(context, min_samples, cast_mut(&mut points), search)?;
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
        round.take_all_listed_edges();
        search_unlisted_edges(&round)?;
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
