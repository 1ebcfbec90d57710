"""What the estimators share: fitting an index, and scikit-learn's two kinds of search in it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from .. import _shapes, _within
from .._abi import LIST_NO_DISTANCES
from .._arguments import Device, one_of, real_number
from .._arrays import INT64, Array, real_array, refuse_masked_cells
from .._index import Index, Placement
from .._nearest import Nearest
from .._terms import Terms
from . import _parameters

GRAPH_MODES = ("connectivity", "distance")


class IndexEstimator(BaseEstimator):  # type: ignore[misc]
    """An estimator whose `fit` builds an index. The subclasses' constructors set these fields."""

    algorithm: str
    leaf_size: int | None
    metric: str
    p: float
    metric_params: Mapping[str, Any] | None
    n_jobs: int | None
    float_type: str | None
    device: Device

    def _keep(self, arguments: Mapping[str, Any]) -> None:
        """Stores a constructor's arguments as they came, which is what `clone` requires."""
        for name in arguments.keys() - {"self"}:
            setattr(self, name, arguments[name])

    def _table(self, X: ArrayLike, fitting: bool) -> Array:
        """The library refuses what is not finite, and unlike scikit-learn names the row."""
        refuse_masked_cells("X", X)
        given = real_array("X", X) if isinstance(X, list | tuple) else X
        checks = {"dtype": None, "ensure_all_finite": False, "ensure_min_samples": int(fitting)}
        return real_array("X", validate_data(self, given, reset=fitting, **checks))

    def _placement(self, points: int) -> Placement:
        return Placement(
            _parameters.chosen_device(self.device, self.algorithm),
            _parameters.schedule(self.algorithm),
            _parameters.top_depth(None, self.leaf_size, points),
        )

    def _check_parameters(self, points: int) -> None:
        """Refuses at `fit` what would otherwise fail at the first query."""

    def _build(self, points: Array, splitting: str = "longest") -> None:
        self._check_parameters(len(points))
        metric, norm = _parameters.metric_and_norm(self.metric, self.p, self.metric_params)
        self._index = Index.build(
            points,
            self._placement(len(points)),
            dtype=_parameters.index_type(self.float_type),
            metric=metric,
            splitting=splitting,
            workers=_parameters.workers(self.n_jobs),
        )
        self._norm = norm
        self.n_samples_fit_ = len(points)
        effective = _parameters.effective_metric(metric, norm)
        self.effective_metric_, self.effective_metric_params_ = effective

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_index")

    def _terms(self) -> Terms:
        check_is_fitted(self)
        return Terms(self._index, self._norm, _parameters.workers(self.n_jobs))

    def _searched(self) -> None:
        """Called after every search."""

    def _graph(self, offsets: Array, indices: Array, distances: Array | None) -> Any:
        """A row for each query and a column for each point. A distance of zero is stored."""
        arrays = get_config().get("sparse_interface") == "sparray"
        cells = np.ones(indices.size) if distances is None else distances.ravel()
        shape = len(offsets) - 1, self.n_samples_fit_
        graph = sparse.csr_matrix((cells, indices.ravel(), offsets), shape=shape)
        return sparse.csr_array(graph) if arrays else graph


class KNeighborsEstimator(IndexEstimator):
    n_neighbors: int

    def _check_parameters(self, points: int) -> None:
        super()._check_parameters(points)
        # A later call may ask for fewer, so too many are refused only then.
        if self.n_neighbors is not None:
            _shapes.neighbor_count(self.n_neighbors, points, most=None)

    def kneighbors(
        self,
        X: ArrayLike | None = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
    ) -> Any:
        """The distances and indices of each query's nearest points, nearest first.

        Without `X` the queries are the fitted points, and none is its own neighbour.
        """
        terms, points = self._terms(), self.n_samples_fit_
        wanted = self.n_neighbors if n_neighbors is None else n_neighbors
        search = Nearest(terms, _shapes.neighbor_count(wanted, points, points - (X is None)))
        queries = None if X is None else self._table(X, fitting=False)
        distances, indices = search.allocate(points if queries is None else len(queries))
        outputs = distances if return_distance else None, indices
        if queries is None:
            search.write_own(outputs)
        else:
            search.write(queries, outputs)
        self._searched()
        return outputs if return_distance else indices

    def kneighbors_graph(
        self, X: ArrayLike | None = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """`kneighbors` as a sparse matrix of ones, or under `mode="distance"` of distances."""
        if one_of("mode", mode, GRAPH_MODES):
            distances, indices = self.kneighbors(X, n_neighbors)
        else:
            distances, indices = None, self.kneighbors(X, n_neighbors, return_distance=False)
        offsets = np.arange(len(indices) + 1, dtype=INT64) * indices.shape[1]
        return self._graph(offsets, indices, distances)


class RadiusEstimator(IndexEstimator):
    radius: float

    def _check_parameters(self, points: int) -> None:
        super()._check_parameters(points)
        if self.radius is not None and not real_number("radius", self.radius) >= 0:
            raise ValueError(f"radius must be at least 0, got {self.radius}")

    def radius_neighbors(
        self,
        X: ArrayLike | None = None,
        radius: ArrayLike | None = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """The distances and indices of the points within the radius, as arrays of arrays.

        They are always nearest first. Without `X` the queries are the fitted points, and none is
        its own neighbour.
        """
        if sort_results and not return_distance:
            raise ValueError("return_distance must be True if sort_results is True")
        found = self._within(X, radius, return_distance)
        indices = _within.split(found.offsets, found.indices, np.asarray)
        if not return_distance:
            return indices
        return _within.split(found.offsets, found.distances, np.asarray), indices

    def radius_neighbors_graph(
        self,
        X: ArrayLike | None = None,
        radius: ArrayLike | None = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Any:
        """`radius_neighbors` as a sparse matrix of ones, or with `mode="distance"` of distances."""
        measured = bool(one_of("mode", mode, GRAPH_MODES))
        offsets, indices, distances = self._within(X, radius, measured)
        return self._graph(offsets, indices, distances if measured else None)

    def _within(
        self, X: ArrayLike | None, radius: ArrayLike | None, measured: bool
    ) -> _within.RadiusNeighbors:
        terms, listing = self._terms(), 0 if measured else LIST_NO_DISTANCES
        reach = self.radius if radius is None else radius
        if X is None:
            radii = _shapes.query_radii(reach, (self.n_samples_fit_,))
            found = _within.list_within_own(terms, radii, listing)
        else:
            queries = self._table(X, fitting=False)
            radii = _shapes.query_radii(reach, (len(queries),))
            found = _within.list_within(terms, queries, radii, listing)
        self._searched()
        return found
