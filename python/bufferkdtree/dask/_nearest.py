"""The k nearest points of a block of queries.

1. Each query goes to its home shard, the one with the nearest bounding box.
2. It then goes to every other shard whose box is no farther than its k-th neighbour so far.
3. The replies are merged by (key, row), and keys become distances last.
"""

import math
import threading
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from distributed import get_worker

from .._input.arrays import INT64, Array, FloatType, address, float_code, packed
from .._input.table import Table
from .._native import abi
from .._native.abi import library
from .._native.calls import check
from .._nearest import NearestSearch
from ._counting import Counts, timing
from ._query import Block
from ._shard import Shard, searching
from ._space import Routes

Answer = tuple[Array, Array]

# A block goes to the shards in batches, so that their replies take bounded memory.
_BATCH_QUERIES = 1 << 20
_BATCH_SLOTS = 1 << 24
# The same for neighbours that are found only to pick some of their ranks.
_PICKED_SLOTS = 1 << 22


class _Scratch(threading.local):
    """Rows that are needed only until the next shard's turn.

    A worker gives freed memory back at once, and touching new small pages costs as much as merging.
    """

    def __init__(self) -> None:
        self._rows = np.empty(1 << 19, INT64)

    def rows(self, shape: tuple[int, ...]) -> Array:
        size = math.prod(shape)
        return (
            self._rows[:size].reshape(shape) if size <= self._rows.size else np.empty(shape, INT64)
        )


_scratch = _Scratch()


class Keyed(NamedTuple):
    """Each query's neighbours in order. A true key is the stored one times 2 to its exponent."""

    keys: Array
    exponents: Array
    rows: Array

    @classmethod
    def of(cls, distances: Array, rows: Array) -> "Keyed":
        """Distances serve as keys. An array that came over the network may be misaligned."""
        exponents = np.zeros(distances.shape, np.int16)
        return cls(packed(distances, distances.dtype), exponents, packed(rows, INT64))

    def merge(self, other: "Keyed", queries: Array) -> None:
        """Keeps the nearest of both. `queries` says which of these each of the other's is."""
        positions = packed(queries, INT64)
        structs = self.as_struct(), other.as_struct()
        check(library.bkd_keyed_neighbors_merge(*structs, address(positions)))

    def as_struct(self) -> abi.KeyedNeighbors:
        code = float_code(self.keys.dtype)
        return abi.KeyedNeighbors(*map(address, self), code, *self.keys.shape)


# Which of a request's queries found anything in a shard, and what.
Reply = tuple[Array | slice, Keyed]


def answer(k: int, bound: float, ranks: Array | None, block: Block) -> Answer:
    return _picked(partial(nearest, k=k, bound=bound), k, ranks, block)


def answer_self(k: int, bound: float, ranks: Array | None, block: Block) -> Answer:
    """The block holds the tree's own points, each of which leaves out its own row."""
    return _picked(partial(_nearest_others, k=k, bound=bound), k, ranks, block)


