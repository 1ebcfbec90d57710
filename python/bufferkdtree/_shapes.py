"""SciPy's conventions for the shapes of queries, radii, k and results."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._arguments import is_whole
from ._arrays import INT32, INT64, Array, doubles, packed, real_array
from ._index import Index
from ._nearest import Outputs

Shape = tuple[int, ...]


def query_table(index: Index, x: ArrayLike) -> tuple[Array, Shape]:
    """The queries as rows, and the shape in which they came, less its last axis."""
    queries = real_array("x", x)
    shape = queries.shape or (1,)
    if shape[-1] != index.columns:
        raise ValueError(
            f"x must consist of vectors of length {index.columns} but has shape {queries.shape}: "
            f"expected {index.columns} columns, received {shape[-1]}"
        )
    return queries.reshape(-1, index.columns), shape[:-1]


def query_radii(r: ArrayLike, shape: Shape) -> Array:
    """One radius of no dimensions, or one for each query."""
    radii = doubles("r", r)
    if radii.size == 1:
        return radii.reshape(())
    try:
        return packed(np.broadcast_to(radii, shape), radii.dtype).reshape(-1)
    except ValueError:
        sizes = f"expected one radius or shape {shape}, received shape {radii.shape}"
        raise ValueError(f"r must be shared or given for each query: {sizes}") from None


def neighbor_count(k: Any, points: int, most: int | None) -> int:
    """A k from 1 to `most`, for the searches that do not pad."""
    if not is_whole(k):
        raise TypeError(f"k must be an integer, got {k!r}")
    if k < 1 or (most is not None and k > most):
        others = "other " if most == points - 1 else ""
        expected = f"from 1 to the number of {others}points"
        raise ValueError(f"k must be {expected}: got k = {k} with n = {points}")
    return int(k)


def neighbor_ranks(k: Any, points: int) -> tuple[int, Array | None, Shape]:
    """How many neighbours to find, which of them to return, and the last axis of the result."""
    wanted = k.tolist() if hasattr(k, "tolist") else k
    listed = isinstance(wanted, list | tuple | range)
    values = wanted if listed else [wanted]
    if not values or not all(map(is_whole, values)):
        raise ValueError(f"k must be an integer or a sequence of integers, got {k!r}")
    if min(values) < 1:
        raise ValueError(f"k must be at least 1: got k = {k} with n = {points}")
    last = int(max(values))
    found = max(min(last, points), 1)
    if listed:
        return found, np.array([min(int(rank) - 1, found) for rank in values]), (len(values),)
    return found, None if last == found else np.arange(last), (last,) if last > 1 else ()


def output_tables(index: Index, out: Any, shapes: tuple[Shape, ...], width: int) -> Outputs:
    """The caller's pair of arrays, each of one of the shapes, as tables of that width."""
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


def refuse_overlap(queries: Array, outputs: Outputs) -> None:
    """The library sees one slab at a time, so it cannot tell that another would be overwritten."""
    for output in outputs:
        if output is not None and np.shares_memory(queries, output):
            raise ValueError("out must not overlap x")
