"""A fast path for a few queries or points, with plain arguments.

The library handles them in far less time than the general path spends in NumPy. These methods
return None for anything unusual, including a failure. The caller then takes the general path, which
raises all errors.
"""

import math
from array import array
from ctypes import addressof, c_char, c_double, string_at
from itertools import chain, pairwise
from typing import Any

import numpy as np

from ._index import Index, Placement
from ._input.arrays import FLOAT32, FLOAT64, INT64, Array, address
from ._native import abi, codes
from ._native.abi import library
from ._native.calls import defaults
from ._native.handles import IndexHandle
from ._native.long_calls import SHORT_WORK
from ._search import scan_steps

# Beyond these sizes NumPy converts faster, and a call may be long enough to need threads or Ctrl-C.
_MAX_COLUMNS = 64
_MAX_NEIGHBORS = 4096
_MAX_ROWS, _MAX_COLUMNS_OF_MANY_ROWS = 32, 8
_MAX_BUILT = 4096
_MAX_PAIRED = 1024
_ANYWHERE = Placement()
_FLOAT_CODES = {FLOAT32: abi.F32, FLOAT64: abi.F64}
_QUERY_CODES = {**_FLOAT_CODES, INT64: abi.I64}
_NUMBERS = frozenset((float, int, np.float64, np.float32))
_SEQUENCES = frozenset((list, tuple))
_ANY_WORKERS = (None, 1, -1)
_BOOL = np.dtype(bool)
_share: Any = c_char.from_buffer

# The queries for the library, what keeps them alive, and their shape without its last axis.
_Queries = tuple[abi.Matrix, object, tuple[int, ...]]


def build_small(data: Any) -> Index | None:
    """An index with the default options, if the points are too few for a second thread."""
    if type(data) is not np.ndarray or data.ndim != 2 or not 0 < data.size <= _MAX_BUILT:
        return None
    code, (rows, columns) = _FLOAT_CODES.get(data.dtype), data.shape
    if code is None or not data.flags.carray:
        return None
    points = abi.Matrix(addressof(_share(data)), code, rows, columns, columns, 1)
    try:
        return Index(IndexHandle(library.bkd_index_build, points, None), _ANYWHERE, 0)
    except ValueError:
        return None


