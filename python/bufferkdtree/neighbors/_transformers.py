"""Transformers from points to the sparse graphs that `metric="precomputed"` estimators take."""

from collections.abc import Mapping
from typing import Any, TypeVar

from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from .._input.arguments import Device, one_of
from ._estimator import GRAPH_MODES, IndexEstimator, KNeighborsEstimator, RadiusEstimator
from ._parameters import MetricLike

Fitted = TypeVar("Fitted", bound="_GraphTransformer")


class _GraphTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, IndexEstimator):  # type: ignore[misc]
    mode: str

    def fit(self: Fitted, X: ArrayLike, y: object = None) -> Fitted:
        """Builds an index over a copy of `X`. `y` is there for pipelines."""
        one_of("mode", self.mode, GRAPH_MODES)
        with self._restored_on_failure():
            self._build(self._table(X, fitting=True))
        self._n_features_out = self.n_samples_fit_
        return self


class KNeighborsTransformer(_GraphTransformer, KNeighborsEstimator):
    """The graph of each query's nearest points, for TSNE or Isomap.

    `mode` is "distance" or "connectivity". The other parameters are those of `NearestNeighbors`.
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        algorithm: str = "auto",
        leaf_size: int | None = None,
        metric: MetricLike = "minkowski",
        p: float = 2,
        metric_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
        float_type: str | None = None,
        device: Device = "auto",
    ) -> None:
        self._store_parameters(locals())

    def transform(self, X: ArrayLike) -> Any:
        """A distance graph has one neighbour more, since a fitted point finds itself."""
        return self.kneighbors_graph(X, self.n_neighbors + (self.mode == "distance"), self.mode)


class RadiusNeighborsTransformer(_GraphTransformer, RadiusEstimator):
    """The graph of the points within a radius of each query, for DBSCAN.

    `mode` is "distance" or "connectivity". The other parameters are those of `NearestNeighbors`.
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int | None = None,
        metric: MetricLike = "minkowski",
        p: float = 2,
        metric_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
        float_type: str | None = None,
        device: Device = "auto",
    ) -> None:
        self._store_parameters(locals())

    def transform(self, X: ArrayLike) -> Any:
        """Each row holds its neighbours nearest first."""
        return self.radius_neighbors_graph(X, mode=self.mode)
