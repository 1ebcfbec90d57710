//! The metrics by name.

/// The family of a [`Metric`](super::Metric). The numbers are those of the C interface and of files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum MetricKind {
    /// A p-norm, with or without weights.
    #[default]
    Minkowski = 0,
    /// [`Metric::cosine`](super::Metric::cosine).
    Cosine = 1,
    /// [`Metric::haversine`](super::Metric::haversine).
    Haversine = 2,
    /// The 1-norm, without weights.
    Manhattan = 3,
    /// The maximum norm, without weights.
    Chebyshev = 4,
    /// [`Metric::squared_euclidean`](super::Metric::squared_euclidean).
    SquaredEuclidean = 5,
    /// [`Metric::standardized`](super::Metric::standardized).
    Standardized = 6,
    /// [`Metric::mahalanobis`](super::Metric::mahalanobis).
    Mahalanobis = 7,
    /// [`Metric::correlation`](super::Metric::correlation).
    Correlation = 8,
    /// [`Metric::inner_product`](super::Metric::inner_product).
    InnerProduct = 9,
}
