"""Opens a table by its suffix. Each library loads on first use, to keep the start short."""

import json
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._arrays import Array
from .arrays import is_text, to_arrow
from .messages import InputError, counted, reading
from .options import TEXT_OPTIONS
from .source import Source, batch_rows, column_field, in_memory, slices, unit_of
from .text_layout import TextOptions
from .text_reader import open_text

FITS_SUFFIXES = (".fits", ".fit", ".fts")
PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
# Where astropy keeps the units of a Parquet file.
ASTROPY_HEADER = b"table_meta_yaml"


def format_suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def open_tables(paths: Sequence[Path], options: Namespace) -> list[Source]:
    readers = [_READERS.get(format_suffix(path)) for path in paths]
    text_options = _text_options(options, readers.count(None))
    sources = []
    for path, reader in zip(paths, readers, strict=True):
        with reading(path):
            path.stat()  # gives one wording for a missing file, whatever its format
            sources.append(reader(path) if reader else open_text(path, text_options.pop(0)))
    return sources


def _text_options(options: Namespace, tables: int) -> list[TextOptions]:
    settings: list[dict[str, Any]] = [{} for _ in range(tables)]
    for name in TEXT_OPTIONS:
        if values := getattr(options, name, None):
            if not tables or len(values) not in (1, tables):
                raise InputError(
                    f"--{name.replace('_', '-')} is given {counted(len(values), 'time')} "
                    f"for {counted(tables, 'text table')}"
                )
            for table, setting in enumerate(settings):
                setting[name] = values[table % len(values)]
    return [TextOptions(**setting) for setting in settings]


def _open_fits(path: Path) -> Source:
    from .fits_reader import open_fits

    return open_fits(path)


def _open_npy(path: Path) -> Source:
    array = np.lib.format.open_memmap(path, "r")
    names, rows = array.dtype.names, len(array) if array.ndim else 0
    if not names and array.dtype.kind not in "biuf":
        raise InputError(f"{path}: expected real numbers, found {array.dtype}")
    if array.ndim not in ((1,) if names else (1, 2)) or 0 in array.shape[1:]:
        raise InputError(f"{path}: expected rows and columns, found shape {array.shape}")

    def columns(part: slice) -> list[pa.Array]:
        # Mapping the file anew for each batch lets the pages of the last one go.
        values: Array = np.array(np.lib.format.open_memmap(path, "r")[part])
        if names:
            return [to_arrow(values[name]) for name in names]
        return [to_arrow(column) for column in np.atleast_2d(values.T)]

    fields = [
        pa.field(names[number] if names else f"col{number + 1}", column.type)
        for number, column in enumerate(columns(slice(0)))
    ]
    step = batch_rows(array.nbytes / max(rows, 1))
    return Source(
        path, pa.schema(fields), rows, lambda: map(columns, slices(rows, step)), bool(names)
    )


def _open_parquet(path: Path) -> Source:
    import pyarrow.parquet

    def opened() -> Any:
        # Without these two settings Arrow would hold a whole row group, which may be the file.
        return pyarrow.parquet.ParquetFile(
            pa.OSFile(str(path)), buffer_size=1 << 20, pre_buffer=False
        )

    with opened() as file:
        schema, layout = file.schema_arrow, file.metadata
    notes = schema.metadata or {}
    units, masks = _astropy_columns(notes[ASTROPY_HEADER]) if ASTROPY_HEADER in notes else ({}, {})
    kept = [n for n, name in enumerate(schema.names) if name not in masks.values()]
    fields = [
        column_field(
            column.name,
            # Arrow cannot pick rows from a string view.
            pa.large_string() if is_text(column.type) else column.type,
            units.get(column.name) or unit_of(column),
        )
        for column in map(schema.field, kept)
    ]
    stored = sum(layout.row_group(n).total_byte_size for n in range(layout.num_row_groups))
    step = batch_rows(max(stored / max(layout.num_rows, 1), 8 * layout.num_columns))

    def read() -> Iterator[list[pa.Array]]:
        with opened() as file:
            for batch in file.iter_batches(step, use_threads=False):
                yield [
                    pc.if_else(batch[masks[name]], None, batch[n]) if name in masks else batch[n]
                    for n, name in zip(kept, (field.name for field in fields), strict=True)
                ]

    index = json.loads(notes.get(b"pandas", "{}")).get("index_columns", [])
    labels = frozenset(n for n, field in enumerate(fields) if field.name in index)
    return Source(path, pa.schema(fields), layout.num_rows, read, labels=labels)


def _astropy_columns(header: bytes) -> tuple[dict[str, str], dict[str, str]]:
    """By name, the units of columns, and the columns in which astropy keeps their masks."""
    from astropy.table.meta import get_header_from_yaml

    columns = {c["name"]: c for c in get_header_from_yaml(header.decode().splitlines())["datatype"]}
    masks = {
        name: f"{name}.mask"
        for name in columns
        if f"{name}.mask" in columns and "subtype" not in columns[name]
    }
    return {name: column.get("unit") for name, column in columns.items()}, masks


def _open_ecsv(path: Path) -> Source:
    from astropy.table import Table

    return _from_astropy(path, Table.read(path.absolute(), format="ascii.ecsv"))


def _open_votable(path: Path) -> Source:
    from astropy.io import votable

    first = votable.parse_single_table(str(path.absolute()))
    return _from_astropy(path, first.to_table(use_names_over_ids=True))


def _from_astropy(path: Path, table: Any) -> Source:
    from astropy.table import represent_mixins_as_columns

    given = represent_mixins_as_columns(table).columns
    columns = [to_arrow(np.asarray(c), np.ma.getmaskarray(c)) for c in given.values()]
    fields = [
        column_field(name, cells.type, given[name].unit)
        for name, cells in zip(given, columns, strict=True)
    ]
    return in_memory(path, fields, columns)


_READERS: dict[str, Callable[[Path], Source]] = {
    **dict.fromkeys(FITS_SUFFIXES, _open_fits),
    **dict.fromkeys(PARQUET_SUFFIXES, _open_parquet),
    **dict.fromkeys((".vot", ".votable", ".xml"), _open_votable),
    ".ecsv": _open_ecsv,
    ".npy": _open_npy,
}
