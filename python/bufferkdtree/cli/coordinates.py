"""A table's coordinates: which they are, and their numbers."""

import re
from argparse import Namespace
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import zip_longest
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._input.arrays import FLOAT32, FLOAT64, Array, FloatType
from .arrays import as_text, decoded, decoded_type
from .axes import Axis, column_axis, elements, named_axes, split_names, type_of
from .cells import Cells, may_hold_numbers
from .messages import UnsuitableTableError, listed
from .readers import open_inputs
from .source import Source

# Not every name that ends in "id" is one: a centroid is a coordinate.
_ID_NAME = re.compile(
    r"(?i:(.*[_ .]|.*(obj|object|source|target|halo|particle))?(ids?|index|row)|id[_ ].*)"
    r"|.*[a-z]I[Dd]s?"
)


@dataclass(frozen=True)
class Coordinates:
    source: Source
    axes: Sequence[Axis]
    # Ends the message about a cell that is not a number.
    advice: str = ""
    # The numbers that stand for no value.
    missing: Sequence[float] = ()

    def __post_init__(self) -> None:
        for axis in self.axes:
            for term in axis.terms:
                if not may_hold_numbers(kind := decoded_type(type_of(self.source, term))):
                    cause = f"holds {kind}, and not real numbers{self.advice}"
                    raise UnsuitableTableError(f"{self.source.path}: column {axis.name} {cause}")

    @property
    def names(self) -> list[str]:
        return [axis.name for axis in self.axes]

    @property
    def unit(self) -> str:
        """That of a distance, which has none unless the axes share it."""
        units = {axis.unit for axis in self.axes}
        return units.pop() if len(units) == 1 else ""

    @property
    def dtype(self) -> FloatType:
        terms = [term for axis in self.axes for term in axis.terms]
        is_single = (type_of(self.source, t) == pa.float32() and abs(t.factor) == 1 for t in terms)
        return FLOAT32 if all(is_single) else FLOAT64

    def __str__(self) -> str:
        return listed(self.names)

    def of(self, batch: pa.Table, first_row: int = 0) -> Array:
        """A row for each of the batch's, with NaN for a missing cell."""
        cells = cache(partial(self.cells, batch, first_row))
        values = np.empty((len(batch), len(self.axes)), self.dtype)
        for position, axis in enumerate(self.axes):
            terms = [cells(term.column).numbers(term, self.missing) for term in axis.terms]
            if axis.sign is not None:
                signs = as_text(cells(axis.sign).values).fill_null("")
                is_negative = pc.match_substring_regex(signs, "^ *[-\N{MINUS SIGN}]")
                terms = [np.where(is_negative, -np.abs(term), np.abs(term)) for term in terms]
            # The difference of two infinities is missing.
            with np.errstate(invalid="ignore"):
                values[:, position] = sum(terms[1:], terms[0])
        return values

    def cells(self, batch: pa.Table, first_row: int, column: int) -> Cells:
        source, values = self.source, decoded(batch.column(column).combine_chunks())
        return Cells(
            source.path, batch.field(column), values, first_row, source.notation, self.advice
        )

    def whole(self) -> Array:
        """Holds one batch of the other columns at a time."""
        values = np.empty((self.source.rows, len(self.axes)), self.dtype)
        for first, batch in self.source.batches():
            values[first : first + len(batch)] = self.of(batch, first)
        return values


def every_axis(source: Source, but: Collection[int] = ()) -> list[Axis]:
    """Every column that is no label. A vector counts only if there is nothing beside it."""
    columns = [n for n in range(len(source.schema)) if n not in source.labels and n not in but]
    axes = [column_axis(source, column) for column in columns]
    return elements(source, axes[0]) if len(axes) == 1 else axes


def chosen_coordinates(
    source: Source, names: str | None, missing: Sequence[float], but: Collection[int] = ()
) -> Coordinates:
    """Those of --columns, or else all."""
    if names is not None:
        return Coordinates(source, named_axes(source, split_names(names)), missing=missing)
    advice = "; choose the coordinates with --columns"
    if not (axes := every_axis(source, but)):
        raise UnsuitableTableError(f"{source.path} has no column for coordinates")
    for name in filter(_ID_NAME.fullmatch, (axis.name for axis in axes)):
        raise UnsuitableTableError(f"{source.path}: column {name} may be an id{advice}")
    return Coordinates(source, axes, advice, missing)


def read_points(paths: Sequence[Path], options: Namespace, *widths: int) -> list[Array]:
    """For the examples: each table's first columns, or all, with NaN for a missing cell."""

    def first_columns(width: int | None, source: Source) -> Coordinates:
        axes = every_axis(source)
        if not source.rows or len(axes) < (width or 1):
            wanted, shape = f"rows of {width or 1} or more columns", (source.rows, len(axes))
            raise UnsuitableTableError(f"{source.path}: expected {wanted}, found shape {shape}")
        return Coordinates(source, axes[:width], source.advice)

    files = open_inputs([path.expanduser() for path in paths], options)
    return [
        file.choose(partial(first_columns, width)).whole()
        for file, width in zip_longest(files, widths)
    ]
