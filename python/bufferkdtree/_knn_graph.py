"""The k nearest neighbours within each of many sets."""

import numpy as np
from numpy.typing import ArrayLike

from ._input.arguments import whole_number
from ._input.arrays import FLOAT64, INT64, Array, address, float_type
from ._input.sets import labels, whole_matrix
from ._input.table import point_table, query_table
from ._native import long_calls
from ._native.abi import library
from ._native.calls import check
from ._native.handles import Progress
from ._sets import set_options


def knn_graph(
    points: ArrayLike,
    k: int,
    *,
    sets: ArrayLike | None = None,
    queries: ArrayLike | None = None,
    query_sets: ArrayLike | None = None,
    workers: int | None = None,
) -> tuple[Array, Array]:
    """Each point's k nearest others in its own set, with the bits of a `KDTree` of that set.

    Parameters
    ----------
    points
        Of shape (n, m). The search is in float32 if they are, and else in float64.
    sets
        An integer label for each point, in any order and with gaps. None makes one set.
    queries, query_sets
        Finds the nearest points of these rows instead. They need labels if the points have any.
    workers
        As for `KDTree`.

    Returns
    -------
    distances, indices
        With k columns, nearest first. The indices are rows of `points`. A short list is padded with
        infinity and n.
    """
    k = whole_number("k", k, 1)
    table = point_table(points, "minkowski", "points")
    rows, columns = table.shape
    dtype = float_type(None, table.dtype)
    matrix = whole_matrix(table, dtype)
    options = set_options(labels("sets", sets, rows), dtype, workers)
    query_matrix, shape = None, (rows, k)
    if queries is not None:
        asked, _ = query_table("queries", queries, columns, table.units)
        query_matrix, shape = whole_matrix(asked, FLOAT64), (len(asked), k)
    query_labels = labels("query_sets", query_sets, shape[0])
    distances, indices = np.empty(shape, dtype), np.empty(shape, INT64)

    def job(progress: Progress | None) -> None:
        options.progress = progress
        inputs = matrix, k, query_matrix, address(query_labels), options
        outputs = address(distances), address(indices), indices.size
        check(library.bkd_knn_graph(*inputs, rows, *outputs))

    long_calls.run(job, (shape[0] + 256) * rows * columns + indices.size)
    return distances, indices
