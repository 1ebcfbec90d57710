"""From arrays as users have them to Dask arrays of whole rows, and the checks of their blocks."""

import math
from typing import Any

import dask
import dask.array as da
import numpy as np
from distributed import Client

from .._arrays import Array, FloatType, real_array, rounded

# The library answers a larger batch faster, and every block costs the scheduler some tasks.
_LEAST_BLOCK_ROWS = 2**14
_MOST_BLOCK_BYTES = 128 << 20


def as_table(name: str, values: Any, workers: int, result_bytes: int = 0) -> da.Array:
    """A Dask array keeps its blocks of rows. Any other is cut up evenly for the workers."""
    lazy = isinstance(values, da.Array)
    table: Any = values if lazy else real_array(name, values)
    if table.ndim != 2:
        raise ValueError(f"{name} must be of shape (n, m), one point a row, got {table.shape}")
    if math.isnan(table.shape[1]):
        raise ValueError(f"{name} must have known columns: call its compute_chunk_sizes()")
    if lazy:
        real_array(name, np.empty(0, table.dtype))
        return table.rechunk({1: -1})
    most_rows = max(_MOST_BLOCK_BYTES // (table[:1].nbytes + result_bytes + 1), 1)
    turns = max(math.ceil(len(table) / (workers * most_rows)), 1)
    rows = max(math.ceil(len(table) / (workers * turns)), min(_LEAST_BLOCK_ROWS, most_rows))
    return da.from_array(table, (rows, -1), name=False)


def block_lengths(client: Client, table: da.Array) -> list[int]:
    """The rows of each block. The workers count them if the array does not know."""
    if not math.isnan(table.shape[0]):
        return list(table.chunks[0])
    counts = [dask.delayed(len)(block) for block in table.to_delayed().ravel()]
    return list(client.compute(counts, sync=True))


def finite_rows(name: str, given: Array, dtype: FloatType, first_row: int) -> Array:
    """The block in the index's type. An error names the row in the whole array."""
    block = rounded(name, given, dtype, first_row)
    if not (finite := np.isfinite(block)).all():
        row = first_row + int(np.argmin(finite.all(axis=1)))
        raise ValueError(f"{name} must be finite: row {row} holds NaN or infinity")
    return block


def checked_block(name: str, block: Any, rows: float, columns: int) -> Array:
    """Dask takes an array's chunks on trust, but wrong ones would shift the row numbers."""
    given = real_array(name, block)
    if given.shape[1:] != (columns,) or not (math.isnan(rows) or len(given) == rows):
        sizes = f"expected shape {(rows, columns)}, received {given.shape}"
        raise ValueError(f"{name} must have the blocks that its chunks declare: {sizes}")
    return given
