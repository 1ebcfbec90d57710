//! Each query's partner: the nearest point whose radius and the query's add up to their separation
//! or more.
//!
//! ```text
//! for each query, and each node from the nearest:
//!     skip it if it is beyond the query's radius plus the widest of its points'
//!     skip it if (its least separation, its lowest row) is not below the partner so far
//!     in a leaf, take each point that is within the two radii and below that partner
//! ```
//!
//! So no pair is stored, and a huge radius opens only the nodes above its own point.

use std::ops::RangeInclusive;

use super::matches::{Pair, reach, separation};
use crate::cpu::{Bounds, Join, LeafPair, Visitor};
use crate::metric::Formula;
use crate::support::error::Result;
use crate::support::float::{FloatExt, NO_ROW, Real};
use crate::support::memory::collect_vec;
use crate::support::simd::{at_most, dispatch, extent};
use crate::tree::{LEAF, Node, NodeData, TreeView};

/// It covers the rounding of a key, even that of opposite unit vectors with the most columns.
const MARGIN: f64 = 1.001;
const NO_PARTNER: (f64, u32) = (f64::INFINITY, NO_ROW);

/// The radii of a tree's points. A radius of NaN, on either side, has no partner.
pub(crate) struct Partners {
    radii: Vec<[f64; LEAF]>,
    /// The widest radius and the lowest row under each node.
    extremes: NodeData<(f64, u32)>,
    /// Separations are distances times this.
    scale: f64,
}

impl Partners {
    pub fn new<T: Real>(
        tree: &TreeView<T>,
        radius: impl Fn(usize) -> f64,
        scale: f64,
    ) -> Result<Self> {
        let radius = |row: u32| match row {
            NO_ROW => f64::NAN,
            _ => radius(row as usize),
        };
        let leaves = tree.rows.as_chunks::<LEAF>().0;
        let radii = collect_vec(leaves.iter().map(|rows| rows.map(radius)))?;
        let extremes = NodeData::fold(
            tree,
            |positions| extremes(positions.map(|at| (radii.as_flattened()[at], tree.rows[at]))),
            |children| extremes(children.iter().copied()),
        )?;
        Ok(Self {
            radii,
            extremes,
            scale,
        })
    }

    /// Gives `write` each query that has a partner, as the left row. `radius` takes a query's row.
    pub fn find<T: Real>(
        &self,
        join: Join<T>,
        radius: &(dyn Fn(usize) -> f64 + Sync),
        write: &(dyn Fn(Pair) + Sync),
    ) -> Result<()> {
        let join = Join {
            nearest_first: true,
            ..join
        };
        join.run(|| {
            Ok(Search {
                points: self,
                join,
                radius,
                write,
                rows: &[],
                radii: [f64::NAN; LEAF],
                partners: [NO_PARTNER; LEAF],
            })
        })
    }
}

fn extremes(values: impl Iterator<Item = (f64, u32)>) -> (f64, u32) {
    values.fold((f64::NAN, NO_ROW), |(widest, lowest), (radius, row)| {
        (widest.max(radius), lowest.min(row))
    })
}

struct Search<'a, T: Real> {
    points: &'a Partners,
    join: Join<'a, T>,
    radius: &'a (dyn Fn(usize) -> f64 + Sync),
    write: &'a (dyn Fn(Pair) + Sync),
    /// For each lane: its row, its radius, and the (separation, row) of its partner so far.
    rows: &'a [u32],
    radii: [f64; LEAF],
    partners: [(f64, u32); LEAF],
}