def _picked(find: Callable[[Block], Answer], k: int, ranks: Array | None, block: Block) -> Answer:
    """These ranks of the k neighbours that `find` gives."""
    if ranks is None:
        return find(block)
    shape = len(block.queries), len(ranks)
    distances, rows = np.empty(shape, block.call.space.dtype), np.empty(shape, INT64)
    for part, batch in _batches(block, _PICKED_SLOTS // k):
        distances[part], rows[part] = (found[:, ranks] for found in find(batch))
    return distances, rows


def _batches(block: Block, queries: int) -> Iterator[tuple[slice, Block]]:
    step = max(min(_BATCH_QUERIES, queries), 1)
    for start in range(0, len(block.queries), step):
        part = slice(start, start + step)
        yield part, replace(block, first_row=block.first_row + start, queries=block.queries[part])


def _nearest_others(block: Block, k: int, bound: float) -> Answer:
    found = Keyed.of(*nearest(block, k + 1, bound))
    check(library.bkd_keyed_neighbors_drop_own_rows(found.as_struct(), block.first_row))
    kept = len(block.queries) * k
    return found.keys.ravel()[:kept].reshape(-1, k), found.rows.ravel()[:kept].reshape(-1, k)


def nearest(block: Block, k: int, bound: float) -> Answer:
    call = block.call
    shape = len(block.queries), k
    if isinstance(block.searched, Shard):
        block.workers.add(get_worker().address)
        invalid = "pad" if call.pads else "raise"
        with searching(block.searched.index, call.p, block.counts, invalid) as params:
            return NearestSearch(params, k, bound).find(Table("x", block.queries, block.first_row))

    # Keys have the queries' type, so that those of finer queries merge in their true order.
    keys = np.full(shape, np.inf, block.queries.dtype)
    rows = np.full(shape, call.points, INT64)
    for part, batch in _batches(block, _BATCH_SLOTS // k):
        _search_shards(batch, bound, keys[part], rows[part])
    return keys.astype(call.space.dtype, copy=False), rows


def _search_shards(block: Block, bound: float, keys: Array, rows: Array) -> None:
    """The outputs come as empty slots. `keys` ends as distances."""
    call = block.call
    k = keys.shape[1]
    best = Keyed.of(keys, rows)
    search = partial(_search, k, bound, call.p, call.points)
    homes = block.route(None)
    _merge(best, block, search, homes)

    # No row is present in the copy, so a distance that overflows is no error yet.
    last = Keyed(
        keys[:, -1:].copy(), best.exponents[:, -1:].copy(), np.zeros((len(keys), 1), INT64)
    )
    # The library takes either kind of bound, but not both.
    key_bounds = [_key_bounds(last, call.space.dtype)] if bound == math.inf else []
    call.space.finish(last.as_struct(), 0, call.p, 0)
    others = block.route(np.minimum(last.keys[:, 0], bound, dtype=np.float64))
    _merge(best, block, search, without(others, homes, len(keys)), *key_bounds)
    with timing(block.counts, "merge"):
        call.space.finish(best.as_struct(), call.points, call.p, block.first_row)


def without(routes: Routes, homes: Routes, queries: int) -> Routes:
    """The visits that the queries did not make already, when each went to its home."""
    home = np.full(queries, -1, np.int32)
    for shard, chosen in homes.items():
        home[chosen] = shard
    rest = ((shard, chosen[home[chosen] != shard]) for shard, chosen in routes.items())
    return {shard: chosen for shard, chosen in rest if chosen.size}


def _key_bounds(best: Keyed, dtype: FloatType) -> Array:
    """Each query's k-th key. One beyond the float type's range is rounded up into it."""
    bounds = best.keys[:, -1].astype(np.float64)
    exponents = best.exponents[:, -1]
    bounds[exponents < 0] = np.finfo(dtype).smallest_normal
    bounds[exponents > 0] = np.inf
    return bounds


def _merge(
    best: Keyed, block: Block, search: Callable[..., Reply], routes: Routes, *each: Array
) -> None:
    for chosen, (answered, found) in block.visit(search, routes, *each):
        # An array that came over the network may be misaligned.
        keys, exponents = (packed(array, array.dtype) for array in found[:2])
        theirs = Keyed(keys, exponents, _scratch.rows(keys.shape))
        theirs.rows[...] = found.rows
        best.merge(theirs, chosen[answered])


def _search(
    k: int,
    bound: float,
    p: float,
    missing: int,
    shard: Shard,
    counts: Counts,
    queries: Array,
    key_bounds: Array | None = None,
) -> Reply:
    points = shard.index.points
    exponents = np.empty((len(queries), min(k, points)), np.int16)
    keys = np.empty(exponents.shape, queries.dtype)
    local = _scratch.rows(exponents.shape)
    with searching(shard.index, p, counts) as params:
        search = NearestSearch(params, min(k, points), bound, return_keys=True)
        search.key_bounds = key_bounds
        search.key_exponents = exponents
        search.write(Table("x", queries), (keys, local))
    if (local[:, -1] < points).all():
        return slice(None), Keyed(keys, exponents, shard.global_rows(local))
    answered = local[:, 0] < points
    local = local[answered]
    rows = np.where(local == points, missing, shard.global_rows(local))
    return answered, Keyed(keys[answered], exponents[answered], rows)
