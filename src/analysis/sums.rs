//! Each query's sum of the weights within one or several radii. Whole boxes are added unmeasured.

use std::ops::RangeInclusive;

use super::weights::{Sum, Weights};
use crate::cpu::{Bounds, Join, LeafPair, Visitor};
use crate::support::error::Result;
use crate::support::float::{FloatExt, Real};
use crate::support::memory::zeroed_vec;
use crate::support::simd::{at_most, dispatch, set_bits};
use crate::tree::{LEAF, Node};

/// A `row` here is one of the tree of queries.
pub(crate) struct RadiusSums<'a> {
    pub radii_per_query: usize,
    /// The radius of a row with this number.
    pub radius: &'a (dyn Fn(usize, usize) -> f64 + Sync),
    /// Without them, the points are counted.
    pub weights: Option<&'a Weights>,
    /// A query may stop once the sum of its only radius has reached this.
    pub enough: Option<f64>,
    /// Takes a row, the number of a radius, and the sum.
    pub write: &'a (dyn Fn(usize, usize, f64) + Sync),
}

impl RadiusSums<'_> {
    pub fn run<T: Real>(&self, join: Join<T>) -> Result<()> {
        let slots = LEAF * self.radii_per_query;
        let new = || {
            Ok(Summer {
                sums: self,
                join,
                rows: &[],
                radii: zeroed_vec(slots)?,
                limits: zeroed_vec(slots)?,
                totals: zeroed_vec(slots)?,
                widest: T::ZERO,
            })
        };
        join.run(new)
    }
}

struct Summer<'a, T: Real> {
    sums: &'a RadiusSums<'a>,
    join: Join<'a, T>,
    rows: &'a [u32],
    /// These three have a slot for each radius of each lane.
    radii: Vec<f64>,
    limits: Vec<T>,
    totals: Vec<Sum>,
    widest: T,
}

impl<T: Real> Summer<'_, T> {
    #[inline(always)]
    fn slots(&self, lane: usize) -> std::ops::Range<usize> {
        lane * self.sums.radii_per_query..(lane + 1) * self.sums.radii_per_query
    }

    #[inline(always)]
    fn add(&mut self, slot: usize, term: f64, limit: &mut T) {
        self.totals[slot].add(term);
        if (self.sums.enough).is_some_and(|enough| self.totals[slot].value() >= enough) {
            *limit = T::narrow(-1.0);
        }
    }
}

impl<T: Real> Visitor<T> for Summer<'_, T> {
    fn begin(&mut self, leaf: usize, limits: &mut [T; LEAF]) -> Option<RangeInclusive<f64>> {
        let queries = self.join.queries();
        self.rows = &queries.rows[Node::leaf(leaf).positions(queries.points)];
        self.totals.fill(Sum::default());
        let (mut least, mut greatest) = (f64::INFINITY, 0f64);
        for (lane, &row) in self.rows.iter().enumerate() {
            for (number, slot) in self.slots(lane).enumerate() {
                let radius = (self.sums.radius)(row as usize, number);
                // The radii start at 0, whose limit is not 0 for every metric.
                if radius != self.radii[slot] || radius == 0.0 {
                    (self.radii[slot], self.limits[slot]) =
                        (radius, self.join.context.finite_limit(radius));
                }
                limits[lane] = limits[lane].max(self.limits[slot]);
                if radius >= 0.0 {
                    (least, greatest) = (least.min(radius), greatest.max(radius));
                }
            }
        }
        self.widest = limits.iter().copied().fold(T::ZERO, T::max);
        Some(least..=greatest)
    }

    fn accept(
        &mut self,
        node: Node,
        bounds: Bounds<T>,
        mut lanes: u32,
        limits: &mut [T; LEAF],
    ) -> u32 {
        if bounds.max_key > self.widest {
            return lanes;
        }
        let count = || node.positions(self.join.context.tree.points).len() as f64;
        let weight = (self.sums.weights).map_or_else(count, |weights| weights.of_nodes[node]);
        for lane in set_bits(lanes) {
            let crosses = |limit: &T| (bounds.min_key..bounds.max_key).contains(limit);
            if !self.limits[self.slots(lane)].iter().any(crosses) {
                lanes ^= 1 << lane;
                for slot in self.slots(lane) {
                    if bounds.max_key <= self.limits[slot] {
                        self.add(slot, weight, &mut limits[lane]);
                    }
                }
            }
        }
        lanes
    }

    fn scan(&mut self, pair: &LeafPair<T>, limits: &mut [T; LEAF]) {
        let weights = (self.sums.weights).map(|weights| &weights.of_leaves[pair.leaf]);
        dispatch!(self.join.context.token, simd => {
            for (lane, keys) in pair.rows() {
                for slot in self.slots(lane) {
                    let limit = self.limits[slot];
                    let term = match weights {
                        None => at_most(simd, keys, limit).count_ones().into(),
                        Some(weights) => sum_within(keys, limit, weights),
                    };
                    self.add(slot, term, &mut limits[lane]);
                }
            }
        });
    }

    fn wide_pair(&mut self, lane: usize, position: usize, distance: T) {
        let weight = (self.sums.weights).map_or(1.0, |weights| weights.at(position));
        for slot in self
            .slots(lane)
            .filter(|&slot| distance.widen() <= self.radii[slot])
        {
            self.totals[slot].add(weight);
        }
    }

    fn end(&mut self) {
        for (lane, &row) in self.rows.iter().enumerate() {
            for (number, slot) in self.slots(lane).enumerate() {
                (self.sums.write)(row as usize, number, self.totals[slot].value());
            }
        }
    }
}

/// Eight sums side by side vectorise, and add in the same order on every instruction set.
#[inline(always)]
fn sum_within<T: Real>(keys: &[T; LEAF], limit: T, weights: &[f64; LEAF]) -> f64 {
    let mut sums = [0.0; 8];
    for (keys, weights) in keys
        .as_chunks::<8>()
        .0
        .iter()
        .zip(weights.as_chunks::<8>().0)
    {
        for lane in 0..8 {
            sums[lane] += if keys[lane] <= limit {
                weights[lane]
            } else {
                0.0
            };
        }
    }
    let [a, b, c, d, e, f, g, h] = sums;
    ((a + e) + (c + g)) + ((b + f) + (d + h))
}
