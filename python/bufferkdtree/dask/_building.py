"""Builds the indexes on the workers."""

import math
import operator
import threading
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np
from dask.task_spec import List, TaskRef
from distributed import Client, Future

from .._input.arrays import INT64, Array
from ._graph import Graph, task_name
from ._internals import RESIDENT
from ._remote import Remote
from ._rows import RowValues
from ._shard import Shard, build_shard
from ._space import Space
from ._tables import block_table

_SAMPLE_PER_SHARD = 1024
# Shards are built in up to this many waves. A wave's regrouped points are freed when it is done,
# so a worker never holds all of its points twice.
_WAVES = 4
# For the same reason a worker gathers one shard at a time, however many threads it has.
_gathering = threading.Lock()


class Chunks(dict[int, RowValues]):
    """A block's points for each shard of one wave."""

    def __sizeof__(self) -> int:
        return sum(chunk.__sizeof__() for chunk in self.values())


@dataclass(frozen=True)
class Builder:
    """Each method returns futures of `Shard`s. Dask can rebuild them from the array's graph."""

    client: Client
    table: da.Array
    lengths: list[int]
    space: Space

    def whole(self) -> Future:
        graph = Graph()
        blocks = List(*(points for points, _, _ in self._blocks(graph)))
        original = graph.add("original", (), _build_in_place, self.space, blocks, 0)
        return graph.start(self.client, [original])[0]

    def by_block(self) -> list[Future]:
        graph = Graph()
        shards = [
            graph.resident("index", (first,), _build_in_place, self.space, List(points), first)
            for points, first, _ in self._blocks(graph)
        ]
        return graph.start(self.client, shards)

    def regrouped(self, count: int, addresses: list[str]) -> list[Future]:
        """That many compact shards of about equal size, which go to these workers in turn."""
        waves = min(max(count // len(addresses), 1), _WAVES)
        gates = self._divide(count, waves)
        groups = defaultdict(list)
        for shard in range(count):
            groups[_wave(shard, count, waves), addresses[shard % len(addresses)]].append(shard)
        built: dict[int, Future] = {}
        for (wave, address), shards in groups.items():
            arguments = [(self.space, gates[wave], shard) for shard in shards]
            futures = submit_indexes(self.client, address, _gather, arguments, waves - wave)
            built |= zip(shards, futures, strict=True)
        return [built[shard] for shard in range(count)]

    def _divide(self, count: int, waves: int) -> list[Future]:
        """For each wave, the `Remote` of the blocks' `Chunks`."""
        graph = Graph()
        total = sum(self.lengths)
        blocks = list(self._blocks(graph))
        fraction = min(count * _SAMPLE_PER_SHARD / total, 1)
        samples = [
            graph.add("sample", (first,), _draw_sample, points, first, math.ceil(fraction * length))
            for points, first, length in blocks
        ]
        splits = graph.add("splits", (), _choose_splits, self.space, List(*samples), count)
        shared = self.space, splits, waves, total
        divided = [
            graph.resident("divided", (first,), _divide_block, *shared, points, first)
            for points, first, _ in blocks
        ]
        gates = []
        for wave in range(waves):
            chunks = [
                graph.resident("chunks", (wave, number), operator.getitem, block, wave)
                for number, block in enumerate(divided)
            ]
            gates.append(graph.gate(f"wave{wave}", chunks, frozenset))
        return graph.start(self.client, gates)

    def _blocks(self, graph: Graph) -> Iterator[tuple[TaskRef, int, int]]:
        """Each block that has points, with its first row and its length."""
        first_row = 0
        for block, length in zip(graph.blocks(self.table), self.lengths, strict=True):
            if length:
                details = self.space, block, first_row, length
                yield graph.add("points", (first_row,), _points, *details), first_row, length
            first_row += length


def submit_indexes(
    client: Client,
    address: str,
    make: Callable[..., Shard],
    arguments: list[tuple[Any, ...]],
    priority: int = 0,
) -> list[Future]:
    """Makes resident indexes on that worker, or on another if it has gone."""
    keys = [f"{task_name('index' + RESIDENT)}-{uuid.uuid4().hex}" for _ in arguments]
    placing = {"workers": [address], "allow_other_workers": True, "priority": priority}
    return list(client.map(make, *zip(*arguments, strict=True), key=keys, **placing))


def _wave(shard: int, count: int, waves: int) -> int:
    return shard * waves // count


def _points(space: Space, block: Any, first_row: int, length: int) -> Array:
    table = block_table("data", block, (length, space.columns), first_row)
    return np.ascontiguousarray(table.read_all(space.dtype, space.skips_invalid))


def _build_in_place(space: Space, blocks: list[Array], first_row: int) -> Shard:
    points = blocks[0] if len(blocks) == 1 else np.concatenate(blocks)
    try:
        return build_shard(space, points, first_row)
    except ValueError:
        space.divide(points, first_row)  # names an invalid point by its row in the whole array
        raise


def _draw_sample(points: Array, first_row: int, size: int) -> RowValues:
    # Seeded, because a retried task must lead to the same shards.
    drawn = np.sort(np.random.default_rng(first_row).choice(len(points), size, replace=False))
    return RowValues(first_row + drawn, points[drawn])


def _joined(chunks: list[RowValues]) -> RowValues:
    rows = np.concatenate([chunk.rows for chunk in chunks])
    return RowValues(rows, np.concatenate([chunk.values for chunk in chunks]))


def _choose_splits(space: Space, samples: list[RowValues], shards: int) -> Array:
    sample = _joined(samples)
    return space.choose_splits(sample.values, sample.rows, shards)


def _divide_block(
    space: Space, splits: Array, waves: int, total: int, points: Array, first_row: int
) -> list[Chunks]:
    # The type also holds `total`, which marks an empty slot.
    row_type = np.uint32 if total < 2**32 else INT64
    divided = [Chunks() for _ in range(waves)]
    for shard, chosen in space.divide(points, first_row, splits).items():
        chunk = RowValues((chosen + first_row).astype(row_type), points.take(chosen, axis=0))
        divided[_wave(shard, len(splits) + 1, waves)][shard] = chunk
    return divided


def _gather(space: Space, blocks: Remote, shard: int) -> Shard:
    asked = {block: (shard,) for block, shards in enumerate(blocks.notes) if shard in shards}
    nothing = RowValues(np.empty(0, np.uint32), np.empty((0, space.columns), space.dtype))
    with _gathering:
        own = _joined([nothing, *blocks.call(operator.getitem, asked).values()])
        return build_shard(space, own.values, own.rows)
