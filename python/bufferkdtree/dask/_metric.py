"""What a metric takes from all points, so that every shard maps its rows in the same way."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
from distributed import Client

from .._index import Index, Placement
from .._input.arrays import FLOAT64, Array, FloatType
from .._input.metrics import MetricParams, given_parameters
from ._tables import block_table

# The library takes a centre from these rows of a table, as docs/contract.md says.
_SAMPLED_ROWS = 255
_WITH_SPREAD = ("seuclidean", "mahalanobis")


def stand_in(metric: str, params: MetricParams, columns: int) -> MetricParams:
    """Parameters with which an index of no points can check the others."""
    if metric not in _WITH_SPREAD or given_parameters(params):
        return params
    return {"V": np.ones(columns) if metric == "seuclidean" else np.eye(columns)}


def fitted(
    client: Client,
    table: da.Array,
    lengths: Sequence[int],
    empty: Index,
    metric: str,
    params: MetricParams,
) -> Index:
    """An index like `empty`, whose metric has the centre and the variances of the whole table."""
    starts, total = np.cumsum([0, *lengths[:-1]]).tolist(), sum(lengths)

    def of_blocks(reduce: Callable[[Array, int], Any]) -> list[Any]:
        read = dask.delayed(partial(_reduce_block, reduce, empty.dtype))
        blocks = zip(table.to_delayed().ravel(), lengths, starts, strict=True)
        tasks = [read(block, (rows, empty.columns), first) for block, rows, first in blocks]
        return list(client.compute(tasks, sync=True))

    count = min(total, _SAMPLED_ROWS)
    sample = np.concatenate(of_blocks(partial(_rows_in, np.arange(count) * total // count)))
    if metric in _WITH_SPREAD and not given_parameters(params):
        shift = np.array([_middle(column) for column in sample.T], FLOAT64)
        parts = of_blocks(partial(_moments, shift, metric == "mahalanobis"))
        params = {"V": _spread(*map(sum, zip(*parts, strict=True)))}
    build = partial(Index.build, placement=Placement("cpu"), dtype=empty.dtype)
    centred = build(sample, metric=metric, metric_params=params, invalid="skip")
    model = build(sample[:0], like=centred)
    model.units, model.rounds_queries = empty.units, empty.rounds_queries
    return model


def _reduce_block(
    reduce: Callable[[Array, int], Any],
    dtype: FloatType,
    block: Any,
    shape: tuple[int, int],
    first_row: int,
) -> Any:
    points = block_table("data", block, shape, first_row).read_all(dtype, masked_as_nan=True)
    return reduce(points, first_row)


def _rows_in(rows: Array, points: Array, first_row: int) -> Array:
    own = rows[(rows >= first_row) & (rows < first_row + len(points))]
    return np.asarray(points[own - first_row])


def _middle(values: Array) -> float:
    finite = values[np.isfinite(values)]
    return float(np.median(finite)) if finite.size else 0.0


def _moments(shift: Array, mixes: bool, points: Array, _: int) -> tuple[int, Array, Array]:
    """The finite rows' number, and the sums of their offsets and of those offsets' products."""
    offsets = points[np.isfinite(points).all(axis=1)] - shift
    products = offsets.T @ offsets if mixes else np.square(offsets).sum(axis=0)
    return len(offsets), offsets.sum(axis=0), products


def _spread(count: Any, sums: Any, products: Any) -> Array:
    if count < 2:
        raise ValueError(f"data must hold at least 2 valid points unless V is given, got {count}")
    of_means = np.outer(sums, sums) if products.ndim == 2 else np.square(sums)
    return np.asarray((products - of_means / count) / (count - 1))
