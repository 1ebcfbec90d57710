"""Writes CSV, TSV and ECSV, a batch at a time."""

from collections.abc import Iterable
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from ..._native.warnings import warn
from ..arrays import as_text, concatenated, joined
from ..astropy_header import header_text
from ..messages import counted
from ..notation import NUMBER, matches, number_type, typed

# A spreadsheet runs a cell that starts so, unless it is a signed number, an angle or a dash.
_FORMULA = r"^\s*[=@+-]"
_HARMLESS = rf"\s*({NUMBER}|[+-]+[0-9 .,:dhms°']*)"
# Text is also quoted where a reader could take it for a number, a comment or an empty cell.
_NEEDS_QUOTES = r'[",;\t\r\n]|^[\s#]|\s$|^$|^[-+.0-9][-+.0-9eE]*$'


def write_text(
    file: IO[bytes],
    schema: pa.Schema,
    batches: Iterable[pa.Table],
    delimiter: str,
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
            cells = pc.if_else(is_formula, joined("", "'", cells), cells)
        enclosed = joined("", '"', pc.replace_substring(cells, '"', '""'), '"')
        return pc.if_else(pc.match_substring_regex(cells, _NEEDS_QUOTES), enclosed, cells)

    def cells_of(field: pa.Field, column: pa.ChunkedArray) -> pa.Array:
        cells = as_text(column.combine_chunks())
        is_plain = number_type(field) or pa.types.is_primitive(field.type)
        return (cells if is_plain else quoted(cells)).fill_null("")

    # The header waits for the first batch, so that an error in that leaves the output empty.
    header = delimiter.join(quoted(pa.array(schema.names, pa.large_string())).to_pylist()) + "\n"
    for batch in batches:
        lines = joined("", joined(delimiter, *map(cells_of, batch.schema, batch.columns)), "\n")
        file.write(header.encode())
        file.write(concatenated(lines))
        header = ""
    file.write(header.encode())
    if formulas:
        warn(
            f"put a ' before {counted(formulas, 'cell')} that a spreadsheet would run as a "
            "formula; --keep-formulas and the other formats leave such text as it is"
        )


def write_ecsv(file: IO[bytes], schema: pa.Schema, batches: Iterable[pa.Table]) -> None:
    """astropy's own writer would hold the whole table."""

    def capitalized(batch: pa.Table) -> pa.Table:
        for number, field in enumerate(schema):
            if field.type == pa.bool_():
                words = pc.if_else(batch.column(number), "True", "False")
                batch = batch.set_column(number, field.name, words)
        return batch

    header = header_text(typed(schema), delimiter=",", schema="astropy-2.0").splitlines()
    file.write("".join(f"# {line}\n" for line in ("%ECSV 1.0", "---", *header)).encode())
    write_text(file, schema, map(capitalized, batches), ",", keeps_formulas=True)
