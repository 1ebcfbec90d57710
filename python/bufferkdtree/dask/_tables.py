"""Turns input into Dask arrays whose blocks hold whole rows, and reads those blocks."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.array.utils import meta_from_array
from distributed import Client

from .._input.arrays import Array, float_type
from .._input.containers import doubles, refuse_other_types, scaled, unwrap
from .._input.table import Table, table_of
from .._input.units import Unit, Units, scales
from ._internals import empty_partition

# The library answers a larger batch faster, and every block costs the scheduler some tasks.
_MIN_BLOCK_ROWS = 2**14
_MAX_BLOCK_BYTES = 128 << 20


def as_lazy(name: str, values: Any) -> tuple[da.Array, Array | None]:
    """`unwrap` for a Dask collection, which gives an array and does not compute it.

    The blocks of a DataFrame stay DataFrames, so that they are converted as one tree converts them.
    """
    if hasattr(type(values), "dims") and hasattr(type(values), "data"):  # xarray's DataArray
        values = values.data
    elif hasattr(type(values), "map_partitions") and hasattr(type(values), "dtypes"):
        sample, _ = unwrap(name, empty_partition(values))
        dtype = Table(name, sample).dtype if sample.ndim == 2 else sample.dtype
        meta = np.empty((0, *sample.shape[1:]), dtype)
        values = partitions(values, meta)
    if not isinstance(values, da.Array):
        kinds = "a Dask array or DataFrame, or xarray's DataArray"
        raise TypeError(f"lazy {name} must be {kinds}, got {type(values).__name__}")
    # The unit is read here, because a block loses it when it moves between workers.
    meta = meta_from_array(values)
    refuse_other_types(name, meta)
    return values, unwrap(name, meta)[1]


def partitions(frame: Any, meta: Array | None = None) -> da.Array:
    """An array of unknown length whose blocks are a Dask DataFrame's partitions, unconverted."""
    like = np.empty(0) if meta is None else meta
    return frame.map_partitions(_same, meta=like, enforce_metadata=False)


def _same(partition: Any) -> Any:
    return partition


def _converted(name: str, values: da.Array, factors: Array | None) -> da.Array:
    if factors is None:
        return values
    return values.map_blocks(partial(_scaled, name, factors), meta=np.empty((0,) * values.ndim))


def _scaled(name: str, factors: Array, block: Any) -> Any:
    return scaled(name, unwrap(name, block)[0], factors)


def unwrap_table(name: str, values: Any) -> tuple[Any, Array | None]:
    """`unwrap` for rows of coordinates, which may be lazy."""
    numbers, given = (as_lazy if dask.is_dask_collection(values) else unwrap)(name, values)
    if numbers.ndim != 2:
        raise ValueError(f"{name} must be of shape (n, m), one point a row, got {numbers.shape}")
    if math.isnan(numbers.shape[1]):
        raise ValueError(f"{name} must have known columns: call its compute_chunk_sizes()")
    return numbers, given


def as_table(
    name: str, numbers: Any, given: Array | None, units: Units, workers: int, result_bytes: int = 0
) -> da.Array:
    """What `unwrap_table` returned, in `units`.

    A Dask collection keeps its blocks of rows. Other input is divided evenly among workers.
    """
    if isinstance(numbers, da.Array):
        return _converted(name, numbers.rechunk({1: -1}), units.scales(name, given))
    whole = table_of(name, numbers, given, units)
    table = whole.values
    # Dask cannot divide columns as an array, and would pickle objects one by one.
    if not isinstance(table, np.ndarray) or table.dtype.kind == "O" or whole.scales is not None:
        table = whole.read_all(float_type(None, whole.dtype), masked_as_nan=True)
    max_rows = max(_MAX_BLOCK_BYTES // (table[:1].nbytes + result_bytes + 1), 1)
    rounds = max(math.ceil(len(table) / (workers * max_rows)), 1)
    rows = max(math.ceil(len(table) / (workers * rounds)), min(_MIN_BLOCK_ROWS, max_rows))
    return da.from_array(table, (rows, -1), name=False)


def block_lengths(client: Client, table: da.Array) -> list[int]:
    """The rows of each block. The workers count them if the array does not know."""
    if not math.isnan(table.shape[0]):
        return list(table.chunks[0])
    rows = table.rechunk(dict.fromkeys(range(1, table.ndim), -1))
    counts = [dask.delayed(len)(block) for block in rows.to_delayed().ravel()]
    return list(client.compute(counts, sync=True))


def as_numbers(client: Client, name: str, values: Any, unit: Unit | None) -> da.Array | Array:
    """Radii or weights as float64 of a known shape. Lazy ones stay lazy.

    `unit` is as for `real_array`.
    """
    if not dask.is_dask_collection(values):
        return doubles(name, values, unit)
    lazy, given = as_lazy(name, values)
    if given is not None and unit is not None:
        lazy = _converted(name, lazy, scales(name, given, [unit]))
    if not lazy.ndim:
        return doubles(name, lazy.compute())
    chunks = (tuple(block_lengths(client, lazy)), *lazy.chunks[1:])
    return lazy.map_blocks(partial(doubles, name), chunks=chunks, meta=np.empty((0,) * lazy.ndim))


def in_blocks(values: da.Array | Array, lengths: Sequence[int]) -> da.Array:
    chunks = (tuple(lengths), *values.shape[1:])
    if isinstance(values, np.ndarray):
        return da.from_array(values, chunks, name=False)
    return values.rechunk(chunks, method="tasks")


def block_table(name: str, block: Any, shape: tuple[float, int], first_row: int) -> Table:
    """On a worker, a block as a table whose errors name the row in the whole array."""
    values = unwrap(name, block)[0]
    rows, columns = shape
    # Dask takes an array's chunks on trust, but wrong ones would shift the row numbers.
    if values.shape[1:] != (columns,) or not (math.isnan(rows) or values.shape[0] == rows):
        sizes = f"expected shape {shape}, received {values.shape}"
        raise ValueError(f"{name} must have the blocks that its chunks declare: {sizes}")
    return Table(name, values, first_row)
