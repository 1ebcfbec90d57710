"""Turns input into Dask arrays whose blocks hold whole rows, and reads those blocks."""

import math
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.array.utils import meta_from_array
from distributed import Client, warn

from .._arrays import FLOAT32, FLOAT64, Array, FloatType
from .._containers import is_frame, refuse_other_types, unwrap
from .._table import Table

# The library answers a larger batch faster, and every block costs the scheduler some tasks.
_MIN_BLOCK_ROWS = 2**14
_MAX_BLOCK_BYTES = 128 << 20
_METRIC = "minkowski"


def as_table(name: str, values: Any, workers: int, result_bytes: int = 0) -> da.Array:
    """A Dask array keeps its blocks of rows. Any other is divided evenly among the workers."""
    lazy = isinstance(values, da.Array)
    table: Any = values if lazy else unwrap(name, values, _METRIC)
    if table.ndim != 2:
        raise ValueError(f"{name} must be of shape (n, m), one point a row, got {table.shape}")
    if math.isnan(table.shape[1]):
        raise ValueError(f"{name} must have known columns: call its compute_chunk_sizes()")
    if lazy:
        # Warns of a unit here, because a block loses its unit when it moves between workers.
        refuse_other_types(name, unwrap(name, meta_from_array(table), _METRIC))
        return table.rechunk({1: -1})
    # Dask cannot divide these as arrays, and would pickle objects one by one.
    if is_frame(table) or table.dtype.kind == "O":
        whole = Table(name, table)
        table = whole.read_all(FLOAT32 if whole.dtype == FLOAT32 else FLOAT64)
        whole.warn_of_changed_integers()
    refuse_other_types(name, table)
    max_rows = max(_MAX_BLOCK_BYTES // (table[:1].nbytes + result_bytes + 1), 1)
    rounds = max(math.ceil(len(table) / (workers * max_rows)), 1)
    rows = max(math.ceil(len(table) / (workers * rounds)), min(_MIN_BLOCK_ROWS, max_rows))
    return da.from_array(table, (rows, -1), name=False)


def block_lengths(client: Client, table: da.Array) -> list[int]:
    """The rows of each block. The workers count them if the array does not know."""
    if not math.isnan(table.shape[0]):
        return list(table.chunks[0])
    counts = [dask.delayed(len)(block) for block in table.to_delayed().ravel()]
    return list(client.compute(counts, sync=True))


def read_block(
    name: str, block: Any, shape: tuple[float, int], dtype: FloatType, first_row: int
) -> tuple[Array, Array]:
    """On a worker, a block's numbers in their own precision, and then in the index's type.

    Errors name the row in the whole array, and warnings go to the client.
    """
    values, (rows, columns) = unwrap(name, block), shape
    # Dask takes an array's chunks on trust, but wrong ones would shift the row numbers.
    if values.shape[1:] != (columns,) or not (math.isnan(rows) or len(values) == rows):
        sizes = f"expected shape {shape}, received {values.shape}"
        raise ValueError(f"{name} must have the blocks that its chunks declare: {sizes}")
    table = Table(name, values, first_row)
    given, converted = table.read(slice(None), dtype)
    if not (finite := np.isfinite(converted)).all():
        row = first_row + int(np.argmin(finite.all(axis=1)))
        role = "points" if name == "data" else "queries"  # as in the library's own message
        raise ValueError(f"{role} must be finite: row {row} holds NaN or infinity")
    table.warn_of_changed_integers(warn)
    return given, converted
