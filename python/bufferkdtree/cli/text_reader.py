"""Reads CSV, TSV and blank-separated tables. Every cell stays text."""

import gzip
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from .messages import InputError, counted
from .notation import Notation, number_type
from .source import Source, in_memory
from .text_layout import ANY_COMMENT, COMMENT, Layout, TextOptions, find_layout, records

_SAMPLE_LINES = 100
_SAMPLE_ROWS = 1000
_CHUNK_ROWS = 1 << 14
_LINE = re.compile(r"^.*$", re.MULTILINE)
# Where the first column is text, #12 is an id.
_SPACED_COMMENT = re.compile(r"\s*#+(?:\s.*)?")
_INDEX_NAME = re.compile(r"|Unnamed: 0(\.\d+)?")


def open_text(path: Path, options: TextOptions) -> Source:
    text = _decoded(path, options.encoding or "utf-8-sig")
    layout = find_layout(path, _first_lines(text, options.skip_rows or 0), options)
    body = "".join(text.split("\n", layout.first_line)[layout.first_line :])
    del text
    names, cells = _without_spacers(layout, _read_cells(path, body, layout))
    if options.decimal:
        notation = Notation(options.decimal, is_named=True)
    elif layout.delimiter == "," and '"' not in body:
        notation = Notation()
    else:
        notation = Notation.shown_by([column[:_SAMPLE_ROWS] for column in cells])

    has_names = any(names)
    labels = [n for n, name in enumerate(names) if _INDEX_NAME.fullmatch(name) and (name or n == 0)]
    labels = labels if has_names else []
    names = [name or ("index" if n in labels else f"col{n + 1}") for n, name in enumerate(names)]
    fields, columns = map(list, zip(*map(notation.column, names, cells), strict=True))
    if labels[:1] == [0] and _counts_rows(fields[0], columns[0]):
        # The output's row numbers say the same.
        fields, columns, labels = fields[1:], columns[1:], [n - 1 for n in labels[1:]]
    return replace(
        in_memory(path, fields, columns),
        has_names=has_names,
        labels=frozenset(labels),
        notation=notation,
        advice="; if the columns are wrong, see --skip-rows and --delimiter",
    )


def _decoded(path: Path, encoding: str) -> str:
    open_file = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with open_file(path, "rt", encoding=encoding) as file:
            return str(file.read())
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}: line {line} is not {error.encoding} text: pass --encoding, such as cp1252 or "
            "utf-16, or give the file the suffix of its format"
        ) from None


def _first_lines(text: str, skipped: int) -> list[tuple[int, str]]:
    """With their numbers. Comments and empty lines do not count towards the size of the sample."""
    sample, wanted = [], _SAMPLE_LINES
    for number, found in islice(enumerate(_LINE.finditer(text)), skipped, None):
        sample.append((number, found[0]))
        wanted -= bool(found[0].strip()) and not COMMENT.match(found[0])
        if not wanted or len(sample) > _SAMPLE_LINES**2:
            break
    return sample


def _read_cells(path: Path, body: str, layout: Layout) -> list[pa.Array]:
    """Arrow's reader is far faster, but Python's takes blanks, comments and uneven rows."""
    delimiter = layout.delimiter
    if not (delimiter == " " or delimiter + " " in body or "#" in body or body.count('"') % 2):
        with suppress(pa.ArrowInvalid):
            columns = _read_with_arrow(body, delimiter, len(layout.names))
            # Arrow would let a stray quote swallow the rows up to the next one.
            if '"' not in body or not any(map(_has_line_break, columns)):
                return columns
    rows, chunks = _even_rows(path, body, layout), []
    while chunk := list(islice(rows, _CHUNK_ROWS)):
        chunks.append([pa.array(cells, pa.large_string()) for cells in zip(*chunk, strict=True)])
    return [
        pa.chunked_array([chunk[column] for chunk in chunks], pa.large_string()).combine_chunks()
        for column in range(len(layout.names))
    ]


def _read_with_arrow(body: str, delimiter: str, width: int) -> list[pa.Array]:
    names = list(map(str, range(width)))
    table = pyarrow.csv.read_csv(
        pa.BufferReader(body.encode()),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False),
        pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
    )
    table = table.filter(reduce(pc.or_, map(_is_filled, table.columns)))
    return [cells.combine_chunks() for cells in table.columns]


def _even_rows(path: Path, body: str, layout: Layout) -> Iterator[list[str]]:
    width, is_numeric = len(layout.names), layout.is_numeric
    comment = ANY_COMMENT if all(is_numeric) else COMMENT if is_numeric[0] else _SPACED_COMMENT
    lines = enumerate(body.split("\n"), layout.first_line)
    for line, cells in records(lines, layout.delimiter, comment, strict=True):
        # A delimiter may end a row.
        if len(cells) != width and (len(cells) < width or "".join(cells[width:]).strip()):
            raise InputError(
                f"{path}: line {line + 1} has {counted(len(cells), 'cell')} and not {width}; "
                "mend it, or see --delimiter, --decimal and --skip-rows"
            )
        yield cells[:width]


def _without_spacers(layout: Layout, cells: list[pa.Array]) -> tuple[list[str], list[pa.Array]]:
    """Drops a spreadsheet's margin, and the columns that tabs make by lining cells up."""
    names = layout.names
    used = [n for n, name in enumerate(names) if name or pc.any(_is_filled(cells[n])).as_py()]
    kept = used if layout.delimiter == "\t" else range(used[0], len(names))
    return [names[n] for n in kept], [cells[n] for n in kept]


def _is_filled(cells: pa.Array) -> pa.Array:
    return pc.not_equal(pc.utf8_trim_whitespace(cells), "")


def _has_line_break(cells: pa.Array) -> bool:
    return bool(pc.any(pc.match_substring(cells, "\n")).as_py())


def _counts_rows(field: pa.Field, cells: pa.Array) -> bool:
    numbers = pa.array(range(len(cells)), pa.int64())
    return bool(number_type(field) == pa.int64() and cells.cast(pa.int64()).equals(numbers))
