"""Astropy's units, known by their methods so that astropy is never imported."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .arrays import FLOAT64, Array
from .other_units import OtherUnit

# One of astropy's, an `OtherUnit`, or the name of one.
Unit = Any

NO_UNIT = ""
RADIAN = "rad"


@dataclass(frozen=True)
class Units:
    """The units of a tree's plain numbers. Existing pickles name this class and its fields."""

    # One for all columns, or one for each. None takes any, where only directions matter.
    columns: tuple[Unit, ...] | None = (NO_UNIT,)
    length: Unit = NO_UNIT

    @classmethod
    def of_points(cls, given: Array | None, metric: str) -> "Units":
        """`given` is as `unwrap` returns it."""
        if metric == "haversine":
            return cls((RADIAN,), RADIAN)
        columns = (NO_UNIT,) if given is None else _common_units(given)
        if metric in ("cosine", "correlation"):
            return cls(None if columns[0] is NO_UNIT and len(columns) == 1 else columns)
        if len(columns) > 1 or metric in ("seuclidean", "mahalanobis"):
            return cls(columns)
        # The difference of two magnitudes has no zero point.
        length: Unit = getattr(columns[0], "function_unit", columns[0])
        is_squared = metric in ("sqeuclidean", "inner_product") and length is not NO_UNIT
        return cls(columns, length**2 if is_squared else length)

    @property
    def of_distances(self) -> Unit | None:
        """As users see it. The radians of haversine have no object without astropy."""
        if isinstance(self.length, OtherUnit):
            return self.length.unit
        return None if isinstance(self.length, str) else self.length

    def scales(self, name: str, given: Array | None) -> Array | None:
        """The factors that take coordinates with the `given` units to these."""
        if given is None:
            return None
        return scales(name, given, self.columns or _common_units(given))

    def scales_from(self, name: str, other: "Units") -> Array | None:
        """The same for the points of another tree."""
        given = [None if isinstance(unit, str) else unit for unit in other.columns or [NO_UNIT]]
        return self.scales(name, unit_array(given))


PLAIN = Units()


def unit_array(units: Sequence[Unit | None]) -> Array:
    return np.fromiter(units, object, len(units))


def scales(name: str, given: Array, targets: Sequence[Unit]) -> Array | None:
    """The factor for each of the `given` units, or None if all are 1.

    There is one target, or one for each place along the last axis.
    """
    known: dict[tuple[int, int], float] = {}
    wanted = unit_array(targets)
    pairs = np.broadcast(given, wanted.reshape(()) if len(wanted) == 1 else wanted)
    factors = np.empty(pairs.size, FLOAT64)
    for position, (unit, target) in enumerate(pairs):
        key = id(unit), id(target)
        if key not in known:
            known[key] = 1.0 if unit is None else _scale(name, unit, target)
        factors[position] = known[key]
    return None if set(known.values()) <= {1.0} else factors.reshape(pairs.shape)


def _scale(name: str, unit: Unit, target: Unit) -> float:
    if (factor := _factor(unit, target)) is not None:
        return factor
    if not isinstance(target, str):
        raise ValueError(f"{name} has the unit {unit}, which does not scale to the tree's {target}")
    if target == NO_UNIT:
        raise ValueError(
            f"{name} has the unit {unit}, but what it is compared with has none: pass plain "
            "numbers, or give all columns of the points a unit of that kind"
        )
    if not str(unit):
        return 1.0
    if target != RADIAN:
        raise ValueError(f"{name} must be an angle, got the unit {unit}")
    # A ratio such as km / earthRad has no dimension, and is an angle in radians.
    if (factor := _factor(unit, NO_UNIT)) is not None:
        return factor
    raise ValueError(f"{name} must be an angle under the haversine metric, got the unit {unit}")


def _factor(unit: Unit, target: Unit) -> float | None:
    """None if no factor converts it, as between units of two kinds or two zero points."""
    if unit is target or unit == target:
        return 1.0
    try:
        with np.errstate(all="ignore"):
            zero, one, two = unit.to(target, np.arange(3.0)).tolist()
    except (TypeError, ValueError):
        return None
    return float(one) if zero == 0 and two == 2 * one else None


def _common_units(given: Array) -> tuple[Unit, ...]:
    """For each column, the unit of the first one of its kind. Just one, if all are of one kind."""
    kinds: list[Unit] = []
    columns = []
    for cells in given.reshape(-1, given.shape[-1] if given.ndim else 1).T:
        unit = next((unit for unit in cells if unit is not None), None)
        if unit is not None:
            first = next((kind for kind in kinds if _factor(unit, kind) is not None), None)
            if first is None:
                kinds.append(unit)
            else:
                unit = first
        columns.append(NO_UNIT if unit is None or not str(unit) else unit)
    if len(kinds) > 1:
        return tuple(columns)
    return (kinds[0] if kinds and str(kinds[0]) else NO_UNIT,)
