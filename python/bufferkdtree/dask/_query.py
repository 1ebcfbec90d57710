"""The first and last steps for a block of queries in both modes: checking it, and reporting."""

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
from .._rounding import ROUNDING_TOLERANCE, rounding_errors
from ._counting import Counts, cluster_time, send_report, timing
from ._graph import Graph
from ._tables import read_block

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
    # How far rounding moved each query. None if the conversion is exact.
    rounding_errors: Array | None
    started: int
    counts: Counts

    @classmethod
    def check(cls, call: Call, number: int, first_row: int, rows: float, block: Any) -> "Block":
        started, errors = cluster_time(), None
        counts: Counts = Counter()
        with timing(counts, "batch_indexing"):
            given, queries = read_block("x", block, (rows, call.columns), call.dtype, first_row)
            if call.dtype == FLOAT32 and not np.can_cast(given.dtype, FLOAT32):
                errors = rounding_errors(given, queries)
        counts["queries"] = len(queries)
        return cls(call, number, first_row, queries, errors, started, counts)

    def __sizeof__(self) -> int:
        return self.queries.nbytes + (
            0 if self.rounding_errors is None else self.rounding_errors.nbytes
        )

    def report(self, distances: Array, counts: Counts, workers: Iterable[str]) -> None:
        """Tells the client what the block cost, and of a query that rounding moved too far."""
        moved_row = None
        if self.rounding_errors is not None:
            moved = np.flatnonzero(self.rounding_errors > ROUNDING_TOLERANCE * distances[:, -1])
            moved_row = self.first_row + int(moved[0]) if moved.size else None
        report = {
            "call": self.call.token,
            "block": self.number,
            "counts": dict(self.counts + counts),
            "workers": list(workers),
            "started": self.started,
            "ended": cluster_time(),
            "moved_row": moved_row,
        }
        send_report(self.call.listener, report)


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
