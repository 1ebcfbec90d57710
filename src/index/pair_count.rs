//! The one count of pairs, of which [`Pairs`](crate::Pairs) and [`BinnedPairs`](crate::BinnedPairs)
//! are two forms.

use super::query::Common;
use crate::analysis::{
    Bins, LineOfSight, MAX_BINS, SecondAxis, Weights, count_by_distance, count_by_line_of_sight,
};
use crate::cpu::{Join, Pairing};
use crate::plan::{JoinTask, join};
use crate::query::{Reach, RowFilter};
use crate::support::error::{Error, Result, expect_size};
use crate::support::float::{Float, Real};

/// A bin holds the values up to its radius and beyond the one before.
#[derive(Clone, Copy)]
pub(super) struct PairCount<'a> {
    pub radii: &'a [f64],
    pub second_axis: Option<(SecondAxis, LineOfSight, &'a [f64])>,
    pub query_weights: Option<&'a [f64]>,
    pub point_weights: Option<&'a [f64]>,
}

impl PairCount<'_> {
    /// The points as their own queries count each unordered pair once.
    pub fn run<T: Float>(&self, common: &Common<T>) -> Result<Bins> {
        common.check_weights(self.point_weights)?;
        if let Some(weights) = self.query_weights {
            expect_size(
                "weights of the queries",
                common.queries() as u128,
                weights.len(),
            )?;
        }
        let seconds = self.second_axis.map_or(1, |(.., radii)| radii.len());
        let count = self.radii.len().saturating_mul(seconds);
        if self.second_axis.is_some() && count > MAX_BINS {
            let expected = "at most about 8 million";
            return Err(Error::argument("the number of bins", expected, "more"));
        }
        let is_weighted = self.query_weights.or(self.point_weights).is_some();
        common.run_joinable(|context| {
            let weigh = || Weights::of_points(context, self.point_weights);
            let mut task = Counting {
                count: *self,
                weights: is_weighted.then(weigh).transpose()?,
                bins: Bins::new(count, is_weighted)?,
            };
            join(context, &common.query_set(), &mut task)?;
            Ok(task.bins)
        })
    }
}

struct Counting<'a> {
    count: PairCount<'a>,
    /// Those of the points, if either side has any.
    weights: Option<Weights>,
    bins: Bins,
}

impl JoinTask for Counting<'_> {
    fn run<T: Real>(&mut self, join: Join<T>, base: usize) -> Result<()> {
        let count = self.count;
        let of_queries = match (join.pairing, &self.weights) {
            (Pairing::Cross(queries), Some(_)) => Some(Weights::new(
                queries,
                RowFilter::default(),
                count.query_weights,
                base,
            )?),
            _ => None,
        };
        let weights = (self.weights.as_ref()).map(|own| [of_queries.as_ref().unwrap_or(own), own]);
        match count.second_axis {
            None => count_by_distance(join, count.radii, weights, &mut self.bins),
            Some((axis, sight, seconds)) => {
                let radii = [count.radii, seconds];
                count_by_line_of_sight(join, (axis, sight), radii, weights, &mut self.bins)
            }
        }
    }

    /// A second axis compares coordinates with its edges, so they must not be scaled.
    fn reach(&self) -> Option<Reach> {
        (self.count.second_axis.is_none()).then(|| Reach::of_radii(self.count.radii))
    }
}
