"""From arrays as users have them to arrays that the library reads."""

from ctypes import addressof, c_char
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _abi

Array = NDArray[Any]
FloatType = np.dtype[Any]

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
INT32, INT64 = np.dtype(np.int32), np.dtype(np.int64)


def real_array(name: str, values: ArrayLike) -> Array:
    """An array of real numbers of any type and layout. An array or a memory map is not copied."""
    array = values if type(values) is np.ndarray else _from_container(name, values)
    if array.dtype.kind in "fiub":
        return array
    if array.dtype.kind == "O":
        return _from_objects(name, array)
    found = {"c": "complex data", "U": "text", "S": "text"}.get(array.dtype.kind, array.dtype)
    raise TypeError(f"{name} must hold real numbers, got {found}")


def refuse_masked_cells(name: str, values: object) -> None:
    """Conversion would drop the mask, and search whatever lies under it."""
    for part in values if isinstance(values, list | tuple) else [values]:
        if isinstance(part, np.ndarray) and type(part) is not np.ndarray and np.ma.is_masked(part):
            raise ValueError(f"{name} must have no masked cells: fill them or drop their rows")


def _from_container(name: str, values: Any) -> Array:
    if hasattr(values, "nnz"):
        raise TypeError(f"{name} must be dense, got a sparse matrix: use its toarray()")
    refuse_masked_cells(name, values)
    try:
        return np.asarray(values)
    except ValueError as error:
        _refuse_ragged_rows(name, values)
        raise ValueError(f"{name} must be a rectangular array: {error}") from None


def _refuse_ragged_rows(name: str, rows: Any) -> None:
    lengths = [len(row) if hasattr(row, "__len__") else 1 for row in rows]
    for row, length in enumerate(lengths):
        if length != lengths[0]:
            sizes = f"expected {lengths[0]} columns, received {length} in row {row}"
            raise ValueError(f"{name} must have rows of one length: {sizes}") from None


def _from_objects(name: str, array: Array) -> Array:
    """A DataFrame of mixed or nullable columns arrives as objects."""
    for kind in set(map(type, array.flat)):
        if issubclass(kind, str | bytes | complex | np.complexfloating):
            found = "text" if issubclass(kind, str | bytes) else "complex data"
            raise TypeError(f"{name} must hold real numbers, got {found}")
    try:
        return array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        _refuse_ragged_rows(name, np.atleast_1d(array))
        raise TypeError(f"{name} must hold real numbers: {error}") from None


def doubles(name: str, values: ArrayLike) -> Array:
    """Packed float64 values in the shape that was given."""
    return packed(real_array(name, values), FLOAT64)


def packed(array: Array, dtype: np.dtype[Any]) -> Array:
    converted = np.asarray(array, dtype, order="C")
    return converted if converted.flags.aligned else converted.copy()


def float_type(dtype: DTypeLike | None, *arrays: Array) -> FloatType:
    """The type that was asked for; by default float32 only if all the arrays are."""
    if dtype is None:
        return FLOAT32 if all(array.dtype.type is np.float32 for array in arrays) else FLOAT64
    asked = np.dtype(np.dtype(dtype).type)
    if asked not in (FLOAT32, FLOAT64):
        raise ValueError(f"dtype must be float32 or float64, got {np.dtype(dtype)}")
    return asked


def float_code(dtype: FloatType) -> int:
    return _abi.F32 if dtype == FLOAT32 else _abi.F64


def is_native(table: Array, dtype: FloatType) -> bool:
    """Whether the library can read the table in place."""
    return table.dtype == dtype and table.flags.aligned


def rounded(name: str, table: Array, dtype: FloatType, first_row: int = 0) -> Array:
    """The table itself if it is native, or else a copy in that type."""
    if is_native(table, dtype):
        return table
    try:
        with np.errstate(over="raise", under="ignore", invalid="ignore"):
            return table.astype(dtype, order="C")
    except FloatingPointError:
        too_large = np.isfinite(table) & (np.abs(table) > np.finfo(dtype).max)
        row = first_row + np.argwhere(too_large)[0, 0]
        advice = 'use dtype="float64" or rescale' if dtype == FLOAT32 else "rescale"
        raise ValueError(f"{name}: row {row} is too large for {dtype}; {advice} the data") from None


def refuse_vanished(points: Array, given: Array) -> None:
    """Beside larger values a tiny one is merely rounded; if all are tiny, the points are lost."""
    if points is given or not points.size:
        return
    if max(points.max(), -points.min()) < np.finfo(points.dtype).tiny and (points != given).any():
        raise ValueError(f'points: all are too small for {points.dtype}; use dtype="float64"')


def byte_mask(mask: ArrayLike) -> Array:
    flags = real_array("mask", mask)
    if flags.ndim != 1:
        raise ValueError(f"mask must have one boolean for each point, got shape {flags.shape}")
    if flags.dtype.kind != "b" and not ((flags == 0) | (flags == 1)).all():
        raise TypeError("mask must have one boolean for each point, got other numbers")
    return packed(flags, np.dtype(bool))


def address(array: Array | None) -> int | None:
    """Where the first cell lies. The caller keeps the array alive."""
    if array is None:
        return None
    try:
        # Several times as fast as `.ctypes`, but only for packed, writable, non-empty arrays.
        return addressof(c_char.from_buffer(cast(Any, array)))
    except (TypeError, ValueError):
        return array.ctypes.data


def matrix(table: Array) -> _abi.Matrix:
    """A view of a native table. The caller keeps the table alive."""
    (rows, columns), (down, across), cell = table.shape, table.strides, table.itemsize
    code = float_code(table.dtype)
    return _abi.Matrix(address(table), code, rows, columns, down // cell, across // cell)
