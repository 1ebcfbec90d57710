"""The two modes, as graphs see them: the indexes, and how a block of queries gets at them."""

from collections import Counter

from dask.task_spec import TaskRef
from distributed import Client, Future

from .._native.codes import MAX_POINTS
from ._building import Builder, submit_indexes
from ._counting import ClusterStats, Counts, timing
from ._graph import Graph
from ._shard import Shard


class Replicated:
    """Each replica has a key of its own, because Dask drops the idle copies of one key."""

    def __init__(self, builder: Builder, stats: ClusterStats) -> None:
        if (points := sum(builder.lengths)) > MAX_POINTS:
            limit = f"one index holds at most {MAX_POINTS} points, got {points}"
            raise ValueError(f'{limit}: use mode="shard"')
        self._client: Client = builder.client
        self._original = builder.whole()
        self._replicas: dict[str, Future] = {}
        _, counts = self._client.submit(Shard.describe, self._original).result()
        with timing(counts, "broadcast"):
            self._client.gather(self._client.map(Shard.describe, self._rotation()))
        stats._add_counts(counts)

    def shards(self, graph: Graph) -> list[TaskRef]:
        """Indexes that together hold each point once."""
        return [graph.hold(self._rotation()[0])]

    def searched(self, graph: Graph) -> list[TaskRef]:
        """What the blocks of queries search, in turn: here a `Shard` with all points."""
        return [graph.hold(replica) for replica in self._rotation()]

    def _rotation(self) -> list[Future]:
        """Each worker's replica, listed once for each of its threads. A new worker is sent one."""
        threads = self._client.nthreads()
        self._replicas = {worker: self._replica(worker) for worker in threads} or self._replicas
        rounds = range(max(threads.values(), default=0))
        rotation = [self._replicas[w] for thread in rounds for w in threads if thread < threads[w]]
        return rotation or list(self._replicas.values())

    def _replica(self, worker: str) -> Future:
        if worker in self._replicas:
            return self._replicas[worker]
        return submit_indexes(self._client, worker, _same, [(self._original,)])[0]


class Sharded:
    def __init__(self, builder: Builder, stats: ClusterStats, shards: int | None) -> None:
        """Regroups the points into that many shards; with None each block is one."""
        client = builder.client
        graph = Graph()
        counts: Counts = Counter()
        with timing(counts, "partitioning"):
            if shards is None:
                self._shards = builder.by_block()
            else:
                self._shards = builder.regrouped(shards, list(client.nthreads()))
            gate = graph.gate("shards", self.shards(graph), Shard.describe)
            [self._gate] = graph.start(client, [gate])
            described = self._gate.result().notes
        stats._add_counts(sum((shard.build_counts for shard in described), counts))

    def shards(self, graph: Graph) -> list[TaskRef]:
        return [graph.hold(shard) for shard in self._shards]

    def searched(self, graph: Graph) -> list[TaskRef]:
        """All blocks search one `Remote` of the shards."""
        return [graph.hold(self._gate)]


Layout = Replicated | Sharded


def _same(original: Shard) -> Shard:
    return original
