"""Radius searches: the neighbours, their counts, and counts of pairs."""

from collections.abc import Callable, Iterator
from ctypes import byref, c_double
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from ._index import Index
from ._input.arrays import INT64, Array, FloatType, address
from ._input.table import Shape
from ._native import abi
from ._native.abi import library
from ._native.calls import check, copy_of
from ._native.codes import LIST_ROWS_ONLY
from ._native.handles import NeighborsHandle
from ._native.results import int64_at, result_array
from ._search import Queries, SearchParameters, as_table

# One that all queries share, or packed float64 with one for each.
Radii = float | Array

_REUSED_ROWS = LIST_ROWS_ONLY | abi.LIST_REUSE
# Short results that have been read, to be filled again. A thread takes one out while it uses it.
_spare_results: list[NeighborsHandle] = []
# NumPy lists more rows faster than ctypes does.
_MAX_LISTED_ONE_BY_ONE = 256


class RadiusNeighbors(NamedTuple):
    """The neighbours of query i are at `offsets[i]:offsets[i + 1]` of `indices` and `distances`."""

    offsets: Array
    indices: Array
    distances: Array


def list_within(
    params: SearchParameters, queries: Queries, radii: Radii, listing: int = 0
) -> RadiusNeighbors:
    """Under `LIST_NO_DISTANCES` the distances are empty."""
    options = params.radius_options(listing)
    return params.run_on(queries, _list, options, None, (radii,), _joined)


def _list(
    index: Index, matrix: abi.Matrix, options: abi.RadiusOptions, parts: tuple[Radii]
) -> RadiusNeighbors:
    start, count = _described(parts[0])
    found = NeighborsHandle(index.query_radius, index.handle, matrix, start, count, options)
    return _view(found, matrix.rows, index.dtype)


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


def rows_within(params: SearchParameters, queries: Queries, radii: Radii) -> list[list[int]]:
    """Each query's ascending rows."""
    options = params.radius_options(_REUSED_ROWS)
    return params.run_on(queries, _list_rows, options, None, (radii,), _chained)


def _list_rows(
    index: Index, matrix: abi.Matrix, options: abi.RadiusOptions, parts: tuple[Radii]
) -> list[list[int]]:
    try:
        found = _spare_results.pop()
    except IndexError:
        found = NeighborsHandle.null()
    start, count = _described(parts[0])
    if status := index.query_radius(index.handle, matrix, start, count, options, found):
        check(status)
    queries = matrix.rows
    offsets = int64_at(library.bkd_neighbors_offsets(found))[: queries + 1]
    total = offsets[-1]
    first = library.bkd_neighbors_indices(found)
    if total + queries > _MAX_LISTED_ONE_BY_ONE:
        rows = result_array(found, first, total, INT64)
        return [rows[start:stop].tolist() for start, stop in pairwise(offsets)]
    listed = int64_at(first)[:total] if total else []
    _spare_results.append(found)
    if queries == 1:
        return [listed]
    return [listed[start:stop] for start, stop in pairwise(offsets)]


def _chained(batches: Iterator[list[list[int]]]) -> list[list[int]]:
    return list(chain.from_iterable(batches))


def list_within_self(params: SearchParameters, radii: Radii, listing: int = 0) -> RadiusNeighbors:
    """`list_within` for each of the index's own points, leaving out its own row."""
    index = params.index

    def job(options: abi.RadiusOptions) -> NeighborsHandle:
        start, count = _described(radii)
        return NeighborsHandle(
            library.bkd_index_query_radius_self, index.handle, start, count, options
        )

    found = params.run(job, params.radius_options(listing), index.points, index.points)
    return _view(found, index.points, index.dtype)


def list_between(
    params: SearchParameters, source: Index, radius: float, listing: int
) -> RadiusNeighbors:
    """`list_within` for the points of an index, exactly as it holds them."""
    index = params.index

    def job(options: abi.RadiusOptions) -> NeighborsHandle:
        arguments = index.handle, None, *_described(radius), _querying(source, options)
        return NeighborsHandle(library.bkd_index_query_radius, *arguments)

    found = params.run(job, params.radius_options(listing), source.points, index.points)
    return _view(found, source.points, index.dtype)


def count_within(
    params: SearchParameters, queries: Queries, radii: Radii, shape: Shape | None = None
) -> Array:
    """By default the counts have one axis."""
    counts = np.empty(len(as_table(queries)) if shape is None else shape, INT64)
    params.run_on(queries, _count, params.radius_options(), 0, (radii, counts))
    return counts


def _count(
    index: Index, matrix: abi.Matrix, options: abi.RadiusOptions, parts: tuple[Radii, Array]
) -> None:
    radii, counts = parts
    start, count = _described(radii)
    check(
        index.count_radius(
            index.handle, matrix, start, count, options, address(counts), counts.size
        )
    )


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
    index = params.index
    weighted = any(side is not None for side in weights)
    bins = np.zeros(len(radii), np.float64 if weighted else INT64)

    def job(options: abi.RadiusOptions) -> None:
        inputs = index.handle, None, address(radii), radii.size, *map(address, weights)
        outputs = (None, address(bins)) if weighted else (address(bins), None)
        check(library.bkd_index_count_pairs(*inputs, _querying(source, options), *outputs))

    params.run(job, params.radius_options(), source.points, index.points)
    return bins


def split(offsets: Array, values: Array, finish: Callable[[Array], object]) -> Array:
    """An array of objects: each query's part of the values, passed through `finish`."""
    parts = (finish(values[start:stop]) for start, stop in pairwise(offsets.tolist()))
    return np.fromiter(parts, object, len(offsets) - 1)


def _described(radii: Radii) -> tuple[Any, int]:
    """Their address and their number."""
    if isinstance(radii, float):
        return byref(c_double(radii)), 1
    return address(radii), radii.size


def _querying(source: Index, options: abi.RadiusOptions) -> abi.RadiusOptions:
    own = copy_of(options)
    own.query_index = source.handle
    return own


def _view(found: NeighborsHandle, queries: int, dtype: FloatType) -> RadiusNeighbors:
    offsets = result_array(found, library.bkd_neighbors_offsets(found), queries + 1, INT64)
    total = offsets.item(-1)
    indices = result_array(found, library.bkd_neighbors_indices(found), total, INT64)
    distances = result_array(found, library.bkd_neighbors_distances(found), total, dtype)
    return RadiusNeighbors(offsets, indices, distances)
