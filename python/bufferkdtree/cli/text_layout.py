"""Finds the delimiter and the header of a text table, from its first lines.

The delimiter is the one that splits the most lines evenly. The rows start at the first line with
no text in a column of numbers. Of the lines above, the one with the most names is the header.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from .._warnings import warn
from .messages import InputError
from .notation import MISSING, SPREADSHEET_ERRORS, is_number

# In the order in which they win a tie. A blank stands for any run of spaces and tabs.
_DELIMITERS = "\t;,| "
_HASH = f"#(?!{'|'.join(re.escape(error[1:]) for error in SPREADSHEET_ERRORS)})"
COMMENT = re.compile(rf"\s*{_HASH}.*")
# Group 1 is a row of numbers before the comment. A cell such as #ff0000 is no comment.
ANY_COMMENT = re.compile(rf"(\s*|[-+.,;\s\deEnaif]*(?:[\d.nf] *|(?=# ))){_HASH}.*")


@dataclass(frozen=True)
class TextOptions:
    """None leaves a setting to be found from the file."""

    delimiter: str | None = None
    decimal: str | None = None
    skip_rows: int | None = None
    encoding: str | None = None


class Record(NamedTuple):
    """The cells that start on a line, which is counted from 0."""

    line: int
    cells: list[str]


@dataclass(frozen=True)
class Layout:
    delimiter: str
    # One for each column, up to the last that is used. They are empty if there is no header.
    names: list[str]
    first_line: int
    # For each column, whether its first rows hold numbers.
    is_numeric: list[bool]


def records(
    lines: Iterable[tuple[int, str]], delimiter: str, comment: re.Pattern[str], strict: bool = False
) -> Iterator[Record]:
    """The rows of numbered lines, without the empty ones. A `csv.Error` gets the line's number."""
    start: int | None = None

    def feed() -> Iterator[str]:
        nonlocal start
        for number, line in lines:
            # A later line of a quoted cell is left as it is.
            if start is None:
                start = number
                if "#" in line and (found := comment.fullmatch(line)):
                    line = "".join(found.groups())
                if delimiter == " ":
                    line = line.strip().replace("\t", " ")
            yield line + "\n"

    try:
        for cells in csv.reader(feed(), delimiter=delimiter, skipinitialspace=True, strict=strict):
            if "".join(cells).strip():
                yield Record(start or 0, cells)
            start = None
    except csv.Error as error:
        raise csv.Error(f"line {(start or 0) + 1} has an unmatched quote ({error})") from None


def find_layout(path: Path, lines: list[tuple[int, str]], options: TextOptions) -> Layout:
    """`lines` are the first ones of the file, after those that the user skips."""
    marks = options.delimiter or _DELIMITERS
    splits = {mark: list(records(lines, mark, ANY_COMMENT)) for mark in marks}
    delimiter = max(marks, key=lambda mark: _fit(splits[mark], mark, options.decimal))
    if not (rows := splits[delimiter]):
        raise InputError(f"{path}: cannot be read: it holds no table")
    body = _even_rows(rows)
    width, is_numeric = max(_used_width(row.cells) for row in body), _numeric_columns(body)

    def is_row(cells: list[str]) -> bool:
        has_text = any(
            _is_text(c) and numeric for c, numeric in zip(cells, is_numeric, strict=False)
        )
        return not has_text and (any(map(is_number, cells)) or not any(map(_is_text, cells)))

    start = next((n for n, row in enumerate(rows) if is_row(row.cells)), len(rows))
    if options.skip_rows is None:
        headers = [row for row in rows[:start] if _spans(row.cells, width, len(is_numeric))]
        if not (start or delimiter == " ") and _is_numbered_header(path, rows):
            headers = rows[:1]
    else:
        headers = rows[: min(start, 1)]
    if headers:
        # A title is more likely to have an empty line below it.
        starts = {row.line for row in rows}
        line, names = max(
            headers, key=lambda r: (sum(map(_is_text, r.cells)), r.line + 1 in starts)
        )
        if sum(map(is_number, names)) >= sum(map(_is_text, names)) > 0:
            cause = f"{next(filter(_is_text, names)).strip()!r} is not a number"
            warn(f"{path}: line {line + 1} was read as a header, since {cause}")
        first_line = line + 1 + "".join(names).count("\n")
        names = [*map(str.strip, names), *[""] * width][: max(width, _used_width(names))]
        return Layout(delimiter, names, first_line, is_numeric)
    if start:
        _refuse_short_header(path, delimiter, rows[start - 1], body)
    first_line = rows[min(start, len(rows) - 1)].line
    above = [line for number, line in lines if number < first_line and line.strip()]
    names = _names_in(above[-1], delimiter, width) if above else []
    return Layout(delimiter, names or [""] * width, first_line, is_numeric)


