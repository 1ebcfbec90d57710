"""`KDTree`: SciPy's class over the library."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _pairs, _planning, _shapes, _within
from ._analysis import AnalysisMethods
from ._attributes import cached, overridable
from ._index import FilePath, Index, Placement
from ._input.arguments import Device, device_text, one_of, whole_number
from ._input.arrays import Array, FloatType
from ._input.metrics import MetricParams
from ._input.small import small_matrix
from ._input.units import Unit
from ._native.abi import LIST_BY_ROW, LIST_PAIRS_ONCE
from ._native.codes import LIST_ROWS_ONLY
from ._nearest import NearestSearch, Outputs, find_nearest
from ._pairing import in_one_space
from ._planning import CostSettings, Plan
from ._search import SearchParameters, as_table
from ._stats import Stats
from ._within import RadiusNeighbors

Invalid = Literal["raise", "pad"]

LEAFSIZE = 10
# Cached attributes, which a pickle leaves out.
_CACHED = ("data", "_box", "_last_parameters")


class KDTree(AnalysisMethods):
    """An exact nearest-neighbour index over a copy of `data`, which has one point a row.

    It has the methods of `scipy.spatial.KDTree`. Of equally distant points the lowest rows win, and
    no device or thread count changes an answer. Any number of threads may query one tree at once.

    Parameters
    ----------
    data
        With astropy's units, the tree keeps the first column's. Other quantities are converted to
        it, and plain numbers and results are in it.
    leafsize, compact_nodes, copy_data, balanced_tree
        Accepted for SciPy's callers, like every method's `eps`. The library tunes itself.
    boxsize
        The side of a periodic box, or one for each column; 0 or less leaves a column open.
        Searches find a point's nearest image only. `neighbor_list` finds all, in any cell.
    device
        "auto", "cpu", "gpu", "opencl:P:D", or a list of OpenCL devices that share each batch.
    dtype
        float32 or float64. By default float32 points stay float32 and all others become float64.
        So do all under a metric that transforms rows. Only if it is named are queries rounded to
        it, like the points.
    metric, metric_params
        As in SciPy's `cdist`: "minkowski" with `p` and `w`, "euclidean", "manhattan" or
        "cityblock", "chebyshev", "sqeuclidean", "seuclidean" with `V`, "mahalanobis" with `VI` or
        the covariance `V`, "cosine" or "correlation". `V` defaults to that of the points. Also
        "haversine" for (latitude, longitude) in radians, and "inner_product", whose distance is the
        negated product and which serves only `query` and `query_self`.
    invalid
        "raise" refuses a row that is missing a value or lies outside the metric's domain. "skip"
        leaves it out, and the others keep their numbers. `n` and masks still count it, `data` holds
        NaN for it, and it has no neighbours in `query_self`.
    low_memory
        From five columns, a large batch may leave codes in the tree that make it up to twice as
        fast, and up to 2.5 times as large as its points and their row numbers. True forbids them.
    """

    # With the `p`, `workers` and `invalid` that they were made from.
    _last_parameters: tuple[object, object, object, SearchParameters] | None = None

    def __init__(
        self,
        data: ArrayLike,
        leafsize: int = LEAFSIZE,
        compact_nodes: bool = True,
        copy_data: bool = False,
        balanced_tree: bool = True,
        boxsize: ArrayLike | None = None,
        *,
        device: Device = "auto",
        dtype: DTypeLike | None = None,
        metric: str = "minkowski",
        metric_params: MetricParams = None,
        invalid: Literal["raise", "skip"] = "raise",
        low_memory: bool = False,
    ) -> None:
        self._leafsize = whole_number("leafsize", leafsize, 1)
        is_plain = (
            boxsize is None
            and dtype is None
            and metric_params is None
            and metric == "minkowski"
            and invalid == "raise"
            and device == "auto"
            and not low_memory
        )
        if is_plain and (index := Index.build_small(data)) is not None:
            self._index = index
            return
        placement = Placement(device_text(device), low_memory=bool(low_memory))
        self._index = Index.build(
            data,
            placement,
            dtype=dtype,
            metric=metric,
            metric_params=metric_params,
            boxsize=boxsize,
            invalid=invalid,
        )

    @classmethod
    def load(
        cls,
        path: FilePath,
        *,
        mmap: bool = False,
        device: Device = "auto",
        low_memory: bool = False,
    ) -> "KDTree":
        """Opens a saved index. With `mmap` the points stay in the file, shared by processes.

        Replace a mapped file by a rename, as `save` does. Once it is overwritten in place, as by
        `cp`, calls raise `OSError`, and one that is running at that moment may crash the process.
        """
        placement = Placement(device_text(device), low_memory=bool(low_memory))
        return tree_over(Index.load(path, placement, mmap), LEAFSIZE, cls)

    def save(self, path: FilePath) -> None:
        """Writes the index to a file, which replaces the old one only when it is complete."""
        self._index.save(path)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _CACHED}

    def __sizeof__(self) -> int:
        """Includes the index, so that Dask can plan transfers and spills."""
        data = vars(self).get("data")
        index_bytes = self._index.saved_bytes + int(self._index.read_info().code_bytes)
        return super().__sizeof__() + index_bytes + getattr(data, "nbytes", 0)

    def __repr__(self) -> str:
        details = f"{self.n} x {self.m} {self._index.dtype} points, {self._index.metric}"
        return f"<{type(self).__name__}: {details}>"

    @property
    def n(self) -> int:
        """The number of points, the skipped ones included."""
        return self._index.points

    @property
    def m(self) -> int:
        """The number of columns."""
        return self._index.columns

    # SciPy has no `dtype`, `metric`, `unit` or `stats`, so a subclass may take these names.
    @overridable
    def dtype(self) -> FloatType:
        """The float type of the points and of the distances."""
        return self._index.dtype

    @overridable
    def metric(self) -> str:
        """The metric that the tree was built with."""
        return self._index.metric

    @overridable
    def unit(self) -> Unit | None:
        """The astropy unit that the points gave to distances, or None."""
        return self._index.units.of_distances

    @property
    def leafsize(self) -> int:
        """The `leafsize` that was passed."""
        return self._leafsize

    @overridable
    def stats(self) -> Stats:
        """The live counters of this tree."""
        return self._index.stats

    @cached
    def data(self) -> Array:
        """The points, read-only, or rows that the metric cannot tell from them.

        Cosine and correlation give unit vectors. Other transforms are undone to within rounding,
        and a column of weight 0 holds one of its values throughout.
        """
        return _read_only(self._index.copy_points())

    @cached
    def _box(self) -> Array:
        return _read_only(self._index.copy_box())

    @property
    def mins(self) -> Array:
        """The minimum of each column."""
        return self._box[0, :]

    @property
    def maxes(self) -> Array:
        """The maximum of each column."""
        return self._box[1, :]

    @property
    def boxsize(self) -> Array | None:
        """The side of the periodic box in each column, or None if every column is open."""
        return self._box[2, :] if self._box[2].any() else None

    def query(
        self,
        x: ArrayLike,
        k: int | Sequence[int] | Array = 1,
        eps: float = 0.0,
        p: float | None = None,
        distance_upper_bound: ArrayLike = math.inf,
        workers: int | None = None,
        *,
        mask: ArrayLike | None = None,
        progress: bool = False,
        invalid: Invalid = "raise",
        out: Outputs | None = None,
        validate: int = 0,
    ) -> tuple[Any, Any]:
        """The distances and indices of each query's k nearest points, nearest first.

        The results have the shape of `x` with k in place of its last axis, which `k=1` drops. A
        slot with no neighbour holds infinity and `n`.

        Parameters
        ----------
        k
            How many neighbours, or a list of which ones, counting from 1.
        p
            The norm, from 1 to infinity. None means 2, or the one that the metric fixes.
        distance_upper_bound
            Only distances strictly below it count. It is one number, or one for each query.
        workers
            Threads. -1 means all cores. None does too, within the limits of `OMP_NUM_THREADS` and
            `joblib.parallel_config`. threadpoolctl limits both.
        mask
            A boolean for each point, true to leave it out.
        progress
            Whether to show a bar.
        invalid
            "pad" gives no neighbours to a query with NaN, infinity, a masked value, None or
            `pandas.NA`, or one outside the metric's domain. "raise" raises an error that names
            its row.
        out
            Arrays for (distances, indices), such as memory maps. Indices may be int32. One that is
            None is not stored, and is returned as None.
        validate
            How many queries to check again by brute force.
        """
        index = self._index
        found, ranks, last_axis = _shapes.neighbor_ranks(k, index.points)
        # It may copy the queries, and so hide that they overlap `out`.
        small = small_matrix(x, index.columns) if out is None else None
        queries, shape = small or _shapes.query_table(index, x)
        params = self._parameters(p, workers, mask, progress, invalid)
        bound = distance_upper_bound
        if out is None:
            if ranks is None and validate == 0 and isinstance(bound, float):
                answer = find_nearest(params, queries, found, bound, shape + last_axis)
            else:
                search = _nearest_search(params, found, bound, shape, validate, ranks)
                answer = search.find(queries, shape + last_axis)
            return answer if shape or last_axis else (answer[0][()], answer[1][()])
        search = _nearest_search(params, found, bound, shape, validate, ranks)
        width = math.prod(last_axis)
        tables = _shapes.output_tables(index, out, (shape + last_axis, (*shape, width)), width)
        table = as_table(queries)
        _shapes.refuse_overlap(table, tables)
        search.write(table, tables)
        return out[0], out[1]

    def query_self(
        self,
        k: int | Sequence[int] | Array = 1,
        *,
        p: float | None = None,
        distance_upper_bound: ArrayLike = math.inf,
        workers: int | None = None,
        mask: ArrayLike | None = None,
        progress: bool = False,
        invalid: Invalid = "raise",
        out: Outputs | None = None,
        validate: int = 0,
    ) -> tuple[Any, Any]:
        """The distances and indices of each point's k nearest others, of shape (n, k).

        A point is left out by its row, so its duplicates are found. The arguments are `query`'s.
        """
        points = self._index.points
        found, ranks = _shapes.checked_ranks(k, points, points - 1)
        params = self._parameters(p, workers, mask, progress, invalid)
        search = _nearest_search(params, found, distance_upper_bound, (points,), validate, ranks)
        if out is None:
            return search.find_self()
        width = search.width
        search.write_self(_shapes.output_tables(self._index, out, ((points, width),), width))
        return out[0], out[1]

    def explain(
        self,
        x: ArrayLike,
        k: int | Sequence[int] | Array = 1,
        settings: CostSettings | None = None,
        *,
        p: float | None = None,
        workers: int | None = None,
    ) -> Plan:
        """How `query` would run, and the other candidates with their predicted times."""
        found, _, _ = _shapes.neighbor_ranks(k, self.n)
        queries, _ = _shapes.query_table(self._index, x)
        return _planning.explain(
            SearchParameters(self._index, p, workers), queries, max(min(found, self.n), 1), settings
        )

    def query_radius(
        self,
        x: ArrayLike,
        r: ArrayLike,
        *,
        p: float | None = None,
        workers: int | None = None,
        mask: ArrayLike | None = None,
        progress: bool = False,
        invalid: Invalid = "raise",
    ) -> RadiusNeighbors:
        """The points at most `r` from each query, nearest first, as flat arrays.

        The result is the named tuple (offsets, indices, distances), and query i has the slice
        `offsets[i]:offsets[i + 1]` of the last two. scikit-learn's `KDTree.query_radius` returns
        something else, an array of rows for each query: for that, use `query_ball_point`.

        `r` is shared or given for each query. The keywords are `query`'s.
        """
        index = self._index
        queries, shape = small_matrix(x, index.columns) or _shapes.query_table(index, x)
        params = self._parameters(p, workers, mask, progress, invalid)
        radii = _shapes.query_radii("r", r, shape, index.units.length)
        return _within.list_within(params, queries, radii)

    def query_ball_point(
        self,
        x: ArrayLike,
        r: ArrayLike,
        p: float | None = None,
        eps: float = 0.0,
        workers: int | None = None,
        return_sorted: bool | None = None,
        return_length: bool = False,
    ) -> Any:
        """The rows at most `r` from a query, as a list; for many queries, an array of lists.

        The rows always ascend. `return_length` gives their number instead, and stores none.
        """
        index = self._index
        queries, shape = small_matrix(x, index.columns) or _shapes.query_table(index, x)
        params = self._parameters(p, workers)
        radii = _shapes.query_radii("r", r, shape, index.units.length)
        if return_length:
            return _within.count_within(params, queries, radii, shape)[()]
        lists = _within.rows_within(params, queries, radii)
        if not shape:
            return lists[0]
        table = np.fromiter(lists, object, len(lists))
        return table if len(shape) == 1 else table.reshape(shape)

    def query_ball_tree(
        self,
        other: "KDTree",
        r: float,
        p: float | None = None,
        eps: float = 0.0,
        *,
        workers: int | None = None,
    ) -> list[list[int]]:
        """For each of this tree's points, the ascending rows of `other` at most `r` from it."""
        ours, theirs = self._paired_with(other)
        params = SearchParameters(theirs, p, workers)
        radius = _pairs.one_radius("r", r, ours.units.length)
        found = _within.list_between(params, ours, radius, LIST_ROWS_ONLY)
        return list(_within.split(found.offsets, found.indices, np.ndarray.tolist))

    def query_pairs(
        self,
        r: float,
        p: float | None = None,
        eps: float = 0.0,
        output_type: Literal["set", "ndarray"] = "set",
        *,
        workers: int | None = None,
    ) -> Any:
        """The pairs of rows i < j at most `r` apart: a set of tuples, or a two-column array."""
        one_of("output_type", output_type, ("set", "ndarray"))
        params = self._parameters(p, workers)
        radius = _pairs.one_radius("r", r, self._index.units.length)
        found = _within.list_within_self(params, radius, LIST_ROWS_ONLY | LIST_PAIRS_ONCE)
        if output_type == "set":
            return set(_pairs.row_pairs(found))
        return _pairs.pair_table(found)

    def count_neighbors(
        self,
        other: "KDTree",
        r: ArrayLike,
        p: float | None = None,
        weights: _pairs.Weights = None,
        cumulative: bool = True,
        *,
        workers: int | None = None,
    ) -> Any:
        """How many pairs of a point here and one in `other` are at most `r` apart, for each `r`.

        `weights` is a tuple for (this tree, the other), or one array if they are the same tree; a
        pair then counts as the product of its weights. Unless `cumulative`, each radius counts only
        the pairs beyond the one before.
        """
        ours, theirs = self._paired_with(other)
        sides = _pairs.pair_weights(weights, other is self, (self.n, other.n))
        return _pairs.count_by_radius(
            SearchParameters(theirs, p, workers), ours, r, sides, cumulative
        )

    def sparse_distance_matrix(
        self,
        other: "KDTree",
        max_distance: float,
        p: float | None = None,
        output_type: str = "dok_matrix",
        *,
        workers: int | None = None,
    ) -> Any:
        """The distances up to `max_distance` from these points to those of `other`, zeros included.

        `output_type` is "dok_matrix", "coo_matrix", "dok_array", "coo_array", "dict" or "ndarray".
        """
        one_of("output_type", output_type, _pairs.MATRIX_TYPES)
        ours, theirs = self._paired_with(other)
        radius = _pairs.one_radius("max_distance", max_distance, ours.units.length)
        found = _within.list_between(
            SearchParameters(theirs, p, workers), ours, radius, LIST_BY_ROW
        )
        return _pairs.distance_matrix(found, (self.n, other.n), output_type)

    def _parameters(
        self,
        p: float | None,
        workers: int | None,
        mask: ArrayLike | None = None,
        progress: bool = False,
        invalid: str = "raise",
    ) -> SearchParameters:
        """A loop passes the same objects again, and so has them checked only once."""
        if mask is not None or progress:
            return SearchParameters(self._index, p, workers, mask, progress, invalid)
        last = self._last_parameters
        if last and last[0] is p and last[1] is workers and last[2] is invalid:
            return last[3]
        params = SearchParameters(self._index, p, workers, None, False, invalid)
        if p is None or isinstance(p, float | int):  # an array could change
            self._last_parameters = p, workers, invalid, params
        return params

    def _paired_with(self, other: "KDTree") -> tuple[Index, Index]:
        """The indexes of both trees, in this one's unit and a float type that rounds neither."""
        if not isinstance(other, KDTree):
            kind = f"{type(other).__module__}.{type(other).__name__}"
            raise TypeError(f"other must be a bufferkdtree.KDTree, got {kind}")
        return in_one_space(self._index, other._index)


def tree_over(index: Index, leafsize: int, kind: type[KDTree] = KDTree) -> KDTree:
    tree = kind.__new__(kind)
    tree._leafsize = leafsize
    tree._index = index
    return tree


def _read_only(array: Array) -> Array:
    array.flags.writeable = False
    return array


def _nearest_search(
    params: SearchParameters,
    k: int,
    bounds: ArrayLike,
    shape: _shapes.Shape,
    validate: int,
    ranks: Array | None,
) -> NearestSearch:
    """`shape` is that of the queries, without its last axis."""
    validate = whole_number("validate", validate, 0)
    given = _shapes.query_radii("distance_upper_bound", bounds, shape, params.index.units.length)
    if isinstance(given, float):
        return NearestSearch(params, k, given, validate, ranks)
    radii = np.where(given == np.inf, given, np.nextafter(given, -np.inf))
    return NearestSearch(params, k, math.inf, validate, ranks, radii=radii)
