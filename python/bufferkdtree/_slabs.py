"""Hands queries to the library a slab at a time, so that converting them takes bounded memory."""

import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import FrameType

import numpy as np

from ._arrays import FLOAT32, Array, is_native, rounded
from ._terms import Terms

SLAB_BYTES = 96 << 20
# A converted cell, and the float64 by which rounding moved it.
_BYTES_PER_CELL = 16
# The share of a query's reach by which rounding may move it without a warning.
HARMLESS_SHIFT = 1e-3


@dataclass(slots=True)
class Slab:
    rows: slice
    queries: Array
    # Which rows were not finite, and now hold a stand-in; None if there are none.
    blank: Array | None = None
    # How far rounding moved each query; None if it cannot have.
    shifts: Array | None = None


class Slabs:
    """The queries of one call. It notes the first that rounding moved too far."""

    def __init__(self, terms: Terms, queries: Array, scratch_per_query: int = 0) -> None:
        self._terms, self._queries = terms, queries
        self._moved_row: int | None = None
        dtype = terms.index.dtype
        self.rounds = dtype == FLOAT32 and not np.can_cast(queries.dtype, dtype)
        self._step = len(queries)
        if scratch_per_query or terms.pad or not is_native(queries, dtype):
            self._step = SLAB_BYTES // (queries.shape[1] * _BYTES_PER_CELL + scratch_per_query + 8)
        self._step = max(self._step, 1)

    def __len__(self) -> int:
        # Even no queries make a call, in which the library checks the other arguments.
        return max(-(-len(self._queries) // self._step), 1)

    def __iter__(self) -> Iterator[Slab]:
        terms = self._terms
        for start in range(0, len(self) * self._step, self._step):
            given = self._queries[start : start + self._step]
            queries = rounded("queries", given, terms.index.dtype, terms.first_row + start)
            slab = Slab(slice(start, start + len(given)), queries)
            if self.rounds:
                slab.shifts = _shifts(given, queries)
            if terms.pad:
                _stand_in_for_non_finite_rows(slab)
            yield slab

    def note_reach(self, slab: Slab, reach: Array) -> None:
        """Compares the slab's shifts with how far each query reached; negative if nowhere."""
        if slab.shifts is not None and self._moved_row is None:
            moved = (slab.shifts > HARMLESS_SHIFT * reach) & (reach >= 0)
            if moved.any():
                self._moved_row = slab.rows.start + int(moved.argmax())

    def warn_if_moved(self) -> None:
        if self._moved_row is not None:
            warn_of_rounding(self._terms.first_row + self._moved_row)


def _shifts(given: Array, queries: Array) -> Array:
    with np.errstate(all="ignore"):
        moves = np.subtract(given, queries, dtype=np.float64)
        return np.asarray(np.sqrt(np.einsum("ij,ij->i", moves, moves)))


def _stand_in_for_non_finite_rows(slab: Slab) -> None:
    """The stand-in is the first finite row, so any error that it causes names that row first."""
    cells = np.isfinite(slab.queries)
    if not cells.all():
        finite = np.asarray(cells.all(axis=1))
        stand_in = slab.queries[finite.argmax()] if finite.any() else slab.queries.dtype.type(1)
        slab.queries = np.where(finite[:, None], slab.queries, stand_in)
        slab.blank = ~finite


def warn_of_rounding(row: int) -> None:
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and Path(frame.f_code.co_filename).is_relative_to(Path(__file__).parent):
        frame, level = frame.f_back, level + 1
    warnings.warn(
        f"rounding query row {row} to the index's float32 moved it by over a thousandth of the "
        'distance searched; to keep its precision build with dtype="float64" '
        '(in an estimator, float_type="double")',
        stacklevel=level,
    )
