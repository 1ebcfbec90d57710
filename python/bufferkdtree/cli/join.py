"""Puts the rows of tables side by side, under names that do not clash."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import pyarrow as pa
from tqdm import tqdm

from .._input.arrays import Array
from .._input.column_names import distinct_names
from .arrays import row_numbers
from .sky.frames import with_table_frame
from .source import Source, batch_rows, slices


def joined_schema(tables: dict[str, Source], added: Sequence[pa.Field]) -> pa.Schema:
    """The arguments are those of `distinct_names`, with types."""
    given = {suffix: source.schema.names for suffix, source in tables.items()}
    names = distinct_names(given, [field.name for field in added])
    renamed = zip(chain(*map(with_table_frame, tables.values())), names, strict=True)
    fields = [field.with_name(name).with_nullable(True) for field, name in renamed]
    return pa.schema([*fields, *added])


def joined_rows(
    schema: pa.Schema, sides: Sequence[tuple[pa.Table, Array]], added: Sequence[pa.Array]
) -> Iterator[pa.Table]:
    """Batches of each side's chosen rows, where -1 gives empty cells, and of the added columns."""
    row_bytes = sum(table.nbytes / max(len(table), 1) for table, _ in sides) + 8 * len(added)
    for part in slices(len(added[0]), batch_rows(row_bytes)):
        taken = [table.take(row_numbers(rows[part])) for table, rows in sides]
        columns = [column for table in taken for column in table.columns]
        yield pa.Table.from_arrays([*columns, *(column[part] for column in added)], schema=schema)


def progress_bar(source: Source) -> Any:
    """It shows only on a terminal, and clears itself."""
    return tqdm(total=source.rows, unit=" rows", unit_scale=True, disable=None, leave=False)
