"""Reads an array of numbers or of records, a batch at a time."""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa

from ..._input.arrays import Array
from ..arrays import to_arrow
from ..messages import UnsuitableTableError
from ..source import Source, batch_rows, slices


def open_npy(path: Path) -> Source:
    def read(part: slice) -> Array:
        # Mapping the file anew for each batch lets the pages of the last one go.
        return np.array(np.lib.format.open_memmap(path, "r")[part])

    array = np.lib.format.open_memmap(path, "r")
    return array_source(path, array.dtype, array.shape, read)


def array_source(
    path: Path, dtype: np.dtype[np.generic], shape: tuple[int, ...], read: Callable[[slice], Array]
) -> Source:
    names = dtype.names
    if not names and dtype.kind not in "biuf":
        raise UnsuitableTableError(f"{path}: expected real numbers, found {dtype}")
    if len(shape) not in ((1,) if names else (1, 2)) or 0 in shape[1:]:
        raise UnsuitableTableError(f"{path}: expected rows and columns, found shape {shape}")

    def columns(part: slice) -> list[pa.Array]:
        values = read(part)
        if names:
            return [to_arrow(values[name]) for name in names]
        return [to_arrow(column) for column in np.atleast_2d(values.T)]

    # Text of any length has a type only once it has a value.
    fields = [
        pa.field(names[number] if names else f"col{number + 1}", column.type)
        for number, column in enumerate(columns(slice(1)))
    ]
    rows, step = shape[0], batch_rows(dtype.itemsize * math.prod(shape[1:]))
    return Source(
        path, pa.schema(fields), rows, lambda: map(columns, slices(rows, step)), bool(names)
    )
