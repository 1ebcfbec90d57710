"""The k-nearest search, from queries of any type to outputs of any layout."""

import math
from dataclasses import dataclass

import numpy as np

from . import _abi
from ._abi import library
from ._arrays import FLOAT64, INT32, INT64, Array, address, matrix, packed
from ._batches import Batch, Batches
from ._calls import check, defaults
from ._search import SearchParameters
from ._table import Table

# Distances and indices, a row for each query. One that is None is not wanted.
Outputs = tuple[Array | None, Array | None]

_DEFAULTS = defaults(_abi.QueryOptions, library.bkd_query_options_init)
_SCRATCH_BYTES_PER_RESULT = 32


@dataclass(slots=True)
class NearestSearch:
    """A search for k neighbours. Unused slots get infinity and the index's `missing`."""

    params: SearchParameters
    k: int
    bound: float = math.inf
    validate: int = 0
    # Which neighbour each output column gets, counting from 0.
    ranks: Array | None = None
    # For merging the results of several indexes: return keys, not distances, and only those that
    # are at most each query's bound.
    return_keys: bool = False
    key_bounds: Array | None = None
    # A packed int16 output for the keys' exponents, with which keys may have any size.
    key_exponents: Array | None = None

    def allocate(self, rows: int) -> tuple[Array, Array]:
        shape = rows, self.k if self.ranks is None else len(self.ranks)
        return np.empty(shape, self.params.index.dtype), np.empty(shape, INT64)

    def find(self, queries: Table) -> tuple[Array, Array]:
        outputs = self.allocate(len(queries))
        self.write(queries, outputs)
        return outputs

    def write(self, queries: Table, outputs: Outputs) -> None:
        count = len(queries)
        if self.key_bounds is not None and self.key_bounds.shape != (count,):
            raise ValueError(f"key bounds: expected {count}, received {self.key_bounds.shape}")
        batches = Batches(self.params, queries)
        # The rounding check needs the distances, even if the caller does not want them.
        direct = self._writable_in_place(outputs) and not (batches.may_round and outputs[0] is None)
        if not direct:
            batches = Batches(self.params, queries, self.k * _SCRATCH_BYTES_PER_RESULT)

        def job(progress: int | None) -> None:
            for batch in batches:
                parts = _rows(outputs, batch.rows)
                found = parts if direct else self._scratch(len(batch.queries))
                self._search_batch(batch, found, count, progress)
                if batch.rounding_errors is not None and found[0] is not None:
                    batches.check_rounding(batch, self._largest_distances(found[0]))
                if not direct:
                    self._copy_to_outputs(found, parts)

        self.params.run(job, count, self.k)
        batches.warn_of_changes()

    def write_self(self, outputs: Outputs) -> None:
        """Answers each of the index's own points, leaving out its own row."""
        index = self.params.index
        direct = self._writable_in_place(outputs)
        found = outputs if direct else self._scratch(index.points)

        def job(progress: int | None) -> None:
            options = self._options(found, 0, progress)
            options.validate = self.validate
            arrays = *map(address, found), index.points * self.k
            check(library.bkd_index_query_self(index.handle, self.k, options, *arrays))

        self.params.run(job, index.points, self.k)
        if not direct:
            self._copy_to_outputs(found, outputs)

    def _writable_in_place(self, outputs: Outputs) -> bool:
        """Whether the library can write the outputs in place."""
        return self.ranks is None and all(
            output is None or (output.flags.carray and output.dtype.isnative) for output in outputs
        )

    def _scratch(self, rows: int) -> Outputs:
        return np.empty((rows, self.k), self.params.index.dtype), np.empty((rows, self.k), INT64)

    def _options(self, found: Outputs, first_row: int, progress: int | None) -> _abi.QueryOptions:
        options = _abi.QueryOptions.from_buffer_copy(_DEFAULTS)
        self.params.fill(options, first_row, progress)
        options.padding |= _abi.PAD_LARGE_K
        options.bound, options.return_keys = self.bound, self.return_keys
        options.missing_index = self.params.index.missing
        if found[1] is not None and found[1].dtype == INT32:
            options.index_type = _abi.I32
        return options

    def _search_batch(self, batch: Batch, found: Outputs, total: int, progress: int | None) -> None:
        rows, queries = batch.rows, batch.queries
        options = self._options(found, batch.first_row, progress)
        if self.validate and total:
            checks = min(self.validate, total)
            options.validate = checks * rows.stop // total - checks * rows.start // total
        if self.key_bounds is not None:
            key_bounds = packed(self.key_bounds[rows], FLOAT64)
            options.key_bounds = address(key_bounds)
        if self.key_exponents is not None:
            options.key_exponents = address(self.key_exponents[rows])
        index, arrays = self.params.index, (*map(address, found), len(queries) * self.k)
        check(index.query(index.handle, matrix(queries), self.k, options, *arrays))

    def _largest_distances(self, distances: Array) -> Array:
        largest = largest_distances(distances)
        if self.return_keys and self.params.p == 2:
            np.sqrt(largest, out=largest, where=largest > 0)
        return largest

    def _copy_to_outputs(self, found: Outputs, outputs: Outputs) -> None:
        for source, output in zip(found, outputs, strict=True):
            if source is not None and output is not None:
                output[...] = source if self.ranks is None else source[:, self.ranks]


def largest_distances(distances: Array) -> Array:
    """Each query's last finite distance, or -1."""
    largest = distances[:, -1].copy()
    if (short := np.isinf(largest)).any():
        rest = distances[short]
        largest[short] = rest.max(axis=1, where=np.isfinite(rest), initial=-1)
    return largest


def _rows(outputs: Outputs, rows: slice) -> Outputs:
    distances, indices = outputs
    return (
        None if distances is None else distances[rows],
        None if indices is None else indices[rows],
    )
