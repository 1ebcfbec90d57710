"""Reads the tables of a FITS file, a batch at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from astropy.io import fits

from ..._input.arrays import Array
from ..arrays import to_arrow
from ..astropy_header import described, header_in_fits, parsed_header
from ..formats import FITS_BLOCK_BYTES
from ..messages import InputError
from ..source import Candidate, Source, annotated, batch_rows, in_memory, slices
from .keywords import frame_notes

# By the number of a column from 0, its TSCAL and TZERO.
Scalings = dict[int, tuple[float, float]]

_FRAME_KEYWORDS = ("RADESYS", "RADECSYS", "EQUINOX")


def fits_tables(path: Path) -> list[Candidate]:
    with fits.open(path.absolute()) as hdus:
        return [
            Candidate(
                partial(_open_table, path, number, type(hdu), hdu.header),
                number,
                (hdu.name,) if hdu.name else (),
            )
            for number, hdu in enumerate(hdus)
            if type(hdu) in (fits.BinTableHDU, fits.TableHDU)
        ]


def _open_table(path: Path, number: int, kind: Any, header: Any) -> Source:
    if header.get("ZTABLE"):
        raise InputError(f"{path}: HDU {number} is a tile-compressed table; unpack it with funpack")
    header = header.copy()
    rows, row_bytes, heap_bytes = header["NAXIS2"], header["NAXIS1"], header["PCOUNT"]
    count, scalings = header["TFIELDS"], _take_list_scalings(header)
    if kind is fits.BinTableHDU and f"TDIM{count}" in header:
        # astropy would end a row with the last element that TDIM counts. An empty column follows.
        header["TFIELDS"] = count + 1
        header[f"TTYPE{count + 1}"] = "the end of the row"
        header[f"TFORM{count + 1}"] = "0B"

    def parts(counts: Iterable[int]) -> Iterator[list[pa.Array]]:
        """Makes each run of rows a table of its own, because astropy would hold all of them."""
        with fits.open(path.absolute()) as hdus:
            place = hdus[number].fileinfo()
            place["file"].seek(place["datLoc"])
            for length in counts:
                header["NAXIS2"], size = length, length * row_bytes + heap_bytes
                if len(data := place["file"].read(size)) < size:
                    raise InputError(f"{path}: cannot be read: it ends before its last row")
                blocks = b"".join(
                    (header.tostring().encode(), data, bytes(-size % FITS_BLOCK_BYTES))
                )
                hdu = kind.fromstring(blocks, uint=True, character_as_bytes=True)
                if kind is fits.BinTableHDU and hdu.data.itemsize != row_bytes:
                    raise InputError(f"{path}: cannot be read: its columns do not fill NAXIS1")
                yield [_column(hdu, column, scalings) for column in range(count)]

    # Lists of varying length lie behind the last row, and only their values give their type.
    (columns,) = parts([rows if heap_bytes else min(rows, 1)])
    fields = [_field(header, n, cells.type) for n, cells in enumerate(columns, 1)]
    if heap_bytes:
        source = in_memory(path, fields, columns)
    else:
        counts = [part.stop - part.start for part in slices(rows, batch_rows(row_bytes))]
        source = Source(path, pa.schema(fields), rows, partial(parts, counts))
    source = replace(source, notes=frame_notes({key: header.get(key) for key in _FRAME_KEYWORDS}))
    text = header_in_fits(list(header.get("COMMENT", ())))
    return described(source, parsed_header(text)) if text else source


def _field(header: Any, number: int, kind: pa.DataType) -> pa.Field:
    cards = {"unit": "TUNIT", "description": "TCOMM", "ucd": "TUCD"}
    notes = {key: header.get(f"{card}{number}") for key, card in cards.items()}
    return annotated(pa.field(str(header.get(f"TTYPE{number}") or f"col{number}"), kind), notes)


def _take_list_scalings(header: Any) -> Scalings:
    """Removes those of lists of varying length, of which astropy would scale only the first."""
    return {
        number - 1: (header.pop(f"TSCAL{number}", 1), header.pop(f"TZERO{number}", 0))
        for number in range(1, header["TFIELDS"] + 1)
        if header[f"TFORM{number}"].strip().lstrip("01").upper().startswith(("P", "Q"))
    }


def _column(hdu: Any, number: int, scalings: Scalings) -> pa.Array:
    column, stored = hdu.columns[number], hdu.data.view(np.ndarray)
    raw, values = stored[stored.dtype.names[number]], np.asarray(hdu.data.field(number))
    missing = None
    if raw.dtype.kind == "S" and values.dtype.kind != "S":  # a number of an ASCII table
        missing = np.isin(np.char.strip(raw), [b"", str(column.null or "").strip().encode()])
    elif raw.shape == values.shape and raw.dtype.kind in "iu":
        is_logical = column.format.endswith("L")
        null = 0 if is_logical else column.null
        missing = raw == null if isinstance(null, int) else None
    elif values.dtype.kind == "O" and column.format.p_format == "A":
        values = np.array([np.asarray(cell, "S1").tobytes() for cell in values], "S")
    elif values.dtype.kind == "O" and (scalings[number] != (1, 0) or column.null is not None):
        return pa.array([_scaled(cell, *scalings[number], column.null) for cell in values])
    cells = to_arrow(values, missing)
    # FITS pads text with blanks.
    return pc.ascii_rtrim(cells, " ") if cells.type == pa.string() else cells


def _scaled(cell: Array, scale: float, zero: float, null: int | None) -> list[float | None]:
    if scale == 1 and zero == int(zero):
        scale, zero = 1, int(zero)
    return [None if value == null else value * scale + zero for value in cell.ravel().tolist()]