class SmallCalls:
    """Options prepared once for an index. They never change, so threads can share them."""

    def __init__(self, index: Index) -> None:
        self._index, columns = index, index.columns
        many = _MAX_ROWS if columns <= _MAX_COLUMNS_OF_MANY_ROWS else 2
        self._max_values = many * columns if columns <= _MAX_COLUMNS else 0
        self._nearest = defaults(abi.QueryOptions, library.bkd_query_options_init)
        self._nearest.threads, self._nearest.missing_index = 1, index.missing
        self._nearest.padding = abi.PAD_LARGE_K
        self._within = defaults(abi.RadiusOptions, library.bkd_radius_options_init)
        self._within.threads, self._within.listing = 1, codes.LIST_ROWS_ONLY
        self._nearest.round_queries = self._within.round_queries = index.rounds_queries

    def nearest(
        self, x: Any, k: Any, p: Any, bound: Any, workers: Any, mask: Any
    ) -> tuple[Any, Any] | None:
        """What `KDTree.query` returns."""
        p = 2.0 if p is None else self._named(p)
        queries = self._queries(x, p, bound, workers)
        if queries is None or type(k) is not int:
            return None
        index, options, (table, _, shape) = self._index, self._nearest, queries
        slots = table.rows * k
        if not 1 <= slots <= _MAX_NEIGHBORS:
            return None
        if p != 2 or bound != math.inf or mask is not None:
            options = abi.QueryOptions.from_buffer_copy(options)
            options.p, options.bound = p, bound
        if mask is not None:
            is_plain = type(mask) is np.ndarray and mask.dtype == _BOOL and mask.strides == (1,)
            if not is_plain or table.rows * scan_steps(index, p) > SHORT_WORK:
                return None
            options.mask, options.mask_length = address(mask), mask.size
        shape = shape if k == 1 else (*shape, k)
        distances: Any = np.empty(shape, index.dtype)
        indices: Any = np.empty(shape, INT64)
        outputs = addressof(_share(distances)), addressof(_share(indices))
        if index.query(index.handle, table, k, options, *outputs, slots):
            return None
        return (distances, indices) if shape else (distances[()], indices[()])

    def rows_within(self, x: Any, r: Any, p: Any, workers: Any) -> Any:
        """What `KDTree.query_ball_point` returns."""
        p = 2.0 if p is None else self._named(p)
        queries = self._queries(x, p, r, workers)
        if queries is None:
            return None
        index, options, (table, _, shape) = self._index, self._within, queries
        # A large radius takes long for each query.
        if shape and table.rows * scan_steps(index, p) > SHORT_WORK:
            return None
        if p != 2:
            options = abi.RadiusOptions.from_buffer_copy(options)
            options.p = p
        radius, result = c_double(r), abi.Neighbors()
        try:
            if index.query_radius(index.handle, table, addressof(radius), 1, options, result):
                return None
            offsets = library.bkd_neighbors_offsets(result)[: table.rows + 1]
            rows = library.bkd_neighbors_indices(result)[: offsets[-1]]
        finally:
            library.bkd_neighbors_free(result)
        if not shape:
            return rows
        lists = (rows[start:stop] for start, stop in pairwise(offsets))
        return np.fromiter(lists, object, table.rows).reshape(shape)

    def pairs(self, r: Any, p: Any, workers: Any) -> Array | None:
        """The array that `KDTree.query_pairs` returns."""
        p = 2.0 if p is None else self._named(p)
        index, points = self._index, self._index.points
        if points > _MAX_PAIRED or not _is_plain(p, r, workers):
            return None
        if points * scan_steps(index, p) > SHORT_WORK:
            return None
        options = abi.RadiusOptions.from_buffer_copy(self._within)
        options.p, options.listing = p, codes.LIST_ROWS_ONLY | abi.LIST_PAIRS_ONCE
        radius, result = c_double(r), abi.Neighbors()
        try:
            if library.bkd_index_query_radius_self(
                index.handle, addressof(radius), 1, options, result
            ):
                return None
            offsets = _copy(library.bkd_neighbors_offsets(result), points + 1)
            pairs = np.empty((offsets[-1], 2), INT64)
            pairs[:, 1] = _copy(library.bkd_neighbors_indices(result), len(pairs))
        finally:
            library.bkd_neighbors_free(result)
        pairs[:, 0] = np.arange(points).repeat(offsets[1:] - offsets[:-1])
        return pairs

    def _named(self, p: Any) -> Any:
        """None, which is not plain, if the metric fixes a norm that `p` must be checked against."""
        return None if self._index.norm else p

    def _queries(self, x: Any, p: Any, radius: Any, workers: Any) -> _Queries | None:
        """The queries, if they are few and the other arguments are plain too."""
        if not _is_plain(p, radius, workers):
            return None
        columns = self._index.columns
        if type(x) is np.ndarray:
            size, shape = x.size, x.shape
            if not 0 < size <= self._max_values or shape[-1:] != (columns,):
                return None
            if (code := _QUERY_CODES.get(x.dtype)) and x.flags.carray:
                table = abi.Matrix(addressof(_share(x)), code, size // columns, columns, columns, 1)
                return table, x, shape[:-1]
            if x.dtype.char not in "fdil":
                return None
            values = x.ravel().tolist()
        elif type(x) in _SEQUENCES and 0 < len(x) <= self._max_values:
            if type(x[0]) not in _SEQUENCES:
                shape, values = (len(x),), list(x)
            elif _SEQUENCES.issuperset(map(type, x)) and set(map(len, x)) == {columns}:
                shape, values = (len(x), columns), list(chain.from_iterable(x))
            else:
                return None
            is_plain = len(values) <= self._max_values and _NUMBERS.issuperset(map(type, values))
            if not is_plain or shape[-1] != columns:
                return None
        else:
            return None
        try:
            copy = array("d", values)
        except OverflowError:
            return None
        if copy.tolist() != values:  # NaN, or an integer that float64 cannot hold
            return None
        start, _ = copy.buffer_info()
        table = abi.Matrix(start, abi.F64, len(values) // columns, columns, columns, 1)
        return table, copy, shape[:-1]


def _is_plain(p: Any, radius: Any, workers: Any) -> bool:
    if type(p) not in _NUMBERS or type(radius) not in _NUMBERS:
        return False
    try:
        float(p), float(radius)
    except OverflowError:
        return False
    return workers in _ANY_WORKERS


def _copy(start: Any, length: int) -> Array:
    return np.frombuffer(string_at(start, length * INT64.itemsize), INT64)
