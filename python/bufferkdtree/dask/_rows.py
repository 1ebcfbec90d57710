"""Moves a value for each point between the shards and the blocks of the whole array."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from dask.task_spec import TaskRef

from .._input.arrays import Array
from ._graph import Graph
from ._remote import Remote
from ._shard import Shard


@dataclass(frozen=True)
class RowValues:
    """Ascending rows of the whole array, and for each its point or some other value."""

    rows: Array
    values: Array

    def __sizeof__(self) -> int:
        return self.rows.nbytes + self.values.nbytes

    def span(self) -> tuple[int, int]:
        return (int(self.rows[0]), int(self.rows[-1]) + 1) if self.rows.size else (0, 0)

    def between(self, start: int, stop: int) -> "RowValues":
        part = slice(*self.rows.searchsorted(np.array([start, stop], self.rows.dtype)))
        return RowValues(self.rows[part], self.values[part])


def spans(lengths: Sequence[int]) -> Iterator[tuple[int, int]]:
    """The first row of each block, and of the next."""
    return pairwise(accumulate(lengths, initial=0))


def to_block(shards: Remote, start: int, stop: int, blank: Array) -> Array:
    """These rows of the shards' `RowValues`, whose notes are spans. A skipped row is `blank`."""
    block = np.full((stop - start, *blank.shape), blank)
    noted = enumerate(shards.notes)
    asked = {n: (start, stop) for n, (low, high) in noted if max(low, start) < min(high, stop)}
    for part in shards.call(RowValues.between, asked).values():
        block[part.rows.astype(np.int64) - start] = part.values
    return block


def from_blocks(blocks: Remote, lengths: Sequence[int], rows: Array, dtype: Any) -> Array:
    """The values at these ascending rows, from blocks that have a `take` method."""
    starts = np.cumsum([0, *lengths])
    ends = enumerate(pairwise(rows.searchsorted(starts).tolist()))
    asked = {n: (rows[low:high] - starts[n],) for n, (low, high) in ends if low < high}
    return np.concatenate([np.empty(0, dtype), *blocks.call(_take, asked).values()])


def _take(values: Any, positions: Array) -> Any:
    return values.take(positions)


def own_points(
    graph: Graph, shards: list[TaskRef], lengths: Sequence[int], blank: Array
) -> list[TaskRef]:
    """The shards' points, back in blocks of these lengths."""
    copies = [graph.resident("copy", (n,), _copy_points, shard) for n, shard in enumerate(shards)]
    gate = graph.gate("copies", copies, RowValues.span)
    return [
        graph.add("own_points", (number,), to_block, gate, start, stop, blank)
        for number, (start, stop) in enumerate(spans(lengths))
    ]


def _copy_points(shard: Shard) -> RowValues:
    return RowValues(shard.global_rows(), shard.points())
