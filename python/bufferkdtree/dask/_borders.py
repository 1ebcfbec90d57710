"""The points of a shard that lie within a radius of other shards' boxes. Only these travel."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from dask.task_spec import TaskRef

from .._input.arrays import Array
from ._graph import Graph
from ._remote import Remote
from ._shard import Shard
from ._space import Routes, Space

# Points are routed this many pairs of a point and a box at a time, if all are within reach.
_PAIRS_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class Reach:
    """How far apart two points may be, for a job to need them together."""

    space: Space
    radius: float
    p: float

    def route(self, points: Array, boxes: Array) -> Routes:
        return self.space.route(points, boxes, self.radius, p=self.p)


@dataclass(frozen=True)
class Border:
    points: Array
    # The shard's values for them, if it has any.
    values: Array | None
    # The shards that any of them reaches, and the box of their own.
    neighbors: frozenset[int]
    box: Array

    def __sizeof__(self) -> int:
        return self.points.nbytes + np.asarray(self.values).nbytes

    def describe(self) -> tuple[frozenset[int], Array]:
        return self.neighbors, self.box

    def near(self, reach: Reach, box: Array) -> tuple[Array, Array | None]:
        """The points that reach one box, and their values."""
        chosen = reach.route(self.points, box[None]).get(0, slice(0))
        return self.points[chosen], None if self.values is None else self.values[chosen]


def add_borders(
    graph: Graph, reach: Reach, shards: list[TaskRef], targets: list[TaskRef] | None = None
) -> tuple[list[TaskRef], TaskRef]:
    """Each shard's border with the `targets`, or else with its fellows, and their `Remote`."""
    described = graph.gate("boxes", targets or shards, Shard.describe)
    borders = [
        graph.resident("border", (n,), _find, reach, shard, described, None if targets else n)
        for n, shard in enumerate(shards)
    ]
    return borders, graph.gate("borders", borders, Border.describe)


def arrivals(
    borders: Remote, reach: Reach, target: int, box: Array, first_source: int
) -> Iterator[tuple[Array, Array, Array | None]]:
    """From each border that reaches the target: its shard's box, and the near points and values.

    They come one border at a time, so even a large radius needs the memory of only one more shard.
    """
    for source, (neighbors, source_box) in enumerate(borders.notes):
        if source >= first_source and target in neighbors:
            yield source_box, *borders.call(Border.near, {source: (reach, box)})[source]


def _find(reach: Reach, shard: Shard, targets: Remote, own: int | None) -> Border:
    boxes = np.array([note.box for note in targets.notes])
    if own is not None:
        boxes[own] = np.inf, -np.inf  # an empty box
    points = shard.points()
    neighbors = set[int]()
    is_near = np.zeros(len(points), bool)
    step = max(_PAIRS_AT_ONCE // len(boxes), 1024)
    for start in range(0, len(points), step):
        for target, chosen in reach.route(points[start : start + step], boxes).items():
            neighbors.add(target)
            is_near[start + chosen] = True
    values = None if shard.values is None else shard.values[is_near]
    return Border(points[is_near], values, frozenset(neighbors), shard.describe().box)
