"""DBSCAN and HDBSCAN."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn import cluster
from sklearn.base import ClusterMixin
from sklearn.metrics import pairwise_distances_chunked
from sklearn.utils.validation import check_is_fitted

from .. import _reductions, _shapes
from .._input.arguments import one_of, whole_number
from .._input.arrays import INT64, Array, address, float_code, float_type
from .._input.table import Table
from .._input.units import Unit
from .._native import abi, codes
from .._native.abi import library
from .._native.calls import check, defaults
from . import _parameters
from ._estimator import IndexEstimator
from ._hand_over import has_undefined_rows
from ._parameters import MetricLike

# scikit-learn's labels for a row with infinity, and for one with a missing value.
_INFINITE, _MISSING = -2, -3


class DBSCAN(ClusterMixin, IndexEstimator):  # type: ignore[misc]
    """scikit-learn's DBSCAN, in memory linear in the points.

    `boxsize` is as for `KDTree`. The parameters after `min_samples` are those of
    `NearestNeighbors`, and a `p` of None means 2.
    """

    eps: float
    min_samples: int
    boxsize: ArrayLike | None
    device = "cpu"
    _twin_class = cluster.DBSCAN

    def __init__(
        self,
        eps: float = 0.5,
        *,
        min_samples: int = 5,
        metric: MetricLike = "euclidean",
        metric_params: Mapping[str, Any] | None = None,
        algorithm: str = "auto",
        leaf_size: int | None = None,
        p: float | None = None,
        n_jobs: int | None = None,
        boxsize: ArrayLike | None = None,
        float_type: str | None = None,
    ) -> None:
        self._store_parameters(locals())

    def fit(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> "DBSCAN":
        """Sets `labels_`, `core_sample_indices_` and `components_`."""
        with self._restored_on_failure():
            points = self._table(X, fitting=True)
            eps = _parameters.positive_length("eps", self.eps, points.units.length)
            weights = _parameters.sample_weights(sample_weight, len(points))
            if not self._build_index(points, boxsize=self.boxsize):
                self._fit_twin(points, sample_weight=weights)
                return self
            params = self._search_parameters()
            self.labels_, is_core = _reductions.dbscan(params, eps, self.min_samples, weights)
            core = self.core_sample_indices_ = np.flatnonzero(is_core)
            if sparse.issparse(points.values):
                self.components_ = points.values[core]
            else:
                self.components_ = points.read_all(self._index.dtype).take(core, axis=0)
        return self

    def fit_predict(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Array:
        """Each point's cluster, or -1 for noise."""
        return self.fit(X, sample_weight=sample_weight).labels_


