"""An input table of any format, which gives its rows in batches."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from .messages import reading
from .notation import Notation

BATCH_BYTES = 32 << 20
# A search and a join need about this much for each row, however narrow the table is.
_LEAST_ROW_BYTES = 32
# What a file may say about a column. A longitude has the last three, as in fk4, B1950 and 1975.5.
NOTES = ("unit", "description", "ucd", "frame", "equinox", "epoch")


def batch_rows(row_bytes: float) -> int:
    return max(int(BATCH_BYTES / max(row_bytes, _LEAST_ROW_BYTES)), 1)


def slices(rows: int, step: int) -> Iterator[slice]:
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


def column_field(name: str, kind: pa.DataType, unit: object = None) -> pa.Field:
    return annotated(pa.field(name, kind), {"unit": unit})


def annotated(column: pa.Field, notes: Mapping[str, object]) -> pa.Field:
    """The field with those of `notes` that are among `NOTES`, and say something."""
    given = {key: str(notes[key]).strip() for key in NOTES if notes.get(key) is not None}
    added = {key.encode(): text for key, text in given.items() if text}
    return column.with_metadata((column.metadata or {}) | added) if added else column


def notes_of(column: pa.Field) -> dict[str, str]:
    stored = column.metadata or {}
    return {key: stored[key.encode()].decode() for key in NOTES if key.encode() in stored}


def unit_of(column: pa.Field) -> str:
    return notes_of(column).get("unit", "")


@dataclass
class Source:
    path: Path
    schema: pa.Schema
    rows: int
    # Gives the columns of one batch after the other.
    read: Callable[[], Iterable[list[pa.Array]]]
    has_names: bool = True
    # Whether text stands above the rows, even if it gave no names.
    has_header: bool = False
    # Its name or number, if its file holds several.
    table: str = ""
    # A name for all of its columns together, if it is an array that has one.
    vector: str | None = None
    # The frame, equinox and epoch that are declared for the whole table.
    notes: Mapping[str, str] = field(default_factory=dict)
    # The columns that label rows, such as pandas' index, and so are never coordinates by default.
    labels: frozenset[int] = frozenset()
    notation: Notation = field(default_factory=Notation)
    # Ends a message about a column that was not found.
    advice: str = ""

    def batches(self) -> Iterator[tuple[int, pa.Table]]:
        """Each batch, after the number of its first row."""
        first = 0
        with reading(self.path):
            for columns in self.read():
                batch = pa.Table.from_arrays(columns, schema=self.schema)
                yield first, batch
                first += len(batch)

    def whole(self) -> pa.Table:
        batches = [batch for _, batch in self.batches()] or [self.schema.empty_table()]
        return pa.concat_tables(batches).combine_chunks()


@dataclass(frozen=True)
class Candidate:
    """One of a file's tables, not yet read."""

    open: Callable[[], Source]
    number: int = 0
    names: tuple[str, ...] = ()
    # It is a column of another candidate, and so is read only if the user names it.
    is_part: bool = False

    def __str__(self) -> str:
        return f"{self.number} ({self.names[0]})" if self.names else str(self.number)


def in_memory(path: Path, fields: list[pa.Field], columns: list[pa.Array]) -> Source:
    rows = len(columns[0]) if columns else 0
    step = batch_rows(sum(column.nbytes for column in columns) / max(rows, 1))

    def read() -> Iterator[list[pa.Array]]:
        return ([column[part] for column in columns] for part in slices(rows, step))

    return Source(path, pa.schema(fields), rows, read)
