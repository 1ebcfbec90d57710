"""Describes a few rows of plain numbers, in less time than the library takes to search for them."""

from ctypes import addressof
from functools import lru_cache
from itertools import chain
from math import prod
from typing import Any

import numpy as np

from .._native import abi
from .arrays import ALWAYS_EXACT, FLOAT64, NUMBER_CODES, Array, buffer_of
from .table import Shape

_MAX_VALUES = 4096
_MAX_LISTED = 64
_SEQUENCES = frozenset((list, tuple))
_FLOATS = frozenset((float, np.float64, np.float32))
_NUMBERS = _FLOATS | {int, np.int64}


class SmallMatrix(abi.Matrix):
    """It keeps its packed array alive."""

    __slots__ = ("array",)
    array: Array


_copy_matrix = SmallMatrix.from_buffer_copy


def small_matrix(values: Any, columns: int) -> tuple[SmallMatrix, Shape] | None:
    """The rows, and their shape without its last axis. None leaves them to a `Table`."""
    if type(values) is not np.ndarray and (values := _from_list(values)) is None:
        return None
    layout = _layout(values.dtype, values.shape, columns)
    if layout is None:
        return None
    if not values.flags.carray:
        values = values.copy()
    matrix = _copy_matrix(layout[0])
    matrix.data = addressof(buffer_of(values))
    matrix.array = values
    return matrix, layout[1]


@lru_cache(maxsize=256)
def _layout(dtype: np.dtype[Any], shape: Shape, columns: int) -> tuple[abi.Matrix, Shape] | None:
    size = prod(shape)
    if dtype not in NUMBER_CODES or shape[-1:] != (columns,) or not 0 < size <= _MAX_VALUES:
        return None
    return abi.Matrix(None, NUMBER_CODES[dtype], size // columns, columns, columns, 1), shape[:-1]


def _from_list(values: Any) -> Array | None:
    """A short list of numbers or of rows, if float64 holds them all."""
    if type(values) not in _SEQUENCES or not 0 < len(values) <= _MAX_LISTED:
        return None
    numbers = values
    if type(values[0]) in _SEQUENCES and _SEQUENCES.issuperset(map(type, values)):
        numbers = [*chain.from_iterable(values)]
    if not _FLOATS.issuperset(map(type, numbers)):
        if not _NUMBERS.issuperset(map(type, numbers)):
            return None
        if not all(-ALWAYS_EXACT < number < ALWAYS_EXACT for number in numbers):
            return None
    try:
        return np.array(values, FLOAT64)
    except ValueError:  # rows of several lengths
        return None
