"""A block of queries, from its check to its report. One task takes it through its whole search."""

import math
import operator
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from dask.task_spec import TaskRef

from .._calls import RangeError
from .._input.arrays import FLOAT64, Array
from ._counting import VISITS, Counts, cluster_time, send_report, timing
from ._graph import Graph
from ._remote import Remote, this_worker
from ._shard import Shard
from ._space import Routes, Space
from ._tables import block_table


@dataclass(frozen=True)
class Call:
    """One call of a search, as its tasks need to know it."""

    listener: str
    token: str
    space: Space
    points: int
    p: float
    pads: bool


@dataclass
class Block:
    """Queries, and what they search: a replica, or the shards."""

    call: Call
    searched: Shard | Remote
    first_row: int
    # In the index's type, or in float64 if that would round them.
    queries: Array
    counts: Counts = field(default_factory=Counter)
    workers: set[str] = field(default_factory=set)

    def route(self, radii: Array | None) -> Routes:
        """To every shard within the radii, or without them to the nearest."""
        call = self.call
        searched = self.searched
        with timing(self.counts, "batch_indexing"):
            notes = searched.notes if isinstance(searched, Remote) else [searched.describe()]
            boxes = np.array([note.box for note in notes])
            options: dict[str, Any] = {"p": call.p, "first_row": self.first_row, "pads": call.pads}
            return call.space.route(self.queries, boxes, radii, **options)

    def visit(
        self, search: Callable[..., Any], routes: Routes, *each: Array
    ) -> Iterator[tuple[Array, Any]]:
        """For each shard, its queries' positions and `search(shard, counts, queries, *each)`.

        Each further array has a row for each query, or else one value for all.
        """
        with timing(self.counts, "batch_indexing"):
            arrays = self.queries, *each
            requests = {
                shard: tuple(a.take(chosen, axis=0) if a.ndim else a for a in arrays)
                for shard, chosen in routes.items()
            }
        visit = partial(_visit, search)
        started = time.perf_counter_ns()
        if isinstance(self.searched, Shard):
            replies = {0: visit(self.searched, *requests[0])} if requests else {}
        else:
            replies = self.searched.call(visit, requests)
            self.counts[VISITS] += sum(map(len, routes.values()))
        del requests
        busy: Counts = Counter()
        for _, counts, worker in replies.values():
            self.counts.update(counts)
            busy[worker] += counts["worker_computing"]
        self.workers.update(busy)
        if busy and isinstance(self.searched, Remote):
            waited = time.perf_counter_ns() - started - max(busy.values())
            self.counts["communication"] += max(waited, 0)
        for shard, chosen in routes.items():
            found = replies.pop(shard)[0]
            if isinstance(found, RangeError):
                raise _renumbered(found, self.first_row + chosen)
            with timing(self.counts, "merge"):
                yield chosen, found


def _visit(search: Callable[..., Any], shard: Shard, *arguments: Array) -> tuple[Any, Counts, str]:
    counts: Counts = Counter()
    try:
        found = search(shard, counts, *arguments)
    except RangeError as error:
        found = error
    return found, counts, this_worker().address


def _renumbered(error: RangeError, rows: Array) -> RangeError:
    """A shard names a query by its place in the request."""
    return RangeError(re.sub(r"(?<=query row )\d+", lambda n: str(rows[int(n[0])]), str(error)))


def first_rows(
    graph: Graph, blocks: list[TaskRef], lengths: Sequence[float]
) -> Iterator[int | TaskRef]:
    """The row at which each block starts, which tasks add up after a block of unknown length."""
    first_row: int | TaskRef = 0
    for number, (block, length) in enumerate(zip(blocks, lengths, strict=True)):
        yield first_row
        if isinstance(first_row, int) and not math.isnan(length):
            first_row += int(length)
        else:
            rows = graph.add("length", (number,), len, block)
            first_row = graph.add("next_row", (number,), operator.add, first_row, rows)


@dataclass(frozen=True)
class Search:
    """Adds the tasks of one call to a graph."""

    graph: Graph
    call: Call
    # The blocks take these in turn.
    searched: list[TaskRef]
    blocks: list[TaskRef]
    lengths: Sequence[float]

    def add(
        self, step: str, axes: int, answer: Callable[..., Any], *each: Sequence[Any]
    ) -> list[TaskRef]:
        """A task for each block, which returns `answer(block, *each)` with its item of each list.

        Their keys are those of the blocks of an array with that many axes.
        """
        starts = first_rows(self.graph, self.blocks, self.lengths)
        details = zip(starts, self.lengths, self.blocks, *each, strict=True)
        return [
            self.graph.add(
                step,
                (number, *(0,) * (axes - 1)),
                _answer_block,
                answer,
                self.call,
                self.searched[number % len(self.searched)],
                number,
                *rest,
            )
            for number, rest in enumerate(details)
        ]


def _answer_block(
    answer: Callable[..., Any],
    call: Call,
    searched: Shard | Remote,
    number: int,
    first_row: int,
    rows: float,
    values: Any,
    *more: Any,
) -> Any:
    space = call.space
    started = cluster_time()
    counts: Counts = Counter()
    with timing(counts, "batch_indexing"):
        table = block_table("x", values, (rows, space.columns), first_row)
        may_narrow = space.dtype != FLOAT64 and (space.rounds_queries or table.fits_float32())
        queries = np.ascontiguousarray(
            table.read_all(space.dtype if may_narrow else FLOAT64, call.pads)
        )
    block = Block(call, searched, first_row, queries, counts=counts)
    found = answer(block, *more)
    counts["queries"] = len(queries)
    send_report(call.listener, (call.token, number), started, counts, block.workers)
    return found
