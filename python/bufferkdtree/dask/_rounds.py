"""The tasks of a sharded search.

1. Each query goes to its home shard, the one with the nearest bounding box.
2. It then goes to every other shard whose box is no farther than its k-th neighbour so far.
3. The replies are merged by (key, row), and the square root is taken last.

No task changes its inputs, so Dask may retry any of them.
"""

import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from distributed import get_worker

from .._arrays import FLOAT32, INT64, Array
from ._boxes import Boxes
from ._counting import VISITS, Counts, cluster_time, timing
from ._query import Answer, Block, Call
from ._shard import Shard


@dataclass(frozen=True)
class Request:
    """The queries of a block that visit one shard."""

    call: Call
    first_row: int
    # Their positions in the block.
    chosen: Array
    queries: Array
    bounds: Array | None

    def __sizeof__(self) -> int:
        return self.chosen.nbytes + self.queries.nbytes + np.asarray(self.bounds).nbytes


@dataclass(frozen=True)
class Reply:
    """Neighbours in order, for the queries that found any. Rows count in the whole array."""

    chosen: Array
    keys: Array
    rows: Array
    counts: Counts
    worker: str

    def __sizeof__(self) -> int:
        return self.chosen.nbytes + self.keys.nbytes + self.rows.nbytes


@dataclass(frozen=True)
class BlockState:
    """A block's state while it waits for the shards' replies."""

    block: Block
    homes: Array
    # The best keys and rows; None until the homes have replied.
    best: Answer | None
    counts: Counts
    workers: frozenset[str]
    sent: int

    def __sizeof__(self) -> int:
        arrays = self.homes, *(self.best or ())
        return self.block.__sizeof__() + sum(array.nbytes for array in arrays)


# A block's state, and then a request or None for each shard.
Requests = list[BlockState | Request | None]


def send_to_nearest(boxes: Boxes, *arguments: Any) -> Requests:
    block = Block.check(*arguments)
    counts: Counts = Counter()
    with timing(counts, "batch_indexing"):
        homes = boxes.nearest(block.queries)
        ends = np.bincount(homes, minlength=len(boxes.shards)).cumsum()
        groups = np.split(np.argsort(homes, kind="stable"), ends[:-1])
        requests = [_request(block, chosen, None) for chosen in groups]
    return [BlockState(block, homes, None, counts, frozenset(), cluster_time()), *requests]


def send_to_others(boxes: Boxes, state: BlockState, replies: list[Reply | None]) -> Requests:
    state, (keys, _) = _collect(state, replies)
    block, bounds = state.block, keys[:, -1].copy()
    with timing(state.counts, "batch_indexing"):
        requests = [
            _request(block, chosen[state.homes[chosen] != shard], bounds)
            for shard, chosen, _ in boxes.within(block.queries, bounds, np.arange(len(bounds)))
        ]
    return [replace(state, sent=cluster_time()), *requests]


def finish(state: BlockState, replies: list[Reply | None]) -> Answer:
    state, (keys, rows) = _collect(state, replies)
    if (overflowed := np.flatnonzero(np.isinf(keys[:, -1]))).size:
        advice = "rescale the data to fit f64"
        if keys.dtype == FLOAT32:
            advice = 'use f64 or rescale the data (dtype="float64")'
        row = state.block.first_row + overflowed[0]
        raise ValueError(f"query row {row}: a squared distance overflows; {advice}")
    with timing(state.counts, "merge"):
        distances = np.sqrt(keys, out=keys)
    state.block.report(distances, state.counts, state.workers)
    return distances, rows


def visit(shard: Shard, request: Request | None) -> Reply | None:
    if request is None:
        return None
    k = min(request.call.k, shard.index.points)
    try:
        keys, local, counts = shard.search(request.queries, k, 0, True, request.bounds)
    except ValueError as error:
        # The library counts rows within the request.
        rows = request.first_row + request.chosen
        renamed = re.sub(r"(?<=query row )\d+", lambda row: str(rows[int(row[0])]), str(error))
        raise ValueError(renamed) from None
    counts[VISITS] = len(request.chosen)
    found = local[:, 0] < shard.index.points
    rows = shard.global_rows(local[found], request.call.points)
    return Reply(request.chosen[found], keys[found], rows, counts, get_worker().address)


def _request(block: Block, chosen: Array, bounds: Array | None) -> Request | None:
    if not chosen.size:
        return None
    own_bounds = None if bounds is None else bounds[chosen]
    return Request(block.call, block.first_row, chosen, block.queries[chosen], own_bounds)


def _collect(state: BlockState, replies: list[Reply | None]) -> tuple[BlockState, Answer]:
    """A new state that includes the replies, and its best keys and rows."""
    arrived = [reply for reply in replies if reply is not None]
    counts = sum((reply.counts for reply in arrived), state.counts.copy())
    if arrived:
        slowest = max(reply.counts["worker_computing"] for reply in arrived)
        counts["communication"] += max(cluster_time() - state.sent - slowest, 0)
    with timing(counts, "merge"):
        best = _gather(state.block, arrived) if state.best is None else _merge(state.best, arrived)
    workers = state.workers.union(reply.worker for reply in arrived)
    return replace(state, best=best, counts=counts, workers=workers), best


def _gather(block: Block, replies: list[Reply]) -> Answer:
    """Each query is in one reply. A shard of fewer than k points leaves slots padded."""
    shape = len(block.queries), block.call.k
    keys, rows = np.full(shape, np.inf, block.call.dtype), np.full(shape, block.call.points, INT64)
    for reply in replies:
        slots = reply.chosen, slice(reply.keys.shape[1])
        keys[slots], rows[slots] = reply.keys, reply.rows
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
