//! DBSCAN.
//!
//! ```text
//! a point is a core if the weight within its radius reaches min_samples
//! the clusters are the friends-of-friends groups of the cores
//! every other point joins the lowest-numbered cluster that has a core within its radius
//! ```

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicI64, AtomicU8, Ordering::Relaxed};

use super::groups::label_groups;
use super::sums::RadiusSums;
use super::weights::Weights;
use crate::cpu::{Bounds, Join, LeafPair, Pairing, Visitor};
use crate::query::Context;
use crate::support::error::Result;
use crate::support::float::Real;
use crate::support::memory::{cast_mut, collect_vec, zeroed_vec};
use crate::support::simd::{at_most, dispatch, set_bits};
use crate::tree::{LEAF, Node, NodeData};

const NOISE: u32 = u32::MAX;

/// Both outputs have a slot for each of the caller's rows.
pub(crate) fn dbscan<T: Real>(
    context: &Context<T>,
    (radius, min_samples): (f64, f64),
    weights: Option<&[f64]>,
    labels: &mut [i64],
    is_core: &mut [u8],
) -> Result<()> {
    let tree = context.tree;
    let weights =
        (weights.map(|weights| Weights::of_points(context, Some(weights)))).transpose()?;
    let can_fall = |weights: &Weights| {
        weights
            .of_leaves
            .as_flattened()
            .iter()
            .any(|&weight| weight < 0.0)
    };
    is_core.fill(0);
    let flags: &[AtomicU8] = cast_mut(is_core);
    let sums = RadiusSums {
        radii_per_query: 1,
        radius: &|_, _| radius,
        weights: weights.as_ref(),
        enough: (!weights.iter().any(can_fall)).then_some(min_samples),
        write: &|row, _, sum| flags[row].store(u8::from(sum >= min_samples), Relaxed),
    };
    sums.run(Join {
        passes: 2,
        ..Join::new(context, Pairing::Whole)
    })?;

    let mut cores = zeroed_vec::<u32>(tree.leaves())?;
    let rows = &tree.rows[..tree.points];
    for (position, &row) in rows.iter().enumerate() {
        cores[position / LEAF] |= u32::from(is_core[row as usize]) << (position % LEAF);
    }
    label_groups(context, radius, &cores, labels, 2)?;

    // The label -1 becomes `NOISE`.
    let clusters = collect_vec(rows.iter().map(|&row| labels[row as usize] as u32))?;
    let least = |clusters: &[u32]| clusters.iter().copied().fold(NOISE, u32::min);
    let lowest = NodeData::fold(tree, |positions| least(&clusters[positions]), least)?;
    let join = Join {
        passes: 0,
        ..Join::new(context, Pairing::Whole)
    };
    let (labels, limit): (&[AtomicI64], _) = (cast_mut(labels), context.finite_limit(radius));
    join.run(|| {
        Ok(Borders {
            join,
            radius,
            limit,
            clusters: &clusters,
            lowest: &lowest,
            cores: &cores,
            labels,
            rows: &[],
            found: [NOISE; LEAF],
        })
    })
}

struct Borders<'a, T: Real> {
    join: Join<'a, T>,
    radius: f64,
    limit: T,
    /// The cluster of each position that is a core, and the lowest under each node.
    clusters: &'a [u32],
    lowest: &'a NodeData<u32>,
    /// The lanes of each leaf that are cores.
    cores: &'a [u32],
    labels: &'a [AtomicI64],
    rows: &'a [u32],
    found: [u32; LEAF],
}

impl<T: Real> Visitor<T> for Borders<'_, T> {
    fn begin(&mut self, leaf: usize, limits: &mut [T; LEAF]) -> Option<RangeInclusive<f64>> {
        let queries = self.join.queries();
        self.rows = &queries.rows[Node::leaf(leaf).positions(queries.points)];
        self.found = [NOISE; LEAF];
        for lane in set_bits(!self.cores[leaf]) {
            limits[lane] = self.limit;
        }
        Some(self.radius..=self.radius)
    }

    fn accept(&mut self, node: Node, bounds: Bounds<T>, mut lanes: u32, _: &mut [T; LEAF]) -> u32 {
        let lowest = self.lowest[node];
        if lowest == NOISE {
            return 0;
        }
        for lane in set_bits(lanes) {
            if bounds.max_key <= self.limit {
                self.found[lane] = self.found[lane].min(lowest);
            }
            lanes ^= u32::from(self.found[lane] <= lowest) << lane;
        }
        lanes
    }

    fn scan(&mut self, pair: &LeafPair<T>, _: &mut [T; LEAF]) {
        let clusters = &self.clusters[pair.leaf * LEAF..];
        dispatch!(self.join.context.token, simd => {
            for (lane, keys) in pair.rows() {
                for core in set_bits(at_most(simd, keys, self.limit) & self.cores[pair.leaf]) {
                    self.found[lane] = self.found[lane].min(clusters[core]);
                }
            }
        });
    }

    fn wide_pair(&mut self, lane: usize, position: usize, _: T) {
        self.found[lane] = self.found[lane].min(self.clusters[position]);
    }

    fn end(&mut self) {
        for (&row, cluster) in self
            .rows
            .iter()
            .zip(self.found)
            .filter(|&(_, found)| found != NOISE)
        {
            self.labels[row as usize].store(cluster.into(), Relaxed);
        }
    }
}
