//! Pair counts over many radii.

use super::batches::Pass;
use super::handle::Index;
use super::query::{Queries, Query, Source};
use crate::analysis::{Bins, PairBin, Weights, count_by_distance, for_each_query_tree};
use crate::cpu::{Join, Pairing};
use crate::metric::{Limits, Radii};
use crate::query::{Batch, Context, Reach, SearchKind};
use crate::support::error::{Error, Result, expect_size};
use crate::support::float::{Float, Real};
use crate::support::stats::Stats;
use crate::tree::TreeView;

/// The kind of a [`Query`] that counts pairs by their distance.
#[derive(Clone, Copy, Debug)]
pub struct Pairs<'a> {
    radii: &'a [f64],
    query_weights: Option<&'a [f64]>,
    point_weights: Option<&'a [f64]>,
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
        let (query_weights, point_weights) = (None, None);
        Query::new(
            self,
            queries.into().0,
            Pairs {
                radii,
                query_weights,
                point_weights,
            },
        )
    }
}

impl<'a, T: Float> Query<'a, T, Pairs<'a>> {
    /// A finite weight for each query; 1 by default.
    pub fn query_weights(mut self, weights: &'a [f64]) -> Self {
        self.kind.query_weights = Some(weights);
        self
    }

    /// A finite weight for each point; 1 by default.
    pub fn point_weights(mut self, weights: &'a [f64]) -> Self {
        self.kind.point_weights = Some(weights);
        self
    }

    /// Counts the pairs, and returns a bin for each radius.
    pub fn run(&self) -> Result<Vec<PairBin>> {
        let (
            common,
            Pairs {
                radii,
                query_weights,
                point_weights,
            },
        ) = (&self.common, self.kind);
        let (index, metric, queries) = (common.index, common.check()?, self.queries());
        if common.mask.is_some() {
            let (name, expected) = ("the mask of a pair count", "absent (use weights of 0)");
            return Err(Error::argument(name, expected, "one"));
        }
        expect_size(
            "weights of the queries",
            queries as u128,
            query_weights.map_or(queries, <[f64]>::len),
        )?;
        common.check_weights(point_weights)?;
        Limits::<T>::within(Radii::Each(radii), metric.ruler(), radii.len())?;
        if let Some(pair) = radii.windows(2).find(|pair| pair[0] > pair[1]) {
            return Err(Error::argument(
                "the radii",
                "ascending",
                format!("{pair:?}"),
            ));
        }
        let is_weighted = query_weights.or(point_weights).is_some();
        let weights = (is_weighted.then(|| Weights::finite(&index.tree.view(), point_weights)))
            .transpose()?;
        let mut bins = Bins::new(radii.len(), is_weighted)?;
        common.run(&metric, Limits::NONE, &Stats::default(), |context| {
            (index.planner).check(context, SearchKind::Other("a pair count"))?;
            self.count(context, weights.as_ref(), &mut bins)
        })?;
        bins.finish(|_| true)
    }

    fn count(
        &self,
        context: &Context<T>,
        weights: Option<&Weights>,
        bins: &mut Bins,
    ) -> Result<()> {
        let mut pass = PairPass {
            kind: self.kind,
            weights,
            bins,
        };
        let Source::PointsOf(other) = self.common.source else {
            return self.common.for_each_batch(context, &mut pass);
        };
        let queries = other.tree.view();
        context.advance(queries.skipped.len(), 1);
        let is_symmetric = std::ptr::eq(other, self.common.index)
            && self.kind.query_weights == self.kind.point_weights;
        let frame = context.frame_for_join(Reach::of_radii(self.kind.radii), &queries);
        context.in_frame(frame, |context: &Context<T>| match is_symmetric {
            true => pass.count_own(context),
            false => pass.count(context, &queries.in_frame(frame), 0),
        })
    }
}

struct PairPass<'a> {
    kind: Pairs<'a>,
    weights: Option<&'a Weights>,
    bins: &'a mut Bins,
}

impl PairPass<'_> {
    /// Counts the pairs with a tree of the queries from row `base` on.
    fn count<U: Real>(
        &mut self,
        context: &Context<U>,
        queries: &TreeView<U>,
        base: usize,
    ) -> Result<()> {
        let of_queries = |_| Weights::finite_from(queries, self.kind.query_weights, base);
        let own = self.weights.map(of_queries).transpose()?;
        let weights = own.as_ref().zip(self.weights).map(<[_; 2]>::from);
        let join = Join::new(context, Pairing::Cross(queries));
        count_by_distance(join, self.kind.radii, weights, self.bins)
    }

    /// Each pair counts in both orders, and each point with itself.
    fn count_own<U: Real>(&mut self, context: &Context<U>) -> Result<()> {
        let (radii, weights) = (self.kind.radii, self.weights);
        let join = Join::new(context, Pairing::Half);
        count_by_distance(join, radii, weights.map(|weights| [weights; 2]), self.bins)?;
        self.bins.double();
        if let Some(bin) = radii.iter().position(|&radius| radius >= 0.0) {
            for position in 0..context.tree.points {
                let weight = weights.map(|weights| weights.at(position).powi(2));
                self.bins.add(bin, 1, weight);
            }
        }
        Ok(())
    }
}

impl Pass for PairPass<'_> {
    fn search<U: Real>(&mut self, batch: &Batch<U>) -> Result<()> {
        for_each_query_tree(batch, |context, queries, base| {
            self.count(context, queries, base)
        })
    }

    fn reach(&self) -> Option<Reach> {
        Some(Reach::of_radii(self.kind.radii))
    }
}
