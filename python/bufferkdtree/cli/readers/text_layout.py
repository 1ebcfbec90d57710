"""Finds the delimiter and the header of a text table, from its first lines.

The delimiter is the one that splits the most lines evenly. The rows start at the first line with
no text in a column of numbers. Of the lines above, the one with the most names is the header, and
the next may hold units. Without one, the names may be in a comment.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..._native.warnings import warn
from ..messages import InputError, UnsuitableTableError
from ..notation import MISSING, SPREADSHEET_ERRORS, is_number, is_value
from ..sky_names import has_position_names
from ..units import are_units

# In the order in which they win a tie. A blank stands for any run of spaces and tabs.
_DELIMITERS = "\t;,| "
_HASH = f"#(?!{'|'.join(re.escape(error[1:]) for error in SPREADSHEET_ERRORS)})"
COMMENT = re.compile(rf"\s*{_HASH}.*")
# Group 1 is a row of numbers before the comment. A cell such as #ff0000 is no comment.
ANY_COMMENT = re.compile(rf"(\s*|[-+.,;\s\deEnaif]*(?:[\d.nf] *|(?=# ))){_HASH}.*")
# Cells of dashes, which right below the header are no row, however short they are.
_DASHES = re.compile(r"[\s|;,]*-+([\s|;,]+-+)+[\s|;,]*")
_QUOTED_OR_TAB = re.compile(r'(?<!\S)("(?:[^"]|"")*")|\t')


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
    # The cells of a line of units, or none.
    units: list[str]
    first_line: int
    # For each column, whether its first rows hold numbers.
    is_numeric: list[bool]


def is_rule(line: str) -> bool:
    """Whether it is a line of dashes, as under a header."""
    return ("---" in line or "===" in line) and not line.strip("-=+|;,: \t")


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
                if is_rule(line):
                    line = ""
                if delimiter == " ":
                    line = line.strip()
                    if "\t" in line:
                        line = _QUOTED_OR_TAB.sub(lambda found: found[1] or " ", line)
            yield line + "\n"

    try:
        for cells in csv.reader(feed(), delimiter=delimiter, skipinitialspace=True, strict=strict):
            if "".join(cells).strip():
                yield Record(start or 0, cells)
            start = None
    except csv.Error as error:
        raise csv.Error(f"line {(start or 0) + 1} has an unmatched quote ({error})") from None


def find_delimiter(lines: list[tuple[int, str]], decimal: str | None) -> str:
    return max(
        _DELIMITERS, key=lambda mark: _fit(list(records(lines, mark, ANY_COMMENT)), mark, decimal)
    )


def find_layout(
    path: Path, lines: list[tuple[int, str]], delimiter: str, finds_titles: bool
) -> Layout:
    """`lines` are the first ones of the file, after those that the user skips."""
    if not (rows := list(records(lines, delimiter, ANY_COMMENT))):
        raise UnsuitableTableError(f"{path}: cannot be read: it holds no table")
    body = _even_rows(rows)
    width, is_numeric = max(_used_width(row.cells) for row in body), _numeric_columns(body)
    is_row = (
        _is_row(cells, is_numeric) or (finds_titles and _is_mostly_fractions(cells, is_numeric))
        for _, cells in rows
    )
    start = next((n for n, found in enumerate(is_row) if found), len(rows))
    rules = {number for number, line in lines if is_rule(line) or _DASHES.fullmatch(line)}
    headers = rows[: min(start, 1)]
    if finds_titles:
        headers = [row for row in rows[:start] if _spans(row.cells, width, len(is_numeric))]
        if not (start or delimiter == " ") and _is_numbered_header(path, rows):
            return _below_header(rows, width, delimiter, is_numeric, rules)
    if headers:
        # A title is more likely to have an empty line below it.
        filled = rules | {row.line for row in rows}
        header = max(headers, key=lambda r: (sum(map(_is_text, r.cells)), r.line + 1 in filled))
        if finds_titles:
            _check_header(path, header, is_numeric)
        return _below_header(rows[rows.index(header) :], width, delimiter, is_numeric, rules)
    for row in rows[:start]:
        _refuse_row_as_title(path, row, is_numeric)
    if start:
        _refuse_short_header(path, delimiter, rows[start - 1], body)
    first_line = rows[min(start, len(rows) - 1)].line
    texts = [text for n, text in lines if n < first_line and text.strip("#-= \t")]
    names, units = _names_above(texts, delimiter, width)
    return Layout(delimiter, names or [""] * width, units, first_line, is_numeric)


def _below_header(
    rows: list[Record], width: int, delimiter: str, is_numeric: list[bool], rules: set[int]
) -> Layout:
    """The layout of a table whose header is the first of `rows`."""
    line, cells = rows[0]
    first_line = line + 1 + "".join(cells).count("\n")
    names = [*map(str.strip, cells), *[""] * width][: max(width, _used_width(cells))]
    units: list[str] = []
    if len(rows) > 1 and rows[1].line == first_line and len(rows[1].cells) >= len(names):
        cells = rows[1].cells
        if not any(map(is_value, cells)) and (first_line + 1 in rules or are_units(cells)):
            units = cells
            first_line += 1
    return Layout(delimiter, names, units, first_line + (first_line in rules), is_numeric)


def _is_row(cells: list[str], is_numeric: list[bool]) -> bool:
    has_text = any(_is_text(c) and numeric for c, numeric in zip(cells, is_numeric, strict=False))
    return not has_text and (any(map(is_value, cells)) or not any(map(_is_text, cells)))


def _values_of_a_row(cells: list[str], is_numeric: list[bool]) -> list[str]:
    """A line's numbers, if they fill half of the columns of numbers."""
    values = [c for c, numeric in zip(cells, is_numeric, strict=False) if numeric and is_value(c)]
    return values if 2 * len(values) >= sum(is_numeric) else []


