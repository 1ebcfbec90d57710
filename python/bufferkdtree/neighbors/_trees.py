"""scikit-learn's `KDTree` and `BallTree`, over the same index as everything else."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn import neighbors

from .. import _pairs, _shapes, _within
from .._index import Index, Placement
from .._input.arguments import whole_number
from .._input.arrays import FLOAT64, Array
from .._input.containers import doubles
from .._input.table import Table, point_table
from .._native.codes import LIST_ROWS_ONLY
from .._nearest import NearestSearch
from .._search import SearchParameters
from . import _hand_over, _kernels, _parameters


class KDTree:
    """A float64 index with the methods of `sklearn.neighbors.KDTree`.

    Distances always ascend. `leaf_size`, `dualtree` and `breadth_first` have no effect.
    `sample_weight` is for `kernel_density`, and further keywords are the metric's parameters. For a
    metric that the library lacks, the constructor returns scikit-learn's own tree.
    """

    valid_metrics: ClassVar[list[str]] = list(_parameters.METRICS)
    _twin_class: ClassVar[Any] = neighbors.KDTree

    def __new__(
        cls,
        X: Any = None,
        leaf_size: int = 40,
        metric: Any = "minkowski",
        sample_weight: ArrayLike | None = None,
        *_: Any,
        **kwargs: Any,
    ) -> Any:
        # A subclass may give these arguments another meaning.
        if cls not in (KDTree, BallTree) or _parameters.library_metric(metric, 2, kwargs):
            return super().__new__(cls)
        points = _hand_over.plain(point_table(X, metric, "X"))
        return cls._twin_class(points, leaf_size, metric, sample_weight, **kwargs)

    def __init__(
        self,
        X: ArrayLike,
        leaf_size: int = 40,
        metric: str = "minkowski",
        sample_weight: ArrayLike | None = None,
        **kwargs: Any,
    ) -> None:
        whole_number("leaf_size", leaf_size, 1)
        if (known := _parameters.library_metric(metric, 2, kwargs)) is None:
            raise ValueError(f"metric must be one of {self.valid_metrics}, got {metric!r}")
        points, self._norm = point_table(X, known.name), known.norm
        if not len(points):
            raise ValueError(f"X must hold at least one point, got shape {points.shape}")
        weights = _parameters.sample_weights(sample_weight, len(points), signed=False)
        self.sample_weight = weights
        self.sum_weight = float(len(points) if weights is None else weights.sum())
        self._index = Index.build(
            points, Placement(), dtype=FLOAT64, metric=known.name, metric_params=known.params
        )

    @property
    def data(self) -> Array:
        """A copy of the points."""
        return self._index.copy_points()

    def _search(self, X: ArrayLike) -> tuple[SearchParameters, Table, _shapes.Shape]:
        queries, shape = _shapes.query_table(self._index, X)
        if not shape:
            raise ValueError("X must have a row for each query: use X.reshape(1, -1) for one")
        return SearchParameters(self._index, self._norm), queries, shape

    def query(
        self,
        X: ArrayLike,
        k: int = 1,
        return_distance: bool = True,
        dualtree: bool = False,
        breadth_first: bool = False,
        sort_results: bool = True,
    ) -> Any:
        """The distances and indices of each query's k nearest points, or the indices alone."""
        params, queries, shape = self._search(X)
        k = _shapes.neighbor_count(k, self._index.points, self._index.points)
        distances, indices = (a.reshape(*shape, k) for a in NearestSearch(params, k).find(queries))
        return (distances, indices) if return_distance else indices

    def query_radius(
        self,
        X: ArrayLike,
        r: ArrayLike,
        return_distance: bool = False,
        count_only: bool = False,
        sort_results: bool = False,
    ) -> Any:
        """An array of rows for each query; or (rows, distances), in that order; or their number."""
        if count_only and return_distance:
            raise ValueError("count_only and return_distance cannot both be true")
        if sort_results and not return_distance:
            raise ValueError("return_distance must be True if sort_results is True")
        params, queries, shape = self._search(X)
        radii = _shapes.query_radii("r", r, shape, self._index.units.length)
        if count_only:
            return _within.count_within(params, queries, radii).reshape(shape)
        found = _within.list_within(
            params, queries, radii, 0 if return_distance else LIST_ROWS_ONLY
        )
        indices = _within.split(found.offsets, found.indices, np.asarray).reshape(shape)
        if not return_distance:
            return indices
        return indices, _within.split(found.offsets, found.distances, np.asarray).reshape(shape)

    def kernel_density(
        self,
        X: ArrayLike,
        h: float,
        kernel: str = "gaussian",
        atol: float = 0,
        rtol: float = 1e-8,
        breadth_first: bool = True,
        return_log: bool = False,
    ) -> Array:
        """Each query's sum of normalised kernels of bandwidth `h`, within `atol + rtol * sum`."""
        params, queries, shape = self._search(X)
        h = _parameters.positive_length("h", h, self._index.units.length)
        logs = _kernels.log_density(params, queries, kernel, h, (rtol, atol), self.sample_weight)
        return (logs if return_log else np.exp(logs)).reshape(shape)

    def two_point_correlation(self, X: ArrayLike, r: ArrayLike, dualtree: bool = False) -> Array:
        """For each `r`, the number of pairs of a query and a point at most that far apart."""
        params, queries, _ = self._search(X)
        source = Index.build(queries, Placement(), dtype=FLOAT64, like=self._index)
        radii = np.atleast_1d(doubles("r", r, self._index.units.length))
        return np.asarray(_pairs.count_by_radius(params, source, radii, (None, None), True))


class BallTree(KDTree):
    """`KDTree` under scikit-learn's other name. Both take every metric, haversine included."""

    valid_metrics: ClassVar[list[str]] = sorted(
        {*KDTree.valid_metrics, *neighbors.BallTree.valid_metrics}
    )
    _twin_class = neighbors.BallTree
