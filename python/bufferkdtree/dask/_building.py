"""Builds the indexes on the workers."""

import math
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np
from dask.task_spec import List, TaskRef
from distributed import Client, Future

from .._arrays import Array, FloatType
from .._index import Placement
from ._graph import Graph, task_name
from ._placement import RESIDENT
from ._shard import Shard, build_shard
from ._splits import SAMPLE_PER_SHARD, Chunk, choose_splits, draw_sample, split_block
from ._tables import read_block


@dataclass(frozen=True)
class Builder:
    """Each method returns futures of `Shard`s. Dask can rebuild them from the array's graph."""

    client: Client
    table: da.Array
    lengths: list[int]
    dtype: FloatType
    placement: Placement

    def whole(self) -> Future:
        graph = Graph(self.table)
        blocks = List(*(points for points, _, _ in self._blocks(graph)))
        original = graph.add("original", (), build_shard, blocks, 0, self.placement)
        return graph.start(self.client, [original])[0]

    def by_block(self) -> list[Future]:
        graph = Graph(self.table)
        shards = [
            graph.add(RESIDENT, (first_row,), build_shard, List(points), first_row, self.placement)
            for points, first_row, _ in self._blocks(graph)
        ]
        return graph.start(self.client, shards)

    def regrouped(self, addresses: list[str]) -> list[Future]:
        """One shard on each of these workers, which may repeat."""
        graph, count = Graph(self.table), len(addresses)
        blocks = list(self._blocks(graph))
        fraction = min(count * SAMPLE_PER_SHARD / sum(self.lengths), 1)
        samples = [
            graph.add("sample", (first,), draw_sample, points, first, math.ceil(fraction * length))
            for points, first, length in blocks
        ]
        splits = graph.add("splits", (), choose_splits, List(*samples), count)
        parts = [
            graph.add("split", (row,), split_block, points, row, splits)
            for points, row, _ in blocks
        ]
        picks = [
            graph.pick("chunk", (block, shard), source, shard)
            for block, source in enumerate(parts)
            for shard in range(count)
        ]
        chunks = graph.start(self.client, picks)
        return [
            submit_index(self.client, address, _join, chunks[shard::count], self.placement)
            for shard, address in enumerate(addresses)
        ]

    def _blocks(self, graph: Graph) -> Iterator[tuple[TaskRef, int, int]]:
        """Each block that has points, with its first row and its length."""
        first_row = 0
        for number, length in enumerate(self.lengths):
            if length:
                details = first_row, length, self.table.shape[1], self.dtype
                points = graph.add("points", (number,), _points, graph.block(number), *details)
                yield points, first_row, length
            first_row += length


def submit_index(
    client: Client, address: str, make: Callable[..., Shard], *arguments: Any
) -> Future:
    """Makes a resident index on that worker, or on another if it has gone."""
    key = f"{task_name(RESIDENT)}-{uuid.uuid4().hex}"
    return client.submit(make, *arguments, key=key, workers=[address], allow_other_workers=True)


def _points(block: Any, first_row: int, length: int, columns: int, dtype: FloatType) -> Array:
    return read_block("data", block, (length, columns), dtype, first_row)[1]


def _join(chunks: list[Chunk], placement: Placement) -> Shard:
    rows = np.concatenate([chunk.rows for chunk in chunks])
    return build_shard([chunk.points for chunk in chunks], rows, placement)
