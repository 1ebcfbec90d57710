"""What a name on the command line means: a column, a vector, an element or a difference."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from .arrays import decoded_type, is_list, is_text
from .messages import InputError, UnsuitableTableError, listed
from .notation import number_type
from .source import Source, unit_of
from .units import ratio

_ELEMENT = re.compile(r"(.+)\[ *([0-9]+) *\]")
_NUMBERED = re.compile(r"col([1-9][0-9]*)")


@dataclass(frozen=True)
class Term:
    """A column, or one element of its vectors, times a factor."""

    column: int
    # An index for each level of lists.
    element: tuple[int, ...] = ()
    # The length that every list must have, if they may vary and all elements are used.
    length: int | None = None
    factor: float = 1.0
    # The degrees in a unit of sexagesimal text's first part, or None if it is no angle.
    sexagesimal: float | None = None


@dataclass(frozen=True)
class Axis:
    """A number for each row, which is the sum of its terms."""

    name: str
    unit: str
    terms: tuple[Term, ...]
    # A column whose cells start with the sign of all terms, as for degrees, minutes and seconds.
    sign: int | None = None

    def scaled(self, factor: float, unit: str) -> "Axis":
        terms = tuple(replace(term, factor=term.factor * factor) for term in self.terms)
        return replace(self, unit=unit, terms=terms)


def column_axis(source: Source, column: int) -> Axis:
    field = source.schema.field(column)
    return Axis(field.name, unit_of(field), (Term(column),))


def in_unit(source: Source, axis: Axis, unit: str) -> Axis:
    if (factor := ratio(axis.unit, unit)) is None:
        cause = f"is in {axis.unit}, which cannot be converted to {unit}"
        raise InputError(f"{source.path}: column {axis.name} {cause}")
    return axis.scaled(factor, unit or axis.unit)


def split_names(text: str) -> list[str]:
    """A name that holds a comma is quoted, as in CSV."""
    return [name.strip() for name in next(csv.reader([text], skipinitialspace=True), [""])] or [""]


def named_axes(source: Source, names: Sequence[str]) -> list[Axis]:
    """The letter case matters only where it tells two readings apart."""
    axes: list[Axis] = []
    for name in names:
        found = _reading(source, name, True) or _reading(source, name, False)
        if not found:
            present = listed(source.schema.names)
            raise UnsuitableTableError(
                f"{source.path} has no column {name!r}: it has {present}{source.advice}"
            )
        if any(axis in axes for axis in found):
            raise InputError(f"{source.path}: column {name} is named twice")
        axes += found
    return axes


def named_axis(source: Source, name: str, option: str) -> Axis:
    axis, *others = named_axes(source, [name])
    if others:
        raise InputError(f"{source.path}: {option} needs one column, such as {axis.name}")
    return axis


def _reading(source: Source, name: str, is_exact: bool) -> list[Axis]:
    """An existing name wins over a difference."""
    if axis := _single(source, name, is_exact):
        return elements(source, axis)
    if name == source.vector:
        return [column_axis(source, column) for column in range(len(source.schema))]
    readings = []
    for minus in re.finditer("-", name):
        first = _single(source, name[: minus.start()].strip(), is_exact)
        second = _single(source, name[minus.end() :].strip(), is_exact)
        if first and second:
            readings.append((elements(source, first), elements(source, second)))
    if len(readings) > 1:
        raise InputError(f"{source.path}: {name} may be more than one difference of its columns")
    if readings and len(readings[0][0]) != len(readings[0][1]):
        raise InputError(f"{source.path}: {name} is a difference of vectors of unequal length")
    return [_difference(source, *pair) for both in readings for pair in zip(*both, strict=True)]


def _difference(source: Source, first: Axis, second: Axis) -> Axis:
    negated = in_unit(source, second, first.unit).scaled(-1, first.unit)
    return Axis(f"{first.name}-{second.name}", first.unit, first.terms + negated.terms)


def _single(source: Source, name: str, is_exact: bool) -> Axis | None:
    """A column by its name or as col1, col2 and so on, or an element such as mag[2]."""
    present = source.schema.names
    found = [
        column
        for column, other in enumerate(present)
        if other == name or (not is_exact and other.lower() == name.lower())
    ]
    if len(found) > 1:
        raise InputError(
            f"{source.path} has {len(found)} columns named {name!r}: it has {listed(present)}"
        )
    if found:
        return column_axis(source, found[0])
    numbered = None if is_exact else _NUMBERED.fullmatch(name)
    if numbered and int(numbered[1]) <= len(present):
        return column_axis(source, int(numbered[1]) - 1)
    if not (indexed := _ELEMENT.fullmatch(name)):
        return None
    index = int(indexed[2])
    if indexed[1] == source.vector and index < len(present):
        return column_axis(source, index)
    if not (vector := _single(source, indexed[1], is_exact)):
        return None
    kind = type_of(source, vector.terms[0])
    if not is_list(kind):
        raise InputError(f"{source.path}: column {vector.name} is no vector, so it has no {name}")
    if pa.types.is_fixed_size_list(kind) and index >= kind.list_size:
        cause = f"has the elements 0 to {kind.list_size - 1}, and no {name}"
        raise InputError(f"{source.path}: column {vector.name} {cause}")
    return _element(vector, index, None)


def type_of(source: Source, term: Term) -> pa.DataType:
    kind = source.schema.field(term.column).type
    for _ in term.element:
        kind = kind.value_type
    return kind


def holds_text(source: Source, term: Term) -> bool:
    """A text file's column of numbers does not count."""
    is_numeric = number_type(source.schema.field(term.column))
    return is_text(decoded_type(type_of(source, term))) and not is_numeric


def elements(source: Source, axis: Axis) -> list[Axis]:
    """An axis for each element of a vector. Any other column is its own."""
    (term,) = axis.terms
    kind = type_of(source, term)
    if pa.types.is_fixed_size_list(kind):
        parts = [_element(axis, index, term.length) for index in range(kind.list_size)]
    elif is_list(kind) and not term.element:
        length = _first_length(source, term.column)
        parts = [_element(axis, index, length) for index in range(length)]
    else:
        parts = []
    return [element for part in parts for element in elements(source, part)] or [axis]


def _element(vector: Axis, index: int, length: int | None) -> Axis:
    (term,) = vector.terms
    own = replace(term, element=(*term.element, index), length=length)
    return replace(vector, name=f"{vector.name}[{index}]", terms=(own,))


def _first_length(source: Source, column: int) -> int:
    for _, batch in source.batches():
        lengths = pc.list_value_length(batch.column(column))
        if len(filled := lengths.filter(pc.greater(lengths, 0))):
            return int(filled[0].as_py())
    return 0