class HDBSCAN(ClusterMixin, IndexEstimator):  # type: ignore[misc]
    """scikit-learn's HDBSCAN, from an exact spanning tree.

    Clusters are numbered in the order of their lowest rows. An `alpha` other than 1 is left
    to scikit-learn. `X` is never changed, whatever `copy` says.
    `boxsize` is as for `KDTree`. `metric`, `metric_params`,
    `algorithm`, `leaf_size`, `n_jobs` and `float_type` are those of `NearestNeighbors`.
    """

    min_cluster_size: int
    min_samples: int | None
    cluster_selection_epsilon: float
    max_cluster_size: int | None
    alpha: float
    cluster_selection_method: str
    allow_single_cluster: bool
    store_centers: str | None
    boxsize: ArrayLike | None
    p = 2
    device = "cpu"
    _twin_class = cluster.HDBSCAN

    def __init__(
        self,
        min_cluster_size: int = 5,
        min_samples: int | None = None,
        cluster_selection_epsilon: float = 0.0,
        max_cluster_size: int | None = None,
        metric: MetricLike = "euclidean",
        metric_params: Mapping[str, Any] | None = None,
        alpha: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int | None = None,
        n_jobs: int | None = None,
        cluster_selection_method: str = "eom",
        allow_single_cluster: bool = False,
        store_centers: str | None = None,
        copy: bool = True,
        *,
        boxsize: ArrayLike | None = None,
        float_type: str | None = None,
    ) -> None:
        self._store_parameters(locals())

    def fit(self, X: ArrayLike, y: object = None) -> "HDBSCAN":
        """Sets `labels_` and `probabilities_`.

        Noise gets the label -1, a row with infinity -2, and a row with a missing value -3.
        """
        wanted = self.min_cluster_size if self.min_samples is None else self.min_samples
        min_samples = whole_number("min_samples", wanted, 1)
        with self._restored_on_failure():
            table = self._table(X, fitting=True)
            options = self._options(table.units.length)
            metric = _parameters.library_metric(self.metric, self.p, self.metric_params)
            if self.alpha != 1 or metric is None or table.shape[1] > codes.MAX_COLUMNS:
                self._fit_twin(table)
                return self
            named = _parameters.index_type(self.float_type, metric.name)
            dtype = named or float_type(None, table.dtype)
            points = table.read_all(dtype, masked_as_nan=True)
            self._unusable = _unusable_rows(points)
            usable = len(points) - len(self._unusable[0])
            if usable < max(min_samples, 2):
                needed = f"2 or more finite rows, and at least min_samples = {min_samples}"
                raise ValueError(f"HDBSCAN needs {needed}: got n_samples={usable}")
            invalid = "skip" if usable < len(points) else "raise"
            # Skipping would also drop the rows to which only scikit-learn gives a distance.
            is_undefined = invalid == "skip" and has_undefined_rows(metric.name, Table("X", points))
            if is_undefined or not self._build_index(table, boxsize=self.boxsize, invalid=invalid):
                self._fit_twin(table)
                return self
            self._spanning_tree = _reductions.spanning_tree(self._search_parameters(), min_samples)
            self.labels_, self.probabilities_ = _select(*self._spanning_tree, options, len(points))
            self.labels_[self._unusable[0]] = self._unusable[1]
            self.probabilities_[self.labels_ == _MISSING] = np.nan
            self._store_centers(points)
        return self

    def dbscan_clustering(self, cut_distance: float, min_cluster_size: int = 5) -> Array:
        """The groups that mutual reachabilities below `cut_distance` connect; small ones get -1."""
        check_is_fitted(self)
        cut = _shapes.one_length("cut_distance", cut_distance, self._units.length)
        if self._twin is not None:
            return np.asarray(self._twin.dbscan_clustering(cut, min_cluster_size))
        (edges, lengths), points = self._spanning_tree, len(self.labels_)
        ends = edges[lengths < np.float64(cut)].T
        graph = sparse.coo_matrix((np.ones(ends.shape[1], bool), tuple(ends)), (points, points))
        groups = connected_components(graph, directed=False)[1]
        is_large = np.bincount(groups) >= whole_number("min_cluster_size", min_cluster_size, 1)
        is_large[groups[self._unusable[0]]] = False
        labels: Array = np.where(is_large, is_large.cumsum() - 1, -1)[groups]
        labels[self._unusable[0]] = self._unusable[1]
        return labels

    def _options(self, unit: Unit) -> abi.HdbscanOptions:
        if self.store_centers is not None:
            one_of("store_centers", self.store_centers, ("centroid", "medoid", "both"))
            if self.boxsize is not None:
                raise ValueError("store_centers must be None in a periodic box")
        options = defaults(abi.HdbscanOptions, library.bkd_hdbscan_options_init)
        options.min_cluster_size = whole_number("min_cluster_size", self.min_cluster_size, 2)
        most = sys.maxsize if self.max_cluster_size is None else self.max_cluster_size
        options.max_cluster_size = whole_number("max_cluster_size", most, 1)
        options.epsilon = _parameters.non_negative(
            "cluster_selection_epsilon", self.cluster_selection_epsilon, unit
        )
        method = self.cluster_selection_method
        options.selection = one_of("cluster_selection_method", method, codes.SELECTIONS)
        options.allow_single_cluster = bool(self.allow_single_cluster)
        return options

    def _store_centers(self, points: Array) -> None:
        """Both kinds of centre weight the points by their probabilities."""
        if self.store_centers is None:
            return
        order = np.argsort(self.labels_, kind="stable")
        starts = np.searchsorted(self.labels_[order], np.arange(self.labels_.max() + 1))
        clusters = [
            (points[rows], self.probabilities_[rows]) for rows in np.split(order, starts)[1:]
        ]
        shape = len(clusters), points.shape[1]
        if self.store_centers != "medoid":
            centroids = [np.average(own, axis=0, weights=shares) for own, shares in clusters]
            self.centroids_ = np.array(centroids, np.float64).reshape(shape)
        if self.store_centers != "centroid":
            params = self._pairwise_parameters(points)
            medoids = [self._medoid(own, shares, params) for own, shares in clusters]
            self.medoids_ = np.array(medoids, np.float64).reshape(shape)

    def _pairwise_parameters(self, points: Array) -> dict[str, Any]:
        """The metric's parameters in full, or else each cluster would get variances of its own."""
        params = self.effective_metric_params_
        finite = np.delete(points, self._unusable[0], axis=0)
        if self.effective_metric_ == "seuclidean" and not params:
            return {"V": finite.var(axis=0, ddof=1, dtype=np.float64)}
        if self.effective_metric_ == "mahalanobis" and "VI" not in params:
            covariance = params["V"] if params else np.cov(finite.T)
            return {"VI": np.linalg.inv(np.atleast_2d(covariance))}
        return params

    def _medoid(self, points: Array, shares: Array, params: dict[str, Any]) -> Any:
        totals = pairwise_distances_chunked(
            points,
            reduce_func=lambda distances, _: distances @ shares,
            metric=self.effective_metric_,
            **params,
        )
        return points[np.concatenate(list(totals)).argmin()]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _unusable_rows(points: Array) -> tuple[Array, Array]:
    """The rows that are not finite, and their labels."""
    rows = np.unique(np.flatnonzero(~np.isfinite(points)) // points.shape[1])
    return rows, np.where(np.isnan(points[rows]).any(axis=1), _MISSING, _INFINITE)


def _select(
    edges: Array, lengths: Array, options: abi.HdbscanOptions, points: int
) -> tuple[Array, Array]:
    labels, probabilities = np.empty(points, INT64), np.empty(points)
    tree = address(edges), address(lengths), float_code(lengths.dtype), len(edges)
    check(library.bkd_hdbscan(*tree, options, address(labels), address(probabilities), points))
    return labels, probabilities
