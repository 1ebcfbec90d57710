"""Writes a FITS binary table, a batch at a time.

The header needs each text's width and an unused integer for the empty cells, which are known only
after the last row. So the batches wait in a temporary file.
"""

import math
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from astropy.io import fits

from ..._input.arrays import Array
from ..arrays import (
    as_text,
    concatenated,
    decoded,
    decoded_type,
    flattened,
    is_plain_number,
    vector_shape,
)
from ..astropy_header import fits_comments
from ..formats import FITS_BLOCK_BYTES
from ..messages import InputError
from ..notation import typed
from ..source import notes_of, slices, unit_of

# Rows are assembled in runs of this size, which stay in the cache.
_CACHED_BYTES = 2 << 20
_MAX_COLUMNS = 999
_MAX_NAME_LENGTH = 68
_CODES = {"u1": "B", "i2": "I", "i4": "J", "i8": "K", "f4": "E", "f8": "D"}
_UNSIGNED_ZERO = 2**63
_DIGITS_OF_UINT64 = 20


def write_fits(file: IO[bytes], path: Path, schema: pa.Schema, batches: Iterable[pa.Table]) -> None:
    schema = typed(schema)
    _check_names(path, schema)
    columns, rows = [_Column(field) for field in schema], 0
    with tempfile.TemporaryFile(dir=path.resolve().parent) as waiting:
        flat = pa.schema((column.field.name, column.kind) for column in columns)
        with pa.ipc.new_stream(waiting, flat) as stream:
            for batch in (part for table in batches for part in table.cast(schema).to_batches()):
                cells = list(map(_Column.survey, columns, batch.columns))
                stream.write_batch(pa.record_batch(cells, schema=flat))
                rows += len(batch)

        header = fits.BinTableHDU().header
        for number, column in enumerate(columns, 1):
            cards = column.choose().items()
            header.extend((f"{key}{number}", value) for key, value in cards if value is not None)
        header.extend(("COMMENT", line) for line in fits_comments(schema))
        record = np.dtype([("", column.dtype, column.shape) for column in columns])
        header.update(NAXIS1=record.itemsize, NAXIS2=rows, TFIELDS=len(columns))
        file.write((fits.PrimaryHDU().header.tostring() + header.tostring()).encode())
        waiting.seek(0)
        for batch in pa.ipc.open_stream(waiting):
            for part in slices(len(batch), _CACHED_BYTES // record.itemsize + 1):
                records = np.empty(part.stop - part.start, record)
                for number, column in enumerate(columns):
                    records[f"f{number}"] = column.stored(batch.column(number)[part])
                file.write(records.data)
    file.write(bytes(-rows * record.itemsize % FITS_BLOCK_BYTES))


def _check_names(path: Path, schema: pa.Schema) -> None:
    advice = "write Parquet or CSV"
    if len(schema) > _MAX_COLUMNS:
        raise InputError(f"{path}: FITS holds {_MAX_COLUMNS} columns, not {len(schema)}; {advice}")
    for field in schema:
        for text in (field.name, unit_of(field)):
            length = len(text) + text.count("'")
            if not (text.isascii() and text.isprintable() and length <= _MAX_NAME_LENGTH):
                limit = f"{_MAX_NAME_LENGTH} ASCII characters"
                raise InputError(f"{path}: FITS needs {text!r} to be at most {limit}; {advice}")


class _Column:
    """Call `survey` for each batch, `choose` once, and then `stored` for each batch."""

    def __init__(self, field: pa.Field) -> None:
        self.field = field
        self.kind = decoded_type(field.type)
        self.shape, self.element = vector_shape(self.kind)
        self.is_text = not is_plain_number(self.element)
        if self.is_text:
            self.kind, self.shape = pa.large_string(), ()
        self.has_nulls, self.low, self.high, self.width = False, 0, 0, 1
        self.null: Any = None
        self.is_unsigned = False

    def survey(self, cells: pa.Array) -> pa.Array:
        """Notes what the header depends on, and returns the cells as `self.kind`."""
        if self.is_text:
            cells = as_text(cells)
            self.width = max(self.width, pc.max(pc.binary_length(cells)).as_py() or 0)
            return cells
        cells = decoded(cells)
        if pa.types.is_integer(self.element):
            elements = self._elements(cells)
            low, high = (end.as_py() or 0 for end in pc.min_max(elements).values())
            self.low, self.high = min(self.low, low), max(self.high, high)
            self.has_nulls |= elements.null_count > 0
        return cells

    def choose(self) -> dict[str, object]:
        """Picks the stored type, and returns the column's cards."""
        if not self.is_text and pa.types.is_integer(self.element):
            self._choose_integer()
        elif not self.is_text:
            self.dtype = {pa.bool_(): "S1", pa.float64(): ">f8"}.get(self.element, ">f4")
        if self.is_text:
            self.dtype, form = f"S{self.width}", f"{self.width}A"
        else:
            form = f"{math.prod(self.shape) if self.shape else ''}{_CODES.get(self.dtype[1:], 'L')}"
        notes = notes_of(self.field)
        return {
            "TTYPE": self.field.name,
            "TFORM": form,
            "TUNIT": notes.get("unit"),
            "TCOMM": _card_text(notes.get("description", "")),
            "TUCD": _card_text(notes.get("ucd", "")),
            "TNULL": self.null,
            "TZERO": _UNSIGNED_ZERO if self.is_unsigned else None,
            "TDIM": str(self.shape[::-1]) if len(self.shape) > 1 else None,
        }

    def _choose_integer(self) -> None:
        """The narrowest type, from the column's own up, that has a value to spare for nulls."""
        for name in ("u1", "i2", "i4", "i8"):
            limits = np.iinfo(name)
            is_wide_enough = limits.bits >= self.element.bit_width and (
                name != "u1" or self.element == pa.uint8()
            )
            if is_wide_enough and limits.min <= self.low and self.high <= limits.max:
                spare = [
                    end for end in (limits.min, limits.max) if end not in (self.low, self.high)
                ]
                if spare or not self.has_nulls:
                    self.dtype, self.null = f">{name}", spare[0] if self.has_nulls else None
                    return
        if not self.has_nulls:
            self.dtype, self.is_unsigned = ">i8", True
        else:
            # Readers disagree about the nulls of an unsigned column, and text is exact in all.
            self.is_text, self.width = True, _DIGITS_OF_UINT64

    def stored(self, cells: pa.Array) -> Array:
        cells = self._elements(cells)
        if self.is_text:
            texts = as_text(cells).fill_null("").cast(pa.large_binary())
            values = _padded(texts, self.width)
        elif self.element == pa.bool_():
            values = _padded(pc.if_else(cells, b"T", b"F").fill_null(b""), 1)
        elif self.is_unsigned:
            values = (cells.to_numpy() ^ np.uint64(_UNSIGNED_ZERO)).view(np.int64)
        else:
            cells = cells.cast(pa.from_numpy_dtype(np.dtype(self.dtype[1:])))
            if cells.null_count:
                cells = cells.fill_null(math.nan if self.null is None else self.null)
            values = cells.to_numpy()
        return values.reshape(-1, *self.shape)

    def _elements(self, cells: pa.Array) -> pa.Array:
        for _ in self.shape:
            cells = flattened(cells)
        return cells


def _card_text(text: str) -> str | None:
    """A card holds one line of printable ASCII."""
    return re.sub(r"[^ -~]", lambda found: ascii(found[0])[1:-1], " ".join(text.split())) or None


def _padded(texts: pa.Array, width: int) -> Array:
    lengths = pc.binary_length(texts).to_numpy()
    padded = np.zeros((len(texts), width), np.uint8)
    padded[np.arange(width) < lengths[:, None]] = np.frombuffer(concatenated(texts), np.uint8)
    return padded.view(f"S{width}")
