//! Pair counts over many radii.

use super::batches::Pass;
use super::handle::Index;
use super::query::{Queries, Query};
use crate::analysis::{PairBin, PairCounter, Weights};
use crate::metric::{Limits, Radii};
use crate::query::SearchKind;
use crate::support::error::{Error, Result, expect_size};
use crate::support::float::Float;
use crate::support::memory::zeroed_vec;
use crate::support::stats::Stats;

/// The kind of a [`Query`] that counts pairs by their distance.
#[derive(Clone, Copy, Debug)]
pub struct Pairs<'a> {
    radii: &'a [f64],
    weights: Weights<'a>,
}

impl<T: Float> Index<T> {
    /// For each of the ascending `radii`, the pairs of a query and a point that lie within it and
    /// beyond the one before. It takes no mask: give a point the weight 0 instead.
    ///
    /// ```
    /// let index = bufferkdtree::Index::new(&[[0.0], [1.0], [5.0]])?;
    /// let bins = index.count_pairs(&index, &[0.0, 1.0, 5.0]).run()?;
    /// assert_eq!(Vec::from_iter(bins.iter().map(|bin| bin.pairs)), [3, 2, 4]);
    /// # Ok::<(), bufferkdtree::Error>(())
    /// ```
    pub fn count_pairs<'a>(
        &'a self,
        queries: impl Into<Queries<'a, T>>,
        radii: &'a [f64],
    ) -> Query<'a, T, Pairs<'a>> {
        let weights = Weights::default();
        Query::new(self, queries.into().0, Pairs { radii, weights })
    }
}

impl<'a, T: Float> Query<'a, T, Pairs<'a>> {
    /// A weight for each query; 1 by default.
    pub fn query_weights(mut self, weights: &'a [f64]) -> Self {
        self.kind.weights.queries = Some(weights);
        self
    }

    /// A weight for each point; 1 by default.
    pub fn point_weights(mut self, weights: &'a [f64]) -> Self {
        self.kind.weights.points = Some(weights);
        self
    }

    /// Counts the pairs, and returns a bin for each radius.
    pub fn run(&self) -> Result<Vec<PairBin>> {
        let (common, Pairs { radii, weights }) = (&self.common, self.kind);
        let (index, metric) = (common.index, common.check()?);
        if common.mask.is_some() {
            let (name, expected) = ("the mask of a pair count", "absent (use weights of 0)");
            return Err(Error::argument(name, expected, "one"));
        }
        for (what, weights, expected) in [
            ("weights of the queries", weights.queries, self.queries()),
            ("weights of the points", weights.points, index.points()),
        ] {
            expect_size(
                what,
                expected as u128,
                weights.map_or(expected, <[f64]>::len),
            )?;
        }
        let each = Limits::within(Radii::Each(radii), metric.formula(), radii.len())?;
        if let Some(pair) = radii.windows(2).find(|pair| pair[0] > pair[1]) {
            return Err(Error::argument(
                "the radii",
                "ascending",
                format!("{pair:?}"),
            ));
        }
        let mut limits = zeroed_vec(radii.len())?;
        (limits.iter_mut().enumerate()).for_each(|(bin, limit)| *limit = each.get(bin));
        let mut counter = PairCounter::new(&index.tree, &limits, weights)?;
        common.run(&metric, Limits::NONE, &Stats::default(), |context| {
            (index.planner).check(context, SearchKind::Other("a pair count"))?;
            let pass = Pass {
                search: &mut |batch| counter.add(batch),
                pad: &|_| {},
                passes: 1,
            };
            common.for_each_batch(context, pass)
        })?;
        Ok(counter.bins)
    }
}
