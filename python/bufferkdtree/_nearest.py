"""The k-nearest search, from queries of any type to outputs of any layout."""

import math
from dataclasses import dataclass

import numpy as np

from . import _abi
from ._abi import library
from ._arrays import FLOAT64, INT32, INT64, Array, address, matrix, packed
from ._calls import check, defaults
from ._slabs import Slab, Slabs
from ._terms import Terms

# Distances and indices, a row for each query. One that is None is not wanted.
Outputs = tuple[Array | None, Array | None]

_DEFAULTS = defaults(_abi.QueryOptions, library.bkd_query_options_init)
_SCRATCH_BYTES_PER_RESULT = 32


@dataclass(slots=True)
class Nearest:
    """A search for k neighbours. An empty place gets infinity and the number of points."""

    terms: Terms
    k: int
    bound: float = math.inf
    validate: int = 0
    # For each column of the outputs, which neighbour it gets, from 0; k and above leave it empty.
    ranks: Array | None = None
    # For merging several indexes: keys in place of distances, and each query's largest key.
    return_keys: bool = False
    key_bounds: Array | None = None

    def allocate(self, rows: int) -> tuple[Array, Array]:
        shape = rows, self.k if self.ranks is None else len(self.ranks)
        return np.empty(shape, self.terms.index.dtype), np.empty(shape, INT64)

    def find(self, queries: Array) -> tuple[Array, Array]:
        outputs = self.allocate(len(queries))
        self.write(queries, outputs)
        return outputs

    def write(self, queries: Array, outputs: Outputs) -> None:
        """Answers a two-dimensional array of real numbers."""
        count = len(queries)
        if self.key_bounds is not None and self.key_bounds.shape != (count,):
            raise ValueError(f"key bounds: expected {count}, received {self.key_bounds.shape}")
        slabs = Slabs(self.terms, queries)
        # The check of the rounding needs distances, even if the caller does not.
        direct = self._fit(outputs) and not (slabs.rounds and outputs[0] is None)
        if not direct:
            slabs = Slabs(self.terms, queries, self.k * _SCRATCH_BYTES_PER_RESULT)

        def job(progress: int | None) -> None:
            for slab in slabs:
                parts = _rows(outputs, slab.rows)
                found = parts if direct else self._scratch(len(slab.queries))
                self._answer(slab, found, count, progress)
                if slab.shifts is not None and found[0] is not None:
                    slabs.note_reach(slab, self._farthest(found[0]))
                if not direct:
                    self._deliver(found, parts)

        self.terms.run(job, count, self.k)
        slabs.warn_if_moved()

    def write_own(self, outputs: Outputs) -> None:
        """Answers each of the index's own points, leaving out its own row."""
        index = self.terms.index
        direct = self._fit(outputs)
        found = outputs if direct else self._scratch(index.points)

        def job(progress: int | None) -> None:
            options = self._options(found, 0, progress)
            options.validate = self.validate
            arrays = *map(address, found), index.points * self.k
            check(library.bkd_index_query_self(index.handle, self.k, options, *arrays))

        self.terms.run(job, index.points, self.k)
        if not direct:
            self._deliver(found, outputs)

    def _fit(self, outputs: Outputs) -> bool:
        """Whether the library can write the outputs in place."""
        return self.ranks is None and all(
            output is None or (output.flags.carray and output.dtype.isnative) for output in outputs
        )

    def _scratch(self, rows: int) -> Outputs:
        return np.empty((rows, self.k), self.terms.index.dtype), np.empty((rows, self.k), INT64)

    def _options(self, found: Outputs, start: int, progress: int | None) -> _abi.QueryOptions:
        options = _abi.QueryOptions.from_buffer_copy(_DEFAULTS)
        self.terms.fill(options, start, progress)
        options.bound, options.return_keys = self.bound, self.return_keys
        options.missing_index = self.terms.index.points
        if found[1] is not None and found[1].dtype == INT32:
            options.index_type = _abi.I32
        return options

    def _answer(self, slab: Slab, found: Outputs, total: int, progress: int | None) -> None:
        # Leading blank rows are skipped, or an error of their stand-in would name one of them.
        skip = 0 if slab.blank is None else int(np.append(slab.blank, False).argmin())
        start, stop, queries = slab.rows.start + skip, slab.rows.stop, slab.queries[skip:]
        options = self._options(found, start, progress)
        if self.validate and total:
            checks = min(self.validate, total)
            options.validate = checks * stop // total - checks * slab.rows.start // total
        if self.key_bounds is not None:
            key_bounds = packed(self.key_bounds[start:stop], FLOAT64)
            options.key_bounds = address(key_bounds)
        arrays = *map(address, _rows(found, slice(skip, None))), len(queries) * self.k
        handle = self.terms.index.handle
        check(library.bkd_index_query(handle, matrix(queries), self.k, options, *arrays))
        if slab.blank is not None:
            for array, empty in zip(found, self._empty_place(), strict=True):
                if array is not None:
                    array[slab.blank] = empty

    def _empty_place(self) -> tuple[float, int]:
        return math.inf, self.terms.index.points

    def _farthest(self, distances: Array) -> Array:
        """Each query's last finite distance, or -1."""
        farthest = distances[:, -1].copy()
        if (short := np.isinf(farthest)).any():
            rest = distances[short]
            farthest[short] = rest.max(axis=1, where=np.isfinite(rest), initial=-1)
        if self.return_keys and self.terms.p == 2:
            np.sqrt(farthest, out=farthest, where=farthest > 0)
        return farthest

    def _deliver(self, found: Outputs, outputs: Outputs) -> None:
        for source, output, empty in zip(found, outputs, self._empty_place(), strict=True):
            if source is None or output is None:
                continue
            if self.ranks is None:
                output[...] = source
            else:
                filled = self.ranks < self.k
                output[:, filled] = source[:, self.ranks[filled]]
                output[:, ~filled] = empty


def _rows(outputs: Outputs, rows: slice) -> Outputs:
    distances, indices = outputs
    return None if distances is None else distances[rows], None if indices is None else indices[
        rows
    ]
