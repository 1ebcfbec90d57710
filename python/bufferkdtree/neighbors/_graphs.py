"""scikit-learn's two functions from points to a sparse graph of their neighbours."""

from collections.abc import Mapping
from typing import Any

from sklearn import neighbors
from sklearn.base import BaseEstimator

from .base import NearestNeighbors


def kneighbors_graph(
    X: Any,
    n_neighbors: int,
    *,
    mode: str = "connectivity",
    metric: str = "minkowski",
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
        return neighbors.kneighbors_graph(
            X, n_neighbors, mode=mode, include_self=include_self, **settings
        )
    model = NearestNeighbors(n_neighbors, n_jobs=n_jobs, **settings).fit(X)
    return model.kneighbors_graph(_queries(X, include_self, mode), mode=mode)


def radius_neighbors_graph(
    X: Any,
    radius: float,
    *,
    mode: str = "connectivity",
    metric: str = "minkowski",
    p: float = 2,
    metric_params: Mapping[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
) -> Any:
    """Like `kneighbors_graph`, for the others within `radius` of each point."""
    settings: dict[str, Any] = {"metric": metric, "p": p, "metric_params": metric_params}
    if isinstance(X, BaseEstimator):
        return neighbors.radius_neighbors_graph(
            X, radius, mode=mode, include_self=include_self, **settings
        )
    model = NearestNeighbors(radius=radius, n_jobs=n_jobs, **settings).fit(X)
    return model.radius_neighbors_graph(_queries(X, include_self, mode), mode=mode)


def _queries(X: Any, include_self: bool | str, mode: str) -> Any:
    if include_self not in (True, False, "auto"):
        raise ValueError(f'include_self must be True, False or "auto", got {include_self!r}')
    return X if (mode == "connectivity" if include_self == "auto" else include_self) else None
