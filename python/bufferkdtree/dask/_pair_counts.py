"""Pair counts: each shard counts its own pairs, and those with the points that reach its box."""

import math
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from dask.task_spec import List, TaskRef
from distributed import get_worker

from .. import _reductions
from .._index import Index
from .._input.arrays import FLOAT64, Array, packed
from .._search import SearchParameters
from ._borders import Reach, add_borders, arrivals
from ._counting import VISITS, Counts, cluster_time, send_report
from ._graph import Graph
from ._query import Call
from ._remote import Remote
from ._shard import Shard, build_index, build_shard, searching
from ._space import Space

# The parts along and across the line of sight are rounded apart from the distance.
_ROUNDING_MARGIN = 1.001
# Rounding to float32 moves a unit vector by less than this.
_UNIT_VECTOR_ERROR = 2.0**-22


@dataclass(frozen=True)
class Bins:
    # Those of the distance, of pi and of mu.
    edges: tuple[Array, Array | None, Array | None]
    line_of_sight: int

    def radius(self) -> float:
        """No pair that is farther apart counts."""
        first, pi, _ = self.edges
        return float(first[-1]) if pi is None else math.hypot(first[-1], pi[-1]) * _ROUNDING_MARGIN

    def count(self, params: SearchParameters, other: Index | None, *weights: Array | None) -> Array:
        first, pi, mu = (None if x is None else packed(x, FLOAT64) for x in self.edges)
        ours, theirs = (None if x is None else packed(x, FLOAT64) for x in weights)
        assert first is not None
        edges = first, pi, mu
        return _reductions.pair_counts(params, other, edges, self.line_of_sight, (ours, theirs))


def converted(graph: Graph, space: Space, shards: list[TaskRef], scales: Array) -> list[TaskRef]:
    """The shards of another tree, with their points scaled to the units of this space."""
    skipping = replace(space, skips_invalid=True)
    return [
        graph.resident("converted", (n,), _convert, skipping, scales, shard)
        for n, shard in enumerate(shards)
    ]


def _convert(space: Space, scales: Array, shard: Shard) -> Shard:
    return build_shard(
        space, np.multiply(shard.index.copy_points(), scales, dtype=FLOAT64), shard.rows
    )


def add_pair_counts(
    graph: Graph,
    call: Call,
    bins: Bins,
    blank: Array,
    shards: list[TaskRef],
    others: list[TaskRef] | None,
    their_space: Space,
) -> None:
    """Adds the step "pair_counts". The shards' values are weights. `blank` is all zeros.

    `their_space` is that of `others`, or without them the call's.
    """
    radius = bins.radius()
    is_angular = call.space.metric in ("cosine", "correlation")
    if is_angular and their_space.dtype != call.space.dtype and radius >= 0:
        # Their points are routed as they were given, and counted as their own index rounds them.
        radius = (math.sqrt(2 * radius) + _UNIT_VECTOR_ERROR) ** 2 / 2
    reach = Reach(replace(call.space, skips_invalid=True), radius, call.p)
    _, borders = add_borders(graph, reach, others or shards, shards if others else None)
    shared = call, reach, their_space, bins, borders, others is None
    parts = [graph.add("pairs", (n,), _count, *shared, n, shard) for n, shard in enumerate(shards)]
    graph.add("pair_counts", (0,) * blank.ndim, sum, List(*parts), blank)


def _count(
    call: Call,
    reach: Reach,
    their_space: Space,
    bins: Bins,
    borders: Remote,
    is_own: bool,
    number: int,
    shard: Shard,
) -> Array | int:
    started = cluster_time()
    index = shard.index
    box = shard.describe().box
    counts: Counts = Counter()
    total: Array | int = 0
    if index.dtype != reach.space.dtype:
        index = index.in_float64()
    if is_own:
        with searching(index, call.p, counts) as params:
            total = bins.count(params, None, shard.values, None)
    # Of two shards of one tree, the lower counts the pairs between them.
    for _, points, weights in arrivals(borders, reach, number, box, number + 1 if is_own else 0):
        other = build_index(their_space, points)
        if other.dtype != index.dtype:
            other = other.in_float64()
        with searching(index, call.p, counts) as params:
            total = total + bins.count(params, other, shard.values, weights)
        counts[VISITS] += len(points)
    send_report(call.listener, (call.token, number), started, counts, [get_worker().address])
    return total
