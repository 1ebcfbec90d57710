"""One ordinary query, in as few Python steps as it can take.

The library answers one query in far less time than the general path spends on its
NumPy calls. These methods return None for anything unusual, a failure too, and the caller then
takes the general path, which alone words errors and warnings.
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
from ._slabs import HARMLESS_SHIFT

# Beyond these sizes NumPy converts faster, and a call may be long enough to need Ctrl-C.
_MOST_COLUMNS = 64
_MOST_NEIGHBORS = 4096
_NUMBERS = frozenset((float, int, np.float64, np.float32))
_ANY_WORKERS = (None, 1, -1)


class SingleQueries:
    """What the single queries of an index can share. Threads only read it."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._usable = index.points > 0 and index.columns <= _MOST_COLUMNS
        self._most_neighbors = min(index.points, _MOST_NEIGHBORS)
        self._row = (c_float if index.dtype == FLOAT32 else c_double) * index.columns
        self._layout = float_code(index.dtype), 1, index.columns, index.columns, 1
        self._nearest = defaults(_abi.QueryOptions, library.bkd_query_options_init)
        self._nearest.threads, self._nearest.missing_index = 1, index.points
        self._within = defaults(_abi.RadiusOptions, library.bkd_radius_options_init)
        self._within.threads, self._within.listing = 1, _abi.LIST_ROWS_ONLY

    def nearest(self, x: Any, k: Any, p: Any, bound: Any, workers: Any) -> tuple[Any, Any] | None:
        """What `KDTree.query` returns."""
        values = self._values(x, p, bound, workers)
        if values is None or type(k) is not int or not 1 <= k <= self._most_neighbors:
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
        shift = math.dist(values, row[:])
        if shift and not shift <= HARMLESS_SHIFT * distances.item(-1) < math.inf:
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
        if not math.dist(values, row[:]) <= HARMLESS_SHIFT * r:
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

    def _values(self, x: Any, p: Any, reach: Any, workers: Any) -> Any:
        """The numbers of x, if it is one query and the other arguments are plain too."""
        plain = type(p) in _NUMBERS and type(reach) in _NUMBERS and workers in _ANY_WORKERS
        if not (plain and self._usable):
            return None
        columns = self._index.columns
        if type(x) is np.ndarray:
            if x.size == columns and x.shape[-1:] == (columns,) and x.dtype.char in "fdil":
                return (x if x.ndim == 1 else x.ravel()).tolist()
        elif type(x) in (list, tuple) and len(x) == columns and _NUMBERS.issuperset(map(type, x)):
            return x
        return None
