"""Astropy's quantities and columns, known by their `unit` so that astropy is never imported."""

from typing import Any

import numpy as np

from ._arrays import Array


def convert_unit(name: str, numbers: Array, unit: Any, metric: str, ignored: set[str]) -> Array:
    """The numbers in radians under haversine. Otherwise it adds their unit to `ignored`."""
    if metric != "haversine":
        if str(unit):
            ignored.add(str(unit))
        return numbers
    # A ratio such as km / earthRad has no dimension, and is an angle in radians.
    for target in ("rad", ""):
        if unit.is_equivalent(target):
            return np.asarray(np.multiply(numbers, unit.to(target), dtype=np.float64))
    raise ValueError(f"{name} must be an angle under the haversine metric, got the unit {unit}")


def ignored_units_warning(name: str, units: set[str]) -> str:
    return (
        f"the unit of {name} ({', '.join(sorted(units))}) is ignored: convert all positions and "
        "lengths to one unit, and pass their .value"
    )
