"""An input table of any format, which gives its rows in batches."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from .messages import reading
from .notation import Notation

BATCH_BYTES = 32 << 20
# A search and a join need about this much for each row, however narrow the table is.
_LEAST_ROW_BYTES = 32


def batch_rows(row_bytes: float) -> int:
    return max(int(BATCH_BYTES / max(row_bytes, _LEAST_ROW_BYTES)), 1)


def slices(rows: int, step: int) -> Iterator[slice]:
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


def column_field(name: str, kind: pa.DataType, unit: object = None) -> pa.Field:
    text = "" if unit is None else str(unit).strip()
    return pa.field(name, kind, metadata={"unit": text} if text else None)


def unit_of(column: pa.Field) -> str:
    return str((column.metadata or {}).get(b"unit", b"").decode())


@dataclass
class Source:
    path: Path
    schema: pa.Schema
    rows: int
    # Gives the columns of one batch after the other.
    read: Callable[[], Iterable[list[pa.Array]]]
    has_names: bool = True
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


def in_memory(path: Path, fields: list[pa.Field], columns: list[pa.Array]) -> Source:
    rows = len(columns[0]) if columns else 0
    step = batch_rows(sum(column.nbytes for column in columns) / max(rows, 1))

    def read() -> Iterator[list[pa.Array]]:
        return ([column[part] for column in columns] for part in slices(rows, step))

    return Source(path, pa.schema(fields), rows, read)
