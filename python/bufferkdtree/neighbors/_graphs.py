"""scikit-learn's two functions from points to a sparse graph of their neighbours."""

from collections.abc import Mapping
from typing import Any

from sklearn.base import BaseEstimator

# Bound now, since a program may later put this module's functions in their place.
from sklearn.neighbors import kneighbors_graph as _their_kneighbors_graph
from sklearn.neighbors import radius_neighbors_graph as _their_radius_neighbors_graph

from ._parameters import MetricLike
from .base import NearestNeighbors


def kneighbors_graph(
    X: Any,
    n_neighbors: int,
    *,
    mode: str = "connectivity",
    metric: MetricLike = "minkowski",
    p: float = 2,
    metric_params: Mapping[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
) -> Any:
    """The graph of each point's nearest others. `X` is the points, or a fitted estimator.

    `include_self` counts a point as its own neighbour; "auto" does so for "connectivity".
    """
    settings: dict[str, Any] = {"metric": metric, "p": p, "metric_params": metric_params}
    if isinstance(X, BaseEstimator):
        return _their_kneighbors_graph(
            X, n_neighbors, mode=mode, include_self=include_self, **settings
        )
    model = NearestNeighbors(n_neighbors, n_jobs=n_jobs, **settings).fit(X)
    return model.kneighbors_graph(_queries(X, include_self, mode), mode=mode)


def radius_neighbors_graph(
    X: Any,
    radius: float,
    *,
    mode: str = "connectivity",
    metric: MetricLike = "minkowski",
    p: float = 2,
    metric_params: Mapping[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
) -> Any:
    """Like `kneighbors_graph`, for the others within `radius` of each point."""
    settings: dict[str, Any] = {"metric": metric, "p": p, "metric_params": metric_params}
    if isinstance(X, BaseEstimator):
        return _their_radius_neighbors_graph(
            X, radius, mode=mode, include_self=include_self, **settings
        )
    model = NearestNeighbors(radius=radius, n_jobs=n_jobs, **settings).fit(X)
    return model.radius_neighbors_graph(_queries(X, include_self, mode), mode=mode)


def _queries(X: Any, include_self: bool | str, mode: str) -> Any:
    if include_self not in (True, False, "auto"):
        raise ValueError(f'include_self must be True, False or "auto", got {include_self!r}')
    return X if (mode == "connectivity" if include_self == "auto" else include_self) else None
