"""NumPy arrays in the types and layouts that the library reads."""

from ctypes import addressof, c_char
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._calls import RangeError
from .._native import abi

Array = NDArray[Any]
FloatType = np.dtype[Any]

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
INT32, INT64 = np.dtype(np.int32), np.dtype(np.int64)
BOOL = np.dtype(bool)
# float64 holds every integer up to this one.
ALWAYS_EXACT = 2**53
NUMBER_CODES: dict[np.dtype[Any], int] = {
    np.dtype(name): code
    for name, code in {
        "float16": abi.F16,
        "float32": abi.F32,
        "float64": abi.F64,
        "int8": abi.I8,
        "int16": abi.I16,
        "int32": abi.I32,
        "int64": abi.I64,
        "uint8": abi.U8,
        "uint16": abi.U16,
        "uint32": abi.U32,
        "uint64": abi.U64,
        "bool": abi.U8,
    }.items()
}
# For a packed, writable array. Its address is several times as fast to get as that of `.ctypes`.
buffer_of: Any = (c_char * 0).from_buffer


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
    return abi.F32 if dtype == FLOAT32 else abi.F64


def number_code(dtype: np.dtype[Any]) -> int | None:
    """For either byte order, or None if the library cannot read this type."""
    if (code := NUMBER_CODES.get(dtype)) is not None:
        return code
    # It comes from ml_dtypes.
    if dtype.name == "bfloat16":
        return abi.BF16
    return None if dtype.isnative else number_code(dtype.newbyteorder("="))


def is_native(table: Array, dtype: FloatType) -> bool:
    """Whether C can take the table for an array of this type."""
    return table.dtype == dtype and table.flags.aligned


def address(array: Array | None) -> int | None:
    """The address of the first element. The caller keeps the array alive."""
    if array is None:
        return None
    try:
        return addressof(buffer_of(array))
    except (TypeError, ValueError):
        return array.ctypes.data


def matrix(table: Array) -> abi.Matrix:
    """A view of an aligned table in native byte order, which it keeps alive."""
    rows, columns = table.shape
    down, across = table.strides
    size = table.itemsize
    code = number_code(table.dtype)
    view = abi.Matrix(address(table), code, rows, columns, down // size, across // size)
    view.owner = table
    return view


def advise(error: ValueError, dtype: FloatType, float64_hint: str) -> None:
    """Where the library's error advises f64, this names the argument that asks for it."""
    if dtype == FLOAT32 and isinstance(error, RangeError):
        error.args = (f"{error} ({float64_hint})",)
    elif dtype == FLOAT32:
        error.args = (str(error).replace("use f64", f"use {float64_hint}"),)
