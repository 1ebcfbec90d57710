"""A metric's name and parameters, as SciPy's `cdist` spells them."""

import math
from collections.abc import Mapping
from typing import Any

from .._native import abi, codes
from .arguments import one_of, real_number
from .arrays import Array, address
from .containers import doubles
from .units import NO_UNIT

MetricParams = Mapping[str, Any] | None

PARAMETERS = {"minkowski": ("p", "w"), "seuclidean": ("V",), "mahalanobis": ("V", "VI")}
_SYNONYMS = {"euclidean": "minkowski", "cityblock": "manhattan"}
_FIELDS = {"w": "weights", "V": "variances", "VI": "inverse_covariance"}
_OF_PLAIN_ROWS = ("minkowski", "manhattan", "chebyshev", "sqeuclidean", "inner_product")


def metric_name(metric: str) -> str:
    """The name by which the library knows it."""
    one_of("metric", metric, (*codes.METRICS, *_SYNONYMS))
    return _SYNONYMS.get(metric, metric)


def given_parameters(params: MetricParams) -> dict[str, Any]:
    """None stands for a parameter's default."""
    if not isinstance(params, Mapping | None):
        raise TypeError(f"metric_params must be a dict or None, got {type(params).__name__}")
    return {name: value for name, value in (params or {}).items() if value is not None}


def keeps_rows(metric: str, params: MetricParams) -> bool:
    """Whether a tree holds the rows as they were given, so that their own float type suffices."""
    return metric_name(metric) in _OF_PLAIN_ROWS and "w" not in given_parameters(params)


def set_metric(
    options: abi.IndexOptions, metric: str, params: MetricParams, columns: int
) -> list[Array]:
    """Returns the arrays that the options now point to, which the caller must keep alive."""
    options.metric = codes.METRICS.index(metric_name(metric))
    given, known = given_parameters(params), PARAMETERS.get(metric, ())
    if unknown := [name for name in given if name not in known]:
        expected = f"may hold only {' and '.join(known)}" if known else "must be empty"
        raise ValueError(f"metric_params {expected} for {metric}, got {unknown}")
    if "V" in given and "VI" in given:
        raise ValueError("metric_params may hold V or VI, but not both")
    if "p" in given:
        options.p = real_number("p", given.pop("p"))
        if not 1 <= options.p <= math.inf:
            raise ValueError(f"p must be from 1 to infinity, got {options.p}")
    shape = (columns, columns) if metric == "mahalanobis" else (columns,)
    arrays = []
    for name, values in given.items():
        array = doubles(name, values, NO_UNIT)
        # numpy.cov gives one column's variance without axes.
        if array.shape != shape and not array.size == columns == 1:
            raise ValueError(f"{name}: expected shape {shape}, received {array.shape}")
        setattr(options, _FIELDS[name], address(array))
        arrays.append(array)
    return arrays
