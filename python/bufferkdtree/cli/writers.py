"""Writes CSV, TSV and Parquet, a batch at a time."""

import gzip
import json
from collections.abc import Iterable
from contextlib import nullcontext
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from .._warnings import warn
from .arrays import as_text, concatenated, is_text
from .messages import counted
from .notation import NUMBER, matches, number_type, typed
from .readers import ASTROPY_HEADER
from .source import unit_of

# A spreadsheet runs a cell that starts so, unless it is a signed number, an angle or a dash.
_FORMULA = r"^\s*[=@+-]"
_HARMLESS = rf"\s*({NUMBER}|[+-]+[0-9 .,:dhms°']*)"
# Text is also quoted where a reader could take it for a number, a comment or an empty cell.
_NEEDS_QUOTES = r'[",;\t\r\n]|^[\s#]|\s$|^$|^[-+.0-9][-+.0-9eE]*$'


def write_text(
    file: IO[bytes],
    delimiter: str,
    is_gzipped: bool,
    schema: pa.Schema,
    batches: Iterable[pa.Table],
    keeps_formulas: bool,
) -> None:
    """Arrow's own writer would quote the numbers of a text input, which are still text here."""
    formulas = 0

    def quoted(cells: pa.Array) -> pa.Array:
        nonlocal formulas
        if not keeps_formulas:
            is_formula = pc.and_not(
                pc.match_substring_regex(cells, _FORMULA), matches(cells, _HARMLESS)
            )
            formulas += pc.sum(is_formula, min_count=0).as_py()
            cells = pc.if_else(is_formula, _joined("", "'", cells), cells)
        enclosed = _joined("", '"', pc.replace_substring(cells, '"', '""'), '"')
        return pc.if_else(pc.match_substring_regex(cells, _NEEDS_QUOTES), enclosed, cells)

    def cells_of(field: pa.Field, column: pa.ChunkedArray) -> pa.Array:
        cells = as_text(column.combine_chunks())
        is_plain = number_type(field) or pa.types.is_primitive(field.type)
        return (cells if is_plain else quoted(cells)).fill_null("")

    with gzip.GzipFile("", "wb", 6, file, 0) if is_gzipped else nullcontext(file) as stream:
        # The header waits for the first batch, so that an error in that leaves the output empty.
        header = (
            delimiter.join(quoted(pa.array(schema.names, pa.large_string())).to_pylist()) + "\n"
        )
        for batch in batches:
            lines = _joined("", _joined(delimiter, *map(cells_of, schema, batch.columns)), "\n")
            stream.write(header.encode())
            stream.write(concatenated(lines))
            header = ""
        stream.write(header.encode())
    if formulas:
        warn(
            f"put a ' before {counted(formulas, 'cell')} that a spreadsheet would run as a "
            "formula; --keep-formulas, Parquet and FITS leave such text as it is"
        )


def _joined(separator: str, *parts: pa.Array | str) -> pa.Array:
    texts = (
        pa.scalar(p, pa.large_string()) if isinstance(p, str) else p for p in (*parts, separator)
    )
    return pc.binary_join_element_wise(*texts)


def write_parquet(file: IO[bytes], schema: pa.Schema, batches: Iterable[pa.Table]) -> None:
    """A unit goes into its field's metadata, and into the header that astropy reads."""
    import pyarrow.parquet

    schema = typed(schema)
    described = [
        {"name": field.name, "datatype": str(field.type)}
        | ({"unit": unit_of(field)} if unit_of(field) else {})
        for field in schema
    ]
    # JSON is a subset of YAML.
    header = json.dumps({"datatype": described}, ensure_ascii=False)
    # Without a length astropy fails on a column of text that has empty cells. 0 sets no limit.
    lengths = {f"table::len::{field.name}": "0" for field in schema if is_text(field.type)}
    schema = schema.with_metadata({ASTROPY_HEADER.decode(): header, **lengths})
    with pyarrow.parquet.ParquetWriter(file, schema) as writer:
        for batch in batches:
            writer.write_table(batch.cast(schema))
