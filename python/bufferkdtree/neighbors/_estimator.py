"""What the estimators share: fitting an index, and scikit-learn's two kinds of search in it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.neighbors._base import KNeighborsMixin, RadiusNeighborsMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from .. import _shapes, _within
from .._index import Index, Placement
from .._input.arguments import Device, one_of
from .._input.arrays import INT64, Array
from .._input.columns import Columns, has_fields, is_frame
from .._input.containers import refuse_other_types, unwrap
from .._input.table import Table, table_of
from .._input.units import Units
from .._native.abi import LIST_NO_DISTANCES
from .._nearest import NearestSearch
from .._search import SearchParameters
from . import _parameters

_FLOAT64_HINT = 'float_type="double"'
GRAPH_MODES = ("connectivity", "distance")
# A neighbour's index, distance, weight and target, and NumPy's temporaries.
BYTES_PER_NEIGHBOR = 64


class IndexEstimator(BaseEstimator):  # type: ignore[misc]
    """An estimator whose `fit` builds an index. The subclasses' constructors set these fields.

    Existing pickles hold `_index` and `_norm`, so those names must stay.
    """

    algorithm: str
    leaf_size: int | None
    metric: str
    p: float | None
    metric_params: Mapping[str, Any] | None
    n_jobs: int | None
    float_type: str | None
    device: Device

    def _store_parameters(self, arguments: Mapping[str, Any]) -> None:
        """Stores a constructor's arguments as they came, which is what `clone` requires."""
        for name in arguments.keys() - {"self"}:
            setattr(self, name, arguments[name])

    @contextmanager
    def _restored_on_failure(self) -> Iterator[None]:
        """Wraps a fit, so that a model that was fitted before still works if it fails."""
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _table(self, X: Any, fitting: bool) -> Table:
        """Checks the shape and the column names. The library checks the values, and names rows."""
        checks = {
            "accept_sparse": "csr",
            "dtype": None,
            "ensure_all_finite": False,
            "ensure_min_samples": int(fitting),
            "estimator": self,
            "input_name": "X",
        }
        given = None
        if sparse.issparse(X):
            values = checked = check_array(X, **checks)
        else:
            values, given = unwrap("X", X)
            if isinstance(X, list | tuple):
                refuse_other_types("X", values)
            if not isinstance(values, Columns):
                sample = np.asarray(values)
            elif is_frame(X):
                sample = X.iloc[:1]  # scikit-learn would convert a whole one at once
            else:
                sample = np.broadcast_to(0.0, values.shape)
            checked = check_array(sample, **checks)
        validate_data(self, checked if has_fields(X) else X, reset=fitting, skip_check_array=True)
        units = Units.of_points(given, self.metric) if fitting else self._index.units
        table = table_of("X", values, given, units)
        table.float64_hint = _FLOAT64_HINT
        if is_frame(X) and isinstance(values, Columns):
            # Unlike NumPy, scikit-learn keeps float32 for float32 columns beside boolean ones.
            table.dtype = checked.dtype
        return table

    def _placement(self, points: int) -> Placement:
        return Placement(
            _parameters.chosen_device(self.device, self.algorithm),
            _parameters.schedule(self.algorithm),
            _parameters.top_depth(None, self.leaf_size, points),
        )

    def _check_parameters(self, points: Table) -> None:
        """Refuses at `fit` what would otherwise fail at the first query."""

    def _build(self, points: Table, splitting: str = "longest", **settings: Any) -> None:
        """`settings` are more arguments of `Index.build`."""
        self._check_parameters(points)
        metric, norm = _parameters.metric_and_norm(self.metric, self.p, self.metric_params)
        self._index = Index.build(
            points,
            self._placement(len(points)),
            dtype=_parameters.index_type(self.float_type, metric),
            metric=metric,
            splitting=splitting,
            workers=_parameters.workers(self.n_jobs),
            **settings,
        )
        self._norm = norm
        self.n_samples_fit_ = len(points)
        effective = _parameters.effective_metric(metric, norm)
        self.effective_metric_, self.effective_metric_params_ = effective

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_index")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sizeof__(self) -> int:
        """Includes the index, so that Dask can plan transfers and spills."""
        return object.__sizeof__(self) + (self._index.saved_bytes if hasattr(self, "_index") else 0)

    @property
    def _fit_X(self) -> Array:
        """The fitted points, under the name by which scikit-learn's graph functions read them."""
        check_is_fitted(self)
        return self._index.copy_points()

    def _search_parameters(self) -> SearchParameters:
        check_is_fitted(self)
        workers = _parameters.workers(self.n_jobs)
        return SearchParameters(self._index, self._norm, workers, float64_hint=_FLOAT64_HINT)

    def _after_search(self) -> None:
        """Called after every search."""

    def _graph(self, offsets: Array, indices: Array, distances: Array | None) -> Any:
        """A row for each query and a column for each point. A distance of zero is stored."""
        arrays = get_config().get("sparse_interface") == "sparray"
        values = np.ones(indices.size) if distances is None else distances.ravel()
        shape = len(offsets) - 1, self.n_samples_fit_
        graph = sparse.csr_matrix((values, indices.ravel(), offsets), shape=shape)
        return sparse.csr_array(graph) if arrays else graph


