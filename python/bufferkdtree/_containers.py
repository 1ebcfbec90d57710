"""Gets the numbers out of lists, DataFrames, masked arrays and quantities."""

from itertools import chain
from typing import Any

import numpy as np
import numpy.ma  # NumPy would import it on first use, under a lock that a fork can inherit
from numpy.typing import ArrayLike

from ._arrays import FLOAT64, Array, packed
from ._units import convert_unit, ignored_units_warning
from ._warnings import warn

_SEQUENCES = frozenset((list, tuple))
_MAX_DIMENSIONS = 64
# float32 holds every integer up to this one.
_ALWAYS_EXACT = 2**24
# The types of None, pandas.NA and numpy.ma.masked. Naming them saves importing pandas.
_MISSING_TYPES = ("NoneType", "NAType", "MaskedConstant")


def is_frame(values: object) -> bool:
    # Asks the type, because a DataFrame has an attribute for each of its columns.
    return hasattr(type(values), "iloc") and hasattr(type(values), "columns")


def is_sparse(values: object) -> bool:
    return hasattr(type(values), "nnz")


def unwrap(name: str, values: Any, metric: str | None = None) -> Any:
    """A plain array, a masked array that has masked values, or a DataFrame of mixed columns.

    Arrays and memory maps are not copied. `metric` is given for positions and lengths, and decides
    what becomes of their unit.
    """
    if type(values) is np.ndarray:
        return values
    if is_sparse(values):
        raise TypeError(f"{name} must be dense, got a sparse matrix: use its toarray()")
    if is_frame(values):
        types = set(values.dtypes)
        if len(types) > 1 or not all(isinstance(dtype, np.dtype) for dtype in types):
            return values
    ignored: set[str] = set()
    array = _to_array(name, values, metric, ignored)
    if ignored:
        warn(ignored_units_warning(name, ignored))
    return array if np.ma.is_masked(array) else np.asarray(array)


def _to_array(name: str, values: Any, metric: str | None, ignored: set[str]) -> Array:
    if isinstance(values, np.ndarray):
        numbers, unit = np.asarray(values), getattr(values, "unit", None)
        if metric is not None and unit is not None:
            refuse_other_types(name, numbers)
            numbers = convert_unit(name, numbers, unit, metric, ignored)
        if np.ma.is_masked(values):
            return np.ma.MaskedArray(numbers, np.ma.getmask(values))
        return numbers
    types = _item_types(values) if isinstance(values, list | tuple) else set()
    # NumPy would drop the masks and units of a list's items.
    nested = any(issubclass(kind, np.ndarray) and kind is not np.ndarray for kind in types)
    parts = [_to_array(name, part, metric, ignored) for part in values] if nested else values
    try:
        array: Array = np.ma.stack(parts) if nested else np.asarray(parts)
    except ValueError as error:
        _refuse_ragged_rows(name, parts)
        raise ValueError(f"{name} must be a rectangular array: {error}") from None
    mixed = array.dtype == FLOAT64 and any(issubclass(kind, int | np.integer) for kind in types)
    if mixed and not nested and (np.abs(array) > _ALWAYS_EXACT).any():
        return np.array(values, object)  # keeps the integers, to check them when they are rounded
    return array


def _item_types(items: Any) -> set[type]:
    """The types at every level of nested lists."""
    found: set[type] = set()
    for _ in range(_MAX_DIMENSIONS):
        types = set(map(type, items))
        found |= types
        if types.isdisjoint(_SEQUENCES):
            break
        rows = items if types <= _SEQUENCES else (row for row in items if type(row) in _SEQUENCES)
        items = list(chain.from_iterable(rows))
    return found


def _refuse_ragged_rows(name: str, rows: Any) -> None:
    lengths = [_length(row) for row in rows]
    for row, length in enumerate(lengths):
        if length != lengths[0]:
            sizes = f"expected {lengths[0]} columns, received {length} in row {row}"
            raise ValueError(f"{name} must have rows of one length: {sizes}") from None


def _length(row: Any) -> int:
    is_scalar = isinstance(row, str) or not hasattr(row, "__len__") or getattr(row, "ndim", 1) == 0
    return 1 if is_scalar else len(row)


def refuse_other_types(name: str, array: Array) -> None:
    """Lets real numbers pass, and objects, which are checked when they are converted."""
    if array.dtype.kind not in "fiubO" and array.dtype.name != "bfloat16":
        found = {"c": "complex data", "U": "text", "S": "text"}.get(array.dtype.kind, array.dtype)
        raise TypeError(f"{name} must hold real numbers, got {found}")
    if array.dtype.kind == "O" and array.ndim == 1:
        _refuse_ragged_rows(name, array)


def masked_row_error(name: str, row: int) -> ValueError:
    return ValueError(f"{name} must have no masked cells: row {row} has one; fill it or drop it")


def refuse_masked(name: str, values: Any) -> None:
    if np.ma.is_masked(values):
        raise masked_row_error(name, np.argwhere(np.atleast_1d(np.ma.getmask(values)))[0, 0])


def from_objects(name: str, array: Array) -> Array:
    """Objects as float64, with NaN for the missing ones."""
    types = set(map(type, array.flat))
    for kind in types:
        if issubclass(kind, str | bytes | complex | np.complexfloating):
            found = "text" if issubclass(kind, str | bytes) else "complex data"
            raise TypeError(f"{name} must hold real numbers, got {found}")
    if missing := {kind for kind in types if kind.__name__ in _MISSING_TYPES}:
        is_missing = np.fromiter((type(value) in missing for value in array.flat), bool, array.size)
        array = np.where(is_missing.reshape(array.shape), np.nan, array)
    try:
        return array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise TypeError(f"{name} must hold real numbers: {error}") from None


def real_array(name: str, values: ArrayLike, metric: str | None = None) -> Array:
    """A plain array of real numbers, of any type and layout. `metric` is as for `unwrap`."""
    array = unwrap(name, values, metric)
    if type(array) is not np.ndarray:
        if not is_frame(array):
            refuse_masked(name, array)
        array = np.asarray(array)
    refuse_other_types(name, array)
    return from_objects(name, array) if array.dtype.kind == "O" else array


def doubles(name: str, values: ArrayLike, metric: str | None = None) -> Array:
    """Packed float64 values in the shape that was given."""
    return packed(real_array(name, values, metric), FLOAT64)


def byte_mask(mask: ArrayLike) -> Array:
    flags = real_array("mask", mask)
    if flags.ndim != 1:
        raise ValueError(f"mask must have one boolean for each point, got shape {flags.shape}")
    if flags.dtype.kind != "b" and not ((flags == 0) | (flags == 1)).all():
        raise TypeError("mask must have one boolean for each point, got other numbers")
    return packed(flags, np.dtype(bool))
