"""Gets the numbers out of lists, tables, masked arrays and quantities."""

from collections.abc import Callable
from itertools import chain
from numbers import Integral
from typing import Any

import numpy as np
import numpy.ma  # NumPy would import it on first use, under a lock that a fork can inherit
from numpy.typing import ArrayLike

from .arrays import ALWAYS_EXACT, BOOL, FLOAT64, Array, packed
from .columns import Columns, field_columns, frame_columns, has_fields, is_frame, without_unit
from .other_units import OtherUnit, is_other_quantity, numbers_of
from .units import PLAIN, Unit, Units, scales, unit_array

_SEQUENCES = frozenset((list, tuple))
_MAX_DIMENSIONS = 64
# The types of None, pandas.NA and numpy.ma.masked. Naming them saves importing pandas.
_MISSING_TYPES = ("NoneType", "NAType", "MaskedConstant")
# A DataFrame of one type and up to this many cells is faster to join than to take apart.
_MAX_JOINED_CELLS = 2**22


def is_sparse(values: object) -> bool:
    return hasattr(type(values), "nnz")


def unwrap(name: str, values: Any) -> tuple[Any, Array | None]:
    """The numbers and their units. Arrays and memory maps are not copied.

    The numbers are a plain array, a masked one that has masked values, or `Columns`. The units are
    None if there are none, or else broadcast against the numbers, with None for a plain one.
    """
    if type(values) is np.ndarray and values.dtype.names is None:
        return values, None
    if is_sparse(values):
        raise TypeError(f"{name} must be dense, got a sparse matrix: use its toarray()")
    if has_fields(values):
        return field_columns(name, values)
    if is_frame(values):
        dtypes = values.dtypes.tolist()
        types = set(dtypes)
        is_uniform = len(types) <= 1 and all(isinstance(dtype, np.dtype) for dtype in types)
        if not is_uniform or len(values) * len(dtypes) > _MAX_JOINED_CELLS:
            return frame_columns(values), None
        return np.asarray(values), None
    return _to_array(name, values)


def _is_more_than_numbers(kind: type) -> bool:
    return (issubclass(kind, np.ndarray) and kind is not np.ndarray) or is_other_quantity(kind)


def _to_array(name: str, values: Any) -> tuple[Array, Array | None]:
    given: type = type(values)
    if given not in _SEQUENCES and is_other_quantity(given):
        return numbers_of(values), unit_array([OtherUnit(values.units)]).reshape(())
    if isinstance(values, np.ndarray):
        unit = getattr(values, "unit", None)
        return without_unit(values), None if unit is None else unit_array([unit]).reshape(())
    types = _item_types(values) if isinstance(values, list | tuple) else set()
    # NumPy would drop the masks and units of a list's items.
    if any(map(_is_more_than_numbers, types)):
        parts, units = zip(*(_to_array(name, part) for part in values), strict=True)
        array = without_unit(_joined(name, parts, np.ma.stack))
        if _may_have_rounded(array):
            array = without_unit(np.ma.stack([part.astype(object) for part in parts]))
        if all(unit is None for unit in units):
            return array, None
        return array, np.stack([np.broadcast_to(unit, array.shape[1:]) for unit in units])
    array = _joined(name, values, np.asarray)
    has_integers = any(issubclass(kind, int | np.integer | np.ndarray) for kind in types)
    if has_integers and _may_have_rounded(array):
        return np.array(values, object), None
    return array, None


def _joined(name: str, parts: Any, join: Callable[[Any], Array]) -> Array:
    try:
        return join(parts)
    except ValueError as error:
        _refuse_ragged_rows(name, parts)
        raise ValueError(f"{name} must be a rectangular array: {error}") from None


def _may_have_rounded(joined: Array) -> bool:
    """Whether integers that were joined with floats must be kept as objects, to be checked."""
    return joined.dtype == FLOAT64 and bool((np.abs(joined) >= ALWAYS_EXACT).any())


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
    if type(values) is not np.ndarray and np.ma.is_masked(values):
        raise masked_row_error(name, np.argwhere(np.atleast_1d(np.ma.getmask(values)))[0, 0])


