"""The size of the cluster, and its plugins."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from distributed import Client

from .._input.arrays import INT64
from .._native.codes import MAX_POINTS
from ._internals import KeepResidents
from ._remote import AnswerCalls
from ._space import Space

# The fraction of a worker's memory that one shard may take. Building takes several times more.
_SHARD_FRACTION = 1 / 16
# So a worker's points are built as this many shards, as long as each has at least these bytes.
_SHARDS_A_WORKER = 8
_MIN_SHARD_BYTES = 16 << 20
# With node codes an index takes up to 3.5 times its points. Dask spills from 0.6 of the memory.
_CODED_FRACTION = 0.5 / 3.5


@dataclass(frozen=True)
class Workers:
    """The number of workers, at least 1, and the threads and memory of the smallest."""

    count: int
    threads: int
    # Bytes; None if they have no limit.
    memory: int | None

    @classmethod
    def of(cls, client: Client) -> "Workers":
        workers = client.scheduler_info(n_workers=-1)["workers"].values()
        limits = [worker["memory_limit"] for worker in workers if worker["memory_limit"]]
        threads = min((worker["nthreads"] for worker in workers), default=1)
        return cls(max(len(workers), 1), threads, min(limits, default=None))

    def lack_room_for_codes(self, points_on_each: float, space: Space) -> bool:
        """The library cannot see a worker's limit, beyond which its nanny kills it."""
        needed = points_on_each * _row_bytes(space)
        return self.memory is not None and needed > self.memory * _CODED_FRACTION

    def shard_count(self, points: int, space: Space) -> int:
        share = points / self.count
        share_bytes = share * _row_bytes(space)
        each = max(
            min(share_bytes // _MIN_SHARD_BYTES, _SHARDS_A_WORKER),
            share / (MAX_POINTS / 2),  # halved, since a sample only estimates the sizes
            share_bytes / (self.memory * _SHARD_FRACTION) if self.memory else 0,
        )
        return min(self.count * math.ceil(each), points)


def _row_bytes(space: Space) -> int:
    return space.columns * space.dtype.itemsize + INT64.itemsize


@contextmanager
def prepared(client: Client) -> Iterator[Workers]:
    """Waits for a worker, and registers the plugins unless the cluster has them.

    An adaptive cluster starts a worker only for a task, and keeps one only for a result.
    """
    result = client.submit(int, pure=False)
    result.result()
    client.register_plugin(KeepResidents())
    client.register_plugin(AnswerCalls())
    try:
        yield Workers.of(client)
    finally:
        result.release()
