"""Reads the first table of a FITS file, a batch at a time."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from astropy.io import fits

from .._warnings import warn
from .arrays import to_arrow
from .messages import InputError
from .source import Source, batch_rows, column_field, in_memory, slices

BLOCK_BYTES = 2880


def open_fits(path: Path) -> Source:
    with fits.open(path.absolute()) as hdus:
        tables = [n for n, hdu in enumerate(hdus) if type(hdu) in (fits.BinTableHDU, fits.TableHDU)]
        if not tables:
            raise InputError(f"{path}: cannot be read: it holds no table, or is cut short")
        if len(tables) > 1:
            warn(f"{path}: only the first of its {len(tables)} tables was read")
        kind, header = type(hdus[tables[0]]), hdus[tables[0]].header
    rows, row_bytes, heap_bytes = header["NAXIS2"], header["NAXIS1"], header["PCOUNT"]

    def parts(counts: Iterable[int]) -> Iterator[Any]:
        """Makes each run of rows a table of its own, because astropy would hold all of them."""
        with fits.open(path.absolute()) as hdus:
            place = hdus[tables[0]].fileinfo()
            place["file"].seek(place["datLoc"])
            for count in counts:
                header["NAXIS2"], size = count, count * row_bytes + heap_bytes
                if len(data := place["file"].read(size)) < size:
                    raise InputError(f"{path}: cannot be read: it ends before its last row")
                blocks = b"".join((header.tostring().encode(), data, bytes(-size % BLOCK_BYTES)))
                yield kind.fromstring(blocks, uint=True, character_as_bytes=True)

    # Lists of varying length lie behind the last row, and only their values give their type.
    (first,) = parts([rows if heap_bytes else min(rows, 1)])
    columns = _columns(first)
    fields = [
        column_field(column.name, cells.type, column.unit)
        for column, cells in zip(first.columns, columns, strict=True)
    ]
    if heap_bytes:
        return in_memory(path, fields, columns)
    counts = [part.stop - part.start for part in slices(rows, batch_rows(row_bytes))]
    return Source(path, pa.schema(fields), rows, lambda: map(_columns, parts(counts)))


def _columns(hdu: Any) -> list[pa.Array]:
    rows = hdu.data
    stored = rows.view(np.ndarray)
    columns = []
    for number, column in enumerate(hdu.columns):
        raw, values = stored[stored.dtype.names[number]], np.asarray(rows.field(number))
        missing = None
        if raw.dtype.kind == "S" and values.dtype.kind != "S":  # a number of an ASCII table
            missing = np.isin(np.char.strip(raw), [b"", str(column.null or "").strip().encode()])
        elif raw.shape == values.shape and raw.dtype.kind in "iu":
            is_logical = column.format.endswith("L")
            null = 0 if is_logical else column.null
            missing = raw == null if isinstance(null, int) else None
        elif values.dtype.kind == "O" and column.format.p_format == "A":
            values = np.array([np.asarray(cell, "S1").tobytes() for cell in values])
        try:
            cells = to_arrow(values, missing)
        except pa.ArrowInvalid as error:  # such as text that is not UTF-8
            raise ValueError(f"column {column.name}: {error}") from None
        # FITS pads text with blanks.
        columns.append(pc.ascii_rtrim(cells, " ") if cells.type == pa.string() else cells)
    return columns
