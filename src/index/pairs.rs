//! Pair counts over many radii.

use super::handle::Index;
use super::pair_count::PairCount;
use super::query::{Queries, Query, Source};
use crate::analysis::PairBin;
use crate::metric::{Limits, Radii, Ruler};
use crate::support::error::{Error, Result};
use crate::support::float::Float;

/// The kind of a [`Query`] that counts pairs by their distance.
#[derive(Clone, Copy, Debug)]
pub struct Pairs<'a> {
    radii: &'a [f64],
    query_weights: Option<&'a [f64]>,
    point_weights: Option<&'a [f64]>,
}

impl<T: Float> Index<T> {
    /// For each of the ascending `radii`, the pairs of a query and a point that lie within it and
    /// beyond the one before.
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
        let Pairs {
            radii,
            query_weights,
            point_weights,
        } = self.kind;
        Limits::<T>::within(Radii::Each(radii), Ruler::IDENTITY, radii.len())?;
        if let Some(pair) = radii.windows(2).find(|pair| pair[0] > pair[1]) {
            let received = format!("{pair:?}");
            return Err(Error::argument("the radii", "ascending", received));
        }
        let mut common = self.common;
        let mut count = PairCount {
            radii,
            second_axis: None,
            query_weights,
            point_weights,
        };
        let is_symmetric = matches!(common.source, Source::PointsOf(other) if std::ptr::eq(other, common.index))
            && common.mask.is_none()
            && query_weights == point_weights;
        if !is_symmetric {
            return count.run(&common)?.finish(|_| true);
        }
        // Each pair is measured once. It counts in both orders, and each point with itself.
        common.source = Source::Own;
        count.query_weights = None;
        let mut bins = count.run(&common)?;
        bins.double();
        if let Some(bin) = radii.iter().position(|&radius| radius >= 0.0) {
            let tree = &common.index.tree;
            for &row in &tree.rows[..tree.points] {
                bins.add(
                    bin,
                    1,
                    point_weights.map(|weights| weights[row as usize].powi(2)),
                );
            }
        }
        bins.finish(|_| true)
    }
}
