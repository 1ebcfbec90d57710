"""Reads a Parquet file, or a folder of them, a batch at a time."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet

from ..arrays import is_text
from ..astropy_header import PARQUET_KEY, described, parsed_header
from ..messages import InputError, reading
from ..notation import Notation
from ..source import Source, annotated, batch_rows, notes_of, unit_of
from .files import InputFile

_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def open_parquet(path: Path) -> Source:
    return _open_folder(path) if path.is_dir() else _open_file(path)


def _open_file(path: Path) -> Source:
    def opened() -> Any:
        # Without these two settings Arrow would hold a whole row group, which may be the file.
        return pyarrow.parquet.ParquetFile(
            pa.OSFile(str(path)), buffer_size=1 << 20, pre_buffer=False
        )

    with reading(path), opened() as file:
        schema, layout = file.schema_arrow, file.metadata
    # Arrow cannot pick rows from a string view.
    kinds = [pa.large_string() if is_text(field.type) else field.type for field in schema]
    fields = [
        annotated(pa.field(field.name, kind), notes_of(field))
        for field, kind in zip(schema, kinds, strict=True)
    ]
    rows = layout.num_rows
    stored = sum(layout.row_group(n).total_byte_size for n in range(layout.num_row_groups))
    step = batch_rows(max(stored / max(rows, 1), 8 * layout.num_columns))

    def read() -> Iterator[list[pa.Array]]:
        with opened() as file:
            # Arrow 18 fails on a file without row groups.
            for batch in file.iter_batches(step, use_threads=False) if rows else ():
                yield batch.columns

    source, metadata = Source(path, pa.schema(fields), rows, read), schema.metadata or {}
    if PARQUET_KEY in metadata:
        source = described(source, parsed_header(metadata[PARQUET_KEY].decode()))
    index = json.loads(metadata.get(b"pandas", "{}")).get("index_columns", [])
    labels = frozenset(n for n, name in enumerate(source.schema.names) if name in index)
    return replace(source, labels=labels)


def _open_folder(folder: Path) -> Source:
    """A column that some files lack is empty there. A folder named key=value adds a column."""
    parts = list(map(_open_file, _files_in(folder)))
    schema = pa.unify_schemas([part.schema for part in parts], promote_options="permissive")
    for part in parts:
        for field in part.schema:
            if (unit := unit_of(field)) != (usual := unit_of(schema.field(field.name))):
                cause = f"has the unit {unit!r}, and {usual!r} in an earlier file"
                raise InputError(f"{part.path}: column {field.name} {cause}")
    keys = [_partition(part.path.relative_to(folder)) for part in parts]
    added = [
        Notation().column(name, pa.array([own.get(name) for own in keys], pa.large_string()))
        for name in dict.fromkeys(name for own in keys for name in own)
        if name not in schema.names
    ]

    def read() -> Iterator[list[pa.Array]]:
        for number, part in enumerate(parts):
            for _, batch in part.batches():
                own = dict(zip(batch.column_names, batch.columns, strict=True))
                nulls = pa.nulls(len(batch))
                yield [
                    *(own.get(field.name, nulls).cast(field.type) for field in schema),
                    *(pa.repeat(values[number], len(batch)) for _, values in added),
                ]

    index = {part.schema.names[n] for part in parts for n in part.labels}
    labels = frozenset(n for n, name in enumerate(schema.names) if name in index)
    whole = pa.schema([*schema, *(field for field, _ in added)])
    return Source(folder, whole, sum(part.rows for part in parts), read, labels=labels)


def _files_in(folder: Path) -> list[Path]:
    """By name, with part.2 before part.10. Names that start with _ or . are not data."""

    def order(path: Path) -> tuple[list[str | int], str]:
        pieces = re.split(r"([0-9]+)", path.as_posix())
        return [int(piece) if n % 2 else piece for n, piece in enumerate(pieces)], path.as_posix()

    files = [
        path
        for path in folder.rglob("*")
        if not any(
            name.startswith(("_", ".")) and "=" not in name
            for name in path.relative_to(folder).parts
        )
        and path.is_file()
        and InputFile(path).declared_format() == "parquet"
    ]
    if not files:
        raise InputError(f"{folder}: cannot be read: it is a folder without Parquet files")
    return sorted(files, key=order)


def _partition(path: Path) -> dict[str, str | None]:
    pairs = (name.split("=", 1) for name in path.parent.parts if "=" in name)
    return {
        unquote(key): None if value == _NO_PARTITION else unquote(value) for key, value in pairs
    }
