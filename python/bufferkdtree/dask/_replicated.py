"""One index, with a replica on each worker."""

from typing import Any

from dask.task_spec import TaskRef
from distributed import Client, Future, get_worker

from .._abi import MAX_POINTS
from ._building import Builder, submit_index
from ._counting import ClusterStats, timing
from ._graph import Graph
from ._query import Answer, Block, Search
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
            self._client.gather(self._client.map(Shard.describe, self._replica_rotation()))
        stats._add_counts(counts)

    def searcher(self, graph: Graph) -> Search:
        replicas = [graph.hold(replica) for replica in self._replica_rotation() or [self._original]]

        def search(number: int, arguments: tuple[Any, ...]) -> TaskRef:
            replica = replicas[number % len(replicas)]
            return graph.add("search", (number,), _search, replica, *arguments)

        return search

    def _replica_rotation(self) -> list[Future]:
        """Each worker's replica, listed once for each of its threads. A new worker is sent one."""
        threads = self._client.nthreads()
        self._replicas = {worker: self._replica(worker) for worker in threads}
        rounds = range(max(threads.values(), default=0))
        return [self._replicas[w] for thread in rounds for w in threads if thread < threads[w]]

    def _replica(self, worker: str) -> Future:
        return self._replicas.get(worker) or submit_index(
            self._client, worker, _same, self._original
        )


def _same(original: Shard) -> Shard:
    return original


def _search(replica: Shard, *arguments: Any) -> Answer:
    block = Block.check(*arguments)
    distances, rows, counts = replica.search(block.queries, block.call.k, block.first_row)
    block.report(distances, counts, {get_worker().address})
    return distances, rows
