"""Chooses a table's coordinate columns, and gets their numbers."""

import csv
import re
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import numpy as np
import pyarrow as pa

from .._arrays import FLOAT32, FLOAT64, Array, FloatType
from .arrays import decoded, is_text
from .messages import InputError, listed
from .notation import is_number, number_type
from .readers import open_tables
from .source import Source

# Not every name that ends in "id" is one: a centroid is a coordinate.
_ID_NAME = re.compile(
    r"(?i:(.*[_ .]|.*(obj|object|source|target|halo|particle))?(ids?|index|row)|id[_ ].*)"
    r"|.*[a-z]I[Dd]s?"
)
# float64 holds every integer up to this one.
_EXACT_INTEGERS = 2**53


@dataclass(frozen=True)
class Coordinates:
    source: Source
    columns: Sequence[int]
    # What each column is multiplied by, to convert its unit.
    factors: Sequence[float] | None = None
    # Ends the message about a cell that is not a number.
    advice: str = ""

    @property
    def fields(self) -> list[pa.Field]:
        return list(map(self.source.schema.field, self.columns))

    @property
    def names(self) -> list[str]:
        return [field.name for field in self.fields]

    @property
    def dtype(self) -> FloatType:
        kinds = {field.type for field in self.fields}
        return FLOAT32 if kinds == {pa.float32()} and self.factors is None else FLOAT64

    def of(self, batch: pa.Table, first_row: int = 0) -> Array:
        """A row for each of the batch's, with NaN for a missing cell."""
        values = np.empty((len(batch), len(self.columns)), self.dtype)
        for position, column in enumerate(self.columns):
            cells = decoded(batch.column(column).combine_chunks())
            values[:, position] = self._numbers(batch.field(column), cells, first_row)
        if self.factors is not None and set(self.factors) != {1}:
            values *= self.factors
        return values

    def whole(self) -> Array:
        """Holds one batch of the other columns at a time."""
        values = np.empty((self.source.rows, len(self.columns)), self.dtype)
        for first, batch in self.source.batches():
            values[first : first + len(batch)] = self.of(batch, first)
        return values

    def _numbers(self, field: pa.Field, cells: pa.Array, first_row: int) -> Array:
        def error(row: int, cause: str) -> InputError:
            place = f"row {first_row + row} (counting from 0), column {field.name}"
            return InputError(f"{self.source.path}: {place}: {cells[row].as_py()!r} {cause}")

        numbers = cells
        if kind := number_type(field):
            numbers = cells.cast(kind)
        elif is_text(cells.type):
            numbers, bad = self.source.notation.plain(cells)
            if bad is not None and is_number(cells[bad].as_py()):
                raise error(bad, "has an unclear decimal mark: pass --decimal . or --decimal ,")
            if bad is not None:
                raise error(bad, f"is not a number{self.advice}")
        elif not _is_real(cells.type):
            cause = f"holds {cells.type}, and not real numbers{self.advice}"
            raise InputError(f"{self.source.path}: column {field.name} {cause}")
        floats: Array = numbers.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        if pa.types.is_integer(numbers.type):
            for row in np.flatnonzero(np.abs(floats) >= _EXACT_INTEGERS).tolist():
                if int(floats[row]) != numbers[row].as_py():
                    raise error(row, f"has too many digits for a coordinate{self.advice}")
        return floats


def _is_real(kind: pa.DataType) -> bool:
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean
    return kind == pa.null() or any(test(kind) for test in tests)


def split_names(text: str) -> list[str]:
    """A name that holds a comma is quoted, as in CSV."""
    return [name.strip() for name in next(csv.reader([text], skipinitialspace=True), [""])] or [""]


def named_columns(source: Source, names: Sequence[str]) -> list[int]:
    """The positions of columns. The letter case matters only where it tells two of them apart."""
    present, found = source.schema.names, []
    for name in names:
        exact = [n for n, other in enumerate(present) if other == name]
        alike = exact or [n for n, other in enumerate(present) if other.lower() == name.lower()]
        if len(alike) != 1:
            cause = f"has {len(alike)} columns named" if alike else "has no column"
            raise InputError(
                f"{source.path} {cause} {name!r}: it has {listed(present)}{source.advice}"
            )
        if alike[0] in found:
            raise InputError(f"{source.path}: column {name} is named twice")
        found += alike
    return found


def unlabelled_columns(source: Source) -> list[int]:
    return [column for column in range(len(source.schema)) if column not in source.labels]


def chosen_coordinates(source: Source, names: str | None) -> Coordinates:
    """Those of --columns, or else all."""
    if names is not None:
        return Coordinates(source, named_columns(source, split_names(names)))
    advice = "; choose the coordinates with --columns"
    every = Coordinates(source, unlabelled_columns(source), advice=advice)
    for name in filter(_ID_NAME.fullmatch, every.names):
        raise InputError(f"{source.path}: column {name} may be an id{advice}")
    return every


def read_points(paths: Sequence[Path], options: Namespace, *widths: int) -> list[Array]:
    """For the examples: each table's first columns, or all, with NaN for a missing cell."""
    tables = []
    sources = open_tables([path.expanduser() for path in paths], options)
    for source, width in zip_longest(sources, widths):
        columns = unlabelled_columns(source)
        if not source.rows or len(columns) < (width or 1):
            wanted, shape = f"rows of {width or 1} or more columns", (source.rows, len(columns))
            raise InputError(f"{source.path}: expected {wanted}, found shape {shape}")
        tables.append(Coordinates(source, columns[:width], advice=source.advice).whole())
    return tables