def to_doubles(name: str, array: Array, first_row: int = 0) -> Array:
    """Coordinates that the library cannot read, as float64. It refuses what the library would."""
    if array.dtype.kind != "O":
        with np.errstate(over="ignore", under="ignore"):
            numbers = array.astype(FLOAT64)
        changed = np.isinf(numbers) & np.isfinite(array)
        cause = "is too large for float64"
        remedy = "rescale the data"
    else:
        numbers = _from_objects(name, array)
        changed = np.abs(numbers) >= ALWAYS_EXACT
        large = zip(array[changed], numbers[changed].tolist(), strict=True)
        changed[changed] = [isinstance(one, Integral) and int(one) != near for one, near in large]
        cause = "holds an integer that float64 cannot hold"
        remedy = "subtract an offset from points and queries"
    if changed.any():
        raise ValueError(f"{name}: row {first_row + np.argwhere(changed)[0, 0]} {cause}; {remedy}")
    return numbers


def _from_objects(name: str, array: Array) -> Array:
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


def scaled(name: str, numbers: Array, factors: Array) -> Array:
    """In float64. Masked values stay masked."""
    refuse_other_types(name, numbers)
    plain = np.ma.filled(numbers, 0)
    plain = _from_objects(name, plain) if plain.dtype.kind == "O" else plain
    products = np.asarray(np.multiply(plain, factors, dtype=FLOAT64))
    if np.ma.is_masked(numbers):
        return np.ma.MaskedArray(products, np.ma.getmask(numbers))
    return products


def real_array(name: str, values: ArrayLike, unit: Unit | None = None) -> Array:
    """A plain array of real numbers, of any type and layout.

    Quantities are converted to `unit`. With None they stay in their own, as weights do.
    """
    array, given = _real_numbers(name, values)
    if array.dtype.kind == "O":
        array = _from_objects(name, array)
    factors = None if given is None or unit is None else scales(name, given, [unit])
    return array if factors is None else scaled(name, array, factors)


def _real_numbers(name: str, values: ArrayLike) -> tuple[Array, Array | None]:
    array, given = unwrap(name, values)
    if isinstance(array, Columns):
        if has_fields(values):
            raise TypeError(f"{name} must hold real numbers, got a table")
        array = np.asarray(values)
    refuse_masked(name, array)
    refuse_other_types(name, array)
    return array, given


def doubles(name: str, values: ArrayLike, unit: Unit | None = None) -> Array:
    """Packed float64 values in the shape that was given. `unit` is as for `real_array`."""
    return packed(real_array(name, values, unit), FLOAT64)


def column_values(name: str, values: ArrayLike, columns: int, units: Units, what: str) -> Array:
    """A float64 for each column in its unit, from one for all or one for each."""
    array, given = _real_numbers(name, values)
    if array.shape not in ((), (1,), (columns,)):
        raise ValueError(f"{name}: expected 1 or {columns} {what}, received shape {array.shape}")
    if array.dtype.kind == "O" or max(map(abs, array.ravel().tolist()), default=0) > ALWAYS_EXACT:
        array = to_doubles(name, array.astype(object).reshape(1, -1))[0]
    factors = units.scales(name, given)
    return np.full(columns, array if factors is None else scaled(name, array, factors), FLOAT64)


def byte_mask(mask: ArrayLike) -> Array:
    if type(mask) is np.ndarray and mask.dtype == BOOL and mask.strides == (1,):
        return mask
    flags = real_array("mask", mask)
    if flags.ndim != 1:
        raise ValueError(f"mask must have one boolean for each point, got shape {flags.shape}")
    if flags.dtype.kind != "b" and not ((flags == 0) | (flags == 1)).all():
        raise TypeError("mask must have one boolean for each point, got other numbers")
    return packed(flags, BOOL)


def box_sides(boxsize: ArrayLike, columns: int, units: Units = PLAIN) -> Array:
    sides = column_values("boxsize", boxsize, columns, units, "sides")
    # SciPy accepts a negative side for an open column, which the library spells as 0.
    return np.where(sides < 0, 0.0, sides)