# scikit-learn's graph functions accept an estimator only if it inherits from their mixins.
class KNeighborsEstimator(KNeighborsMixin, IndexEstimator):  # type: ignore[misc]
    n_neighbors: int

    def _check_parameters(self, points: Table) -> None:
        super()._check_parameters(points)
        # More neighbours than points are refused only by a search, which may ask for fewer.
        if self.n_neighbors is not None:
            _shapes.neighbor_count(self.n_neighbors, len(points), None, "n_neighbors")

    def kneighbors(
        self,
        X: ArrayLike | None = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
    ) -> Any:
        """The distances and indices of each query's nearest points, nearest first.

        Without `X` the queries are the fitted points, and none is its own neighbour.
        """
        search = self._nearest_search(n_neighbors, self_query=X is None)
        queries = None if X is None else self._table(X, fitting=False)
        distances, indices = self._find(search, queries, return_distance)
        return (distances, indices) if return_distance else indices

    def _nearest_search(self, n_neighbors: int | None, self_query: bool) -> NearestSearch:
        params, points = self._search_parameters(), self.n_samples_fit_
        wanted = self.n_neighbors if n_neighbors is None else n_neighbors
        k = _shapes.neighbor_count(wanted, points, points - self_query, "n_neighbors")
        return NearestSearch(params, k)

    def _find(
        self, search: NearestSearch, queries: Table | None, return_distance: bool
    ) -> tuple[Array | None, Array]:
        shape = self.n_samples_fit_ if queries is None else len(queries), search.k
        distances = np.empty(shape, self._index.dtype) if return_distance else None
        outputs = distances, np.empty(shape, INT64)
        if queries is None:
            search.write_self(outputs)
        else:
            search.write(queries, outputs)
        self._after_search()
        return outputs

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


class RadiusEstimator(RadiusNeighborsMixin, IndexEstimator):  # type: ignore[misc]
    radius: float

    def _check_parameters(self, points: Table) -> None:
        super()._check_parameters(points)
        if self.radius is not None:
            _parameters.non_negative("radius", self.radius, points.units.length)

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
        with_distances = bool(one_of("mode", mode, GRAPH_MODES))
        offsets, indices, distances = self._within(X, radius, with_distances)
        return self._graph(offsets, indices, distances if with_distances else None)

    def _within(
        self, X: ArrayLike | None, radius: ArrayLike | None, with_distances: bool
    ) -> _within.RadiusNeighbors:
        params, listing = self._search_parameters(), 0 if with_distances else LIST_NO_DISTANCES
        r = self.radius if radius is None else radius
        unit = self._index.units.length
        if X is None:
            radii = _shapes.query_radii("radius", r, (self.n_samples_fit_,), unit)
            found = _within.list_within_self(params, radii, listing)
        else:
            queries = self._table(X, fitting=False)
            radii = _shapes.query_radii("radius", r, (len(queries),), unit)
            found = _within.list_within(params, queries, radii, listing)
        self._after_search()
        return found