impl<T: Real> Search<'_, T> {
    fn limit(&self, radius: f64) -> T {
        self.join
            .context
            .finite_limit(reach(radius, self.points.scale))
    }

    /// A lane's keys to a leaf, with infinity for the points that are surely beyond the two radii.
    #[inline(always)]
    fn within_radii(&self, lane: usize, leaf: usize, mut keys: [T; LEAF]) -> [T; LEAF] {
        let (factor, is_squared) = match self.join.context.metric.formula() {
            Formula::Cosine => (2.0, false),
            Formula::Squared => (1.0, false),
            // A chord is never longer than its angle.
            formula => (1.0, formula.sums_squares()),
        };
        let frame = self.join.context.metric.ruler().frame;
        let factor = factor * MARGIN * frame.scale::<T>().widen() / self.points.scale;
        for (key, radius) in keys.iter_mut().zip(&self.points.radii[leaf]) {
            let sum = (self.radii[lane] + radius) * factor;
            let limit = T::narrow(if is_squared { sum * sum } else { sum }) + T::SMALLEST_NORMAL;
            *key = if *key <= limit { *key } else { T::INF };
        }
        keys
    }

    /// Whether the point at a position becomes the lane's partner.
    #[inline(always)]
    fn offer(&mut self, lane: usize, position: usize, distance: T) -> bool {
        let radius = self.radii[lane] + self.points.radii.as_flattened()[position];
        let row = self.join.context.tree.rows[position];
        let candidate = (separation(distance, self.points.scale), row);
        let wins = candidate.0 <= radius && candidate < self.partners[lane];
        if wins {
            self.partners[lane] = candidate;
        }
        wins
    }
}

impl<T: Real> Visitor<T> for Search<'_, T> {
    fn begin(&mut self, leaf: usize, limits: &mut [T; LEAF]) -> Option<RangeInclusive<f64>> {
        let queries = self.join.queries();
        self.rows = &queries.rows[Node::leaf(leaf).positions(queries.points)];
        self.radii = [f64::NAN; LEAF];
        self.partners = [NO_PARTNER; LEAF];
        for (radius, &row) in self.radii.iter_mut().zip(self.rows) {
            *radius = (self.radius)(row as usize);
        }
        let (widest_point, _) = *self.points.extremes.root();
        for (limit, radius) in limits.iter_mut().zip(self.radii) {
            *limit = self.limit(radius + widest_point);
        }
        let widest_query = self.radii.into_iter().fold(f64::NAN, f64::max);
        Some(0.0..=reach(widest_query + widest_point, self.points.scale))
    }

    fn accept(&mut self, node: Node, bounds: Bounds<T>, lanes: u32, _: &mut [T; LEAF]) -> u32 {
        let (widest, lowest_row) = self.points.extremes[node];
        let distance = self.join.context.metric.ruler().distance(bounds.min_key);
        let least = separation(distance, self.points.scale);
        let mut open = 0;
        for (lane, (radius, &(apart, row))) in self.radii.iter().zip(&self.partners).enumerate() {
            let may_win = (least < apart) | ((least == apart) & (lowest_row < row));
            open |= u32::from(may_win & (least <= radius + widest)) << lane;
        }
        lanes & open
    }

    fn scan(&mut self, pair: &LeafPair<T>, limits: &mut [T; LEAF]) {
        let context = self.join.context;
        let ruler = context.metric.ruler();
        dispatch!(context.token, simd => {
            for (lane, keys) in pair.rows() {
                if at_most(simd, keys, limits[lane]) == 0 {
                    continue;
                }
                let keys = self.within_radii(lane, pair.leaf, *keys);
                // The nearest goes first, since it usually wins and then rules out the others.
                let mut hits = at_most(simd, &keys, extent(simd, &keys).0.min(limits[lane]));
                let mut offered = 0;
                while hits != 0 {
                    let slot = hits.trailing_zeros() as usize;
                    if self.offer(lane, pair.leaf * LEAF + slot, ruler.distance(keys[slot])) {
                        limits[lane] = self.limit(self.partners[lane].0);
                    }
                    offered |= 1 << slot;
                    hits = at_most(simd, &keys, limits[lane]) & !offered;
                }
            }
        });
    }

    fn wide_pair(&mut self, lane: usize, position: usize, distance: T) {
        self.offer(lane, position, distance);
    }

    fn end(&mut self) {
        for (&query, &(separation, row)) in self.rows.iter().zip(&self.partners) {
            if row != NO_ROW {
                (self.write)(Pair::new(query as usize, row as usize, separation));
            }
        }
    }
}
