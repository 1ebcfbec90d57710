"""SciPy's conventions for the pairs between two trees: their counts and their containers."""

from collections.abc import Iterator
from itertools import chain, repeat
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._index import Index
from ._input.arrays import INT64, Array
from ._input.containers import doubles
from ._input.units import Unit
from ._native.imports import import_module
from ._reductions import point_weights
from ._search import SearchParameters
from ._within import RadiusNeighbors, count_pairs

Weights = ArrayLike | tuple[ArrayLike | None, ArrayLike | None] | None

MATRIX_TYPES = ("dok_matrix", "coo_matrix", "dok_array", "coo_array", "dict", "ndarray")
_PAIRS_AT_ONCE = 8192
# Neighbours a query.
_SHARING_PAYS_FROM = 4


def one_radius(name: str, r: ArrayLike, unit: Unit) -> float:
    if isinstance(r, float):
        return r
    radius = doubles(name, r, unit)
    if radius.size != 1:
        raise TypeError(f"{name} must be one number, got shape {radius.shape}")
    return float(radius.item())


def query_rows(found: RadiusNeighbors, dtype: DTypeLike = INT64) -> Array:
    """The query of each neighbour."""
    offsets = found.offsets
    return np.arange(len(offsets) - 1, dtype=dtype).repeat(offsets[1:] - offsets[:-1])


def pair_table(found: RadiusNeighbors) -> Array:
    """Each (query, neighbour) as a row. It is filled in parts, which stay in the cache."""
    offsets = found.offsets
    pairs = np.empty((len(found.indices), 2), INT64)
    if len(pairs) <= _PAIRS_AT_ONCE:
        pairs[:, 0] = query_rows(found)
        pairs[:, 1] = found.indices
        return pairs
    step = 1 + len(offsets) * _PAIRS_AT_ONCE // len(pairs)
    for first in range(0, len(offsets) - 1, step):
        ends = offsets[first : first + step + 1]
        part = slice(ends.item(0), ends.item(-1))
        pairs[part, 0] = np.arange(first, first + len(ends) - 1).repeat(ends[1:] - ends[:-1])
        pairs[part, 1] = found.indices[part]
    return pairs


def row_pairs(found: RadiusNeighbors) -> Iterator[tuple[int, int]]:
    """Each (query, neighbour). Creating ints is the main cost, so a query's is shared."""
    if len(found.indices) < _SHARING_PAYS_FROM * len(found.offsets):
        return zip(query_rows(found).tolist(), found.indices.tolist(), strict=True)
    counts = np.diff(found.offsets).tolist()
    queries = chain.from_iterable(map(repeat, range(len(counts)), counts))
    return zip(queries, found.indices.data, strict=True)


def pair_weights(
    weights: Any, same_tree: bool, sizes: tuple[int, int]
) -> tuple[Array | None, Array | None]:
    ours, theirs = weight_sides(weights, same_tree)
    return _side_weights(ours, sizes[0]), _side_weights(theirs, sizes[1])


def weight_sides(weights: Any, same_tree: bool) -> tuple[Any, Any]:
    if not isinstance(weights, tuple):
        if weights is not None and not same_tree:
            raise ValueError("Two different trees are used. Specify weights for both in a tuple.")
        weights = weights, weights
    if len(weights) != 2:
        raise ValueError(f"a tuple of weights: expected 2 items, received {len(weights)}")
    return weights[0], weights[1]


def _side_weights(weights: ArrayLike | None, points: int) -> Array | None:
    return None if weights is None else point_weights("weights", weights, points)


def count_by_radius(
    params: SearchParameters,
    source: Index,
    r: ArrayLike,
    weights: tuple[Array | None, Array | None],
    cumulative: bool,
) -> Any:
    radii = doubles("r", r, source.units.length)
    if radii.ndim > 1:
        raise ValueError(f"r must be one number or one-dimensional, got shape {radii.shape}")
    flat = radii.reshape(-1)
    if cumulative:
        ascending, positions = np.unique(flat, return_inverse=True)
        counts = count_pairs(params, source, ascending, weights).cumsum()[positions]
    elif (flat[:-1] > flat[1:]).any():
        raise ValueError("r must be non-decreasing for cumulative=False")
    else:
        counts = count_pairs(params, source, flat, weights)
    return counts if radii.ndim else counts[0] if counts.dtype.kind == "f" else int(counts[0])


def distance_matrix(found: RadiusNeighbors, shape: tuple[int, int], output_type: str) -> Any:
    """Neighbours that are ordered by row, as one of `MATRIX_TYPES`. Zeros are stored."""
    if output_type == "dict":
        return dict(zip(row_pairs(found), found.distances.data, strict=True))
    # Every row fits in 32 bits, and SciPy would otherwise copy them to that.
    rows, columns, distances = query_rows(found, np.int32), found.indices, found.distances
    if output_type == "ndarray":
        fields = np.dtype([("i", INT64), ("j", INT64), ("v", distances.dtype)], align=True)
        entries = np.empty(len(rows), fields)
        entries["i"], entries["j"], entries["v"] = rows, columns, distances
        return entries
    sparse = import_module("scipy.sparse")
    kind = sparse.coo_array if output_type.endswith("array") else sparse.coo_matrix
    entries = kind((distances, (rows, columns.astype(np.int32))), shape=shape)
    entries.has_canonical_format = True  # spares SciPy a sort
    return entries.todok() if output_type.startswith("dok") else entries
