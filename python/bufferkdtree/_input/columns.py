"""Tables whose columns lie apart: DataFrames, astropy's tables and record arrays."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .arrays import Array
from .units import unit_array


@dataclass(frozen=True)
class Columns:
    """Each column is a plain or masked array, or one of pandas' own arrays."""

    arrays: list[Any]
    rows: int
    # The type of one array that held them all.
    dtype: np.dtype[Any]
    ndim = 2

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, len(self.arrays)

    def __getitem__(self, rows: slice) -> "Columns":
        arrays = [array[rows] for array in self.arrays]
        return replace(self, arrays=arrays, rows=len(range(self.rows)[rows]))


def is_frame(values: object) -> bool:
    # Asks the type, because a DataFrame has an attribute for each of its columns.
    return hasattr(type(values), "iloc") and hasattr(type(values), "columns")


def has_fields(values: object) -> bool:
    """Whether it is an astropy table or a record array."""
    if isinstance(values, np.ndarray):
        return values.dtype.names is not None
    return hasattr(type(values), "itercols")


def frame_columns(frame: Any) -> Columns:
    arrays = [
        series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array
        for _, series in frame.items()
    ]
    return Columns(arrays, len(frame), np.asarray(frame.iloc[:0]).dtype)


def field_columns(name: str, table: Any) -> tuple[Columns, Array | None]:
    """The columns and their units. A field that is a vector gives a column for each element."""
    arrays = []
    units = []
    for field in table.dtype.names if isinstance(table, np.ndarray) else table.colnames:
        values = table[field]
        if not isinstance(values, np.ndarray):
            raise TypeError(f"{name} must hold real numbers, got {type(values).__name__}")
        if values.ndim > 2 or getattr(table, "ndim", 1) != 1:
            shape = f"column {field!r} has shape {values.shape}"
            raise ValueError(f"{name} must be rows with numbers or vectors in cells: {shape}")
        numbers = without_unit(values)
        parts = [numbers] if numbers.ndim == 1 else list(numbers.T)
        arrays += parts
        units += [getattr(values, "unit", None)] * len(parts)
    types = [array.dtype for array in arrays]
    is_plain = types and all(dtype.kind in "fiub" for dtype in types)
    columns = Columns(arrays, len(table), np.result_type(*types) if is_plain else np.dtype(object))
    return columns, unit_array(units) if any(unit is not None for unit in units) else None


def without_unit(values: Array) -> Array:
    """A view that is a plain array, or a masked one if any value is masked."""
    numbers = np.asarray(values)
    return np.ma.MaskedArray(numbers, np.ma.getmask(values)) if np.ma.is_masked(values) else numbers
