"""The k-nearest search, from queries of any type to outputs of any layout."""

import math
from ctypes import addressof
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._index import Index
from ._input.arrays import FLOAT64, INT32, INT64, Array, address, buffer_of, float_code, packed
from ._input.table import Shape, Table
from ._native import abi
from ._native.abi import library
from ._native.calls import check
from ._search import Queries, SearchParameters, as_table

# Distances and indices, a row for each query. One that is None is not wanted.
Outputs = tuple[Array | None, Array | None]

_SCRATCH_BYTES_PER_RESULT = 16


@dataclass(slots=True)
class NearestSearch:
    """A search for k neighbours. Unused slots get infinity and the index's `missing`."""

    params: SearchParameters
    k: int
    bound: float = math.inf
    validate: int = 0
    # Which neighbour each output column gets, as int64 that count from 0.
    ranks: Array | None = None
    # For merging the results of several indexes: return keys, not distances, and only those that
    # are at most each query's bound.
    return_keys: bool = False
    key_bounds: Array | None = None
    # A packed int16 output for the keys' exponents, with which keys may have any size.
    key_exponents: Array | None = None
    # Packed float64, in place of `bound`: the largest distance that counts for each query.
    radii: Array | None = None

    @property
    def width(self) -> int:
        """The number of slots for each query."""
        return self.k if self.ranks is None else len(self.ranks)

    def find(self, queries: Queries, shape: Shape | None = None) -> tuple[Array, Array]:
        """New outputs, by default with a row for each query."""
        if shape is None:
            shape = len(as_table(queries)), self.width
        if not (self.validate or self.return_keys) and self.ranks is None and self.radii is None:
            return find_nearest(self.params, queries, self.k, self.bound, shape)
        distances = np.empty(shape, self.params.index.dtype)
        indices = np.empty(shape, INT64)
        rows = distances.reshape(-1, self.width), indices.reshape(-1, self.width)
        self.write(as_table(queries), rows)
        return distances, indices

    def write(self, queries: Table, outputs: Outputs) -> None:
        count = len(queries)
        if self.key_bounds is not None and self.key_bounds.shape != (count,):
            raise ValueError(f"key bounds: expected {count}, received {self.key_bounds.shape}")
        bounds = None if self.key_bounds is None else packed(self.key_bounds, FLOAT64)
        checks = min(self.validate, count)

        def call(index: Index, matrix: abi.Matrix, options: abi.QueryOptions, parts: Any) -> None:
            distances, indices, key_bounds, key_exponents, radii = parts
            if checks:
                start = options.first_row - queries.first_row
                options.validate = checks * (start + matrix.rows) // count - checks * start // count
            options.key_bounds = address(key_bounds)
            options.key_exponents = address(key_exponents)
            options.radii = address(radii)
            found = _writable((distances, indices))
            arrays = *map(address, found), matrix.rows * self.width
            check(index.query(index.handle, matrix, self.k, options, *arrays))
            _copy_back(found, (distances, indices))

        is_direct = all(map(_is_writable, outputs))
        scratch = 0 if is_direct else self.width * _SCRATCH_BYTES_PER_RESULT
        options = self._options_for(outputs)
        arguments = *outputs, bounds, self.key_exponents, self.radii
        self.params.run_on(queries, call, options, self.k, arguments, scratch_per_row=scratch)

    def find_self(self) -> tuple[Array, Array]:
        """Answers each of the index's own points, leaving out its own row."""
        index = self.params.index
        shape = index.points, self.width
        outputs = np.empty(shape, index.dtype), np.empty(shape, INT64)
        self._search_self(self._options(), *outputs)
        return outputs

    def write_self(self, outputs: Outputs) -> None:
        found = _writable(outputs)
        self._search_self(self._options_for(found), *found)
        _copy_back(found, outputs)

    def _search_self(
        self, options: abi.QueryOptions, distances: Array | None, indices: Array | None
    ) -> None:
        index = self.params.index
        arrays = address(distances), address(indices), index.points * self.width

        def job(options: abi.QueryOptions) -> None:
            check(library.bkd_index_query_self(index.handle, self.k, options, *arrays))

        self.params.run(job, options, index.points, self.k)

    def _options(self) -> abi.QueryOptions:
        options = abi.QueryOptions.from_buffer_copy(self.params.nearest_options())
        options.bound = self.bound
        options.return_keys = self.return_keys
        options.validate = self.validate
        if self.radii is not None:
            options.radii = address(self.radii)
        if self.ranks is not None:
            options.ranks = address(self.ranks)
            options.rank_count = len(self.ranks)
        return options

    def _options_for(self, outputs: Outputs) -> abi.QueryOptions:
        """With the types of the caller's own outputs."""
        distances, indices = outputs
        options = self._options()
        if distances is not None and distances.dtype.type is not self.params.index.dtype.type:
            options.distance_type = float_code(distances.dtype)
        if indices is not None and indices.itemsize == INT32.itemsize:
            options.index_type = abi.I32
        return options


def find_nearest(
    params: SearchParameters, queries: Queries, k: int, bound: float, shape: Shape
) -> tuple[Array, Array]:
    """A `NearestSearch` with no more settings than these. The outputs get this shape."""
    options = params.nearest_options()
    if bound != math.inf:
        options = abi.QueryOptions.from_buffer_copy(options)
        options.bound = bound
    distances = np.empty(shape, params.index.dtype)
    indices = np.empty(shape, INT64)
    params.run_on(queries, _query, options, k, (k, distances, indices))
    return distances, indices


def _query(
    index: Index, matrix: abi.Matrix, options: abi.QueryOptions, parts: tuple[int, Array, Array]
) -> None:
    k, distances, indices = parts
    first_distance = addressof(buffer_of(distances))
    first_index = addressof(buffer_of(indices))
    status = index.query(
        index.handle, matrix, k, options, first_distance, first_index, indices.size
    )
    if status:
        check(status)


def _is_writable(output: Array | None) -> bool:
    """Whether the library can write it in place."""
    return output is None or (output.flags.carray and output.dtype.isnative)


def _writable(outputs: Outputs) -> Outputs:
    """The outputs, with scratch in place of one that the library cannot write."""
    distances, indices = (
        one if one is None or _is_writable(one) else np.empty(one.shape, one.dtype.type)
        for one in outputs
    )
    return distances, indices


def _copy_back(found: Outputs, outputs: Outputs) -> None:
    for source, output in zip(found, outputs, strict=True):
        if output is not None and source is not output:
            output[...] = source
