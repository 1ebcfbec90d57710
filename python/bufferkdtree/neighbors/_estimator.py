"""What the estimators share: fitting an index, and scikit-learn's two kinds of search in it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar, cast

import joblib
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.neighbors import BallTree, KDTree, NearestNeighbors
from sklearn.neighbors._base import KNeighborsMixin, RadiusNeighborsMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from .. import _shapes, _within
from .._index import Index, Placement
from .._input.arguments import Device, one_of
from .._input.arrays import FLOAT64, INT64, Array, FloatType
from .._input.columns import Columns, has_fields, is_frame
from .._input.containers import refuse_other_types, unwrap
from .._input.metrics import given_parameters
from .._input.table import Table, table_of
from .._input.units import Units
from .._native.abi import LIST_NO_DISTANCES
from .._native.codes import MAX_COLUMNS
from .._native.warnings import warn
from .._nearest import NearestSearch
from .._search import SearchParameters
from .._within import Radii, RadiusNeighbors
from . import _hand_over, _parameters, _trees

_FLOAT64_HINT = 'float_type="double"'
GRAPH_MODES = ("connectivity", "distance")
# A neighbour's index, distance, weight and target, and NumPy's temporaries.
BYTES_PER_NEIGHBOR = 64
# What `fit` takes in place of points.
_FITTED = KNeighborsMixin, RadiusNeighborsMixin, KDTree, BallTree, _trees.KDTree


class IndexEstimator(BaseEstimator):  # type: ignore[misc]
    """An estimator whose `fit` builds an index. The subclasses' constructors set these fields.

    Where the library cannot search, `fit` sets `_twin` to a fitted estimator of scikit-learn's, in
    place of `_index`. Existing pickles hold `_index` and `_norm`, so those names must stay.
    """

    algorithm: str
    leaf_size: int | None
    metric: Any
    p: float | None
    metric_params: Mapping[str, Any] | None
    n_jobs: int | None
    float_type: str | None
    device: Device
    _twin: Any = None
    # The class of that estimator.
    _twin_class: ClassVar[type[BaseEstimator]] = NearestNeighbors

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
        if fitting and isinstance(X, _FITTED):
            X = self._points_of(X)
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
        units = Units.of_points(given, self.metric) if fitting else self._units
        table = table_of("X", values, given, units)
        table.float64_hint = _FLOAT64_HINT
        if is_frame(X) and isinstance(values, Columns):
            # Unlike NumPy, scikit-learn keeps float32 for float32 columns beside boolean ones.
            table.dtype = checked.dtype
        return table

    def _points_of(self, fitted: Any) -> Any:
        """Those of a fitted estimator, or of a tree."""
        if not isinstance(fitted, BaseEstimator):
            return np.asarray(fitted.data)
        check_is_fitted(fitted)
        if isinstance(fitted, IndexEstimator) and fitted._twin is None:
            name, weights = fitted._index.metric, fitted.effective_metric_params_.get("w", 1)
            ours, theirs = (joblib.hash((one.metric, one.metric_params)) for one in (self, fitted))
            if ours != theirs and (name in ("cosine", "correlation") or not np.all(weights)):
                raise ValueError(f"X was fitted under {name}, which loses part of each point")
        return fitted._fit_X

    def _placement(self, points: int) -> Placement:
        return Placement(
            _parameters.chosen_device(self.device, self.algorithm),
            _parameters.schedule(self.algorithm),
            _parameters.top_depth(None, self.leaf_size, points),
        )

    def _check_parameters(self, points: Table) -> None:
        """Refuses at `fit` what would otherwise fail at the first query."""

    def _build(self, points: Table, splitting: str = "longest", **settings: Any) -> None:
        """Builds the index, or else fits the twin."""
        if not self._build_index(points, splitting, **settings):
            self._fit_twin(points)

    def _build_index(self, points: Table, splitting: str = "longest", **settings: Any) -> bool:
        """Returns whether the library takes the case. `settings` are for `Index.build`."""
        self._check_parameters(points)
        placement = self._placement(len(points))
        metric = _parameters.library_metric(self.metric, self.p, self.metric_params)
        if metric is None or points.shape[1] > MAX_COLUMNS:
            return False
        try:
            self._index = Index.build(
                points,
                placement,
                dtype=_parameters.index_type(self.float_type, metric.name),
                metric=metric.name,
                metric_params=metric.params,
                splitting=splitting,
                workers=_parameters.workers(self.n_jobs),
                **settings,
            )
        except ValueError:
            if _hand_over.explains_refusal(metric, points):
                return False
            raise
        if "p" in given_parameters(self.metric_params) and vars(self).get("p") is not None:
            ignored = "The corresponding parameter from __init__ is ignored."
            warn(f"Parameter p is found in metric_params. {ignored}", SyntaxWarning)
        self.__dict__.pop("_twin", None)
        self._norm = metric.norm
        self.n_samples_fit_ = len(points)
        self.effective_metric_, self.effective_metric_params_ = metric.effective()
        return True

    def _fit_twin(self, points: Table, **arguments: Any) -> None:
        """Takes over the results of its `fit`, which gets the `arguments`."""
        lengths = {
            name: _shapes.one_length(name, value, points.units.length)
            for name in ("radius", "eps", "bandwidth", "cluster_selection_epsilon")
            if hasattr(value := getattr(self, name, None), "unit")
        }
        twin = _hand_over.twin(self, self._twin_class, **lengths)
        twin.fit(self._plain(points), **arguments)
        self.__dict__.pop("_index", None)
        results = {name: value for name, value in vars(twin).items() if name.endswith("_")}
        self.__dict__.update(results, _twin=twin, _twin_units=points.units)
        self.n_samples_fit_ = len(points)

    def _plain(self, table: Table) -> Any:
        return _hand_over.plain(table, _parameters.index_type(self.float_type, self.metric))

    def _twin_for(self, queries: Table | None) -> Any:
        """After a search has failed, an estimator that takes these queries, or else None."""
        if queries is None or not _hand_over.has_undefined_rows(self._index.metric, queries):
            return None
        return NearestNeighbors(metric=self._index.metric, algorithm="brute").fit(self._fit_X)

    @property
    def engine_(self) -> str:
        """Which library searches: "bufferkdtree", or "scikit-learn" for what this one cannot."""
        check_is_fitted(self)
        return "bufferkdtree" if self._twin is None else "scikit-learn"

    @property
    def _units(self) -> Units:
        check_is_fitted(self)
        return self._index.units if self._twin is None else cast(Units, self._twin_units)

    @property
    def _distance_type(self) -> FloatType:
        return self._index.dtype if self._twin is None else FLOAT64

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_index") or self._twin is not None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.input_tags.allow_nan = self.metric == "nan_euclidean"
        return tags

    def __sizeof__(self) -> int:
        """Includes the index, so that Dask can plan transfers and spills."""
        return object.__sizeof__(self) + (self._index.saved_bytes if hasattr(self, "_index") else 0)

    @property
    def _fit_X(self) -> Any:
        """The fitted points, under the name by which scikit-learn's graph functions read them."""
        check_is_fitted(self)
        return self._index.copy_points() if self._twin is None else self._twin._fit_X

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
        k = self._neighbor_count(n_neighbors, self_query=X is None)
        queries = None if X is None else self._table(X, fitting=False)
        distances, indices = self._find(k, queries, return_distance)
        return (distances, indices) if return_distance else indices

    def _neighbor_count(self, n_neighbors: int | None, self_query: bool) -> int:
        check_is_fitted(self)
        wanted = self.n_neighbors if n_neighbors is None else n_neighbors
        points = self.n_samples_fit_
        return _shapes.neighbor_count(wanted, points, points - self_query, "n_neighbors")

    def _batches(self, queries: Table, k: int) -> Iterator[slice]:
        """Rows whose neighbours fit in memory. scikit-learn divides its work by itself."""
        if self._twin is not None:
            return iter([slice(0, len(queries))])
        return queries.slices(queries.batch_rows(k * BYTES_PER_NEIGHBOR))

    def _find(
        self, k: int, queries: Table | None, return_distance: bool
    ) -> tuple[Array | None, Array]:
        if (twin := self._twin) is None:
            try:
                return self._find_in_index(k, queries, return_distance)
            except ValueError:
                if (twin := self._twin_for(queries)) is None:
                    raise
        found = twin.kneighbors(
            None if queries is None else self._plain(queries), k, return_distance
        )
        return found if return_distance else (None, found)

    def _find_in_index(
        self, k: int, queries: Table | None, return_distance: bool
    ) -> tuple[Array | None, Array]:
        search = NearestSearch(self._search_parameters(), k)
        shape = self.n_samples_fit_ if queries is None else len(queries), k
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
    ) -> RadiusNeighbors:
        unit = self._units.length
        queries = None if X is None else self._table(X, fitting=False)
        shape = (self.n_samples_fit_ if queries is None else len(queries),)
        radii = _shapes.query_radii(
            "radius", self.radius if radius is None else radius, shape, unit
        )
        if (twin := self._twin) is None:
            try:
                return self._within_index(queries, radii, with_distances)
            except ValueError:
                if (twin := self._twin_for(queries)) is None:
                    raise
        return _hand_over.within(twin, None if queries is None else self._plain(queries), radii)

    def _within_index(
        self, queries: Table | None, radii: Radii, with_distances: bool
    ) -> RadiusNeighbors:
        params, listing = self._search_parameters(), 0 if with_distances else LIST_NO_DISTANCES
        if queries is None:
            found = _within.list_within_self(params, radii, listing)
        else:
            found = _within.list_within(params, queries, radii, listing)
        self._after_search()
        return found
