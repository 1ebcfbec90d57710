"""Takes weights from the blocks that they come in to the indexes that hold their points."""

from dataclasses import replace
from typing import Any

import dask.array as da
import numpy as np
from dask.task_spec import TaskRef
from distributed import Client

from .._input.arrays import FLOAT64
from ._graph import Graph
from ._remote import Remote
from ._rows import from_blocks
from ._shard import Shard
from ._space import Space
from ._tables import as_numbers, in_blocks


def as_weights(client: Client, weights: Any, lengths: list[int]) -> da.Array:
    """One for each point of blocks with these lengths. Lazy ones keep their own blocks."""
    values = as_numbers(client, "weights", weights, None)
    points = sum(lengths)
    if values.shape != (points,):
        raise ValueError(f"weights: expected shape {(points,)}, received {values.shape}")
    return in_blocks(values, lengths) if isinstance(values, np.ndarray) else values


def weighted(
    graph: Graph, step: str, space: Space, shards: list[TaskRef], weights: da.Array
) -> list[TaskRef]:
    """Each shard with its weights as its values. A shard may be listed more than once."""
    blocks = enumerate(graph.blocks(weights))
    held = [graph.resident(f"{step}_block", (n,), np.asarray, block) for n, block in blocks]
    shared = space, graph.gate(step, held), weights.chunks[0]
    distinct = enumerate({shard.key: shard for shard in shards}.values())
    made = {one.key: graph.resident(step, (n,), _weigh, *shared, one) for n, one in distinct}
    return [made[shard.key] for shard in shards]


def _weigh(space: Space, blocks: Remote, lengths: tuple[int, ...], shard: Shard) -> Shard:
    rows = shard.global_rows()
    weights = from_blocks(blocks, lengths, rows, FLOAT64)
    # A skipped point may have any weight.
    if (suspects := np.flatnonzero(~np.isfinite(weights))).size:
        for valid in space.divide(shard.points()[suspects], 0).values():
            row = rows[suspects[valid[0]]]
            raise ValueError(f"weights must be finite: row {row} holds NaN or infinity")
    return replace(shard, values=weights)
