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
from ._search import Queries, SearchParameters, as_table


def point_weights(name: str, weights: Any, points: int) -> Array:
    values = doubles(name, weights)
    if values.shape != (points,):
        raise ValueError(f"{name}: expected shape {(points,)}, received {values.shape}")
    return values


def friends_of_friends(params: SearchParameters, radius: float) -> Array:
    index = params.index
    labels = np.empty(params.index.points, INT64)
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
    index = params.index
    least = whole_number("min_samples", min_samples, 1)
    labels = np.empty(index.points, INT64)
    is_core = np.empty(index.points, bool)

    def call(options: abi.RadiusOptions) -> int:
        inputs = index.handle, radius, least, address(weights), options
        return int(
            library.bkd_index_dbscan(*inputs, address(labels), address(is_core), labels.size)
        )

    _run_on_own_points(params, call)
    return labels, is_core


def spanning_tree(params: SearchParameters, min_samples: int) -> tuple[Array, Array]:
    index = params.index
    least = whole_number("min_samples", min_samples, 1)
    most = max(index.points - 1, 0)
    count = c_size_t()
    edges = np.empty((most, 2), INT64)
    lengths = np.empty(most, index.dtype)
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

    def job(options: abi.RadiusOptions) -> None:
        sized = ((address(axis), 0 if axis is None else len(axis)) for axis in edges)
        bins = abi.PairBins(*(field for axis in sized for field in axis), line_of_sight)
        inputs = params.index.handle, other and other.handle, bins, *map(address, weights)
        outputs = (None, address(found)) if weighted else (address(found), None)
        check(library.bkd_index_pair_counts(*inputs, options, *outputs, found.size))

    params.run(job, params.radius_options(), params.index.points, (other or params.index).points)
    return found


def sum_within(params: SearchParameters, queries: Queries, radii: Array, weights: Array) -> Array:
    """`radii` is packed, with one row that all queries share or a row for each."""
    sums = np.empty((len(as_table(queries)), radii.shape[1]))
    is_shared = len(radii) == 1

    def call(index: Index, matrix: abi.Matrix, options: abi.RadiusOptions, parts: Any) -> None:
        part = parts[0]
        own = radii if is_shared else parts[1]
        inputs = index.handle, matrix, address(own), own.size, own.shape[1], address(weights)
        check(library.bkd_index_sum_within(*inputs, options, address(part), part.size))

    for_each_query = (sums,) if is_shared else (sums, radii)
    params.run_on(queries, call, params.radius_options(), None, for_each_query)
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

    def call(index: Index, matrix: abi.Matrix, options: abi.RadiusOptions, parts: Any) -> None:
        (part,) = parts
        inputs = index.handle, matrix, kernel, bandwidth, *tolerance, address(weights)
        check(library.bkd_index_kernel_sum(*inputs, options, address(part), part.size))

    params.run_on(queries, call, params.radius_options(), None, (logs,))
    return logs


def _run_on_own_points(params: SearchParameters, call: Callable[[abi.RadiusOptions], int]) -> None:
    points = params.index.points
    params.run(lambda options: check(call(options)), params.radius_options(), points, points)
