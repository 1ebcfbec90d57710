//! The bins of a pair count.

use super::weights::{Sum, Weights};
use crate::cpu::{Join, Visitor};
use crate::support::error::Result;
use crate::support::float::Real;
use crate::support::memory::{collect_vec, zeroed_vec};
use crate::tree::Node;

/// The most bins that the parts of a traversal hold together.
const MAX_HELD: usize = 1 << 21;

/// The pairs in one bin.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct PairBin {
    /// Their number.
    pub pairs: u64,
    /// The sum of the products of their weights.
    pub weight: f64,
}

/// The weights of the queries and of the points, if the count has any.
pub(crate) type PairWeights<'a> = Option<[&'a Weights; 2]>;

pub(crate) struct Bins {
    pub(super) pairs: Vec<u64>,
    /// Empty without weights.
    pub(super) sums: Vec<Sum>,
}

impl Bins {
    pub fn new(count: usize, is_weighted: bool) -> Result<Self> {
        Ok(Self {
            pairs: zeroed_vec(count)?,
            sums: zeroed_vec(count * usize::from(is_weighted))?,
        })
    }

    /// Adds some pairs, and the sum of their weights if there are any.
    #[inline(always)]
    pub fn add(&mut self, bin: usize, pairs: usize, weight: Option<f64>) {
        self.pairs[bin] += pairs as u64;
        if let Some(weight) = weight {
            self.sums[bin].add(weight);
        }
    }

    /// Adds all pairs of a query leaf and a node.
    pub(super) fn add_whole<T: Real>(
        &mut self,
        bin: usize,
        join: &Join<T>,
        weights: PairWeights,
        [own, node]: [Node; 2],
    ) {
        let pairs = own.positions(join.queries().points).len()
            * node.positions(join.context.tree.points).len();
        self.add(
            bin,
            pairs,
            weights.map(|[ours, theirs]| ours.of_nodes[own] * theirs.of_nodes[node]),
        );
    }

    /// Runs a join whose visitors each fill bins of their own, and adds those in order.
    pub(super) fn add_join<T: Real, V: Visitor<T>>(
        &mut self,
        join: Join<T>,
        new: impl Fn(Self) -> V + Sync,
        bins_of: impl Fn(V) -> Self + Sync,
    ) -> Result<()> {
        let (count, is_weighted) = (self.pairs.len(), !self.sums.is_empty());
        let max_parts = join.max_parts.min(MAX_HELD / count).max(1);
        let new = || Self::new(count, is_weighted).map(&new);
        for part in (Join { max_parts, ..join }).run_and_keep(new, bins_of)? {
            self.merge(&part);
        }
        Ok(())
    }

    pub fn merge(&mut self, other: &Self) {
        (self.pairs.iter_mut().zip(&other.pairs)).for_each(|(total, pairs)| *total += pairs);
        (self.sums.iter_mut().zip(&other.sums)).for_each(|(total, sum)| total.add(sum.value()));
    }

    /// Counts every pair again, in the other order.
    pub fn double(&mut self) {
        self.pairs.iter_mut().for_each(|pairs| *pairs *= 2);
        self.sums.iter_mut().for_each(|sum| sum.add(sum.value()));
    }

    /// The bins for which `keep` holds.
    pub fn finish(&self, keep: impl Fn(&usize) -> bool) -> Result<Vec<PairBin>> {
        collect_vec((0..self.pairs.len()).filter(keep).map(|bin| {
            PairBin {
                pairs: self.pairs[bin],
                weight: self
                    .sums
                    .get(bin)
                    .map_or(self.pairs[bin] as f64, |sum| sum.value()),
            }
        }))
    }
}
