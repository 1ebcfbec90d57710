"""Hands queries to the library a batch at a time, so that converting them takes bounded memory."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ._arrays import FLOAT32, Array
from ._rounding import ROUNDING_TOLERANCE, rounding_errors, rounding_warning
from ._search import SearchParameters
from ._table import Table
from ._warnings import warn


@dataclass(slots=True)
class Batch:
    rows: slice
    queries: Array
    # The number by which errors name its first row.
    first_row: int
    # How far rounding moved each query. None if the conversion is exact.
    rounding_errors: Array | None = None


class Batches:
    """The queries of one call. It remembers the first one that rounding moved too far."""

    def __init__(self, params: SearchParameters, table: Table, scratch_per_query: int = 0) -> None:
        self._params, self._table = params, table
        self.shape, self.dtype = table.shape, params.index.dtype
        self._moved_rows: list[int] = []
        dtype = params.index.dtype
        native = table.is_native(dtype)
        self.may_round = not native and dtype == FLOAT32 and not np.can_cast(table.dtype, dtype)
        self._in_place = native and not scratch_per_query
        self._step = 0 if self._in_place else table.batch_rows(scratch_per_query)

    def __len__(self) -> int:
        return 1 if self._in_place else max(-(-len(self._table) // self._step), 1)

    def __iter__(self) -> Iterator[Batch]:
        table = self._table
        if self._in_place:
            return iter([Batch(slice(0, len(table)), table.values, table.first_row)])
        return map(self._read, table.slices(self._step))

    def between(self, start: int, stop: int) -> Iterator[Batch]:
        """The batches of these rows alone."""
        starts = range(start, stop, self._step)
        return (self._read(slice(first, min(first + self._step, stop))) for first in starts)

    def _read(self, rows: slice) -> Batch:
        params, table = self._params, self._table
        given, queries = table.read(rows, params.index.dtype, masked_as_nan=params.pad)
        errors = rounding_errors(given, queries) if self.may_round else None
        return Batch(rows, queries, table.first_row + rows.start, errors)

    def check_rounding(self, batch: Batch, searched: Array) -> None:
        """`searched` is each query's radius or largest distance, and negative if it has none."""
        if batch.rounding_errors is not None:
            moved = (batch.rounding_errors > ROUNDING_TOLERANCE * searched) & (searched >= 0)
            if moved.any():
                self._moved_rows.append(batch.first_row + int(moved.argmax()))

    def warn_of_changes(self) -> None:
        """Call it after the search, on the caller's thread."""
        self._table.warn_of_changed_integers()
        if self._moved_rows:
            warn(rounding_warning(min(self._moved_rows), self._table.float64_hint))
