"""A fast path for one query with plain arguments.

The library answers one query in far less time than the general path spends in NumPy. These methods
return None for anything unusual, including a failure. The caller then takes the general path, which
raises all errors and warnings.
"""

import math
from ctypes import addressof, c_double, c_float
from typing import Any

import numpy as np

from . import _abi, _within
from ._abi import library
from ._arrays import FLOAT32, INT64, address, float_code
from ._calls import defaults
from ._index import Index
from ._rounding import ROUNDING_TOLERANCE

# Beyond these sizes NumPy converts faster, and a call may be long enough to need Ctrl-C.
_MAX_COLUMNS = 64
_MAX_NEIGHBORS = 4096
_NUMBERS = frozenset((float, int, np.float64, np.float32))
_ANY_WORKERS = (None, 1, -1)


class SingleQueries:
    """Options prepared once for an index. They never change, so threads can share them."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._usable = index.columns <= _MAX_COLUMNS
        self._max_neighbors = min(index.points, _MAX_NEIGHBORS)
        self._row = (c_float if index.dtype == FLOAT32 else c_double) * index.columns
        self._layout = float_code(index.dtype), 1, index.columns, index.columns, 1
        self._nearest = defaults(_abi.QueryOptions, library.bkd_query_options_init)
        self._nearest.threads, self._nearest.missing_index = 1, index.points
        self._within = defaults(_abi.RadiusOptions, library.bkd_radius_options_init)
        self._within.threads, self._within.listing = 1, _abi.LIST_ROWS_ONLY

    def nearest(self, x: Any, k: Any, p: Any, bound: Any, workers: Any) -> tuple[Any, Any] | None:
        """What `KDTree.query` returns."""
        values = self._values(x, p, bound, workers)
        if values is None or type(k) is not int or not 1 <= k <= self._max_neighbors:
            return None
        options = self._nearest
        if p != 2 or bound != math.inf:
            options = _abi.QueryOptions.from_buffer_copy(options)
            options.p, options.bound = p, bound
        row = self._row(*values)
        query = _abi.Matrix(addressof(row), *self._layout)
        distances, indices = np.empty(k, self._index.dtype), np.empty(k, INT64)
        outputs = address(distances), address(indices), k
        if library.bkd_index_query(self._index.handle, query, k, options, *outputs):
            return None
        error = _rounding_error(values, row[:])
        if error and not error <= ROUNDING_TOLERANCE * distances.item(-1) < math.inf:
            return None
        if type(x) is np.ndarray and x.ndim > 1:
            shape = x.shape[:-1] if k == 1 else (*x.shape[:-1], k)
            return distances.reshape(shape), indices.reshape(shape)
        return (distances[0], indices[0]) if k == 1 else (distances, indices)

    def rows_within(self, x: Any, r: Any, p: Any, workers: Any) -> list[int] | None:
        """What `KDTree.query_ball_point` returns for a vector."""
        values = self._values(x, p, r, workers)
        if values is None or getattr(x, "ndim", 1) != 1:
            return None
        options = self._within
        if p != 2:
            options = _abi.RadiusOptions.from_buffer_copy(options)
            options.p = p
        row, radius = self._row(*values), c_double(r)
        if not _rounding_error(values, row[:]) <= ROUNDING_TOLERANCE * r:
            return None
        query = _abi.Matrix(addressof(row), *self._layout)
        arguments = self._index.handle, query, addressof(radius), 1, options
        try:
            result = _within.Result(library.bkd_index_query_radius, *arguments)
        except ValueError:
            return None
        count = library.bkd_neighbors_offsets(result)[1]
        rows: list[int] = library.bkd_neighbors_indices(result)[:count]
        return rows

    def _values(self, x: Any, p: Any, radius: Any, workers: Any) -> Any:
        """The numbers of x, if it is one query and the other arguments are plain too."""
        plain = type(p) in _NUMBERS and type(radius) in _NUMBERS and workers in _ANY_WORKERS
        if not (plain and self._usable):
            return None
        columns = self._index.columns
        if type(x) is np.ndarray:
            if x.size == columns and x.shape[-1:] == (columns,) and x.dtype.char in "fdil":
                return (x if x.ndim == 1 else x.ravel()).tolist()
        elif type(x) in (list, tuple) and len(x) == columns and _NUMBERS.issuperset(map(type, x)):
            return list(x)
        return None


def _rounding_error(given: list[Any], rounded: list[float]) -> float:
    """How far rounding moved a query. NaN, which is within no tolerance, if an integer changed."""
    if given == rounded:
        return 0.0
    if int in map(type, given):
        for value, result in zip(given, rounded, strict=True):
            if type(value) is int and value != result:
                return math.nan
    return math.dist(given, rounded)
