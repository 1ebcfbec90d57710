"""Knows a table whose columns are lined up, so that a cell may be empty or hold blanks."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from ..notation import Notation, is_number, is_value
from ..sky_names import has_position_names
from ..source import Source, annotated, in_memory
from ..units import are_units, unit_in_cell
from .text_layout import COMMENT, is_rule

# Dashes for each column, as under the names or their units.
_RULER = re.compile(r" *[-=]+( +[-=]+)+ *")
_HEADER_LINES = 3
_SAMPLE_ROWS = 100


def open_fixed_width(
    path: Path, text: str, sample: list[tuple[int, str]], decimal: str | None
) -> Source | None:
    """None unless it is such a table, and splitting at blanks would misread it."""
    if not _spans(_table_lines([line for _, line in sample])):
        return None
    lines = _table_lines(text.split("\n")[sample[0][0] :])
    rows = [line for line in lines if not _is_ruler(line)]
    if len({len(row.split()) for row in rows}) < 2 or not (spans := _spans(lines)):
        return None
    from .astropy_text import fixed_width_cells

    columns = [cells.cast(pa.large_string()) for cells in fixed_width_cells(rows, spans)]
    names = [cells[0].as_py() for cells in columns]
    second = [cells[1].as_py() for cells in columns]
    is_above_ruler = lines[1] == rows[1] and any(map(_is_ruler, lines[2:3]))
    has_units = not any(map(is_value, second)) and (is_above_ruler or are_units(second))
    columns = [cells[2 if has_units else 1 :] for cells in columns]
    notation = Notation(decimal, is_named=True) if decimal else Notation.shown_by(columns)
    fields, columns = map(list, zip(*map(notation.column, names, columns), strict=True))
    for number, cell in enumerate(second if has_units else ()):
        fields[number] = annotated(fields[number], {"unit": unit_in_cell(cell)})
    return replace(in_memory(path, fields, columns), notation=notation)


def _is_ruler(line: str) -> bool:
    return is_rule(line) and bool(_RULER.fullmatch(line))


def _table_lines(lines: list[str]) -> list[str]:
    lines = [line.rstrip() for line in lines if line.strip() and not COMMENT.match(line)]
    return [line for line in lines if _is_ruler(line) or not is_rule(line)]


def _spans(lines: list[str]) -> list[slice]:
    """The characters of each column, if every line leaves the gaps between them blank."""
    rows = [line for line in lines if not _is_ruler(line)]
    if len(rows) < 2 or any("\t" in row for row in rows):
        return []
    is_used = (np.array(lines).view(np.uint32).reshape(len(lines), -1) > ord(" ")).any(axis=0)
    outline = "".join(np.where(is_used, "x", " "))
    ruler = next(filter(_is_ruler, lines[:_HEADER_LINES]), None)
    spans = []
    for run in re.finditer("x+( x+)*", outline):
        # Under one name, single blanks lie within the cells, as in 00 42 44.3.
        is_one_column = not ruler and len(rows[0][slice(*run.span())].split()) == 1
        parts = [run] if is_one_column else re.compile("x+").finditer(outline, *run.span())
        spans += [slice(*part.span()) for part in parts]
    names = [rows[0][span].strip() for span in spans]
    if len(names) < 2 or not all(names) or any(map(is_value, names)):
        return []
    is_sure = len(ruler.split()) == len(spans) if ruler else _are_sure_without_ruler(rows, spans)
    return spans if is_sure else []


def _are_sure_without_ruler(rows: list[str], spans: list[slice]) -> bool:
    """The gaps may be chance, and a short line may have been cut."""
    names = rows[0].split()
    cells = [row[span].strip() for row in rows[1:_SAMPLE_ROWS] for span in spans]
    several = [cell for cell in cells if " " in cell and all(map(is_number, cell.split()))]
    if several and not (has_position_names(names) and all(map(is_value, several))):
        return False
    is_whole = all(len(row) > spans[-1].start and '"' not in row and "#" not in row for row in rows)
    return is_whole and len(names) == len(spans)
