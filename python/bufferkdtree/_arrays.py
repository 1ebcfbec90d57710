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
NUMBER_CODES: dict[np.dtype[Any], int] = {
    np.dtype(name): code
    for name, code in {
        "float16": _abi.F16,
        "float32": _abi.F32,
        "float64": _abi.F64,
        "int8": _abi.I8,
        "int16": _abi.I16,
        "int32": _abi.I32,
        "int64": _abi.I64,
        "uint8": _abi.U8,
        "uint16": _abi.U16,
        "uint32": _abi.U32,
        "uint64": _abi.U64,
        "bool": _abi.U8,
    }.items()
}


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
    return _abi.F32 if dtype == FLOAT32 else _abi.F64


def number_code(dtype: np.dtype[Any]) -> int | None:
    """For either byte order, or None if the library cannot read this type."""
    if (code := NUMBER_CODES.get(dtype)) is not None:
        return code
    # It comes from ml_dtypes.
    if dtype.name == "bfloat16":
        return _abi.BF16
    return None if dtype.isnative else number_code(dtype.newbyteorder("="))


def is_native(table: Array, dtype: FloatType) -> bool:
    """Whether C can take the table for an array of this type."""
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
    """A view of an aligned table in native byte order, which it keeps alive."""
    (rows, columns), (down, across), size = table.shape, table.strides, table.itemsize
    code = number_code(table.dtype)
    view = _abi.Matrix(address(table), code, rows, columns, down // size, across // size)
    view.owner = table
    return view
