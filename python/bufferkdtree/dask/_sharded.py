"""The points divided among indexes, and the graph that leads each block of queries round them."""

from collections import Counter
from itertools import cycle, islice
from typing import Any

import numpy as np
from dask.task_spec import List, TaskRef

from ._boxes import Boxes
from ._building import Builder
from ._counting import ClusterStats, Tally, timing
from ._graph import Graph
from ._query import Search
from ._rounds import finish, send_home, send_onward, visit
from ._shard import Shard


class Sharded:
    def __init__(self, builder: Builder, stats: ClusterStats, shards: int | None) -> None:
        """Regroups the points into that many shards; with None each block is one."""
        client = builder.client
        tally: Tally = Counter()
        with timing(tally, "partitioning"):
            if shards is None:
                self._shards = builder.by_block()
            else:
                self._shards = builder.regrouped(list(islice(cycle(client.nthreads()), shards)))
            described = client.gather(client.map(Shard.describe, self._shards))
        corners, build_tallies = zip(*described, strict=True)
        self._boxes = Boxes(np.stack(corners))
        stats._absorb(sum(build_tallies, tally))

    def searcher(self, graph: Graph) -> Search:
        shards = [graph.hold(shard) for shard in self._shards]
        boxes = graph.constant("boxes", self._boxes)

        def visits(step: str, number: int, sent: TaskRef) -> tuple[TaskRef, List]:
            """What stays behind, and each shard's reply to its request."""
            replies = []
            for place, shard in enumerate(shards):
                request = graph.pick(f"{step}_request", (number, place), sent, 1 + place)
                replies.append(graph.add(f"{step}_visit", (number, place), visit, shard, request))
            return graph.pick(f"{step}_tour", (number,), sent, 0), List(*replies)

        def search(number: int, arguments: tuple[Any, ...]) -> TaskRef:
            home = graph.add("send_home", (number,), send_home, boxes, *arguments)
            first = visits("home", number, home)
            onward = graph.add("send_onward", (number,), send_onward, boxes, *first)
            return graph.add("finish", (number,), finish, *visits("onward", number, onward))

        return search
