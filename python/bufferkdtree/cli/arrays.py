"""Columns between NumPy and Arrow."""

import json
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._input.arrays import Array


def to_arrow(values: Array, missing: Array | None = None) -> pa.Array:
    """A column with more dimensions becomes lists of fixed size, and a complex number a pair."""
    if 0 in values.shape[1:]:
        return pa.nulls(len(values))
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
        column = bytes_as_text(column)
    for size in reversed(values.shape[1:]):
        column = pa.FixedSizeListArray.from_arrays(column, size)
    return column


def _plain(cell: Any) -> Any:
    if isinstance(cell, bytes):
        # A byte that is not UTF-8 is spelled out, so that nothing is lost.
        return cell.decode(errors="backslashreplace")
    if np.iscomplexobj(cell):
        cell = np.ma.stack((cell.real, cell.imag), -1)
    return cell.tolist() if isinstance(cell, np.ndarray) else cell


def bytes_as_text(cells: pa.Array) -> pa.Array:
    if pa.types.is_fixed_size_list(cells.type):
        elements = bytes_as_text(flattened(cells))
        return pa.FixedSizeListArray.from_arrays(elements, cells.type.list_size)
    try:
        return cells.cast(pa.string())
    except pa.ArrowInvalid:
        return pa.array(map(_plain, cells.to_pylist()), pa.string(), size=len(cells))


def masked(cells: pa.Array, mask: pa.Array) -> pa.Array:
    """The mask has the shape of the cells, and is true for the empty ones."""
    if pa.types.is_fixed_size_list(mask.type):
        elements = masked(flattened(cells), flattened(mask))
        return pa.FixedSizeListArray.from_arrays(elements, type=cells.type)
    # Before Arrow 24, `if_else` garbles a slice of text.
    is_masked = mask.fill_null(True).to_numpy(zero_copy_only=False)
    return cells.take(to_arrow(np.arange(len(cells)), is_masked))


def vector_shape(kind: pa.DataType) -> tuple[tuple[int, ...], pa.DataType]:
    """The sizes of nested lists of fixed size, and the type of their elements."""
    shape: tuple[int, ...] = ()
    while pa.types.is_fixed_size_list(kind):
        shape += (kind.list_size,)
        kind = kind.value_type
    return shape, kind


def flattened(cells: pa.Array) -> pa.Array:
    """The elements of lists of fixed size. An empty cell gives a null for each of its own."""
    if not cells.null_count:
        return cells.flatten()
    is_present = np.repeat(cells.is_valid().to_numpy(zero_copy_only=False), cells.type.list_size)
    return cells.flatten().take(pa.array(is_present.cumsum() - 1, mask=~is_present))


def row_numbers(rows: Array) -> pa.Array:
    """-1 stands for no row."""
    return to_arrow(rows, rows < 0)


def is_text(kind: pa.DataType) -> bool:
    return bool(kind in (pa.string(), pa.large_string(), pa.string_view()))


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def is_plain_number(kind: pa.DataType) -> bool:
    """Whether every format has such a type. A boolean counts."""
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean
    return any(test(kind) for test in tests)


def decoded_type(kind: pa.DataType) -> pa.DataType:
    return kind.value_type if pa.types.is_dictionary(kind) else kind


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


def joined(separator: str, *parts: pa.Array | str) -> pa.Array:
    """Each row's parts as one text."""
    texts = (
        pa.scalar(p, pa.large_string()) if isinstance(p, str) else p for p in (*parts, separator)
    )
    return pc.binary_join_element_wise(*texts)


def concatenated(texts: pa.Array) -> pa.Buffer:
    """The bytes of all cells, of which none is null."""
    whole = pa.LargeListArray.from_arrays([0, len(texts)], texts)
    return pc.binary_join(whole, pa.scalar("", texts.type))[0].as_buffer()
