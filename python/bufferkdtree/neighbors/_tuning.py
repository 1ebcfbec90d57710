"""Finds the fastest depth of the top tree by trying each."""

import time
from collections.abc import Iterable
from typing import Any

from numpy.typing import ArrayLike
from sklearn.base import clone

from .._input.arguments import one_of, whole_number
from .._input.arrays import float_type
from .._input.containers import is_sparse
from .._input.table import point_table, query_table
from .._input.units import Units
from .base import NearestNeighbors

# The default depths end at leaves of about 2^5 points.
_LEAF_BITS = 5


def compute_optimal_tree_depth(
    model: NearestNeighbors,
    Xtrain: ArrayLike,
    Xtest: ArrayLike,
    target: str = "test",
    tree_depths: Iterable[int] | None = None,
    verbose: int = 1,
) -> int:
    """Times a copy of the model at each depth, and returns the fastest.

    `target` says what counts: "train" for `fit`, "test" for `kneighbors`, or "both".
    """
    one_of("target", target, ("train", "test", "both"))
    points, queries = _converted(Xtrain, None if target == "train" else Xtest, model.metric)
    if tree_depths is None:
        tree_depths = range(1, max(points.shape[0].bit_length() - _LEAF_BITS, 2))
    depths = [whole_number("a tree depth", depth, 0) for depth in tree_depths]
    if not depths:
        raise ValueError("tree_depths must hold at least one depth")
    seconds = {}
    for depth in depths:
        fitting, searching = _time(clone(model).set_params(tree_depth=depth), points, queries)
        seconds[depth] = searching + (0 if target == "test" else fitting)
        if verbose:
            print(f"tree_depth {depth}: {seconds[depth]:.4f} s")
    return min(seconds, key=seconds.__getitem__)


def _converted(points: Any, queries: Any, metric: str) -> tuple[Any, Any]:
    """Both are converted once, to keep that out of the timings."""
    if is_sparse(points):
        points, units = points.tocsr(), Units.of_points(None, metric)
    else:
        table = point_table(points, metric, "Xtrain")
        points, units = table.read_all(float_type(None, table.dtype)), table.units
    if is_sparse(queries):
        return points, queries.tocsr()
    if queries is not None:
        table, _ = query_table("Xtest", queries, points.shape[1], units)
        queries = table.read_all(float_type(None, table.dtype))
    return points, queries


def _time(model: NearestNeighbors, points: Any, queries: Any) -> tuple[float, float]:
    started = time.perf_counter()
    model.fit(points)
    fitting = time.perf_counter() - started
    if queries is None:
        return fitting, 0.0
    model.kneighbors(queries[:1])  # keeps a device's kernel compilation out of the timing
    started = time.perf_counter()
    model.kneighbors(queries)
    return fitting, time.perf_counter() - started
