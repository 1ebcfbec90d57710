"""The numbers in a column's cells. A cell that holds none is an error that names its place."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._input.arrays import Array
from .arrays import decoded, is_plain_number, is_text, row_numbers
from .axes import Term
from .messages import InputError
from .notation import SEXAGESIMAL, Notation, is_number, matches, number_type, trimmed

# float64 holds every integer up to this one.
_EXACT_INTEGERS = 2**53
_DEGREES_IN_AN_HOUR = 15


def may_hold_numbers(kind: pa.DataType) -> bool:
    return kind == pa.null() or is_plain_number(kind) or pa.types.is_decimal(kind) or is_text(kind)


@dataclass(frozen=True)
class Cells:
    """One column of a batch."""

    path: Path
    field: pa.Field
    values: pa.Array
    first_row: int
    notation: Notation
    # Ends the message about a cell that is not a number.
    advice: str

    def numbers(self, term: Term, missing: Sequence[float]) -> Array:
        """The term's float64 for each row. It is NaN for an empty cell, or one among `missing`."""
        cells = self.element(term)
        is_free_text = is_text(cells.type) and not number_type(self.field)
        if term.sexagesimal and is_free_text and _starts_sexagesimal(cells):
            return self._angles(cells, term.sexagesimal)
        numbers = self._plain(cells)
        if missing:
            # In float32, -99.9 is another number.
            with np.errstate(over="ignore"):
                marks = np.array(missing, np.float32 if cells.type == pa.float32() else np.float64)
            numbers = np.where(np.isin(numbers, marks), np.nan, numbers)
        return numbers if term.factor == 1 else numbers * term.factor

    def element(self, term: Term) -> pa.Array:
        """A list that is too short gives an empty cell."""
        cells = self.values
        for level, index in enumerate(term.element):
            lengths = pc.list_value_length(cells).fill_null(0).to_numpy()
            if term.length and not level:
                for row in np.flatnonzero((lengths > 0) & (lengths != term.length))[:1]:
                    cause = f"has the length {lengths[row]}, and an earlier one {term.length}"
                    raise InputError(f"{self._place(row)}: the list {cause}")
            places = np.where(index < lengths, lengths.cumsum() - lengths + index, -1)
            cells = decoded(cells.flatten().take(row_numbers(places)))
        return cells

    def _place(self, row: int) -> str:
        return (
            f"{self.path}: row {self.first_row + row} (counting from 0), column {self.field.name}"
        )

    def _error(self, cells: pa.Array, row: int, cause: str) -> InputError:
        return InputError(f"{self._place(row)}: {cells[row].as_py()!r} {cause}")

    def _plain(self, cells: pa.Array) -> Array:
        numbers = cells
        if kind := number_type(self.field):
            numbers = cells.cast(kind)
        elif is_text(cells.type):
            numbers, bad = self.notation.plain(cells)
            if bad is not None and is_number(cells[bad].as_py()):
                cause = "has an unclear decimal mark: pass --decimal . or --decimal ,"
                raise self._error(cells, bad, cause)
            if bad is not None:
                raise self._error(cells, bad, f"is not a number{self.advice}")
        floats: Array = numbers.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        if pa.types.is_integer(numbers.type):
            for row in np.flatnonzero(np.abs(floats) >= _EXACT_INTEGERS).tolist():
                if int(floats[row]) != numbers[row].as_py():
                    cause = f"has too many digits for a coordinate{self.advice}"
                    raise self._error(cells, row, cause)
        return floats

    def _angles(self, cells: pa.Array, usual: float) -> Array:
        """In degrees. Where a cell has no h or d, a unit of its first part has `usual` of them."""
        cells = _filled(cells)
        if (bad := pc.index(matches(cells, SEXAGESIMAL), False).as_py()) >= 0:
            raise self._error(cells, bad, "is not sexagesimal, as the rows above it are")
        found = pc.extract_regex(cells.fill_null("0:0"), f"^(?:{SEXAGESIMAL})$")
        sign, whole, mark, minutes, seconds = found.flatten()
        whole, minutes, seconds = (
            pc.replace_substring(pc.utf8_lpad(part, 1, "0"), ",", ".").cast(pa.float64()).to_numpy()
            for part in (whole, minutes, seconds)
        )
        degrees = np.where(_flags(mark, "d|°"), 1, usual)
        degrees[_flags(mark, "h")] = _DEGREES_IN_AN_HOUR
        angles = (whole + minutes / 60 + seconds / 3600) * degrees
        # Rounding may leave 60 seconds.
        for row in np.flatnonzero((minutes > 60) | (seconds > 60) | (angles > 360))[:1]:
            form = "hours" if degrees[row] == _DEGREES_IN_AN_HOUR else "degrees"
            raise self._error(cells, int(row), f"is out of range for {form}, minutes and seconds")
        angles = np.where(_flags(sign, r"\+?"), angles, -angles)
        return np.where(cells.is_null().to_numpy(zero_copy_only=False), np.nan, angles)


def _filled(cells: pa.Array) -> pa.Array:
    return pc.if_else(matches(cells, " *(?i:nan) *"), None, trimmed(cells))


def _starts_sexagesimal(cells: pa.Array) -> bool:
    return any(matches(_filled(cells).drop_null()[:1], SEXAGESIMAL).to_pylist())


def _flags(cells: pa.Array, pattern: str) -> Array:
    return np.asarray(matches(cells, pattern).to_numpy(zero_copy_only=False))
