"""Divides the points among indexes, and builds the graph that searches them for each block."""

from collections import Counter
from itertools import cycle, islice
from typing import Any

import numpy as np
from dask.task_spec import List, TaskRef

from ._boxes import Boxes
from ._building import Builder
from ._counting import ClusterStats, Counts, timing
from ._graph import Graph
from ._query import Search
from ._rounds import finish, send_to_nearest, send_to_others, visit
from ._shard import Shard


class Sharded:
    def __init__(self, builder: Builder, stats: ClusterStats, shards: int | None) -> None:
        """Regroups the points into that many shards; with None each block is one."""
        client = builder.client
        counts: Counts = Counter()
        with timing(counts, "partitioning"):
            if shards is None:
                self._shards = builder.by_block()
            else:
                self._shards = builder.regrouped(list(islice(cycle(client.nthreads()), shards)))
            described = client.gather(client.map(Shard.describe, self._shards))
        corners, build_counts = zip(*described, strict=True)
        self._boxes = Boxes(np.stack(corners))
        stats._add_counts(sum(build_counts, counts))

    def searcher(self, graph: Graph) -> Search:
        shards = [graph.hold(shard) for shard in self._shards]
        boxes = graph.constant("boxes", self._boxes)

        def visits(step: str, number: int, sent: TaskRef) -> tuple[TaskRef, List]:
            """The block's state, and each shard's reply to its request."""
            replies = []
            for position, shard in enumerate(shards):
                request = graph.pick(f"{step}_request", (number, position), sent, 1 + position)
                replies.append(
                    graph.add(f"{step}_visit", (number, position), visit, shard, request)
                )
            return graph.pick(f"{step}_state", (number,), sent, 0), List(*replies)

        def search(number: int, arguments: tuple[Any, ...]) -> TaskRef:
            nearest = graph.add("send_to_nearest", (number,), send_to_nearest, boxes, *arguments)
            first = visits("nearest", number, nearest)
            others = graph.add("send_to_others", (number,), send_to_others, boxes, *first)
            return graph.add("finish", (number,), finish, *visits("others", number, others))

        return search
