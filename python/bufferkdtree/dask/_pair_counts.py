"""Pair counts: each shard counts its own pairs, and those with the points that reach its box."""

import math
from collections import Counter
from dataclasses import dataclass, replace

from dask.task_spec import List, TaskRef
from distributed import get_worker

from .. import _reductions
from .._arrays import FLOAT64, Array, packed
from .._index import Index
from .._search import SearchParameters
from ._borders import Reach, add_borders, arrivals
from ._counting import VISITS, Counts, cluster_time, send_report
from ._graph import Graph
from ._query import Call
from ._remote import Remote
from ._shard import Shard, build_index, searching

# The parts along and across the line of sight are rounded apart from the distance.
_ROUNDING_MARGIN = 1.001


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


def add_pair_counts(
    graph: Graph,
    call: Call,
    bins: Bins,
    blank: Array,
    shards: list[TaskRef],
    others: list[TaskRef] | None,
) -> None:
    """Adds the step "pair_counts". The shards' values are weights. `blank` is all zeros."""
    reach = Reach(replace(call.space, skips_invalid=True), bins.radius(), call.p)
    _, borders = add_borders(graph, reach, others or shards, shards if others else None)
    shared = call, reach, bins, borders, others is None
    parts = [graph.add("pairs", (n,), _count, *shared, n, shard) for n, shard in enumerate(shards)]
    graph.add("pair_counts", (0,) * blank.ndim, sum, List(*parts), blank)


def _count(
    call: Call, reach: Reach, bins: Bins, borders: Remote, is_own: bool, number: int, shard: Shard
) -> Array | int:
    started, index, box = cluster_time(), shard.index, shard.describe().box
    counts: Counts = Counter()
    total: Array | int = 0
    if index.dtype != reach.space.dtype:
        index = build_index(reach.space, shard.points())
    if is_own:
        with searching(index, call.p, counts) as params:
            total = bins.count(params, None, shard.values, None)
    # Of two shards of one tree, the lower counts the pairs between them.
    for _, points, weights in arrivals(borders, reach, number, box, number + 1 if is_own else 0):
        other = build_index(reach.space, points)
        with searching(index, call.p, counts) as params:
            total = total + bins.count(params, other, shard.values, weights)
        counts[VISITS] += len(points)
    send_report(call.listener, (call.token, number), started, counts, [get_worker().address])
    return total
