"""What both modes do with a block of queries: check it first, and report on it last."""

import math
import operator
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np
from dask.task_spec import TaskRef

from .._arrays import FLOAT32, INT64, Array, FloatType
from .._slabs import HARMLESS_SHIFT, _shifts
from ._counting import Tally, cluster_time, post, timing
from ._graph import Graph
from ._tables import checked_block, finite_rows

Answer = tuple[Array, Array]
# Given a block's number and the arguments of `Block.check`, adds the tasks of its `Answer`.
Search = Callable[[int, tuple[Any, ...]], TaskRef]


@dataclass(frozen=True)
class Call:
    """One call of `query`, as its tasks need to know it."""

    listener: str
    token: str
    k: int
    points: int
    columns: int
    dtype: FloatType


@dataclass(frozen=True)
class Block:
    """Checked queries in the index's type."""

    call: Call
    number: int
    first_row: int
    queries: Array
    # How far rounding moved each query; None if it cannot have.
    shifts: Array | None
    started: int
    tally: Tally

    @classmethod
    def check(cls, call: Call, number: int, first_row: int, rows: float, block: Any) -> "Block":
        started, shifts = cluster_time(), None
        given = checked_block("x", block, rows, call.columns)
        tally = Counter(queries=len(given))
        with timing(tally, "batch_indexing"):
            queries = finite_rows("queries", given, call.dtype, first_row)
            if call.dtype == FLOAT32 and not np.can_cast(given.dtype, FLOAT32):
                shifts = _shifts(given, queries)
        return cls(call, number, first_row, queries, shifts, started, tally)

    def __sizeof__(self) -> int:
        return self.queries.nbytes + (0 if self.shifts is None else self.shifts.nbytes)

    def report(self, distances: Array, tally: Tally, workers: Iterable[str]) -> None:
        """Tells the client what the block cost, and of a query that rounding moved too far."""
        moved_row = None
        if self.shifts is not None:
            moved = np.flatnonzero(self.shifts > HARMLESS_SHIFT * distances[:, -1])
            moved_row = self.first_row + int(moved[0]) if moved.size else None
        report = {
            "call": self.call.token,
            "block": self.number,
            "tally": dict(self.tally + tally),
            "workers": list(workers),
            "started": self.started,
            "ended": cluster_time(),
            "moved_row": moved_row,
        }
        post(self.call.listener, report)


def lazy_answers(graph: Graph, call: Call, search: Search) -> tuple[da.Array, da.Array]:
    """The distances and indices, in the blocks of the graph's queries."""
    lengths = graph.table.chunks[0]
    first_row: int | TaskRef = 0
    for number, length in enumerate(lengths):
        block = graph.block(number)
        answer = search(number, (call, number, first_row, length, block))
        graph.pick("distances", (number, 0), answer, 0)
        graph.pick("indices", (number, 0), answer, 1)
        if isinstance(first_row, int) and not math.isnan(length):
            first_row += length
        else:
            rows = graph.add("length", (number,), len, block)
            first_row = graph.add("next_row", (number,), operator.add, first_row, rows)

    def array(step: str, dtype: FloatType) -> da.Array:
        meta = np.empty((0, 0), dtype)
        return da.Array(graph.finish(step), graph.name(step), (lengths, (call.k,)), meta=meta)

    return array("distances", call.dtype), array("indices", INT64)