def _is_text(cell: str) -> bool:
    return cell.strip() not in MISSING and not is_number(cell)


def _used_width(cells: list[str]) -> int:
    return max(column for column, cell in enumerate(cells, 1) if cell.strip())


def _spans(cells: list[str], used_width: int, width: int) -> bool:
    """Whether a line is as wide as the rows, if a delimiter at the end of either is ignored."""
    return len(cells) >= used_width and _used_width(cells) <= width


def _even_rows(rows: list[Record]) -> list[Record]:
    """The rows of the commonest width, among those that hold a number if any does."""
    rows = [row for row in rows if any(map(is_number, row.cells))] or rows
    ((width, _),) = Counter(len(row.cells) for row in reversed(rows)).most_common(1)
    return [row for row in rows if len(row.cells) == width]


def _fit(rows: list[Record], mark: str, decimal: str | None) -> tuple[int, bool, float, int]:
    """How well a delimiter splits the lines. Higher is better."""
    width = len(_even_rows(rows)[0].cells) if rows else 0
    even = [
        cells
        for _, cells in rows
        if len(cells) == width and not any(cell.endswith((",", ";")) for cell in cells[:-1])
    ]
    # A line that is only 1,5 has two cells, unless the user says otherwise.
    numbers = sum(
        is_number(cell) and (width > 1 or decimal == "," or "," not in cell)
        for cells in even
        for cell in cells
    )
    # Any line splits evenly at a delimiter that it lacks.
    count = len(even) if width > 1 else numbers
    return count, mark != decimal, numbers / max(len(even) * width, 1), width


def _numeric_columns(rows: list[Record]) -> list[bool]:
    columns = zip(*(row.cells for row in rows), strict=True)
    return [sum(map(is_number, cells)) >= sum(map(_is_text, cells)) for cells in columns]


def _is_numbered_header(path: Path, rows: list[Record]) -> bool:
    """pandas names an array's columns 0, 1, 2 and so on, perhaps after its index."""
    (line, cells), *others = rows
    has_index = not cells[0].strip()
    names = [cell.strip() for cell in cells[has_index:]]
    if not others or names != [str(number) for number in range(len(names))]:
        return False
    if has_index:
        return True
    shown = f"{path}: line {line + 1} ({', '.join(names[:4])})"
    if any(cell.strip().lstrip("-").isdecimal() for row in others for cell in row.cells):
        raise InputError(
            f"{shown} may be a header or a row: pass --skip-rows {line + 1} to leave it out, "
            f"or --skip-rows {line} to read it as a row"
        )
    warn(f"{shown} was read as a header; --skip-rows {line} reads it as a row")
    return True


def _names_in(line: str, delimiter: str, width: int) -> list[str]:
    """The names in a comment, or in a header that has another delimiter than its rows."""
    for mark in (delimiter, ",", " "):
        for _, cells in records([(0, line.lstrip("# \t"))], mark, COMMENT):
            if len(cells) == width and all(map(_is_text, cells)):
                return [cell.strip() for cell in cells]
    return []


def _refuse_short_header(path: Path, delimiter: str, above: Record, rows: list[Record]) -> None:
    """Under the header x,y the row 1,5,2,5 may be two numbers, and 1,7.5,8 may be numbered."""
    names, width = len(above.cells), len(rows[0].cells)
    has_points = any("." in cell for row in rows for cell in row.cells)
    is_phrase = names == 1 and " " in above.cells[0].strip()
    if width == names + 1 > 2 and [row.cells[0] for row in rows[:2]] in (["0", "1"], ["1", "2"]):
        advice = "a column of row numbers needs a name"
    elif delimiter == "," and not (has_points or is_phrase) and names < width <= 2 * names:
        advice = f"decimal commas need {'--decimal ,' if names == 1 else 'another delimiter'}"
    else:
        return
    raise InputError(
        f"{path}: line {rows[0].line + 1} has {width} cells and the line above has {names}: "
        f"a title needs --skip-rows {above.line + 1}, and {advice}"
    )
