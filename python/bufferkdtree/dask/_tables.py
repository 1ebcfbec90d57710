"""Turns input into Dask arrays whose blocks hold whole rows, and reads those blocks."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.array.utils import meta_from_array
from distributed import Client, warn

from .._arrays import FLOAT32, FLOAT64, Array, FloatType
from .._containers import doubles, is_frame, refuse_other_types, unwrap
from .._table import Table
from .._units import convert_unit

# The library answers a larger batch faster, and every block costs the scheduler some tasks.
_MIN_BLOCK_ROWS = 2**14
_MAX_BLOCK_BYTES = 128 << 20


def as_lazy(name: str, values: Any, metric: str | None) -> da.Array | None:
    """A Dask collection as an array, without computing it. Any other input gives None.

    The blocks of a DataFrame stay DataFrames, so that they are converted as one tree converts them.
    `metric` is as for `unwrap`.
    """
    if not dask.is_dask_collection(values):
        return None
    if hasattr(type(values), "dims") and hasattr(type(values), "data"):  # xarray's DataArray
        values = values.data
    elif hasattr(type(values), "map_partitions") and hasattr(type(values), "dtypes"):
        sample = unwrap(name, values._meta)
        dtype = Table(name, sample).dtype if sample.ndim == 2 else sample.dtype
        meta = np.empty((0, *sample.shape[1:]), dtype)
        values = partitions(values, meta)
    if not isinstance(values, da.Array):
        kinds = "a Dask array or DataFrame, or xarray's DataArray"
        raise TypeError(f"lazy {name} must be {kinds}, got {type(values).__name__}")
    # Units are dealt with here, because a block loses its unit when it moves between workers.
    meta = meta_from_array(values)
    refuse_other_types(name, unwrap(name, meta, metric))
    if metric == "haversine" and (unit := getattr(meta, "unit", None)) is not None:
        [radians] = convert_unit(name, np.ones(1), unit, metric, set())
        plain = np.empty((0,) * values.ndim)
        return values.map_blocks(partial(_scaled, name, radians), meta=plain)
    return values


def partitions(frame: Any, meta: Array | None = None) -> da.Array:
    """An array of unknown length whose blocks are a Dask DataFrame's partitions, unconverted."""
    like = np.empty(0) if meta is None else meta
    return frame.map_partitions(_same, meta=like, enforce_metadata=False)


def _same(partition: Any) -> Any:
    return partition


def _scaled(name: str, factor: float, block: Any) -> Any:
    return np.multiply(unwrap(name, block), factor, dtype=np.float64)


def as_table(name: str, values: Any, metric: str, workers: int, result_bytes: int = 0) -> da.Array:
    """A Dask collection keeps its blocks of rows. Other input is divided evenly among workers."""
    lazy = as_lazy(name, values, metric)
    table: Any = unwrap(name, values, metric) if lazy is None else lazy
    if table.ndim != 2:
        raise ValueError(f"{name} must be of shape (n, m), one point a row, got {table.shape}")
    if math.isnan(table.shape[1]):
        raise ValueError(f"{name} must have known columns: call its compute_chunk_sizes()")
    if lazy is not None:
        return lazy.rechunk({1: -1})
    # Dask cannot divide these as arrays, and would pickle objects one by one.
    if is_frame(table) or table.dtype.kind == "O":
        whole = Table(name, table)
        table = whole.read_all(FLOAT32 if whole.dtype == FLOAT32 else FLOAT64, masked_as_nan=True)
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
    rows = table.rechunk(dict.fromkeys(range(1, table.ndim), -1))
    counts = [dask.delayed(len)(block) for block in rows.to_delayed().ravel()]
    return list(client.compute(counts, sync=True))


def as_numbers(client: Client, name: str, values: Any, metric: str | None) -> da.Array | Array:
    """Radii or weights as float64 of a known shape. Lazy ones stay lazy."""
    if (lazy := as_lazy(name, values, metric)) is None:
        return doubles(name, values, metric)
    if not lazy.ndim:
        return doubles(name, lazy.compute())
    chunks = (tuple(block_lengths(client, lazy)), *lazy.chunks[1:])
    return lazy.map_blocks(partial(doubles, name), chunks=chunks, meta=np.empty((0,) * lazy.ndim))


def in_blocks(values: da.Array | Array, lengths: Sequence[int]) -> da.Array:
    chunks = (tuple(lengths), *values.shape[1:])
    if isinstance(values, np.ndarray):
        return da.from_array(values, chunks, name=False)
    return values.rechunk(chunks, method="tasks")


def read_block(
    name: str,
    block: Any,
    shape: tuple[float, int],
    dtype: FloatType,
    first_row: int,
    masked_as_nan: bool,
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
    given, converted = table.read(slice(None), dtype, masked_as_nan)
    table.warn_of_changed_integers(warn)
    return given, np.ascontiguousarray(converted)
