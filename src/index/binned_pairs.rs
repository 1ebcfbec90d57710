//! Pair counts in half-open bins, as correlation functions need them.

use super::handle::Index;
use super::pair_count::PairCount;
use super::query::{Query, Source};
use crate::analysis::{LineOfSight, PairBin, SecondAxis};
use crate::metric::{Formula, Metric};
use crate::support::error::{Error, Result, expect_size};
use crate::support::float::Float;
use crate::support::memory::collect_vec;

/// The kind of a [`Query`] that counts pairs in bins of [low, high).
#[derive(Clone, Copy, Debug)]
pub struct BinnedPairs<'a> {
    edges: &'a [f64],
    pi_edges: Option<&'a [f64]>,
    mu_edges: Option<&'a [f64]>,
    sight: LineOfSight,
    weights: Option<&'a [f64]>,
    other_weights: Option<&'a [f64]>,
}

impl<T: Float> Index<T> {
    /// The pairs whose distance lies from each of the ascending `edges` up to, but not at, the next.
    /// Each unordered pair counts once, and no point with itself.
    ///
    /// ```
    /// let index = bufferkdtree::Index::new(&[[0.0], [1.0], [5.0]])?;
    /// let bins = index.pair_counts(&[0.0, 4.0, 9.0]).run()?;
    /// assert_eq!(Vec::from_iter(bins.iter().map(|bin| bin.pairs)), [1, 2]);
    /// # Ok::<(), bufferkdtree::Error>(())
    /// ```
    pub fn pair_counts<'a>(&'a self, edges: &'a [f64]) -> Query<'a, T, BinnedPairs<'a>> {
        let kind = BinnedPairs {
            edges,
            pi_edges: None,
            mu_edges: None,
            sight: LineOfSight::default(),
            weights: None,
            other_weights: None,
        };
        Query::new(self, Source::Own, kind)
    }
}

impl<'a, T: Float> Query<'a, T, BinnedPairs<'a>> {
    /// Counts each pair of a point here and one of `other`, which must have the same metric. A mask
    /// still belongs to this index.
    pub fn with(mut self, other: &'a Index<T>) -> Self {
        self.common.source = Source::PointsOf(other);
        self
    }

    /// A weight for each point of this index; 1 by default.
    pub fn weights(mut self, weights: &'a [f64]) -> Self {
        self.kind.weights = Some(weights);
        self
    }

    /// A weight for each point of the index that [`with`](Self::with) names; 1 by default.
    pub fn other_weights(mut self, weights: &'a [f64]) -> Self {
        self.kind.other_weights = Some(weights);
        self
    }

    /// Counts by (rp, pi): the first edges are then across the line of sight, and these along it.
    /// Pi is an absolute value, so no edge may be negative.
    pub fn pi_bins(mut self, edges: &'a [f64]) -> Self {
        self.kind.pi_edges = Some(edges);
        self
    }

    /// Counts by (s, mu): these edges are for the cosine of the angle to the line of sight, from 0 to 1.
    /// If they end at 1, the last bin includes it.
    pub fn mu_bins(mut self, edges: &'a [f64]) -> Self {
        self.kind.mu_edges = Some(edges);
        self
    }

    /// The direction for pi or mu; the last column by default.
    pub fn line_of_sight(mut self, sight: LineOfSight) -> Self {
        self.kind.sight = sight;
        self
    }

    /// Counts the pairs. With two axes the bins are row-major, with pi or mu last.
    pub fn run(&self) -> Result<Vec<PairBin>> {
        let kind = self.kind;
        let radii = radii_below("the edges of the bins", kind.edges)?;
        let second = self.second_axis(&*self.common.check()?)?;
        match (self.common.is_own(), kind.other_weights) {
            (true, Some(_)) => {
                let expected = "absent without another index";
                return Err(Error::argument("other_weights", expected, "some"));
            }
            (false, Some(weights)) => {
                expect_size(
                    "weights of the other points",
                    self.queries() as u128,
                    weights.len(),
                )?;
            }
            (_, None) => {}
        }
        let count = PairCount {
            radii: &radii,
            second_axis: (second.as_ref()).map(|(axis, radii)| (*axis, kind.sight, &radii[..])),
            query_weights: kind.other_weights,
            point_weights: kind.weights,
        };
        // The first bin of each axis takes the pairs below its first edge.
        count.run(&self.common)?.finish(|&bin| match &second {
            None => bin > 0,
            Some((_, seconds)) => bin >= seconds.len() && bin % seconds.len() > 0,
        })
    }

    /// Checks the settings of a count in two dimensions, and returns its second axis and radii.
    fn second_axis(&self, metric: &Metric) -> Result<Option<(SecondAxis, Vec<f64>)>> {
        let kind = self.kind;
        let refuse = |name, expected, received| Err(Error::argument(name, expected, received));
        let (axis, name, edges) = match (kind.pi_edges, kind.mu_edges) {
            (None, None) if kind.sight == LineOfSight::default() => return Ok(None),
            (None, None) => {
                return refuse("a line of sight", "given with pi or mu bins", "neither");
            }
            (Some(_), Some(_)) => return refuse("the second axis", "pi or mu", "both"),
            (Some(edges), None) => (SecondAxis::Pi, "the edges of the pi bins", edges),
            (None, Some(edges)) => (SecondAxis::Mu, "the edges of the mu bins", edges),
        };
        if metric.formula() != Formula::Euclidean || metric.is_linear() {
            return refuse("the metric for pi or mu bins", "Euclidean", "another");
        } else if self.common.index.columns() < 2 {
            return refuse("the columns for pi or mu bins", "at least 2", "1");
        } else if kind.sight == LineOfSight::Midpoint
            && metric.box_sides().iter().any(|&side| side > 0.0)
        {
            return refuse(
                "the space for a line of sight to the midpoint",
                "open",
                "a periodic box",
            );
        }
        let mut radii = radii_below(name, edges)?;
        if edges[0] < 0.0 {
            let expected = "at least 0, since pairs count by the absolute value";
            return Err(Error::argument(name, expected, edges[0]));
        }
        // No mu is above 1, so edges that end there are meant to hold every direction.
        if axis == SecondAxis::Mu && edges.last() == Some(&1.0) {
            radii[edges.len() - 1] = 1.0;
        }
        Ok(Some((axis, radii)))
    }
}

/// For each edge, the radius that holds what is strictly below it.
fn radii_below(name: &'static str, edges: &[f64]) -> Result<Vec<f64>> {
    let is_out_of_order = |pair: &&[f64]| {
        pair[0]
            .partial_cmp(&pair[1])
            .is_none_or(std::cmp::Ordering::is_ge)
    };
    if edges.len() < 2 {
        return Err(Error::argument(name, "at least 2", edges.len()));
    } else if let Some(pair) = edges.windows(2).find(is_out_of_order) {
        return Err(Error::argument(name, "increasing", format!("{pair:?}")));
    }
    collect_vec(edges.iter().map(|edge| edge.next_down()))
}
