//! Pair counts in half-open bins, as correlation functions need them.

use super::handle::Index;
use super::query::{Query, Source};
use crate::analysis::{
    Bins, LineOfSight, MAX_BINS, PairBin, SecondAxis, Weights, count_by_distance,
    count_by_line_of_sight,
};
use crate::cpu::{Join, Pairing};
use crate::metric::{Formula, Frame};
use crate::query::{Context, Reach};
use crate::support::error::{Error, Result, expect_size};
use crate::support::float::Float;
use crate::support::memory::collect_vec;
use crate::tree::TreeView;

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
        let (common, kind) = (&self.common, self.kind);
        common.check_weights(kind.weights)?;
        let radii = radii_below("the edges of the bins", kind.edges)?;
        let other = match common.source {
            Source::PointsOf(other) => Some(other.tree.view()),
            _ => None,
        };
        common.run_unmasked(|context| {
            let queries = other.as_ref().unwrap_or(context.tree);
            // A second axis compares coordinates with its edges, so they must not be scaled.
            let frame = match kind.pi_edges.or(kind.mu_edges) {
                None => context.frame_for_join(Reach::of_radii(&radii), queries),
                Some(_) => Frame::Stored,
            };
            let other = other.map(|tree| tree.in_frame(frame));
            context.in_frame(frame, |context| self.count(context, other.as_ref(), &radii))
        })
    }

    fn count(
        &self,
        context: &Context<T>,
        other: Option<&TreeView<T>>,
        radii: &[f64],
    ) -> Result<Vec<PairBin>> {
        let kind = self.kind;
        let second = self.second_axis(context)?;
        let weigh = |tree, weights| {
            let is_weighted = kind.weights.or(kind.other_weights).is_some();
            is_weighted
                .then(|| Weights::finite(tree, weights))
                .transpose()
        };
        let ours = weigh(context.tree, kind.weights)?;
        let (pairing, theirs) = match (other, kind.other_weights) {
            (Some(other), weights) => {
                let (points, given) = (self.queries(), weights.map(<[f64]>::len));
                expect_size(
                    "weights of the other points",
                    points as u128,
                    given.unwrap_or(points),
                )?;
                context.advance(other.skipped.len(), 1);
                (Pairing::Cross(other), weigh(other, weights)?)
            }
            (_, None) => (Pairing::Half, None),
            (_, Some(_)) => {
                return Err(Error::argument(
                    "other_weights",
                    "absent without another index",
                    "some",
                ));
            }
        };
        let weights = ours
            .as_ref()
            .map(|ours| [theirs.as_ref().unwrap_or(ours), ours]);
        let join = Join::new(context, pairing);
        // The first bin of each axis takes the pairs below its first edge.
        let Some((axis, seconds)) = second else {
            let mut bins = Bins::new(radii.len(), weights.is_some())?;
            count_by_distance(join, radii, weights, &mut bins)?;
            return bins.finish(|&bin| bin > 0);
        };
        let count = radii
            .len()
            .checked_mul(seconds.len())
            .filter(|&count| count <= MAX_BINS);
        let count = count.ok_or(Error::argument(
            "the number of bins",
            "at most about 8 million",
            "more",
        ))?;
        let mut bins = Bins::new(count, weights.is_some())?;
        count_by_line_of_sight(
            join,
            (axis, kind.sight),
            [radii, &seconds],
            weights,
            &mut bins,
        )?;
        bins.finish(|&bin| bin >= seconds.len() && bin % seconds.len() > 0)
    }

    /// Checks the settings of a count in two dimensions, and returns its second axis and radii.
    fn second_axis(&self, context: &Context<T>) -> Result<Option<(SecondAxis, Vec<f64>)>> {
        let (kind, metric) = (self.kind, context.metric);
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
        if metric.formula() != Formula::Euclidean {
            return refuse("the metric for pi or mu bins", "Euclidean", "another");
        } else if context.tree.columns < 2 {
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
