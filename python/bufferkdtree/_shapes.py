"""SciPy's conventions for the shapes of queries, radii, k and results."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._index import Index
from ._input import table as _table
from ._input.arguments import is_whole, real_number
from ._input.arrays import ALWAYS_EXACT, INT32, INT64, Array, packed
from ._input.containers import doubles, real_array
from ._input.table import Table
from ._input.units import Unit
from ._nearest import Outputs

Shape = _table.Shape

_SCALARS = frozenset((int, np.int64, np.float32))


def query_table(index: Index, x: ArrayLike) -> tuple[Table, Shape]:
    """The queries as rows, and their original shape without its last axis."""
    return _table.query_table("x", x, index.columns, index.units)


def one_length(name: str, value: Any, unit: Unit) -> float:
    """A real number, which may be a quantity."""
    is_array = isinstance(value, np.ndarray)
    return real_number(name, real_array(name, value, unit) if is_array else value)


def query_radii(name: str, r: Any, shape: Shape, unit: Unit) -> float | Array:
    """One shared radius, or one for each query."""
    if isinstance(r, float):
        return r
    if type(r) in _SCALARS and abs(r) < ALWAYS_EXACT:
        return float(r)
    radii = doubles(name, r, unit)
    if radii.size == 1:
        return float(radii.item())
    try:
        return packed(np.broadcast_to(radii, shape), radii.dtype).reshape(-1)
    except ValueError:
        sizes = f"expected one radius or shape {shape}, received shape {radii.shape}"
        raise ValueError(f"{name} must be shared or given for each query: {sizes}") from None


def neighbor_count(k: Any, points: int, most: int | None, name: str = "k") -> int:
    """A k from 1 to `most`, for the searches that do not pad."""
    if not is_whole(k):
        raise TypeError(f"{name} must be an integer, got {k!r}")
    if k < 1 or (most is not None and k > most):
        others = "other " if most == points - 1 else ""
        expected = f"from 1 to the number of {others}points"
        raise ValueError(f"{name} must be {expected}: got k = {k} with n = {points}")
    return int(k)


def neighbor_ranks(k: Any, points: int) -> tuple[int, Array | None, Shape]:
    """How many neighbours to find, which of them to return, and the last axis of the result."""
    if type(k) is int and k > 0:
        return k, None, (k,) if k > 1 else ()
    wanted = k.tolist() if hasattr(k, "tolist") else k
    listed = isinstance(wanted, list | tuple | range)
    values = wanted if listed else [wanted]
    if not values or not all(map(is_whole, values)):
        raise ValueError(f"k must be an integer or a sequence of integers, got {k!r}")
    if min(values) < 1:
        raise ValueError(f"k must be at least 1: got k = {k} with n = {points}")
    last = int(max(values))
    if not listed:
        return last, None, (last,) if last > 1 else ()
    # One empty slot serves for every rank beyond the number of points.
    found = min(last, points + 1)
    return found, np.array([min(int(rank), found) - 1 for rank in values], INT64), (len(values),)


def checked_ranks(k: Any, points: int, most: int) -> tuple[int, Array | None]:
    """How many points to find, which is at most `most`, and which of them to return."""
    if type(k) is int:
        return neighbor_count(k, points, most), None
    wanted = k.tolist() if hasattr(k, "tolist") else k
    if not isinstance(wanted, list | tuple | range) or not wanted:
        return neighbor_count(wanted, points, most), None
    counts = [neighbor_count(count, points, most) for count in wanted]
    return max(counts), np.array(counts, INT64) - 1


def output_tables(index: Index, out: Any, shapes: tuple[Shape, ...], width: int) -> Outputs:
    """The caller's two arrays, each of which must have one of `shapes`, as rows of `width`."""
    if not isinstance(out, tuple | list) or len(out) != 2:
        raise TypeError("out must be a pair (distances, indices), either of which may be None")
    distances = _output_table("distances", out[0], (index.dtype,), shapes, width)
    indices = _output_table("indices", out[1], (INT64, INT32), shapes, width)
    if distances is not None and indices is not None and np.shares_memory(distances, indices):
        raise ValueError("out: distances and indices overlap in memory")
    return distances, indices


def _output_table(
    name: str,
    array: object,
    types: tuple[np.dtype[Any], ...],
    shapes: tuple[Shape, ...],
    width: int,
) -> Array | None:
    if array is None:
        return None
    if not isinstance(array, np.ndarray):
        raise TypeError(f"out: {name} must be a NumPy array or None, got {type(array).__name__}")
    if array.dtype.newbyteorder("=") not in types:
        expected = " or ".join(map(str, types))
        raise TypeError(f"out: type of the {name}: expected {expected}, received {array.dtype}")
    if array.shape not in shapes:
        raise ValueError(f"out: shape of the {name}: expected {shapes[0]}, received {array.shape}")
    if not array.flags.writeable:
        raise ValueError(f"out: {name} must be writable")
    table = np.asarray(array).reshape(math.prod(array.shape) // width, width)
    if table.size and not np.may_share_memory(table, array):
        raise ValueError(f"out: {name} of over two dimensions must be contiguous")
    return table


def refuse_overlap(queries: Table, outputs: Outputs) -> None:
    """The library may see one batch at a time, and cannot tell that it would overwrite another."""
    for output in outputs:
        if output is not None and any(np.shares_memory(x, output) for x in queries.arrays()):
            raise ValueError("out must not overlap x")
