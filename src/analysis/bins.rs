//! The bins of a pair count.

use fearless_simd::{f64x2, prelude::*};

use super::weights::{Sum, Weights};
use crate::cpu::{Join, Visitor};
use crate::support::error::Result;
use crate::support::float::Real;
use crate::support::memory::{collect_vec, zeroed_vec};
use crate::tree::Node;

/// The most bins that the parts of a traversal hold together.
const MAX_HELD: usize = 1 << 21;

/// A plain sum of this many terms is within half of the contract's 1e-12.
const MAX_PENDING: usize = 4096;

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
    /// For each bin, the weight and the number of some pairs that are not yet in the others.
    pending: Vec<[f64; 2]>,
    pending_pairs: usize,
}

impl Bins {
    pub fn new(count: usize, is_weighted: bool) -> Result<Self> {
        Ok(Self {
            pairs: zeroed_vec(count)?,
            sums: zeroed_vec(count * usize::from(is_weighted))?,
            pending: vec![],
            pending_pairs: 0,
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

    /// Adds a pair with each of the `weights`, at most those of two leaves, to each of the `bins`.
    #[inline(always)]
    pub(super) fn add_each<S: Simd>(
        &mut self,
        simd: S,
        bins: impl Iterator<Item = usize>,
        weights: &[f64],
    ) {
        // A plain sum costs a third of a compensated one, but settling reads every bin.
        if self.pairs.len() > MAX_PENDING / 2 {
            return (bins.zip(weights)).for_each(|(bin, &weight)| self.add(bin, 1, Some(weight)));
        }
        if self.pending_pairs + weights.len() > MAX_PENDING {
            self.settle();
        }
        self.pending.resize(self.pairs.len(), [0.0; 2]);
        self.pending_pairs += weights.len();
        let pending = &mut self.pending[..];
        for (bin, &weight) in bins.zip(weights) {
            let sums =
                f64x2::load_array(simd, pending[bin]) + f64x2::load_array(simd, [weight, 1.0]);
            pending[bin] = sums.to_array();
        }
    }

    /// Moves the pending pairs into their bins.
    fn settle(&mut self) {
        let bins = self.pairs.iter_mut().zip(&mut self.sums);
        for ((pairs, sum), pending) in bins.zip(&mut self.pending) {
            let [weight, count] = std::mem::take(pending);
            *pairs += u64::from(count as u32);
            sum.add(weight);
        }
        self.pending_pairs = 0;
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
        for mut part in (Join { max_parts, ..join }).run_and_keep(new, bins_of)? {
            part.settle();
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
