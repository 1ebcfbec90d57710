"""The methods of `KDTree` that reduce neighbours during the search, and store no pairs."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _pairs, _reductions, _shapes
from ._index import Index
from ._input.arguments import one_of
from ._input.arrays import FLOAT64, Array, packed
from ._input.containers import doubles
from ._input.small import small_matrix
from ._input.units import NO_UNIT, Unit
from ._native import codes
from ._reductions import point_weights
from ._search import SearchParameters


class AnalysisMethods:
    """A base of `KDTree`. `p`, `workers`, `mask` and `progress` are as for its `query`."""

    _index: Index
    _paired_with: Callable[[Any], tuple[Index, Index]]

    def friends_of_friends(
        self,
        r: float,
        *,
        p: float | None = None,
        workers: int | None = None,
        mask: ArrayLike | None = None,
        progress: bool = False,
    ) -> Array:
        """Labels the groups of points that chains of steps of at most `r` connect.

        The labels are 0, 1, ... in the order of each group's lowest row, and -1 for a masked point.
        The keywords are `query`'s.
        """
        params = SearchParameters(self._index, p, workers, mask, progress)
        radius = _pairs.one_radius("r", r, self._index.units.length)
        return _reductions.friends_of_friends(params, radius)

    def dbscan(
        self,
        r: float,
        min_samples: int = 5,
        *,
        weights: ArrayLike | None = None,
        p: float | None = None,
        workers: int | None = None,
        mask: ArrayLike | None = None,
        progress: bool = False,
    ) -> Array:
        """DBSCAN's label for each point, as in scikit-learn. Noise and masked points get -1.

        A core point has `min_samples` points within `r`, itself included, or that sum of `weights`.
        A border point joins the lowest-numbered cluster that reaches it. The other keywords are
        `query`'s.
        """
        index = self._index
        params = SearchParameters(index, p, workers, mask, progress)
        radius = _pairs.one_radius("r", r, index.units.length)
        own = None if weights is None else point_weights("weights", weights, index.points)
        return _reductions.dbscan(params, radius, min_samples, own)[0]

    def spanning_tree(
        self,
        min_samples: int = 1,
        *,
        p: float | None = None,
        workers: int | None = None,
        mask: ArrayLike | None = None,
        progress: bool = False,
    ) -> tuple[Array, Array]:
        """The minimum spanning tree as (edges, lengths), shortest first and ties by rows.

        An edge is two rows, the lower one first. With `min_samples` above 1 its length is the
        mutual reachability: the greatest of the distance and of each end's distance to its
        `min_samples`-th nearest point, counting itself. The keywords are `query`'s.
        """
        params = SearchParameters(self._index, p, workers, mask, progress)
        return _reductions.spanning_tree(params, min_samples)

    def pair_counts(
        self,
        bins: ArrayLike,
        other: "AnalysisMethods | None" = None,
        *,
        weights: _pairs.Weights = None,
        pi_bins: ArrayLike | None = None,
        mu_bins: ArrayLike | None = None,
        line_of_sight: Literal["last_column", "midpoint"] = "last_column",
        p: float | None = None,
        workers: int | None = None,
        mask: ArrayLike | None = None,
        progress: bool = False,
    ) -> Array:
        """The number of pairs in each bin [low, high) between the ascending edges `bins`.

        Without `other`, each unordered pair counts once and no point pairs with itself.

        Parameters
        ----------
        other
            A tree that gives the second point of each pair. `mask` applies to this tree alone.
        weights
            One for each point, or with `other` a tuple for (this tree, the other) in which None
            means ones. A pair then counts as the product of its weights.
        pi_bins
            Edges of the distance along the line of sight, for a second axis of the result. `bins`
            is then of the distance across it.
        mu_bins
            Edges of the absolute cosine of the angle to the line of sight, for a second axis. If
            they end at 1, the last bin includes it.
        line_of_sight
            The last column, or the direction from the origin to the pair's midpoint.
        """
        if other is None:
            ours, theirs = self._index, None
            own = None if weights is None else point_weights("weights", weights, ours.points)
            sides: tuple[Array | None, Array | None] = own, None
        else:
            ours, theirs = self._paired_with(other)
            sides = _pairs.pair_weights(weights, other is self, (ours.points, theirs.points))
        edges = (
            bin_edges("bins", bins, ours.units.length),
            None if pi_bins is None else bin_edges("pi_bins", pi_bins, ours.units.length),
            None if mu_bins is None else bin_edges("mu_bins", mu_bins, NO_UNIT),
        )
        sight = one_of("line_of_sight", line_of_sight, codes.LINES_OF_SIGHT)
        params = SearchParameters(ours, p, workers, mask, progress)
        return _reductions.pair_counts(params, theirs, edges, sight, sides)

    def sum_within(
        self,
        x: ArrayLike,
        r: ArrayLike,
        weights: ArrayLike,
        *,
        p: float | None = None,
        workers: int | None = None,
        mask: ArrayLike | None = None,
        progress: bool = False,
        invalid: Literal["raise", "pad"] = "raise",
    ) -> Any:
        """Each query's float64 sum of the `weights` of the points at most `r` from it.

        `r` is shared or given for each query. With one more, last axis, such as `radii[None, :]`
        for a table of queries, it holds several radii, and the result has that axis too. The
        keywords are `query`'s.
        """
        index = self._index
        queries, shape = small_matrix(x, index.columns) or _shapes.query_table(index, x)
        params = SearchParameters(index, p, workers, mask, progress, invalid)
        radii, last_axis = _radius_rows(doubles("r", r, index.units.length), shape)
        own = point_weights("weights", weights, index.points)
        return _reductions.sum_within(params, queries, radii, own).reshape(shape + last_axis)[()]


def bin_edges(name: str, bins: ArrayLike, unit: Unit) -> Array:
    edges = doubles(name, bins, unit)
    if edges.ndim != 1 or len(edges) < 2:
        raise ValueError(f"{name} must be a list of two or more edges, got shape {edges.shape}")
    return edges


def _radius_rows(radii: Array, shape: _shapes.Shape) -> tuple[Array, _shapes.Shape]:
    """One row of radii for all queries or a row for each, and the last axis of the result."""
    last_axis = radii.shape[-1:] if radii.ndim > len(shape) else ()
    count = last_axis[0] if last_axis else 1
    if not count:
        raise ValueError(f"r must hold at least one radius, got shape {radii.shape}")
    try:
        each = np.broadcast_to(radii, shape + last_axis)
    except ValueError:
        raise ValueError(
            f"r must broadcast against the queries' shape {shape}, or have one more, last axis for "
            f"several radii, as in r[None, :]: received shape {radii.shape}"
        ) from None
    return packed(radii if radii.size == count else each, FLOAT64).reshape(-1, count), last_axis
