"""The k-nearest search, from queries of any type to outputs of any layout."""

import math
from dataclasses import dataclass

import numpy as np

from ._input.arrays import FLOAT64, INT32, INT64, Array, address, float_code, packed
from ._input.table import Table
from ._native import abi
from ._native.abi import library
from ._native.calls import check, defaults
from ._native.handles import Progress
from ._search import SearchParameters

# Distances and indices, a row for each query. One that is None is not wanted.
Outputs = tuple[Array | None, Array | None]

_DEFAULTS = defaults(abi.QueryOptions, library.bkd_query_options_init)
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

    def allocate(self, rows: int) -> tuple[Array, Array]:
        shape = rows, self.width
        return np.empty(shape, self.params.index.dtype), np.empty(shape, INT64)

    def find(self, queries: Table) -> tuple[Array, Array]:
        outputs = self.allocate(len(queries))
        self.write(queries, outputs)
        return outputs

    def write(self, queries: Table, outputs: Outputs) -> None:
        count = len(queries)
        if self.key_bounds is not None and self.key_bounds.shape != (count,):
            raise ValueError(f"key bounds: expected {count}, received {self.key_bounds.shape}")
        is_direct = all(map(_is_writable, outputs))
        scratch = 0 if is_direct else self.width * _SCRATCH_BYTES_PER_RESULT

        def job(progress: Progress | None) -> None:
            for rows, part in queries.parts(scratch):
                own = _rows(outputs, rows)
                found = own if is_direct else _writable(own)
                self._search(rows, part, found, count, progress)
                _copy_back(found, own)

        self.params.run(job, count, self.k)

    def write_self(self, outputs: Outputs) -> None:
        """Answers each of the index's own points, leaving out its own row."""
        index, found = self.params.index, _writable(outputs)

        def job(progress: Progress | None) -> None:
            options = self._options(found, 0, progress)
            options.validate, options.radii = self.validate, address(self.radii)
            arrays = *map(address, found), index.points * self.width
            check(library.bkd_index_query_self(index.handle, self.k, options, *arrays))

        self.params.run(job, index.points, self.k)
        _copy_back(found, outputs)

    def _options(
        self, found: Outputs, first_row: int, progress: Progress | None
    ) -> abi.QueryOptions:
        options = abi.QueryOptions.from_buffer_copy(_DEFAULTS)
        self.params.fill(options, first_row, progress)
        options.padding |= abi.PAD_LARGE_K
        options.bound, options.return_keys = self.bound, self.return_keys
        options.missing_index = self.params.index.missing
        if self.ranks is not None:
            options.ranks, options.rank_count = address(self.ranks), len(self.ranks)
        if found[0] is not None and found[0].dtype != self.params.index.dtype:
            options.distance_type = float_code(found[0].dtype)
        if found[1] is not None and found[1].dtype == INT32:
            options.index_type = abi.I32
        return options

    def _search(
        self, rows: slice, queries: Table, found: Outputs, total: int, progress: Progress | None
    ) -> None:
        """`queries` are these `rows` of a call's `total`."""
        options = self._options(found, queries.first_row, progress)
        if self.validate and total:
            checks = min(self.validate, total)
            options.validate = checks * rows.stop // total - checks * rows.start // total
        if self.key_bounds is not None:
            key_bounds = packed(self.key_bounds[rows], FLOAT64)
            options.key_bounds = address(key_bounds)
        if self.radii is not None:
            options.radii = address(self.radii[rows])
        if self.key_exponents is not None:
            options.key_exponents = address(self.key_exponents[rows])
        index, arrays = self.params.index, (*map(address, found), len(queries) * self.width)
        check(index.query(index.handle, queries.matrix(self.params.pad), self.k, options, *arrays))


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


def _rows(outputs: Outputs, rows: slice) -> Outputs:
    distances, indices = outputs
    return (
        None if distances is None else distances[rows],
        None if indices is None else indices[rows],
    )
