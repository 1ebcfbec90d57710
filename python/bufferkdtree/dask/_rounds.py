"""The tasks of a sharded search.

A query first goes to its home, the shard with the nearest box. It then goes on to every other whose
box key is at most its k-th key so far. Replies merge by (key, row), and the root is taken last.
No task changes its inputs, so any may be retried.
"""

import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from distributed import get_worker

from .._arrays import FLOAT32, INT64, Array
from ._boxes import Boxes
from ._counting import VISITS, Tally, cluster_time, timing
from ._query import Answer, Block, Call
from ._shard import Shard


@dataclass(frozen=True)
class Request:
    """The queries of a block that visit one shard."""

    call: Call
    first_row: int
    # Their places in the block.
    chosen: Array
    queries: Array
    bounds: Array | None

    def __sizeof__(self) -> int:
        return self.chosen.nbytes + self.queries.nbytes + np.asarray(self.bounds).nbytes


@dataclass(frozen=True)
class Reply:
    """Neighbours in order, for the queries that found any. Rows are the whole array's."""

    chosen: Array
    keys: Array
    rows: Array
    tally: Tally
    worker: str

    def __sizeof__(self) -> int:
        return self.chosen.nbytes + self.keys.nbytes + self.rows.nbytes


@dataclass(frozen=True)
class Tour:
    """What a block keeps while its requests are out."""

    block: Block
    homes: Array
    # The best keys and rows; None until the homes have replied.
    best: Answer | None
    tally: Tally
    workers: frozenset[str]
    sent: int

    def __sizeof__(self) -> int:
        arrays = self.homes, *(self.best or ())
        return self.block.__sizeof__() + sum(array.nbytes for array in arrays)


# A tour, and then a request or None for each shard.
Sent = list[Tour | Request | None]


def send_home(boxes: Boxes, *arguments: Any) -> Sent:
    block = Block.check(*arguments)
    tally: Tally = Counter()
    with timing(tally, "batch_indexing"):
        homes = boxes.nearest(block.queries)
        ends = np.bincount(homes, minlength=len(boxes.shards)).cumsum()
        groups = np.split(np.argsort(homes, kind="stable"), ends[:-1])
        requests = [_request(block, chosen, None) for chosen in groups]
    return [Tour(block, homes, None, tally, frozenset(), cluster_time()), *requests]


def send_onward(boxes: Boxes, tour: Tour, replies: list[Reply | None]) -> Sent:
    tour, (keys, _) = _collect(tour, replies)
    block, bounds = tour.block, keys[:, -1].copy()
    with timing(tour.tally, "batch_indexing"):
        requests = [
            _request(block, chosen[tour.homes[chosen] != shard], bounds)
            for shard, chosen, _ in boxes.within(block.queries, bounds, np.arange(len(bounds)))
        ]
    return [replace(tour, sent=cluster_time()), *requests]


def finish(tour: Tour, replies: list[Reply | None]) -> Answer:
    tour, (keys, rows) = _collect(tour, replies)
    if (overflowed := np.flatnonzero(np.isinf(keys[:, -1]))).size:
        advice = "rescale the data to fit f64"
        if keys.dtype == FLOAT32:
            advice = 'use f64 or rescale the data (dtype="float64")'
        row = tour.block.first_row + overflowed[0]
        raise ValueError(f"query row {row}: a squared distance overflows; {advice}")
    with timing(tour.tally, "merge"):
        distances = np.sqrt(keys, out=keys)
    tour.block.report(distances, tour.tally, tour.workers)
    return distances, rows


def visit(shard: Shard, request: Request | None) -> Reply | None:
    if request is None:
        return None
    k = min(request.call.k, shard.index.points)
    try:
        keys, own, tally = shard.search(request.queries, k, 0, True, request.bounds)
    except ValueError as error:
        # The library counts rows within the request.
        rows = request.first_row + request.chosen
        renamed = re.sub(r"(?<=query row )\d+", lambda row: str(rows[int(row[0])]), str(error))
        raise ValueError(renamed) from None
    tally[VISITS] = len(request.chosen)
    found = own[:, 0] < shard.index.points
    rows = shard.whole_rows(own[found], request.call.points)
    return Reply(request.chosen[found], keys[found], rows, tally, get_worker().address)


def _request(block: Block, chosen: Array, bounds: Array | None) -> Request | None:
    if not chosen.size:
        return None
    own_bounds = None if bounds is None else bounds[chosen]
    return Request(block.call, block.first_row, chosen, block.queries[chosen], own_bounds)


def _collect(tour: Tour, replies: list[Reply | None]) -> tuple[Tour, Answer]:
    """A new tour that has taken in the replies, and its best keys and rows."""
    arrived = [reply for reply in replies if reply is not None]
    tally = sum((reply.tally for reply in arrived), tour.tally.copy())
    if arrived:
        slowest = max(reply.tally["worker_computing"] for reply in arrived)
        tally["communication"] += max(cluster_time() - tour.sent - slowest, 0)
    with timing(tally, "merge"):
        best = _gather(tour.block, arrived) if tour.best is None else _merge(tour.best, arrived)
    workers = tour.workers.union(reply.worker for reply in arrived)
    return replace(tour, best=best, tally=tally, workers=workers), best


def _gather(block: Block, replies: list[Reply]) -> Answer:
    """Each query is in one reply. A shard of fewer than k points leaves empty places."""
    shape = len(block.queries), block.call.k
    keys, rows = np.full(shape, np.inf, block.call.dtype), np.full(shape, block.call.points, INT64)
    for reply in replies:
        places = reply.chosen, slice(reply.keys.shape[1])
        keys[places], rows[places] = reply.keys, reply.rows
    return keys, rows


def _merge(best: Answer, replies: list[Reply]) -> Answer:
    keys, rows = best[0].copy(), best[1].copy()
    for reply in replies:
        both_keys = np.hstack((keys[reply.chosen], reply.keys))
        both_rows = np.hstack((rows[reply.chosen], reply.rows))
        order = np.lexsort((both_rows, both_keys))[:, : keys.shape[1]]
        keys[reply.chosen] = np.take_along_axis(both_keys, order, axis=1)
        rows[reply.chosen] = np.take_along_axis(both_rows, order, axis=1)
    return keys, rows
