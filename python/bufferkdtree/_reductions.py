"""Calls the searches that reduce their neighbours: groups, spanning trees, pair counts and sums."""

from collections.abc import Callable
from ctypes import byref, c_size_t
from typing import Any

import numpy as np

from ._index import Index
from ._input.arguments import whole_number
from ._input.arrays import INT64, Array, address
from ._input.containers import doubles
from ._input.table import Table
from ._native import abi
from ._native.abi import library
from ._native.calls import check
from ._native.handles import Progress
from ._search import SearchParameters
from ._within import radius_options


def point_weights(name: str, weights: Any, points: int) -> Array:
    values = doubles(name, weights)
    if values.shape != (points,):
        raise ValueError(f"{name}: expected shape {(points,)}, received {values.shape}")
    return values


def friends_of_friends(params: SearchParameters, radius: float) -> Array:
    index, labels = params.index, np.empty(params.index.points, INT64)
    _run_on_own_points(
        params,
        lambda options: library.bkd_index_friends_of_friends(
            index.handle, radius, options, address(labels), labels.size
        ),
    )
    return labels


def dbscan(
    params: SearchParameters, radius: float, min_samples: int, weights: Array | None
) -> tuple[Array, Array]:
    """The labels, and whether each point is a core point."""
    index, least = params.index, whole_number("min_samples", min_samples, 1)
    labels, is_core = np.empty(index.points, INT64), np.empty(index.points, bool)

    def call(options: abi.RadiusOptions) -> int:
        inputs = index.handle, radius, least, address(weights), options
        return int(
            library.bkd_index_dbscan(*inputs, address(labels), address(is_core), labels.size)
        )

    _run_on_own_points(params, call)
    return labels, is_core


def spanning_tree(params: SearchParameters, min_samples: int) -> tuple[Array, Array]:
    index, least = params.index, whole_number("min_samples", min_samples, 1)
    most, count = max(index.points - 1, 0), c_size_t()
    edges, lengths = np.empty((most, 2), INT64), np.empty(most, index.dtype)
    _run_on_own_points(
        params,
        lambda options: library.bkd_index_spanning_tree(
            index.handle, least, options, address(edges), address(lengths), most, byref(count)
        ),
    )
    return edges[: count.value], lengths[: count.value]


def pair_counts(
    params: SearchParameters,
    other: Index | None,
    edges: tuple[Array, Array | None, Array | None],
    line_of_sight: int,
    weights: tuple[Array | None, Array | None],
) -> Array:
    """`edges` are those of the distance, of pi and of mu. With any weights the result is sums."""
    weighted = any(side is not None for side in weights)
    shape = [len(axis) - 1 for axis in edges if axis is not None]
    found = np.zeros(shape, np.float64 if weighted else INT64)

    def job(progress: Progress | None) -> None:
        sized = ((address(axis), 0 if axis is None else len(axis)) for axis in edges)
        bins = abi.PairBins(*(field for axis in sized for field in axis), line_of_sight)
        inputs = params.index.handle, other and other.handle, bins, *map(address, weights)
        outputs = (None, address(found)) if weighted else (address(found), None)
        options = radius_options(params, 0, progress, 0)
        check(library.bkd_index_pair_counts(*inputs, options, *outputs, found.size))

    params.run(job, params.index.points, (other or params.index).points)
    return found


def sum_within(params: SearchParameters, queries: Table, radii: Array, weights: Array) -> Array:
    """`radii` is packed, with one row that all queries share or a row for each."""
    sums = np.empty((len(queries), radii.shape[1]))

    def call(rows: slice, table: abi.Matrix, options: abi.RadiusOptions) -> int:
        own, part = radii if len(radii) == 1 else radii[rows], sums[rows]
        inputs = table, address(own), own.size, own.shape[1], address(weights)
        outputs = address(part), part.size
        return int(library.bkd_index_sum_within(params.index.handle, *inputs, options, *outputs))

    _run_on_queries(params, queries, call)
    return sums


def kernel_sum(
    params: SearchParameters,
    queries: Table,
    kernel: int,
    bandwidth: float,
    tolerance: tuple[float, float],
    weights: Array | None,
) -> Array:
    """The logarithm of each query's sum, for a kernel that is 1 at 0. `tolerance` is rtol, atol."""
    logs = np.empty(len(queries))

    def call(rows: slice, table: abi.Matrix, options: abi.RadiusOptions) -> int:
        part = logs[rows]
        inputs = table, kernel, bandwidth, *tolerance, address(weights)
        outputs = address(part), part.size
        return int(library.bkd_index_kernel_sum(params.index.handle, *inputs, options, *outputs))

    _run_on_queries(params, queries, call)
    return logs


def _run_on_own_points(params: SearchParameters, call: Callable[[abi.RadiusOptions], int]) -> None:
    points = params.index.points
    params.run(lambda progress: check(call(radius_options(params, 0, progress, 0))), points, points)


def _run_on_queries(
    params: SearchParameters,
    queries: Table,
    call: Callable[[slice, abi.Matrix, abi.RadiusOptions], int],
) -> None:
    def job(progress: Progress | None) -> None:
        for rows, part in queries.parts():
            options = radius_options(params, part.first_row, progress, 0)
            check(call(rows, part.matrix(params.pad), options))

    params.run(job, len(queries), params.index.points)
