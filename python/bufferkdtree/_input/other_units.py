"""The quantities of pint and unyt, with units that convert as astropy's do."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from .arrays import Array

_LIBRARIES = ("pint", "unyt")


@dataclass(frozen=True)
class OtherUnit:
    """Existing pickles name this class and its field."""

    unit: Any

    def __str__(self) -> str:
        return "" if str(self.unit) == "dimensionless" else str(self.unit)

    def to(self, target: Any, values: Array) -> Array:
        if not isinstance(target, OtherUnit | str):
            raise TypeError("the units are of two libraries")
        try:
            converted = (values * self.unit).to(getattr(target, "unit", target))
        except Exception as error:  # their errors share no other base
            raise ValueError(error) from None
        return numbers_of(converted)


@cache
def is_other_quantity(kind: type) -> bool:
    return any(base.__module__.partition(".")[0] in _LIBRARIES for base in kind.__mro__)


def numbers_of(quantity: Any) -> Array:
    return np.asarray(quantity) if isinstance(quantity, np.ndarray) else np.asarray(quantity.m)
