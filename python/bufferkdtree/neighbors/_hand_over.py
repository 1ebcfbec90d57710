"""Hands what the library cannot search to scikit-learn's own classes."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from .._index import Index, Placement
from .._input.arrays import FLOAT64, INT64, FloatType, float_type
from .._input.metrics import given_parameters
from .._input.table import Table
from .._within import Radii, RadiusNeighbors
from . import _parameters


def has_undefined_rows(metric: str, table: Table) -> bool:
    """Whether it has a row to which the metric gives no direction, which the library refuses."""
    if metric not in ("cosine", "correlation"):
        return False
    for rows in table.slices(table.batch_rows()):
        values = table.part(rows).read_all(FLOAT64)
        if (values == (0 if metric == "cosine" else values[:, :1])).all(axis=1).any():
            return True
    return False


def explains_refusal(metric: _parameters.Metric, points: Table) -> bool:
    """Whether a build failed for what scikit-learn takes, such as an indefinite `VI`."""
    if metric.name not in ("seuclidean", "mahalanobis") or not given_parameters(metric.params):
        return has_undefined_rows(metric.name, points)
    shape = (points.shape[1],) * (2 if metric.name == "mahalanobis" else 1)
    if any(np.shape(values) != shape for values in metric.params.values()):
        return False
    no_points = np.empty((0, points.shape[1]))
    try:
        Index.build(no_points, Placement("cpu"), metric=metric.name, metric_params=metric.params)
    except ValueError:
        return True
    return False


def plain(table: Table, dtype: FloatType | None = None) -> Any:
    """An array or a sparse matrix. It refuses what the library does, such as a huge integer."""
    values = table.values
    if sparse.issparse(values):
        Table(f"{table.name}'s stored values", values.data[:, None]).read_all(FLOAT64)
        return values if dtype is None else values.astype(dtype)
    if type(values) is np.ndarray and values.dtype == bool:
        return values  # scikit-learn's boolean metrics warn of any other type
    return table.read_all(dtype or float_type(None, table.dtype))


def twin(model: BaseEstimator, kind: type[BaseEstimator], **overrides: Any) -> Any:
    """scikit-learn's `kind` of estimator, with those of the model's parameters that it has."""
    if getattr(model, "boxsize", None) is not None:
        cause = "since this metric or data is left to scikit-learn, which has no periodic box"
        raise ValueError(f"boxsize must be None, {cause}")
    other = kind()
    shared = {name: getattr(model, name) for name in other.get_params() if hasattr(model, name)}
    if shared["leaf_size"] is None:
        del shared["leaf_size"]
    if shared["algorithm"] == "buffer_kd_tree":
        del shared["algorithm"]
    if "copy" in shared:
        shared["copy"] = True
    return other.set_params(**shared | overrides)


def within(model: Any, queries: Any, radii: Radii) -> RadiusNeighbors:
    """A twin's neighbours as the library lists them: nearest first, within each radius."""
    distances, rows = model.radius_neighbors(queries, float(np.max(radii)), sort_results=True)
    counts = list(map(len, rows))
    owners = np.repeat(np.arange(len(rows)), counts)
    distances, rows = np.concatenate(list(distances)), np.concatenate(list(rows)).astype(INT64)
    if isinstance(radii, np.ndarray):
        is_kept = distances <= radii[owners]
        owners, rows, distances = owners[is_kept], rows[is_kept], distances[is_kept]
    return RadiusNeighbors(np.searchsorted(owners, np.arange(len(counts) + 1)), rows, distances)
