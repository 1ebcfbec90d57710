"""Radius searches: the neighbours, their counts, and counts of pairs."""

from collections.abc import Callable, Iterator
from ctypes import c_void_p, cast
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ._index import Index
from ._input.arrays import INT64, Array, address
from ._input.table import Table
from ._native import abi
from ._native.abi import library
from ._native.calls import check, defaults
from ._native.handles import Handle, NeighborsHandle, Progress
from ._search import SearchParameters

_DEFAULTS = defaults(abi.RadiusOptions, library.bkd_radius_options_init)


class RadiusNeighbors(NamedTuple):
    """The neighbours of query i are at `offsets[i]:offsets[i + 1]` of `indices` and `distances`."""

    offsets: Array
    indices: Array
    distances: Array


class _ResultArray:
    """Exposes one array of a result to NumPy, and keeps the result alive while it is in use."""

    def __init__(self, result: Handle, start: int, length: int, dtype: np.dtype[Any]) -> None:
        self.result = result
        self.__array_interface__ = {
            "version": 3,
            "data": (start, False),
            "shape": (length,),
            "typestr": dtype.str,
        }


def list_within(
    params: SearchParameters, queries: Table, radii: Array, listing: int = 0
) -> RadiusNeighbors:
    """`radii` is packed float64: one of no dimensions, or one for each query.

    Under `LIST_NO_DISTANCES` the distances are empty.
    """
    index = params.index

    def lists(progress: Progress | None) -> Iterator[RadiusNeighbors]:
        for rows, part in queries.parts():
            own = radii[rows] if radii.ndim else radii
            inputs = index.handle, part.matrix(params.pad), address(own), own.size
            options = radius_options(params, part.first_row, progress, listing)
            yield _view(params, NeighborsHandle(index.query_radius, *inputs, options), len(part))

    return params.run(lambda progress: _joined(lists(progress)), len(queries), index.points)


def _joined(parts: Iterator[RadiusNeighbors]) -> RadiusNeighbors:
    """The arrays grow in place, so that the result is never held twice."""
    whole = next(parts)
    for part in parts:
        if not whole.offsets.flags.owndata:
            whole = RadiusNeighbors(*(array.copy() for array in whole))
        added = part.offsets[1:] + whole.offsets[-1], part.indices, part.distances
        for array, more in zip(whole, added, strict=True):
            start = len(array)
            array.resize(start + len(more), refcheck=False)
            array[start:] = more
    return whole


def list_within_self(params: SearchParameters, radii: Array, listing: int = 0) -> RadiusNeighbors:
    """`list_within` for each of the index's own points, leaving out its own row."""
    index = params.index

    def job(progress: Progress | None) -> RadiusNeighbors:
        options = radius_options(params, 0, progress, listing)
        arguments = index.handle, address(radii), radii.size, options
        return _view(
            params, NeighborsHandle(library.bkd_index_query_radius_self, *arguments), index.points
        )

    return params.run(job, index.points, index.points)


def list_between(
    params: SearchParameters, source: Index, radius: Array, listing: int
) -> RadiusNeighbors:
    """`list_within` for the points of an index, exactly as it holds them."""

    def job(progress: Progress | None) -> RadiusNeighbors:
        options = radius_options(params, 0, progress, listing)
        options.query_index = source.handle
        arguments = params.index.handle, None, address(radius), 1, options
        return _view(
            params, NeighborsHandle(library.bkd_index_query_radius, *arguments), source.points
        )

    return params.run(job, source.points, params.index.points)


def count_within(params: SearchParameters, queries: Table, radii: Array) -> Array:
    index, counts = params.index, np.empty(len(queries), INT64)

    def job(progress: Progress | None) -> None:
        for rows, part in queries.parts():
            own = radii[rows] if radii.ndim else radii
            inputs = index.handle, part.matrix(params.pad), address(own), own.size
            options = radius_options(params, part.first_row, progress, 0)
            check(index.count_radius(*inputs, options, address(counts[rows]), len(part)))

    params.run(job, len(queries), 0)
    return counts


def count_pairs(
    params: SearchParameters,
    source: Index,
    radii: Array,
    weights: tuple[Array | None, Array | None],
) -> Array:
    """For each of the ascending radii, the pairs within it and beyond the one before.

    The weights are those of the source and of the index. If either is given, each pair counts as
    the product of its weights.
    """
    weighted = any(side is not None for side in weights)
    bins = np.zeros(len(radii), np.float64 if weighted else INT64)

    def job(progress: Progress | None) -> None:
        inputs = None, address(radii), radii.size, *map(address, weights)
        outputs = (None, address(bins)) if weighted else (address(bins), None)
        options = radius_options(params, 0, progress, 0)
        options.query_index = source.handle
        check(library.bkd_index_count_pairs(params.index.handle, *inputs, options, *outputs))

    params.run(job, source.points, params.index.points)
    return bins


def split(offsets: Array, values: Array, finish: Callable[[Array], object]) -> Array:
    """An array of objects: each query's part of the values, passed through `finish`."""
    parts = (finish(values[start:stop]) for start, stop in pairwise(offsets.tolist()))
    return np.fromiter(parts, object, len(offsets) - 1)


def radius_options(
    params: SearchParameters, first_row: int, progress: Progress | None, listing: int
) -> abi.RadiusOptions:
    options = abi.RadiusOptions.from_buffer_copy(_DEFAULTS)
    params.fill(options, first_row, progress)
    options.listing = listing
    return options


def result_array(result: Handle, pointer: Any, length: int, dtype: np.dtype[Any]) -> Array:
    start = cast(pointer, c_void_p).value
    if not start or not length:
        return np.empty(0, dtype)
    return np.asarray(_ResultArray(result, start, length, dtype))


def _view(params: SearchParameters, result: NeighborsHandle, queries: int) -> RadiusNeighbors:
    array = partial(result_array, result)
    offsets = array(library.bkd_neighbors_offsets(result), queries + 1, INT64)
    total = int(offsets[-1])
    indices = array(library.bkd_neighbors_indices(result), total, INT64)
    distances = array(library.bkd_neighbors_distances(result), total, params.index.dtype)
    return RadiusNeighbors(offsets, indices, distances)
