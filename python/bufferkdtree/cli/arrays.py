"""Columns between NumPy and Arrow."""

import json
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._arrays import Array


def to_arrow(values: Array, missing: Array | None = None) -> pa.Array:
    """A column with more dimensions becomes lists of fixed size, and a complex number a pair."""
    if values.dtype.kind == "c":
        values = np.stack((values.real, values.imag), -1)
        missing = None if missing is None else np.stack((missing, missing), -1)
    if values.dtype.kind == "O":
        # Text of any length, or an array for each row.
        cells = [_plain(cell) for cell in values.ravel()]
        if missing is not None:
            cells = [None if gone else c for c, gone in zip(cells, missing.ravel(), strict=True)]
        column = pa.array(cells)
    else:
        dtype = values.dtype.newbyteorder("=")
        if dtype.kind == "f" and dtype.itemsize not in (4, 8):
            dtype = np.dtype(np.float64)
        mask = None if missing is None or not missing.any() else missing.ravel()
        column = pa.array(np.ascontiguousarray(values, dtype).ravel(), mask=mask)
    if values.dtype.kind == "S":
        column = column.cast(pa.string())
    for size in reversed(values.shape[1:]):
        column = pa.FixedSizeListArray.from_arrays(column, size)
    return column


def _plain(cell: Any) -> Any:
    return cell.tolist() if isinstance(cell, np.ndarray) else cell


def row_numbers(rows: Array) -> pa.Array:
    """-1 stands for no row."""
    return to_arrow(rows, rows < 0)


def is_text(kind: pa.DataType) -> bool:
    return bool(kind in (pa.string(), pa.large_string(), pa.string_view()))


def decoded(column: pa.Array) -> pa.Array:
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def as_text(column: pa.Array) -> pa.Array:
    """Lists and structs become JSON, and bytes become hexadecimal digits."""
    column = decoded(column)
    if pa.types.is_duration(column.type):
        return pc.replace_substring_regex(column.cast(pa.large_string()), "$", column.type.unit)
    if is_text(column.type) or (pa.types.is_primitive(column.type) and column.type != pa.null()):
        return column.cast(pa.large_string())
    return pa.array(map(_cell_text, column.to_pylist()), pa.large_string(), size=len(column))


def _cell_text(cell: object) -> str | None:
    if isinstance(cell, list | dict):
        return json.dumps(cell, default=_cell_text, ensure_ascii=False)
    return None if cell is None else cell.hex() if isinstance(cell, bytes) else str(cell)


def concatenated(texts: pa.Array) -> pa.Buffer:
    """The bytes of all cells, of which none is null."""
    whole = pa.LargeListArray.from_arrays([0, len(texts)], texts)
    return pc.binary_join(whole, pa.scalar("", texts.type))[0].as_buffer()
