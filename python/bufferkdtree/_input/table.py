"""Points or queries as the caller gave them."""

from collections.abc import Iterator
from copy import copy
from ctypes import byref, c_int32
from typing import Any

import numpy as np

from .._native import abi
from .._native.abi import library
from .._native.calls import check
from .arrays import FLOAT32, Array, FloatType, address, advise, float_code, is_native, matrix
from .columns import Columns
from .containers import is_sparse, masked_row_error, real_array, refuse_other_types, scaled, unwrap
from .matrices import describe, is_addressable, is_plain
from .units import PLAIN, Units

Shape = tuple[int, ...]

# The most memory that Python's own arrays for one batch may take.
BATCH_BYTES = 96 << 20
# A number that was made dense and its copy; and the same beside a Python object.
_BYTES_PER_NUMBER = 16
_BYTES_PER_OBJECT = 64
# How many are checked at once, where the first few usually decide.
_CHECKED_NUMBERS = 2**14
_TINY = float(np.finfo(FLOAT32).tiny)

# How the caller of `KDTree` asks for float64.
FLOAT64_HINT = 'dtype="float64"'


class Table:
    """Rows of coordinates: two-dimensional numbers from `unwrap`, or a CSR matrix.

    Times `scales`, which is one factor or one for each column, they are in `units`. The other
    arguments are for messages. `first_row` is added to the rows that they name.
    """

    __slots__ = ("dtype", "first_row", "float64_hint", "name", "scales", "shape", "units", "values")

    def __init__(
        self,
        name: str,
        values: Any,
        first_row: int = 0,
        *,
        scales: Array | None = None,
        units: Units = PLAIN,
    ) -> None:
        self.name = name
        self.values = values
        self.scales = scales
        self.units = units
        self.first_row = first_row
        self.float64_hint = FLOAT64_HINT
        self.shape: tuple[int, int] = values.shape
        if not is_plain(values):
            for array in self.arrays():
                refuse_other_types(name, array)
        # The type that holds the coordinates.
        self.dtype: np.dtype[Any] = values.dtype if scales is None else scales.dtype

    def __len__(self) -> int:
        return self.shape[0]

    def arrays(self) -> list[Array]:
        """Those of NumPy in which the numbers lie."""
        values = self.values
        if isinstance(values, Columns):
            return [array for array in values.arrays if isinstance(array, np.ndarray)]
        return [values if isinstance(values, np.ndarray) else values.data]

    def batch_rows(self, scratch_per_row: int = 0) -> int:
        """How many rows fit in a batch, if the caller needs that many more bytes for each."""
        each = _BYTES_PER_OBJECT if self.values.dtype.kind == "O" else _BYTES_PER_NUMBER
        return max(BATCH_BYTES // (self.shape[1] * each + scratch_per_row + 8), 1)

    def slices(self, step: int) -> Iterator[slice]:
        """The rows, `step` at a time. No rows make one slice, so that arguments get checked."""
        rows = self.shape[0]
        return (slice(start, min(start + step, rows)) for start in range(0, rows or 1, step))

    def part(self, rows: slice) -> "Table":
        part = copy(self)
        part.values = self.values[rows]
        part.first_row = self.first_row + rows.start
        part.shape = part.values.shape
        return part

    def parts(self, scratch_per_row: int = 0) -> Iterator[tuple[slice, "Table"]]:
        """The whole table, unless Python must copy it or needs scratch: then a batch at a time."""
        if not scratch_per_row and is_addressable(self.values):
            return iter([(slice(0, self.shape[0]), self)])
        return ((rows, self.part(rows)) for rows in self.slices(self.batch_rows(scratch_per_row)))

    def matrix(self, masked_as_nan: bool = False) -> abi.Matrix:
        """None and `pandas.NA` read as NaN. A masked value is refused, unless `masked_as_nan`."""
        if self.scales is None and is_plain(self.values):
            return matrix(self.values)
        if not masked_as_nan:
            self._refuse_masked()
        values = self.values.toarray() if is_sparse(self.values) else self.values
        return describe(self.name, values, self.scales, self.first_row)

    def read_all(self, dtype: FloatType, masked_as_nan: bool = False) -> Array:
        """The whole table rounded to `dtype`, which is a copy unless it has that type."""
        values = self.values
        if type(values) is np.ndarray and self.scales is None and is_native(values, dtype):
            return values
        whole = np.empty(self.shape, dtype)
        try:
            for rows, part in self.parts():
                part._copy(dtype, whole[rows], masked_as_nan)
        except ValueError as error:
            advise(error, dtype, self.float64_hint)
            raise
        return whole

    def fits_float32(self) -> bool:
        """Whether float32 holds every coordinate that is not missing."""
        if self.dtype == FLOAT32:
            return True
        return all(part._copy(FLOAT32, None, True) for _, part in self.parts())

    def refuse_all_tiny(self) -> None:
        """Beside larger values a tiny one is merely rounded. If all are tiny, they are lost."""
        if (
            self.scales is None
            and is_plain(self.values)
            and self.values.size
            and abs(self.values.item(0)) >= _TINY
        ):
            return
        for rows in self.slices(max(_CHECKED_NUMBERS // max(self.shape[1], 1), 1)):
            rounded = self.part(rows).read_all(FLOAT32, masked_as_nan=True)
            if (np.abs(rounded) >= _TINY).any():
                return
        if not self.fits_float32():
            advice = f"use {self.float64_hint} or rescale the data"
            raise ValueError(f"{self.name}: all are too small for float32; {advice}")

    def _copy(self, dtype: FloatType, into: Array | None, masked_as_nan: bool) -> bool:
        """Returns whether no value is rounded."""
        is_exact = c_int32()
        source = self.matrix(masked_as_nan), self.name.encode(), self.first_row
        target = float_code(dtype), address(into), 0 if into is None else into.size
        check(library.bkd_matrix_copy(*source, *target, byref(is_exact)))
        return bool(is_exact.value)

    def _refuse_masked(self) -> None:
        masks = (np.ma.getmaskarray(array) for array in self.arrays() if np.ma.is_masked(array))
        rows = [int(mask.reshape(len(mask), -1).any(axis=1).argmax()) for mask in masks]
        if rows:
            raise masked_row_error(self.name, self.first_row + min(rows))


def table_of(name: str, numbers: Any, given: Array | None, units: Units) -> Table:
    """What `unwrap` returned, as rows along its last axis that are converted to `units`."""
    scales = units.scales(name, given)
    if scales is not None and scales.ndim > 1:  # lists, whose every item has its own unit
        numbers = scaled(name, numbers, scales)
        scales = None
    if numbers.ndim != 2:
        numbers = numbers.reshape(-1, numbers.shape[-1] if numbers.ndim else 1)
    return Table(name, numbers, scales=scales, units=units)


def point_table(data: Any, metric: str, name: str = "data") -> Table:
    """The points of a new tree, which set its units."""
    numbers, given = unwrap(name, data)
    refuse_other_shapes(name, numbers)
    return table_of(name, numbers, given, Units.of_points(given, metric))


def query_table(name: str, values: Any, columns: int, units: Units) -> tuple[Table, Shape]:
    """Rows for a tree with these columns, and their original shape without its last axis."""
    numbers, given = unwrap(name, values)
    shape = numbers.shape or (1,)
    if shape[-1] != columns:
        if numbers.ndim < 2:
            real_array(name, numbers)  # a wrong type is the better error
        raise ValueError(
            f"{name} must consist of vectors of length {columns} but has shape {numbers.shape}: "
            f"expected {columns} columns, received {shape[-1]}"
        )
    return table_of(name, numbers, given, units), shape[:-1]


def refuse_other_shapes(name: str, numbers: Any) -> None:
    if numbers.ndim != 2:
        real_array(name, numbers)  # a wrong type is the better error
        raise ValueError(f"{name} must be of shape (n, m), one point a row, got {numbers.shape}")
