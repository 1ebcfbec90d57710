"""Describes rows of numbers to the library, which reads them where they lie."""

from ctypes import addressof
from typing import Any

import numpy as np

from .._native import abi
from .arrays import FLOAT64, NUMBER_CODES, Array, address, matrix, number_code
from .columns import Columns
from .containers import refuse_other_types, to_doubles


def is_plain(values: Any) -> bool:
    """Whether a number type and two strides describe them."""
    return type(values) is np.ndarray and values.dtype in NUMBER_CODES and values.flags.aligned


def is_addressable(values: Any) -> bool:
    """Whether `describe` needs no copy of them."""
    if isinstance(values, Columns):
        return all(map(is_addressable, values.arrays))
    return isinstance(values, np.ndarray) and number_code(values.dtype) is not None


def describe(
    name: str, values: Array | Columns, scales: Array | None, first_row: int
) -> abi.Matrix:
    """A matrix that keeps its arrays alive. `first_row` is added to the rows that errors name."""
    if isinstance(values, Columns):
        parts = [_numbers(name, array, first_row) for array in values.arrays]
    else:
        numbers, missing = _numbers(name, values, first_row)
        if missing is None and scales is None and numbers.flags.aligned and numbers.dtype.isnative:
            return matrix(numbers)
        parts = [
            (numbers[:, column], None if missing is None else missing[:, column])
            for column in range(numbers.shape[1])
        ]
    factors = np.broadcast_to(1.0 if scales is None else scales, len(parts)).tolist()
    columns = (abi.Column * len(parts))(*map(_column, parts, factors))
    described = abi.Matrix(addressof(columns), abi.COLUMNS, *values.shape, 0, 0)
    described.owner = columns, parts
    return described


def _column(part: tuple[Array, Array | None], scale: float) -> abi.Column:
    numbers, missing = part
    return abi.Column(
        data=numbers.ctypes.data,
        stride=numbers.strides[0],
        missing=address(missing),
        missing_stride=0 if missing is None else missing.strides[0],
        scale=scale,
        number_type=number_code(numbers.dtype),
        swapped=not numbers.dtype.isnative,
    )


def _numbers(name: str, values: Any, first_row: int) -> tuple[Array, Array | None]:
    """Numbers of a type that the library reads, and which of them are missing."""
    missing = None
    if isinstance(values, np.ma.MaskedArray):
        missing = np.ma.getmaskarray(values)
    elif not isinstance(values, np.ndarray):
        # pandas would make floats of integers that have a gap, and so round them.
        dtype = getattr(values.dtype, "numpy_dtype", FLOAT64)
        if dtype.kind in "iub":
            return values.to_numpy(dtype, na_value=dtype.type(0)), np.asarray(values.isna())
    numbers = np.asarray(values)
    if number_code(numbers.dtype) is None:
        # What lies under the mask must cause no error.
        present = numbers if missing is None else np.where(missing, 0, numbers)
        refuse_other_types(name, present)
        numbers = to_doubles(name, present, first_row)
    return numbers, missing
