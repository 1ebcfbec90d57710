"""Numbers that are written as text: which cells are numbers, and which columns only look so."""

import re
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from .arrays import masked

SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!")
# These mean "no value" among numbers. In a column of text they are text.
MISSING = frozenset(
    ("", "-", "--", "NA", "N/A", "n/a", "<NA>", "NULL", "null", "None", "\\N", *SPREADSHEET_ERRORS)
)

_DIGITS = r"[+-]?([0-9]+{0}?[0-9]*|{0}[0-9]+)([eE][+-]?[0-9]+)?"
_NOT_FINITE = r"[+-]?(?i:nan|inf|infinity)"
NUMBER = _DIGITS.format(r"\.") + "|" + _NOT_FINITE
# It needs a point or a signed exponent, because 12D3 is more likely a code.
_FORTRAN = r"[+-]?(([0-9]+\.[0-9]*|\.[0-9]+)[dD][+-]?|[0-9]+[dD][+-])[0-9]+"
SEXAGESIMAL = (
    "(?P<sign>[-+\N{MINUS SIGN}]?) *(?P<whole>[0-9]{1,3})(?P<mark>[:hd° ]) *"
    r"(?P<minutes>[0-9]{1,2}(?:[.,][0-9]*)?)"
    "(?:[:m'\N{PRIME} ] *(?P<seconds>[0-9]{1,2}(?:[.,][0-9]*)?))?"
    "(?:[ms'\"\N{PRIME}\N{DOUBLE PRIME}]|'')?"
)
# With either decimal mark, and perhaps marks between thousands.
_ANY_NUMBER = re.compile(rf"{NUMBER}|{_FORTRAN}|[+-]?\d+([.,]\d\d\d)*[.,]\d+([eE][+-]?\d+)?")
# With the mark between thousands, and then the decimal mark.
_GROUPED = r"[+-]?[1-9][0-9]{{0,2}}([{0}][0-9]{{3}})+([{1}][0-9]*)?"
# A float would change a leading zero, or an integer of 16 digits or more.
_CHANGED_AS_FLOAT = r"[+-]?(0[0-9].*|[0-9]{16,})"
# Archives pad an angle to three digits, as in 010.5. That is no code.
_PADDED_ANGLE = r"[+-]?0[0-9]{1,2}\.[0-9]*"
_TYPE_KEY = b"number type"


def is_number(cell: str) -> bool:
    return bool(_ANY_NUMBER.fullmatch(cell.strip().replace("\N{MINUS SIGN}", "-")))


def is_value(cell: str) -> bool:
    """A number or a sexagesimal angle. Two numbers with a blank between them are neither."""
    angle = re.fullmatch(SEXAGESIMAL, cell.strip())
    return is_number(cell) or bool(angle and (angle["seconds"] or angle["mark"] != " "))


def matches(cells: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(cells, f"^({pattern})$")


def _every(flags: pa.Array) -> bool:
    return bool(pc.all(flags, min_count=0).as_py())


def trimmed(cells: pa.Array) -> pa.Array:
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.is_in(cells, pa.array(MISSING, cells.type)), None, cells)


@dataclass(frozen=True)
class Notation:
    decimal: str = "."
    # Marks between thousands are read only if the user named the decimal mark.
    is_named: bool = False

    @classmethod
    def shown_by(cls, columns: list[pa.Array]) -> "Notation":
        """Decimal commas, if some number needs them and none needs a point. 1,234 needs neither."""

        def is_needed(mark: str) -> bool:
            number = _DIGITS.format(f"[{mark}]") + "|" + _NOT_FINITE
            for cells in map(trimmed, columns):
                marked = cells.filter(
                    pc.and_(matches(cells, number), pc.match_substring(cells, mark))
                )
                is_numeric = 2 * pc.sum(matches(cells, number), min_count=0).as_py() >= (
                    len(cells) - cells.null_count
                )
                if is_numeric and not _every(matches(marked, _GROUPED.format(mark, " "))):
                    return True
            return False

        return cls("," if is_needed(",") and not is_needed(".") else ".")

    def plain(self, cells: pa.Array) -> tuple[pa.Array, int | None]:
        """The cells as plain numbers, and the position of the first that is none."""
        cells = pc.replace_substring(trimmed(cells), "\N{MINUS SIGN}", "-")
        thousands = "," if self.decimal == "." else "."
        if self.is_named:
            is_grouped = matches(cells, _GROUPED.format(thousands, self.decimal))
            cells = pc.if_else(is_grouped, pc.replace_substring(cells, thousands, ""), cells)
        if self.decimal == ",":
            # A point becomes a mark that no number has.
            cells = pc.replace_substring(pc.replace_substring(cells, ".", "?"), ",", ".")
        first = pc.index(matches(cells, NUMBER), False).as_py()
        if first >= 0 and re.fullmatch(_FORTRAN, cells[first].as_py()):
            usual = pc.replace_substring_regex(cells, "[dD]", "E")
            cells = pc.if_else(matches(cells, _FORTRAN), usual, cells)
            first = pc.index(matches(cells, NUMBER), False).as_py()
        return cells, None if first < 0 else first

    def column(self, name: str, cells: pa.Array) -> tuple[pa.Field, pa.Array]:
        """A column of a text file. It stays text, so that CSV gets the same digits back.

        If it holds numbers, its field notes the type that other formats store them in.
        """
        plain, first_text = self.plain(cells)
        # A column of nothing but NA or - may be text.
        if first_text is None and plain.null_count < len(plain) and (kind := _exact_type(plain)):
            return pa.field(name, cells.type, metadata={_TYPE_KEY: str(kind)}), plain
        return pa.field(name, cells.type), masked(cells, pc.equal(cells, ""))


def _exact_type(numbers: pa.Array) -> pa.DataType | None:
    """The type that holds these numbers, or None if they are ids that it would change."""
    if _every(matches(numbers, "0|-?[1-9][0-9]*")):
        for kind in (pa.int64(), pa.uint64()):
            try:
                numbers.cast(kind)
            except pa.ArrowInvalid:
                continue
            return kind
        return None
    changed = numbers.filter(matches(numbers, _CHANGED_AS_FLOAT))
    if not _every(matches(changed, _PADDED_ANGLE)) or _every(matches(numbers, r"\+?\d+")):
        return None
    overflowed = numbers.filter(pc.is_inf(numbers.cast(pa.float64())))
    return pa.float64() if _every(matches(overflowed, _NOT_FINITE)) else None


def number_type(column: pa.Field) -> pa.DataType | None:
    """The type of a text file's column of numbers."""
    name = (column.metadata or {}).get(_TYPE_KEY)
    return name and pa.type_for_alias(name.decode())


def typed(schema: pa.Schema) -> pa.Schema:
    """The schema in which a text file's numbers are numbers."""
    fields = []
    for column in schema:
        if kind := number_type(column):
            others = {key: text for key, text in column.metadata.items() if key != _TYPE_KEY}
            column = pa.field(column.name, kind, metadata=others)
        fields.append(column)
    return pa.schema(fields)
