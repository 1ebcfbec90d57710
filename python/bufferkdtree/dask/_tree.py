"""`DistributedKDTree`: checks the arguments, and chooses between the two modes."""

import math
from collections import Counter
from dataclasses import asdict, replace
from typing import Any, Literal

import dask.array as da
import numpy as np
from distributed import Client, get_client
from numpy.typing import DTypeLike

from .._abi import MAX_POINTS
from .._arguments import Device, device_text, one_of, whole_number
from .._arrays import INT64, FloatType, float_type
from .._index import Index, Placement
from .._planning import CostSettings, Plan, estimate
from .._shapes import neighbor_count
from .._stats import Stats
from ._building import Builder
from ._counting import ClusterStats, Counts, timing
from ._graph import Graph
from ._placement import StayWithIndex
from ._query import Call, lazy_answers
from ._replicated import Replicated
from ._sharded import Sharded
from ._tables import as_table, block_lengths
from ._workers import Workers

Mode = Literal["auto", "replicate", "shard"]

# The fraction of a worker's memory that one shard may take. Building takes several times more.
_SHARD_FRACTION = 1 / 16
# The mode is chosen before any query is seen, assuming one query for each point and this k.
_ASSUMED_K = 10


class DistributedKDTree:
    """An exact Euclidean nearest-neighbour index on the workers of a Dask cluster.

    Its answers are those of `KDTree`, bit for bit. It is built when the constructor returns.

    Parameters
    ----------
    data
        A Dask or NumPy array with one point a row.
    client
        By default, the current one.
    mode
        "replicate" gives each worker the whole index, and "shard" a part of the points. "auto"
        leaves the choice to the planner.
    partition
        Whether shards are made by regrouping the points. If not, each block is one, which prunes
        only if the blocks are compact already.
    device
        As for `KDTree`, on each worker.
    dtype
        As for `KDTree`.
    shards
        How many shards to regroup the points into, which selects that mode. By default each worker
        gets one, or as many more as keep them small beside its memory.
    """

    def __init__(
        self,
        data: Any,
        *,
        client: Client | None = None,
        mode: Mode = "auto",
        partition: bool = True,
        device: Device = "auto",
        dtype: DTypeLike | None = None,
        shards: int | None = None,
    ) -> None:
        one_of("mode", mode, ("auto", "replicate", "shard"))
        if shards is not None:
            shards = whole_number("shards", shards, 1)
            if mode == "replicate" or not partition:
                raise ValueError('shards cannot be given with mode="replicate" or partition=False')
            mode = "shard"
        placement = Placement(device_text(device))
        self._client = get_client() if client is None else client
        table = as_table("data", data, Workers.of(self._client).count)
        no_points = np.empty((0, table.shape[1]), table.dtype)
        self._dtype, self._columns = float_type(dtype, table.dtype), int(table.shape[1])
        Index.build(no_points, Placement("cpu"))  # refuses the columns before any work is done
        lengths = block_lengths(self._client, table)
        self._points = int(sum(lengths))
        if not self._points:
            raise ValueError(f"data must hold at least one point, got shape {no_points.shape}")
        if shards is not None and shards > self._points:
            raise ValueError(f"shards must be at most the {self._points} points, got {shards}")

        self._client.wait_for_workers(1)
        self._client.register_plugin(StayWithIndex())
        self._stats = ClusterStats(self._client)
        self._mode = self._planned_mode() if mode == "auto" else mode
        builder = Builder(self._client, table, lengths, self._dtype, placement)
        self._indexes: Replicated | Sharded
        if self._mode == "replicate":
            self._indexes = Replicated(builder, self._stats)
        else:
            count = (shards or self._shard_count()) if partition else None
            self._indexes = Sharded(builder, self._stats, count)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.n} x {self.m} {self.dtype} points, {self.mode}>"

    @property
    def n(self) -> int:
        """The number of points."""
        return self._points

    @property
    def m(self) -> int:
        """The number of columns."""
        return self._columns

    @property
    def dtype(self) -> FloatType:
        """The float type of the points and of the distances."""
        return self._dtype

    @property
    def mode(self) -> str:
        """The mode in use: "replicate" or "shard"."""
        return self._mode

    @property
    def stats(self) -> Stats:
        """The workers' counters added up, and `shard_visits`. A block counts once it is done."""
        return self._stats

    def query(self, x: Any, k: int = 1) -> tuple[da.Array, da.Array]:
        """Lazy distances and int64 indices of each query's k nearest points, of shape (len(x), k).

        They have the blocks of `x`. Compute both in one call, or the search runs twice.
        """
        counts: Counts = Counter()
        with timing(counts, "task_submission"):
            k = neighbor_count(k, self.n, self.n)
            graph = Graph(self._queries(x, k))
            call = Call(self._stats._name, graph.token, k, self.n, self.m, self.dtype)
            answers = lazy_answers(graph, call, self._indexes.searcher(graph))
        self._stats._add_counts(counts)
        return answers

    def explain(self, x: Any, k: int = 1, settings: CostSettings | None = None) -> Plan:
        """The plan for building and querying on the present workers, from sizes alone.

        `settings` override what is known of the workers. The tree's mode does not change.
        """
        k = neighbor_count(k, self.n, self.n)
        return self._plan(sum(block_lengths(self._client, self._queries(x, k))), k, settings)

    def _queries(self, x: Any, k: int) -> da.Array:
        result_bytes = k * (self.dtype.itemsize + INT64.itemsize)
        table = as_table("x", x, Workers.of(self._client).count, result_bytes)
        if table.shape[1] != self.m:
            sizes = f"expected {self.m} columns, received {table.shape[1]}"
            raise ValueError(f"x must consist of vectors of length {self.m}: {sizes}")
        return table

    def _plan(self, queries: int, k: int, settings: CostSettings | None) -> Plan:
        if not isinstance(settings, CostSettings | None):
            raise TypeError(f"settings must be a CostSettings, got {settings!r}")
        workers, given = Workers.of(self._client), asdict(settings or CostSettings())
        known = CostSettings(
            bytes_per_cell=self.dtype.itemsize, threads=workers.threads, memory=workers.memory
        )
        settings = replace(known, **{name: x for name, x in given.items() if x is not None})
        sizes = {"points": self.n, "queries": queries, "columns": self.m, "k": k}
        return estimate(**sizes, workers=workers.count, settings=settings)

    def _planned_mode(self) -> Mode:
        if self.n > MAX_POINTS:
            return "shard"
        plan = self._plan(self.n, min(_ASSUMED_K, self.n), None)
        return "shard" if plan.choice.startswith("shard") else "replicate"

    def _shard_count(self) -> int:
        workers = Workers.of(self._client)
        point_bytes = self.m * self.dtype.itemsize + INT64.itemsize
        most_points = MAX_POINTS / 2  # halved, since a sample only estimates the sizes
        if workers.memory:
            most_points = min(most_points, workers.memory * _SHARD_FRACTION / point_bytes)
        return min(workers.count * math.ceil(self.n / most_points / workers.count), self.n)
