"""Hands the text formats that describe themselves to astropy."""

from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from astropy.io import ascii
from astropy.table import represent_mixins_as_columns

from ..arrays import to_arrow
from ..astropy_header import described, parsed_header
from ..formats import OWN_FORMATS
from ..messages import InputError
from ..notation import Notation
from ..source import Source, annotated, in_memory
from .files import InputFile
from .keywords import frame_notes

# These give no types. Their cells stay text, as those of CSV do, so that 007 keeps its zeros.
_UNTYPED = (
    *("basic", "no_header", "commented_header", "tab", "csv", "sextractor"),
    *("fixed_width", "fixed_width_no_header", "fixed_width_two_line", "rst"),
    *("html", "latex", "aastex"),
)
_AS_TEXT = {"converters": {"*": str}, "fast_reader": False}


def open_astropy_text(file: InputFile, kind: str, encoding: str | None) -> Source:
    if kind not in ascii.core.FORMAT_CLASSES:
        known = [name for name in ascii.core.FORMAT_CLASSES if not name.startswith("fast_")]
        names = ", ".join((*OWN_FORMATS, *sorted(known)))
        raise InputError(f"--format must be one of {names}, got {kind!r}")
    given: Any = file.text(encoding).rstrip("\n").split("\n")
    settings: dict[str, Any] = {"format": kind, "guess": False}
    if kind in _UNTYPED:
        settings |= _AS_TEXT
    elif kind == "ecsv":
        settings["fill_values"] = _empty_cells(given)
    elif kind == "cds" and (readme := file.readme()):
        # astropy looks the table up in the ReadMe by its file's name.
        given = str(file.path.absolute())
        settings |= {"readme": str(readme.absolute()), "encoding": encoding}
    if kind == "sextractor" and all(line.startswith("#") for line in given):
        # An image without sources. astropy needs a row, as wide as the last column's number.
        table = ascii.read([*given, "0 " * int(given[-1][1:].split()[0])], **settings)[:0]
    else:
        table = ascii.read(given, **settings)
    source = from_astropy(file.path, table, Notation() if kind in _UNTYPED else None)
    return replace(source, has_names=not kind.endswith("no_header"))


def _empty_cells(lines: list[str]) -> list[tuple[str, ...]]:
    """Gaia writes null for an empty cell. In a column of text it is text."""
    comments = takewhile(lambda line: line.startswith("#"), filter(str.strip, lines))
    header = "\n".join(line[2:] for line in comments if not line.startswith(("##", "# %")))
    columns = parsed_header(header)["datatype"] if header else []
    numbers = [str(column["name"]) for column in columns if column["datatype"] != "string"]
    return [("", "0"), ("null", "0", *numbers)] if numbers else [("", "0")]


def fixed_width_cells(lines: list[str], spans: list[slice]) -> list[pa.Array]:
    table = ascii.read(
        lines,
        format="fixed_width_no_header",
        guess=False,
        col_starts=[span.start for span in spans],
        col_ends=[span.stop - 1 for span in spans],
        fill_values=None,
        **_AS_TEXT,
    )
    return [to_arrow(np.asarray(column)) for column in table.itercols()]


def from_astropy(path: Path, table: Any, notation: Notation | None = None) -> Source:
    """With a notation, the cells are text that may hold numbers."""
    table = represent_mixins_as_columns(table)
    fields, columns = [], []
    for column in table.itercols():
        cells = to_arrow(np.asarray(column), np.ma.getmaskarray(column))
        field = pa.field(column.name, cells.type)
        if notation:
            field, cells = notation.column(column.name, cells.cast(pa.large_string()))
        notes = {**column.meta, "unit": column.unit, "description": column.description}
        fields.append(annotated(field, notes))
        columns.append(cells)
    source = replace(in_memory(path, fields, columns), notes=frame_notes(_keywords(table.meta)))
    return described(source, {"meta": table.meta})


def _keywords(meta: dict[str, Any]) -> dict[str, Any]:
    """Those of IPAC lie two levels down."""
    inner = meta.get("keywords")
    entries = inner.items() if isinstance(inner, dict) else ()
    return {
        **meta,
        **{key: entry.get("value") for key, entry in entries if isinstance(entry, dict)},
    }
