"""The tasks of a sharded search.

1. Each query goes to its home shard, the one with the nearest bounding box.
2. It then goes to every other shard whose box is no farther than its k-th neighbour so far.
3. The replies are merged by (key, row), and the square root is taken last.

No task changes its inputs, so Dask may retry any of them.
"""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from distributed import get_worker

from .._abi import KeyedNeighbors, library
from .._arrays import FLOAT32, INT64, Array, address, float_code, packed
from .._calls import check
from ._boxes import Boxes
from ._counting import VISITS, Counts, cluster_time, timing
from ._query import Answer, Block, Call
from ._shard import Shard


class Keyed(NamedTuple):
    """Each query's neighbours in order. A true key is the stored one times 2 to its exponent."""

    keys: Array
    exponents: Array
    rows: Array

    def as_struct(self) -> KeyedNeighbors:
        return KeyedNeighbors(*map(address, self), float_code(self.keys.dtype), *self.keys.shape)


@dataclass(frozen=True)
class Request:
    """The queries of a block that visit one shard."""

    call: Call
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
    found: Keyed
    counts: Counts
    worker: str

    def __sizeof__(self) -> int:
        return self.chosen.nbytes + sum(array.nbytes for array in self.found)


@dataclass(frozen=True)
class BlockState:
    """A block's state while it waits for the shards' replies."""

    block: Block
    homes: Array
    # None until the homes have replied.
    best: Keyed | None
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
    state, (keys, exponents, _) = _collect(state, replies)
    # A key beyond the float type's range is rounded up into it.
    beyond = [exponents[:, -1] < 0, exponents[:, -1] > 0]
    edges = np.array([np.finfo(keys.dtype).smallest_normal, np.inf], keys.dtype)
    block, bounds = state.block, np.select(beyond, list(edges), keys[:, -1])
    with timing(state.counts, "batch_indexing"):
        requests = [
            _request(block, chosen[state.homes[chosen] != shard], bounds)
            for shard, chosen, _ in boxes.within(block.queries, bounds, np.arange(len(bounds)))
        ]
    return [replace(state, sent=cluster_time()), *requests]


def finish(state: BlockState, replies: list[Reply | None]) -> Answer:
    state, (keys, exponents, rows) = _collect(state, replies)
    with timing(state.counts, "merge"), np.errstate(over="ignore", under="ignore"):
        distances = np.sqrt(keys, out=keys)
        if exponents.any():
            np.ldexp(distances, exponents // 2, out=distances)
    if (overflowed := np.flatnonzero(np.isinf(distances[:, -1]))).size:
        advice = "rescale the data to fit f64"
        if keys.dtype == FLOAT32:
            advice = 'use f64 or rescale the data (dtype="float64")'
        row = state.block.first_row + overflowed[0]
        raise ValueError(f"query row {row}: a distance overflows; {advice}")
    state.block.report(distances, state.counts, state.workers)
    return distances, rows


def visit(shard: Shard, request: Request | None) -> Reply | None:
    if request is None:
        return None
    k = min(request.call.k, shard.index.points)
    exponents = np.empty((len(request.queries), k), np.int16)
    keys, local, counts = shard.search(request.queries, k, 0, exponents, request.bounds)
    counts[VISITS] = len(request.chosen)
    found = local[:, 0] < shard.index.points
    rows = shard.global_rows(local[found], request.call.points)
    best = Keyed(keys[found], exponents[found], rows)
    return Reply(request.chosen[found], best, counts, get_worker().address)


def _request(block: Block, chosen: Array, bounds: Array | None) -> Request | None:
    if not chosen.size:
        return None
    own_bounds = None if bounds is None else bounds[chosen]
    return Request(block.call, chosen, block.queries[chosen], own_bounds)


def _collect(state: BlockState, replies: list[Reply | None]) -> tuple[BlockState, Keyed]:
    """A new state that includes the replies, and its best neighbours."""
    arrived = [reply for reply in replies if reply is not None]
    counts = sum((reply.counts for reply in arrived), state.counts.copy())
    if arrived:
        slowest = max(reply.counts["worker_computing"] for reply in arrived)
        counts["communication"] += max(cluster_time() - state.sent - slowest, 0)
    with timing(counts, "merge"):
        best = _merge(state, arrived)
    workers = state.workers.union(reply.worker for reply in arrived)
    return replace(state, best=best, counts=counts, workers=workers), best


def _merge(state: BlockState, replies: list[Reply]) -> Keyed:
    """New arrays with the nearest of the neighbours so far and those of the replies."""
    if state.best is None:
        call, shape = state.block.call, (len(state.block.queries), state.block.call.k)
        keys, rows = np.full(shape, np.inf, call.dtype), np.full(shape, call.points, INT64)
        best = Keyed(keys, np.zeros(shape, np.int16), rows)
    else:
        best = Keyed(*(array.copy() for array in state.best))
    for reply in replies:
        # An array that came over the network may be misaligned.
        theirs = Keyed(*(packed(array, array.dtype) for array in reply.found))
        chosen = packed(reply.chosen, INT64)
        arguments = best.as_struct(), theirs.as_struct(), address(chosen)
        check(library.bkd_keyed_neighbors_merge(*arguments))
    return best
