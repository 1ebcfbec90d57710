"""Translates the parameters of scikit-learn and of the original bufferkdtree into the library's."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._devices import devices
from .._input.arguments import Device, device_text, is_whole, one_of, real_number, whole_number
from .._input.arrays import FLOAT32, FLOAT64, Array, FloatType
from .._input.containers import doubles
from .._input.metrics import PARAMETERS, given_parameters
from .._input.units import NO_UNIT, Unit
from .._native.threads import from_n_jobs
from .._reductions import point_weights
from .._shapes import one_length

# A name, a function of two rows, or one of scikit-learn's `DistanceMetric` objects.
MetricLike = Any

_CPU_ALGORITHMS = ("kd_tree", "ball_tree")
_ALGORITHMS = ("auto", "buffer_kd_tree", "brute", *_CPU_ALGORITHMS)
_NORMS = {
    "euclidean": 2.0,
    "l2": 2.0,
    "manhattan": 1.0,
    "cityblock": 1.0,
    "l1": 1.0,
    "chebyshev": math.inf,
    "infinity": math.inf,
}
_OTHERS = (
    "cosine",
    "haversine",
    "sqeuclidean",
    "seuclidean",
    "mahalanobis",
    "correlation",
    "inner_product",
)
METRICS = ("minkowski", "p", *_NORMS, *_OTHERS)
_NORM_NAMES = {1.0: "manhattan", 2.0: "euclidean", math.inf: "chebyshev"}


class Metric(NamedTuple):
    """The metric of an index, and the p of its queries."""

    name: str
    params: dict[str, Any]
    norm: float = 2.0

    def effective(self) -> tuple[str, dict[str, Any]]:
        """As scikit-learn reports it."""
        if self.name != "minkowski" or self.params:
            return self.name, self.params
        name = _NORM_NAMES.get(self.norm)
        return (name, {}) if name else (self.name, {"p": self.norm})


def library_metric(metric: Any, p: float | None, extra: Mapping[str, Any] | None) -> Metric | None:
    """None if the library does not have it."""
    if not isinstance(metric, str) or metric not in METRICS:
        return None
    name, given = "minkowski" if metric == "p" else metric, given_parameters(extra)
    if set(given) - set(PARAMETERS.get(name, ())) or {"V", "VI"} <= set(given):
        return None
    if name in _OTHERS:
        return Metric(name, given)
    norm = _NORMS.get(name) or real_number("p", given.pop("p", 2 if p is None else p))
    if not norm > 0:
        raise ValueError(f"p must be above 0, got {norm}")
    return Metric("minkowski", given and {"p": norm, **given}, norm) if norm >= 1 else None


def require_distance(metric: Any, use: str) -> None:
    if metric == "inner_product":
        raise ValueError(f"metric must be a distance for {use}, got inner_product")


def index_type(float_type: str | None, metric: Any) -> FloatType | None:
    if float_type is None:
        return None
    dtype = (FLOAT32, FLOAT64)[one_of("float_type", float_type, ("float", "double"))]
    if dtype == FLOAT32 and metric == "haversine":
        raise ValueError(f'float_type must be "double" or None under the {metric} metric')
    return dtype


def memory_fraction(name: str, value: float | None) -> float:
    """0 leaves the choice to the library."""
    fraction = real_number(name, value or 0)
    if not 0 <= fraction <= 1:
        raise ValueError(f"{name} takes fractions from 0 to 1, got {value}")
    return fraction


def non_negative(name: str, value: Any, unit: Unit = NO_UNIT) -> float:
    if not (number := one_length(name, value, unit)) >= 0:
        raise ValueError(f"{name} must be at least 0, got {value}")
    return number


def positive_length(name: str, value: Any, unit: Unit) -> float:
    if not 0 < (length := one_length(name, value, unit)) < math.inf:
        raise ValueError(f"{name} must be finite and above 0, got {value}")
    return length


def sample_weights(weights: ArrayLike | None, points: int, signed: bool = True) -> Array | None:
    """A copy, with a weight for each point. As in scikit-learn, one number stands for all."""
    if weights is None:
        return None
    given = doubles("sample_weight", weights)
    values = given.copy() if given.ndim else np.full(points, given)
    values = point_weights("sample_weight", values, points)
    if (is_bad := ~np.isfinite(values) | ((values < 0) & (not signed))).any():
        expected, row = "finite" if signed else "finite and not negative", is_bad.argmax()
        raise ValueError(f"sample_weight must be {expected}: row {row} holds {values[row]}")
    if not values.any():
        raise ValueError("sample_weight must hold at least one weight that is not zero")
    return values


def workers(n_jobs: int | None) -> int | None:
    if n_jobs is None or n_jobs == -1:
        return n_jobs
    if not is_whole(n_jobs) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or an integer other than 0, got {n_jobs!r}")
    return from_n_jobs(n_jobs)


def schedule(algorithm: str) -> str | None:
    one_of("algorithm", algorithm, _ALGORITHMS)
    return "scan" if algorithm == "brute" else None


def chosen_device(device: Device, algorithm: str, plat_dev_ids: object = None) -> str | None:
    """The device named by the first argument that names one.

    None leaves it to the environment or the planner.
    """
    listed = None if plat_dev_ids is None else _listed_devices(plat_dev_ids)
    if (named := device_text(device)) is not None:
        return named
    if algorithm in _CPU_ALGORITHMS:
        return "cpu"
    # Scripts for the original pass {0: [0]} whether or not the machine has a device.
    return "cpu" if listed == "opencl:0:0" and not devices() else listed


def _listed_devices(plat_dev_ids: object) -> str:
    if not isinstance(plat_dev_ids, Mapping):
        raise TypeError(f"plat_dev_ids must be a dict such as {{0: [0, 1]}}, got {plat_dev_ids!r}")
    names = [
        f"opencl:{whole_number('a platform', platform, 0)}:{whole_number('a device', device, 0)}"
        for platform, ids in plat_dev_ids.items()
        for device in np.ravel(ids).tolist()
    ]
    if not names:
        raise ValueError(f"plat_dev_ids must name a device, got {plat_dev_ids!r}")
    return ",".join(names)


def top_depth(tree_depth: int | None, leaf_size: int | None, points: int) -> int:
    """The given depth, or the greatest whose leaves hold `leaf_size` points; 0 means choose."""
    leaves = None if leaf_size is None else points // whole_number("leaf_size", leaf_size, 1)
    if tree_depth is not None:
        return whole_number("tree_depth", tree_depth, 0)
    return 0 if leaves is None else max(leaves.bit_length() - 1, 1)
