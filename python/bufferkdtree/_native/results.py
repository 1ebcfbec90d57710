"""Reads the arrays of a result where the library made them."""

import sys
from ctypes import c_int64, sizeof
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .handles import Handle

# One type serves for every length, because ctypes takes microseconds to make another.
_Memory: Any = c_int64 * (sys.maxsize // sizeof(c_int64))
# Slice what it gives: it has no end of its own.
int64_at = _Memory.from_address


def result_array(
    result: Handle, start: int | None, length: int, dtype: np.dtype[Any]
) -> NDArray[Any]:
    """It keeps the result alive."""
    if not start or not length:
        return np.empty(0, dtype)
    memory = int64_at(start)
    memory.owner = result
    return np.ndarray(length, dtype, memory)
