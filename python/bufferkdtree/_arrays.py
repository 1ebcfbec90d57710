"""NumPy arrays in the types and layouts that the library reads."""

from ctypes import addressof, c_char
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _abi

Array = NDArray[Any]
FloatType = np.dtype[Any]

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
INT32, INT64 = np.dtype(np.int32), np.dtype(np.int64)
# The types that the library widens to float32 as it builds. bfloat16 comes from ml_dtypes.
_NARROW = {"float16": _abi.F16, "bfloat16": _abi.BF16, "int8": _abi.I8}


def packed(array: Array, dtype: np.dtype[Any]) -> Array:
    converted = np.asarray(array, dtype, order="C")
    return converted if converted.flags.aligned else converted.copy()


def float_type(dtype: DTypeLike | None, *given: np.dtype[Any]) -> FloatType:
    """The type that was asked for; by default float32 only if all the given types are."""
    if dtype is None:
        return FLOAT32 if all(one.type is np.float32 for one in given) else FLOAT64
    asked = np.dtype(np.dtype(dtype).type)
    if asked not in (FLOAT32, FLOAT64):
        raise ValueError(f"dtype must be float32 or float64, got {np.dtype(dtype)}")
    return asked


def float_code(dtype: FloatType) -> int:
    return _abi.F32 if dtype == FLOAT32 else _abi.F64 if dtype == FLOAT64 else _NARROW[dtype.name]


def is_widened(values: object) -> bool:
    """Whether a build of either float type can read these points without a copy."""
    if type(values) is not np.ndarray or not (values.flags.aligned and values.dtype.isnative):
        return False
    return values.dtype == FLOAT32 or (values.itemsize < 4 and values.dtype.name in _NARROW)


def is_native(table: Array, dtype: FloatType) -> bool:
    """Whether the library can read the table in place."""
    return table.dtype == dtype and table.flags.aligned


def address(array: Array | None) -> int | None:
    """The address of the first element. The caller keeps the array alive."""
    if array is None:
        return None
    try:
        # Several times as fast as `.ctypes`, but only for packed, writable, non-empty arrays.
        return addressof(c_char.from_buffer(cast(Any, array)))
    except (TypeError, ValueError):
        return array.ctypes.data


def matrix(table: Array) -> _abi.Matrix:
    """A view of a native table. The caller keeps the table alive."""
    (rows, columns), (down, across), size = table.shape, table.strides, table.itemsize
    code = float_code(table.dtype)
    return _abi.Matrix(address(table), code, rows, columns, down // size, across // size)
