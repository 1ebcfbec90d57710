"""Radius searches: the neighbours, their counts, and counts of pairs."""

from collections.abc import Callable
from ctypes import c_void_p, cast
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from . import _abi
from ._abi import library
from ._arrays import INT64, Array, address, matrix
from ._calls import Handle, check, defaults
from ._index import Index
from ._slabs import Slab, Slabs
from ._terms import Terms

_DEFAULTS = defaults(_abi.RadiusOptions, library.bkd_radius_options_init)


class RadiusNeighbors(NamedTuple):
    """The neighbours of query i are cells `offsets[i]` up to `offsets[i + 1]` of the other two."""

    offsets: Array
    indices: Array
    distances: Array


class Result(Handle):
    free = library.bkd_neighbors_free


class _ResultArray:
    """Shows NumPy one array of a result, and keeps the result alive for as long as that is used."""

    def __init__(self, result: Result, start: int, length: int, dtype: np.dtype[Any]) -> None:
        self.result = result
        self.__array_interface__ = {
            "version": 3,
            "data": (start, False),
            "shape": (length,),
            "typestr": dtype.str,
        }


def list_within(terms: Terms, queries: Array, radii: Array, listing: int = 0) -> RadiusNeighbors:
    """`radii` is packed float64: one of no dimensions, or one for each query.

    Under `LIST_NO_DISTANCES` the distances are empty.
    """
    slabs = Slabs(terms, queries)

    def list_slab(slab: Slab, progress: int | None) -> RadiusNeighbors:
        reach = _reach(slabs, slab, radii)
        options = _options(terms, slab.rows.start, progress, listing)
        arguments = terms.index.handle, matrix(slab.queries), address(reach), reach.size, options
        return _view(terms, Result(library.bkd_index_query_radius, *arguments), len(slab.queries))

    def job(progress: int | None) -> RadiusNeighbors:
        if len(slabs) == 1:
            return list_slab(next(iter(slabs)), progress)
        # Counting first refuses a result that is too large before any of it is stored.
        offsets = np.zeros(len(queries) + 1, INT64)
        _count(terms, slabs, radii, offsets[1:], progress)
        whole = _allocate(terms, np.cumsum(offsets, out=offsets), listing)
        for slab in slabs:
            part = list_slab(slab, progress)
            cells = slice(offsets[slab.rows.start], offsets[slab.rows.stop])
            whole.indices[cells], whole.distances[cells] = part.indices, part.distances
        return whole

    found = terms.run(job, len(queries), terms.index.points, passes=min(len(slabs), 2))
    slabs.warn_if_moved()
    return found


def list_within_own(terms: Terms, radii: Array, listing: int = 0) -> RadiusNeighbors:
    """`list_within` for each of the index's own points, leaving out its own row."""
    index = terms.index

    def job(progress: int | None) -> RadiusNeighbors:
        options = _options(terms, 0, progress, listing)
        arguments = index.handle, address(radii), radii.size, options
        return _view(terms, Result(library.bkd_index_query_radius_self, *arguments), index.points)

    return terms.run(job, index.points, index.points)


def list_between(terms: Terms, source: Index, radius: Array, listing: int) -> RadiusNeighbors:
    """`list_within` for the points of an index, exactly as it holds them."""
    if not source.points:
        return list_within(terms, source.copy_points(), radius, listing)

    def job(progress: int | None) -> RadiusNeighbors:
        options = _options(terms, 0, progress, listing)
        options.query_index = source.handle
        arguments = terms.index.handle, None, address(radius), 1, options
        return _view(terms, Result(library.bkd_index_query_radius, *arguments), source.points)

    return terms.run(job, source.points, terms.index.points)


def count_within(terms: Terms, queries: Array, radii: Array) -> Array:
    slabs, counts = Slabs(terms, queries), np.empty(len(queries), INT64)
    terms.run(lambda progress: _count(terms, slabs, radii, counts, progress), len(queries), 0)
    slabs.warn_if_moved()
    return counts


def count_pairs(
    terms: Terms, source: Index, radii: Array, weights: tuple[Array | None, Array | None]
) -> Array:
    """The pairs within each of the ascending radii and beyond the one before.

    The weights are those of the source and of the index. With any, their products are summed.
    """
    weighted = any(side is not None for side in weights)
    bins = np.zeros(len(radii), np.float64 if weighted else INT64)

    def job(progress: int | None) -> None:
        inputs = None, address(radii), radii.size, *map(address, weights)
        outputs = (None, address(bins)) if weighted else (address(bins), None)
        options = _options(terms, 0, progress, 0)
        options.query_index = source.handle
        check(library.bkd_index_count_pairs(terms.index.handle, *inputs, options, *outputs))

    if source.points and terms.index.points:
        terms.run(job, source.points, terms.index.points)
    return bins


def split(offsets: Array, cells: Array, finish: Callable[[Array], object]) -> Array:
    """An array of objects: each query's part of the cells, passed through `finish`."""
    parts = (finish(cells[start:stop]) for start, stop in pairwise(offsets.tolist()))
    return np.fromiter(parts, object, len(offsets) - 1)


def _options(terms: Terms, start: int, progress: int | None, listing: int) -> _abi.RadiusOptions:
    options = _abi.RadiusOptions.from_buffer_copy(_DEFAULTS)
    terms.fill(options, start, progress)
    options.listing = listing
    return options


def _reach(slabs: Slabs, slab: Slab, radii: Array) -> Array:
    """The slab's radii. Nothing lies within the negative one of a blank row."""
    reach = radii[slab.rows] if radii.ndim else radii
    if slab.blank is not None:
        reach = np.where(slab.blank, -1.0, reach)
        slab.queries[slab.blank] = 1  # valid in every metric, so no error names a blank row
    slabs.note_reach(slab, reach)
    return reach


def _count(terms: Terms, slabs: Slabs, radii: Array, counts: Array, progress: int | None) -> None:
    for slab in slabs:
        reach, part = _reach(slabs, slab, radii), counts[slab.rows]
        inputs = terms.index.handle, matrix(slab.queries), address(reach), reach.size
        options = _options(terms, slab.rows.start, progress, 0)
        check(library.bkd_index_count_radius(*inputs, options, address(part), part.size))


def _view(terms: Terms, result: Result, queries: int) -> RadiusNeighbors:
    def array(pointer: Any, length: int, dtype: np.dtype[Any]) -> Array:
        start = cast(pointer, c_void_p).value
        if not start or not length:
            return np.empty(0, dtype)
        return np.asarray(_ResultArray(result, start, length, dtype))

    offsets = array(library.bkd_neighbors_offsets(result), queries + 1, INT64)
    total = int(offsets[-1])
    indices = array(library.bkd_neighbors_indices(result), total, INT64)
    distances = array(library.bkd_neighbors_distances(result), total, terms.index.dtype)
    return RadiusNeighbors(offsets, indices, distances)


def _allocate(terms: Terms, offsets: Array, listing: int) -> RadiusNeighbors:
    total, dtype = int(offsets[-1]), terms.index.dtype
    index_bytes = total * INT64.itemsize
    size = index_bytes + (0 if listing & _abi.LIST_NO_DISTANCES else total * dtype.itemsize)
    try:
        # One allocation, so that the system sees the whole size.
        cells = np.empty(size, np.uint8)
    except MemoryError:
        cause = f"the result has {total} neighbours, which take {size} bytes"
        raise MemoryError(f"out of memory: {cause}") from None
    return RadiusNeighbors(
        offsets, cells[:index_bytes].view(INT64), cells[index_bytes:].view(dtype)
    )
