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
    # Which rows were not finite, and now hold a placeholder. None if there are none.
    invalid: Array | None = None
    # How far rounding moved each query. None if the conversion is exact.
    rounding_errors: Array | None = None


class Batches:
    """The queries of one call. It remembers the first one that rounding moved too far."""

    def __init__(self, params: SearchParameters, table: Table, scratch_per_query: int = 0) -> None:
        self._params, self._table = params, table
        self._moved_row: int | None = None
        dtype = params.index.dtype
        native = table.is_native(dtype)
        self.may_round = not native and dtype == FLOAT32 and not np.can_cast(table.dtype, dtype)
        self._in_place = native and not (scratch_per_query or params.pad)
        self._step = 0 if self._in_place else table.batch_rows(scratch_per_query)

    def __len__(self) -> int:
        return 1 if self._in_place else max(-(-len(self._table) // self._step), 1)

    def __iter__(self) -> Iterator[Batch]:
        params, table = self._params, self._table
        if self._in_place:
            yield Batch(slice(0, len(table)), table.values, table.first_row)
            return
        for rows in table.slices(self._step):
            given, queries = table.read(rows, params.index.dtype, masked_as_nan=params.pad)
            batch = Batch(rows, queries, table.first_row + rows.start)
            if self.may_round:
                batch.rounding_errors = rounding_errors(given, queries)
            if params.pad:
                _replace_non_finite_rows(batch)
            yield batch

    def check_rounding(self, batch: Batch, searched: Array) -> None:
        """`searched` is each query's radius or largest distance, and negative if it has none."""
        if batch.rounding_errors is not None and self._moved_row is None:
            moved = (batch.rounding_errors > ROUNDING_TOLERANCE * searched) & (searched >= 0)
            if moved.any():
                self._moved_row = batch.first_row + int(moved.argmax())

    def warn_of_changes(self) -> None:
        """Call it after the search, on the caller's thread."""
        self._table.warn_of_changed_integers()
        if self._moved_row is not None:
            warn(rounding_warning(self._moved_row, self._table.float64_hint))


def _replace_non_finite_rows(batch: Batch) -> None:
    """The placeholder is the first finite row, so an error that it causes names that row first."""
    is_finite = np.isfinite(batch.queries)
    if not is_finite.all():
        valid = np.asarray(is_finite.all(axis=1))
        placeholder = batch.queries[valid.argmax()] if valid.any() else batch.queries.dtype.type(1)
        batch.queries = np.where(valid[:, None], batch.queries, placeholder)
        batch.invalid = ~valid
