"""Every pair within a cutoff, among the images of a periodic cell too."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ._input.arrays import INT32, INT64, Array, FloatType, address, float_type, packed
from ._input.containers import doubles
from ._input.sets import labels, whole_matrix
from ._input.table import point_table
from ._input.units import Unit
from ._native import abi, long_calls
from ._native.abi import library
from ._native.handles import PairsHandle, Progress
from ._native.results import result_array
from ._sets import set_options

_STEPS_PER_PAIR = 4
_MAX_CELL_COLUMNS = 3
_MANY_LAYERS = 1000


class NeighborList(NamedTuple):
    """An entry for each pair, whose vector is `points[j] - points[i] + shifts @ cell`."""

    i: Array
    j: Array
    shifts: Array
    distances: Array
    vectors: Array | None


def neighbor_list(
    points: ArrayLike,
    cutoff: float,
    *,
    cell: ArrayLike | None = None,
    periodic: bool | ArrayLike = True,
    half: bool = False,
    sets: ArrayLike | None = None,
    vectors: bool = False,
    workers: int | None = None,
) -> NeighborList:
    """Every image of a point within `cutoff` of each point, its own images too, in order of `i`.

    Parameters
    ----------
    points
        Of shape (n, d), inside the cell or not. Distances are float32 if they are, else float64.
    cell
        For up to 3 columns: a lattice vector in each row, or the sides of a box, or of shape
        (sets, d, d) by ascending label. With None the space is open, in any number of columns.
    periodic
        For all axes, for each, or of shape (sets, d). The vector of an open axis may be zero.
    half
        Whether to list each pair once, with i <= j.
    sets
        An integer label for each point, in any order and with gaps. None makes one set.
    vectors
        Whether to return them.
    workers
        As for `KDTree`.
    """
    table = point_table(points, "minkowski", "points")
    rows, columns = table.shape
    dtype = float_type(None, table.dtype)
    matrix = whole_matrix(table, dtype)
    options = set_options(labels("sets", sets, rows), dtype, workers)
    radius = doubles("cutoff", cutoff, table.units.length)
    if radius.ndim:
        raise ValueError(f"cutoff must be one number, got shape {radius.shape}")
    lattice = None if cell is None else _lattice(cell, columns, table.units.length)
    axes = None if periodic is True else _axes(periodic, columns)
    described = abi.Cell(*_pointer_and_length(lattice), *_pointer_and_length(axes))
    described.owner = lattice, axes
    flags = (abi.PAIRS_HALF if half else 0) | (abi.PAIRS_VECTORS if vectors else 0)

    def job(progress: Progress | None) -> PairsHandle:
        options.progress = progress
        arguments = matrix, float(radius), described, flags, options
        return PairsHandle(library.bkd_neighbor_list, *arguments)

    work = rows * rows * (columns + _STEPS_PER_PAIR)
    if lattice is not None and columns <= _MAX_CELL_COLUMNS:
        work *= _cells_in_reach(lattice, columns, float(radius))
    result = long_calls.run(job, work)
    return _view(result, columns, dtype, has_shifts=cell is not None, has_vectors=vectors)


def _lattice(cell: ArrayLike, columns: int, unit: Unit) -> Array:
    values = doubles("cell", cell, unit)
    if values.ndim == 0:
        return np.full(columns, values)
    if values.shape != (columns,) and (values.ndim > 3 or values.shape[-2:] != (columns, columns)):
        shapes = f"({columns},), ({columns}, {columns}) or (sets, {columns}, {columns})"
        raise ValueError(f"cell must be of shape {shapes}, got {values.shape}")
    return values


def _axes(periodic: ArrayLike, columns: int) -> Array:
    flags = np.asarray(periodic)
    if flags.dtype.kind != "b" and (flags.dtype.kind not in "iu" or ((flags >> 1) != 0).any()):
        raise TypeError(f"periodic must hold booleans, got {periodic!r}")
    if flags.ndim == 0:
        return np.full(columns, flags, bool)
    if flags.ndim > 2 or flags.shape[-1] != columns:
        shapes = f"(), ({columns},) or (sets, {columns})"
        raise ValueError(f"periodic must be of shape {shapes}, got {flags.shape}")
    return packed(flags, np.dtype(bool))


def _pointer_and_length(array: Array | None) -> tuple[int | None, int]:
    return address(array), 0 if array is None else array.size


def _cells_in_reach(lattice: Array, columns: int, cutoff: float) -> int:
    """Roughly how many images of a point are near, which tells a long call from a short one."""
    lengths = np.abs(lattice) if lattice.ndim == 1 else np.abs(lattice).max(axis=-1)
    layers = 1 + 2 * cutoff / float(lengths.min(where=lengths > 0, initial=np.inf))
    return int(layers**columns) if 1 <= layers < _MANY_LAYERS else long_calls.SHORT_WORK


def _view(
    result: PairsHandle, columns: int, dtype: FloatType, *, has_shifts: bool, has_vectors: bool
) -> NeighborList:
    pairs = library.bkd_pairs_count(result)
    array = partial(result_array, result)
    shape = pairs, columns
    if has_shifts:
        shifts = array(library.bkd_pairs_shifts(result), pairs * columns, INT32).reshape(shape)
    elif columns <= _MAX_CELL_COLUMNS:
        shifts = np.zeros(shape, INT32)
    else:
        # So many zeros could take more memory than all the rest.
        shifts = np.broadcast_to(np.int32(0), shape)
    vectors = None
    if has_vectors:
        vectors = array(library.bkd_pairs_vectors(result), pairs * columns, dtype).reshape(shape)
    return NeighborList(
        i=array(library.bkd_pairs_i(result), pairs, INT64),
        j=array(library.bkd_pairs_j(result), pairs, INT64),
        shifts=shifts,
        distances=array(library.bkd_pairs_distances(result), pairs, dtype),
        vectors=vectors,
    )