def _is_mostly_fractions(cells: list[str], is_numeric: list[bool]) -> bool:
    """Such a line is a row, even if it has text where the others have a number."""
    fractions = [
        value for value in _values_of_a_row(cells, is_numeric) if not value.strip().isdecimal()
    ]
    return 2 * len(fractions) > sum(is_numeric)


def _refuse_row_as_title(path: Path, row: Record, is_numeric: list[bool]) -> None:
    values = _values_of_a_row(row.cells, is_numeric)
    # A title may well hold a year.
    if len(values) > 1 or (values and not re.fullmatch(r"\s*(19|20)\d\d\s*", values[0])):
        raise InputError(
            f"{path}: line {row.line + 1} may be a title or a row that is unlike the others: a "
            f"title needs --skip-rows {row.line + 1}, and a blank within a cell needs quotes"
        )


def _check_header(path: Path, header: Record, is_numeric: list[bool]) -> None:
    """Whole numbers may be names, such as years. Others are more likely a mistyped row."""
    if values := _values_of_a_row(header.cells, is_numeric):
        pairs = zip(header.cells, is_numeric, strict=False)
        text = next((cell.strip() for cell, numeric in pairs if numeric and _is_text(cell)), "")
        place, cause = f"{path}: line {header.line + 1}", f"since {text!r} is not a number"
        if not all(value.strip().isdecimal() for value in values):
            raise InputError(
                f"{place} may be a header or a row, {cause}: a header needs --skip-rows "
                f"{header.line}"
            )
        warn(f"{place} was read as a header, {cause}")


def _is_text(cell: str) -> bool:
    return cell.strip() not in MISSING and not is_value(cell)


def _used_width(cells: list[str]) -> int:
    return max(column for column, cell in enumerate(cells, 1) if cell.strip())


def _spans(cells: list[str], used_width: int, width: int) -> bool:
    """Whether a line is as wide as the rows, if a delimiter at the end of either is ignored."""
    return len(cells) >= used_width and _used_width(cells) <= width


def _even_rows(rows: list[Record]) -> list[Record]:
    """The rows of the commonest width, among those that hold a number if any does."""
    rows = [row for row in rows if any(map(is_value, row.cells))] or rows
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
        is_value(cell) if width > 1 else is_number(cell) and (decimal == "," or "," not in cell)
        for cells in even
        for cell in cells
    )
    # Any line splits evenly at a delimiter that it lacks.
    count = len(even) if width > 1 else numbers
    return count, mark != decimal, numbers / max(len(even) * width, 1), width


def _numeric_columns(rows: list[Record]) -> list[bool]:
    columns = zip(*(row.cells for row in rows), strict=True)
    return [sum(map(is_value, cells)) >= sum(map(_is_text, cells)) for cells in columns]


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


def _names_above(lines: list[str], delimiter: str, width: int) -> tuple[list[str], list[str]]:
    """The names and units in the comments: a line that names positions, the last, or the first."""
    found = [_names_in(line, delimiter, width) for line in lines]
    if not found:
        return [], []
    last = len(found) - 1
    if last and found[last - 1] and are_units(found[last]):
        last -= 1
    with_positions = [n for n, names in enumerate(found) if has_position_names(names)]
    chosen = with_positions[-1] if with_positions else last if found[last] else 0
    below = found[chosen + 1] if chosen + 1 < len(found) else []
    return found[chosen], below if found[chosen] and are_units(below) else []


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
