//! The metric that the options of a build name.

use crate::Metric;
use crate::ffi::guard::{Failure, Outcome, invalid};
use crate::ffi::pointers::optional_slice;

/// A metric: Euclidean, or the p-norm that the options or a query name. It takes `weights`.
pub const BKD_METRIC_MINKOWSKI: i32 = 0;
/// A metric: 1 minus the cosine of the angle between two rows.
pub const BKD_METRIC_COSINE: i32 = 1;
/// A metric: the angle between two (latitude, longitude) in radians. It needs `BKD_F64`.
pub const BKD_METRIC_HAVERSINE: i32 = 2;
/// A metric: the sum of the absolute differences.
pub const BKD_METRIC_MANHATTAN: i32 = 3;
/// A metric: the greatest absolute difference.
pub const BKD_METRIC_CHEBYSHEV: i32 = 4;
/// A metric: the square of the Euclidean distance.
pub const BKD_METRIC_SQEUCLIDEAN: i32 = 5;
/// A metric: Euclidean, with each column divided by the root of its `variances`.
pub const BKD_METRIC_SEUCLIDEAN: i32 = 6;
/// A metric: Mahalanobis's, for the covariance in `variances` or for `inverse_covariance`.
pub const BKD_METRIC_MAHALANOBIS: i32 = 7;
/// A metric: 1 minus the correlation of two rows.
pub const BKD_METRIC_CORRELATION: i32 = 8;
/// A metric: the negated inner product. It serves only the k nearest.
pub const BKD_METRIC_INNER_PRODUCT: i32 = 9;

/// The fields of `bkd_index_options` that describe a metric.
pub(super) struct MetricOptions {
    pub code: i32,
    pub p: f64,
    pub box_sides: *const f64,
    pub weights: *const f64,
    pub variances: *const f64,
    pub inverse_covariance: *const f64,
}

impl MetricOptions {
    pub fn are_defaults(&self) -> bool {
        self.code == BKD_METRIC_MINKOWSKI && !self.has_parameters()
    }

    pub fn has_parameters(&self) -> bool {
        let arrays = [
            self.box_sides,
            self.weights,
            self.variances,
            self.inverse_covariance,
        ];
        self.p != 0.0 || arrays.iter().any(|array| !array.is_null())
    }

    /// Whether the tree holds values that a float32 would round, even for float32 points.
    pub fn computes_coordinates(&self) -> bool {
        let computing = [
            BKD_METRIC_SEUCLIDEAN,
            BKD_METRIC_MAHALANOBIS,
            BKD_METRIC_CORRELATION,
        ];
        computing.contains(&self.code) || !self.weights.is_null()
    }

    /// # Safety
    /// The pointers keep the header's conventions, for points of so many columns.
    pub unsafe fn read(&self, columns: usize) -> Outcome<Metric> {
        let read = |name, start, length| {
            // SAFETY: passed on to the caller.
            let values = unsafe { optional_slice::<f64>(name, start, length) };
            values.map(|values| values.map(|values| values.iter().copied()))
        };
        let square = columns * columns;
        let variances = match self.code {
            BKD_METRIC_MAHALANOBIS => read("variances", self.variances, square)?,
            _ => read("variances", self.variances, columns)?,
        };
        let inverse = read("inverse_covariance", self.inverse_covariance, square)?;
        let weights = read("weights", self.weights, columns)?;
        let p = (self.p != 0.0).then_some(self.p);
        let metric = match (self.code, p, weights, variances, inverse) {
            (BKD_METRIC_MINKOWSKI, None, None, None, None) => Metric::minkowski(),
            (BKD_METRIC_MINKOWSKI, Some(p), None, None, None) => Metric::norm(p),
            (BKD_METRIC_MINKOWSKI, p, Some(w), None, None) => Metric::weighted(w, p.unwrap_or(2.0)),
            (BKD_METRIC_SEUCLIDEAN, None, None, Some(v), None) => Metric::with_variances(v),
            (BKD_METRIC_MAHALANOBIS, None, None, Some(v), None) => Metric::with_covariance(v),
            (BKD_METRIC_MAHALANOBIS, None, None, None, Some(inverse)) => {
                Metric::with_inverse_covariance(inverse)
            }
            (code, None, None, None, None) => without_parameters(code)?,
            _ => Err(Failure::argument(
                "p and weights are for minkowski, variances for seuclidean, and either variances or \
                 inverse_covariance for mahalanobis",
            ))?,
        };
        Ok(match read("box_sides", self.box_sides, columns)? {
            Some(sides) => metric.in_box(sides),
            None => metric,
        })
    }
}

fn without_parameters(code: i32) -> Outcome<Metric> {
    Ok(match code {
        BKD_METRIC_COSINE => Metric::cosine(),
        BKD_METRIC_HAVERSINE => Metric::haversine(),
        BKD_METRIC_MANHATTAN => Metric::norm(1.0),
        BKD_METRIC_CHEBYSHEV => Metric::norm(f64::INFINITY),
        BKD_METRIC_SQEUCLIDEAN => Metric::squared_euclidean(),
        BKD_METRIC_SEUCLIDEAN => Metric::standardized(),
        BKD_METRIC_MAHALANOBIS => Metric::mahalanobis(),
        BKD_METRIC_CORRELATION => Metric::correlation(),
        BKD_METRIC_INNER_PRODUCT => Metric::inner_product(),
        other => Err(invalid("the metric", "a BKD_METRIC_ value", other))?,
    })
}
