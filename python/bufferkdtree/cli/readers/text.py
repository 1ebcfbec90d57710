"""Reads CSV, TSV and blank-separated tables. Every cell stays text."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial, reduce
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..messages import InputError, counted
from ..notation import Notation, number_type
from ..source import Candidate, Source, annotated, in_memory
from ..units import unit_in_cell
from .fixed_width import open_fixed_width
from .text_layout import (
    ANY_COMMENT,
    COMMENT,
    Layout,
    TextOptions,
    find_delimiter,
    find_layout,
    is_rule,
    records,
)

_SAMPLE_LINES = 100
_SAMPLE_ROWS = 1000
_CHUNK_ROWS = 1 << 14
_LINE = re.compile(r"^.*$", re.MULTILINE)
# Where the first column is text, #12 is an id.
_SPACED_COMMENT = re.compile(r"\s*#+(?:\s.*)?")
_INDEX_NAME = re.compile(r"|Unnamed: 0(\.\d+)?")
# VizieR's comments open each table of an answer, and describe each column.
_VIZIER_TABLE = re.compile(r"\n#Table\t.*\n#Name: *(.*)")
_VIZIER_COLUMN = re.compile(
    r"#Column\t(?P<name>.*?)\t\(.*?\)\t(?P<description>.*?)(\t\[ucd=(?P<ucd>.*)\])?\s*"
)


def text_tables(path: Path, text: str, options: TextOptions) -> list[Candidate]:
    openings = list(_VIZIER_TABLE.finditer(text))
    if len(openings) < 2:
        return [Candidate(partial(_open_text, path, text, options))]
    starts = [opening.start() for opening in openings] + [len(text)]

    def open_part(number: int) -> Source:
        # Empty lines keep the numbers of the others.
        above = "\n" * text.count("\n", 0, starts[number])
        return _open_text(path, above + text[starts[number] : starts[number + 1]], options)

    return [Candidate(partial(open_part, n), n, (found[1],)) for n, found in enumerate(openings)]


def _open_text(path: Path, text: str, options: TextOptions) -> Source:
    lines = _first_lines(text, options.skip_rows or 0)
    delimiter = options.delimiter or find_delimiter(lines, options.decimal)
    is_blank = delimiter == " " and not options.delimiter
    if is_blank and (source := open_fixed_width(path, text, lines, options.decimal)):
        return source
    layout = find_layout(path, lines, delimiter, options.skip_rows is None)
    above = [line for number, line in lines if number < layout.first_line]
    body = "".join(text.split("\n", layout.first_line)[layout.first_line :])
    cells = _read_cells(path, body, layout)
    kept = _without_spacers(layout, cells)
    names, cells = [layout.names[n] for n in kept], [cells[n] for n in kept]
    if delimiter == "|" or any(map(is_rule, above)):
        # Such tables pad their cells to line them up.
        cells = list(map(pc.utf8_trim_whitespace, cells))
    if options.decimal:
        notation = Notation(options.decimal, is_named=True)
    elif delimiter == "," and '"' not in body:
        notation = Notation()
    else:
        notation = Notation.shown_by([column[:_SAMPLE_ROWS] for column in cells])

    has_names = any(names)
    labels = [n for n, name in enumerate(names) if _INDEX_NAME.fullmatch(name) and (name or n == 0)]
    labels = labels if has_names else []
    names = [name or ("index" if n in labels else f"col{n + 1}") for n, name in enumerate(names)]
    fields, columns = map(list, zip(*map(notation.column, names, cells), strict=True))
    described = {c["name"]: c.groupdict() for c in map(_VIZIER_COLUMN.fullmatch, above) if c}
    units = [unit_in_cell(layout.units[n]) if layout.units else "" for n in kept]
    fields = [
        annotated(field, {"unit": unit, **described.get(field.name, {})})
        for field, unit in zip(fields, units, strict=True)
    ]
    if labels[:1] == [0] and _counts_rows(fields[0], columns[0]):
        # The output's row numbers say the same.
        fields, columns, labels = fields[1:], columns[1:], [n - 1 for n in labels[1:]]
    return replace(
        in_memory(path, fields, columns),
        has_names=has_names,
        has_header=any(map(str.strip, above)),
        labels=frozenset(labels),
        notation=notation,
        advice="; if the columns are wrong, see --format, --skip-rows and --delimiter",
    )


def _first_lines(text: str, skipped: int) -> list[tuple[int, str]]:
    """With their numbers. Comments and empty lines do not count towards the size of the sample."""
    sample: list[tuple[int, str]] = []
    wanted = _SAMPLE_LINES
    for number, found in islice(enumerate(_LINE.finditer(text)), skipped, None):
        if sample or found[0]:
            sample.append((number, found[0]))
        wanted -= bool(found[0].strip()) and not COMMENT.match(found[0])
        if not wanted or len(sample) > _SAMPLE_LINES**2:
            break
    return sample


def _read_cells(path: Path, body: str, layout: Layout) -> list[pa.Array]:
    """Arrow's reader is far faster, but Python's takes blanks, comments and uneven rows."""
    delimiter = layout.delimiter
    is_untidy = any(mark in body for mark in (delimiter + " ", "#", "---", "==="))
    if not (delimiter == " " or is_untidy or body.count('"') % 2):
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
            blanks = "a blank within a cell needs quotes, or " if layout.delimiter == " " else ""
            raise InputError(
                f"{path}: line {line + 1} has {counted(len(cells), 'cell')} and not {width}; "
                f"{blanks}see --format, --delimiter, --decimal and --skip-rows"
            )
        yield cells[:width]


def _without_spacers(layout: Layout, cells: list[pa.Array]) -> list[int]:
    """Leaves out a spreadsheet's margin, and the columns that tabs make by lining cells up."""
    names = layout.names
    used = [n for n, name in enumerate(names) if name or pc.any(_is_filled(cells[n])).as_py()]
    return used if layout.delimiter == "\t" else list(range(used[0], len(names)))


def _is_filled(cells: pa.Array) -> pa.Array:
    return pc.not_equal(pc.utf8_trim_whitespace(cells), "")


def _has_line_break(cells: pa.Array) -> bool:
    return bool(pc.any(pc.match_substring(cells, "\n")).as_py())


def _counts_rows(field: pa.Field, cells: pa.Array) -> bool:
    numbers = pa.array(range(len(cells)), pa.int64())
    return bool(number_type(field) == pa.int64() and cells.cast(pa.int64()).equals(numbers))
