"""Finds the values that a conversion to the index's float type changes enough to matter."""

from numbers import Integral

import numpy as np

from ._arrays import Array, FloatType

# Rounding may move a query by this fraction of the distance searched without a warning.
ROUNDING_TOLERANCE = 1e-3


def rounding_errors(given: Array, rounded: Array) -> Array:
    """How far rounding moved each row."""
    with np.errstate(all="ignore"):
        moves = np.subtract(given, rounded, dtype=np.float64)
        return np.asarray(np.sqrt(np.einsum("ij,ij->i", moves, moves)))


def rounding_warning(row: int, float64_hint: str) -> str:
    return (
        f"rounding query row {row} to the index's float32 moved it by over a thousandth of the "
        f"distance searched; to keep its precision build with {float64_hint}"
    )


def first_changed_integer(values: Array, dtype: FloatType) -> int | None:
    """The first row with an integer that `dtype` cannot hold exactly, if there is one."""
    if values.dtype.kind not in "iuO" or not values.size:
        return None
    exact_up_to = 2 ** (np.finfo(dtype).nmant + 1)
    with np.errstate(over="ignore", invalid="ignore"):
        if values.dtype.kind == "O":
            changed = np.array(
                [
                    isinstance(value, Integral)
                    and abs(int(value)) > exact_up_to
                    and int(value) != float(dtype.type(value))
                    for value in values.flat
                ]
            )
        elif -exact_up_to <= int(values.min()) and int(values.max()) <= exact_up_to:
            return None
        else:
            changed = values.astype(dtype).astype(values.dtype) != values
    return int(changed.reshape(len(values), -1).any(axis=1).argmax()) if changed.any() else None
