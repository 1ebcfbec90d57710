"""Counts, sums and lists of the points within a radius of a block's queries.

Each query goes to every shard whose box is within its radius. `radii` has a row for each query, or
no axes if they share it.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .. import _reductions, _within
from .._input.arrays import FLOAT64, INT64, Array, packed
from .._input.table import Table
from .._native.imports import import_module
from .._within import RadiusNeighbors
from ._counting import Counts
from ._nearest import nearest
from ._query import Block
from ._shard import Shard, searching
from ._space import Routes


def count(block: Block, radii: Array) -> Array:
    total = np.zeros(len(block.queries), INT64)
    for chosen, found in block.visit(partial(_count, block.call.p), _route(block, radii), radii):
        total[chosen] += found
    return total


def add_weights(block: Block, radii: Array, last_axis: tuple[int, ...]) -> Array:
    """The shards' values are the weights. With a last axis, each query has several radii."""
    each = np.broadcast_to(radii, (len(block.queries), *last_axis))
    routes = _route(block, each.max(axis=1) if last_axis else radii)
    total = np.zeros(each.shape)
    for chosen, found in block.visit(partial(_sum, block.call.p), routes, each):
        total[chosen] += found.reshape(-1, *last_axis)
    return total


def table(block: Block, radii: Array) -> Any:
    """A DataFrame of the pairs, ordered by query and then nearest first."""
    offsets, rows, distances = _lists(block, radii)
    queries = np.arange(len(block.queries)).repeat(np.diff(offsets)) + block.first_row
    return pair_frame(queries, rows, distances)


def pair_frame(queries: Array, rows: Array, distances: Array) -> Any:
    columns = {"query": queries, "index": rows, "distance": distances}
    return import_module("pandas").DataFrame(columns, copy=False)


def row_lists(block: Block, radii: Array) -> Array:
    """For each query, a list of ascending rows."""
    offsets, rows, _ = _lists(block, radii, in_order=False)
    return _within.split(offsets, rows, lambda part: np.sort(part).tolist())


def _route(block: Block, radii: Array) -> Routes:
    if radii.ndim and np.isnan(radii).any():
        row = block.first_row + np.isnan(radii).argmax()
        raise ValueError(f"r must hold numbers, got NaN in row {row}")
    return block.route(radii)


def _lists(block: Block, radii: Array, in_order: bool = True) -> RadiusNeighbors:
    replies = list(block.visit(partial(_list, block.call.p), _route(block, radii), radii))
    counts, sources = np.zeros((2, len(block.queries)), INT64)
    for chosen, found in replies:
        counts[chosen] += np.diff(found.offsets)
        sources[chosen] += np.diff(found.offsets) > 0
    offsets = np.concatenate([[0], counts.cumsum()])
    rows, distances = np.empty(offsets[-1], INT64), np.empty(offsets[-1], block.call.space.dtype)
    starts = offsets[:-1].copy()
    while replies:
        chosen, found = replies.pop()
        slots = _slots(starts[chosen], np.diff(found.offsets))
        rows[slots], distances[slots] = found.indices, found.distances
        starts[chosen] += np.diff(found.offsets)
    lists = RadiusNeighbors(offsets, rows, distances)
    if in_order:
        _put_in_order(block, lists, np.flatnonzero(sources > 1))
    return lists


def _put_in_order(block: Block, lists: RadiusNeighbors, mixed: Array) -> None:
    """Rewrites the lists that came from several shards.

    Two keys can share a distance, so sorting would not give one tree's order. But a list of c
    points is its query's c nearest. Queries go together whose c is within a factor of 2.
    """
    counts = np.diff(lists.offsets)[mixed]
    sizes = np.frexp(counts)[1]
    for size in np.unique(sizes):
        chosen = mixed[sizes == size]
        own_counts = counts[sizes == size]
        slots = _slots(lists.offsets[chosen], own_counts)
        k = int(own_counts.max())
        bound = float(np.nextafter(float(lists.distances[slots].max()), np.inf))
        distances, rows = nearest(replace(block, queries=block.queries[chosen]), k, bound)
        is_listed = np.arange(k) < own_counts[:, None]
        lists.indices[slots], lists.distances[slots] = rows[is_listed], distances[is_listed]


def _slots(starts: Array, counts: Array) -> Array:
    """The ranges with these starts and lengths, one after the other."""
    return np.asarray(np.arange(counts.sum()) + (starts - counts.cumsum() + counts).repeat(counts))


def _count(p: float, shard: Shard, counts: Counts, queries: Array, radii: Array) -> Array:
    with searching(shard.index, p, counts) as params:
        return _within.count_within(params, Table("x", queries), packed(radii, FLOAT64))


def _sum(p: float, shard: Shard, counts: Counts, queries: Array, radii: Array) -> Array:
    assert shard.values is not None
    rows = packed(radii, FLOAT64).reshape(len(queries), -1)
    weights = packed(shard.values, FLOAT64)
    with searching(shard.index, p, counts) as params:
        return _reductions.sum_within(params, Table("x", queries), rows, weights)


def _list(p: float, shard: Shard, counts: Counts, queries: Array, radii: Array) -> RadiusNeighbors:
    with searching(shard.index, p, counts) as params:
        found = _within.list_within(params, Table("x", queries), packed(radii, FLOAT64))
    return found._replace(indices=shard.global_rows(found.indices))
