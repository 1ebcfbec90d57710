"""Transformers from points to the sparse graphs that `metric="precomputed"` estimators take."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from .._input.arguments import Device, one_of
from .._input.arrays import Array
from ._estimator import GRAPH_MODES, IndexEstimator, KNeighborsEstimator, RadiusEstimator
from ._parameters import MetricLike

Fitted = TypeVar("Fitted", bound="_GraphTransformer")

# With fewer columns, a self-query is no faster than any other.
_WIDE_COLUMNS = 16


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
        return self.kneighbors_graph(X, self._width, self.mode)

    def fit_transform(self, X: ArrayLike, y: object = None) -> Any:
        """The graph of `fit(X).transform(X)`. On wide data it tests each pair of points once."""
        self.fit(X)
        is_overridden = any(
            getattr(type(self), name) is not getattr(KNeighborsTransformer, name)
            for name in ("transform", "kneighbors", "kneighbors_graph")
        )
        is_wide = self.n_features_in_ >= _WIDE_COLUMNS and self._width < self.n_samples_fit_
        if is_overridden or self._twin is not None or not is_wide:
            return self.transform(X)
        distances, indices = _with_own_rows(*self.kneighbors(None, self._width))
        offsets = np.arange(len(indices) + 1, dtype=indices.dtype) * self._width
        return self._graph(offsets, indices, distances if self.mode == "distance" else None)

    @property
    def _width(self) -> int:
        return self.n_neighbors + (self.mode == "distance")


def _with_own_rows(distances: Array, indices: Array) -> tuple[Array, Array]:
    """Puts each point among its others, after its copies in lower rows. The last drops out."""
    own = np.arange(len(indices))[:, None]
    place = ((distances == 0) & (indices < own)).sum(axis=1, keepdims=True)
    ranks = np.arange(indices.shape[1])
    for values, own_value in ((distances, 0), (indices, own)):
        np.copyto(values, np.roll(values, 1, axis=1), where=ranks > place)
        np.copyto(values, own_value, where=ranks == place)
    return distances, indices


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
