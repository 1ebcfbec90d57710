"""Finds a longitude and a latitude among a table's columns, and gives them in degrees."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from ..._input.arrays import FLOAT64, Array, FloatType
from ..._native.warnings import warn
from ..axes import Axis, Term, column_axis, holds_text, named_axes, split_names
from ..coordinates import Coordinates, every_axis
from ..messages import InputError, UnsuitableTableError, listed
from ..sky_names import EQUATORIAL, GALACTIC, NAME_UNIT
from ..source import Source, notes_of
from ..units import SEXAGESIMAL_UNIT, angle_ratio, angle_unit, is_angle
from .frames import Frame, declared_frame

# Brackets may hold a frame or an epoch instead of a unit, as in "RA (J2000)".
_FRAME = re.compile(r"icrs|fk[45]|[jb]?\d{4}(\.\d*)?", re.IGNORECASE)
# CDS gives each part of an angle a column. These are the degrees in a unit of each.
_PARTS = (
    {"rah": 15, "ram": 15 / 60, "ras": 15 / 3600, "rads": 15 / 36000},
    {"ded": 1, "dem": 1 / 60, "des": 1 / 3600},
)
_ADVICE = "; positions must be decimal or sexagesimal angles"


@dataclass(frozen=True)
class Step:
    """A change of positions, such as to another epoch."""

    description: str
    # It takes the positions of a batch, the batch, and the number of its first row.
    apply: Callable[[Array, pa.Table, int], Array]


@dataclass(frozen=True)
class Positions(Coordinates):
    """Its axes are the longitude and the latitude, in degrees."""

    frame: Frame = field(default_factory=Frame)
    # The latitude's own unit, which plain lengths have.
    own_unit: str = "deg"
    # Whether the user or the table had the latitude first.
    is_swapped: bool = False
    steps: Sequence[Step] = ()

    @property
    def dtype(self) -> FloatType:
        return FLOAT64

    @property
    def unit(self) -> str:
        return self.own_unit

    @property
    def longitude(self) -> pa.Field:
        return self.source.schema.field(self.axes[0].terms[0].column)

    def __str__(self) -> str:
        return ", ".join([*self.names, *(step.description for step in self.steps)])

    def of(self, batch: pa.Table, first_row: int = 0) -> Array:
        positions = super().of(batch, first_row)
        for step in self.steps:
            # An impossible position stays as it is, and is counted later.
            is_valid = (np.isfinite(positions[:, 0]) & (np.abs(positions[:, 1]) <= 90))[:, None]
            changed = step.apply(np.where(is_valid, positions, 0), batch, first_row)
            positions = np.where(is_valid, changed, positions)
        return positions


def sky_positions(source: Source, names: str | None, option: str) -> Positions:
    """`names` is the value of `option`."""
    if names is None:
        return as_positions(Coordinates(source, _usual_axes(source, option)))
    if len(axes := named_axes(source, split_names(names))) != 2:
        raise InputError(f"{option} needs two names, RA,DEC, got {names!r}")
    return as_positions(Coordinates(source, axes))


def named_positions(coordinates: Coordinates) -> Positions | None:
    """The coordinates as positions, if they are a longitude and a latitude in either order."""
    source, axes = coordinates.source, coordinates.axes
    if len(axes) != 2 or any(len(axis.terms) > 1 or axis.terms[0].element for axis in axes):
        return None
    fields = [source.schema.field(axis.terms[0].column) for axis in axes]
    if not all(is_angle(axis.unit or "deg") for axis in axes):
        return None
    for longitudes, latitudes in (naming.columns(fields) for naming in (*EQUATORIAL, *GALACTIC)):
        if longitudes and latitudes:
            return as_positions(coordinates, is_swapped=longitudes == [1])
    return None


def as_positions(coordinates: Coordinates, is_swapped: bool = False) -> Positions:
    source = coordinates.source
    longitude, latitude = coordinates.axes[::-1] if is_swapped else coordinates.axes
    frame = declared_frame(source, source.schema.field(longitude.terms[0].column))
    longitude, _ = _in_degrees(source, longitude, 15 if frame.is_equatorial else 1)
    latitude, unit = _in_degrees(source, latitude, 1)
    axes = [longitude, latitude]
    return Positions(source, axes, _ADVICE, coordinates.missing, frame, unit, is_swapped)


def _in_degrees(source: Source, axis: Axis, sexagesimal: float) -> tuple[Axis, str]:
    """Also gives the axis's own unit. `sexagesimal` holds for text that has no unit."""
    term, unit = axis.terms[0], axis.unit
    in_name = re.search(NAME_UNIT + "$", axis.name, re.IGNORECASE)
    if in_name and not unit and not term.element:
        unit = _FRAME.sub("", in_name[1] or in_name[2]).strip(" ,;()[]")
    if holds_text(source, term) and (form := SEXAGESIMAL_UNIT.fullmatch(unit)):
        unit = "hourangle" if form[1] in "hH" else "deg"
    factor = angle_ratio(unit, "deg")
    if factor is None and axis.unit:
        cause = f"has the unit {unit!r}, which is not an angle"
        raise UnsuitableTableError(f"{source.path}: column {axis.name} {cause}")
    if factor is None:
        cause = f"was read as degrees, since {unit!r} is no known angle"
        warn(f"{source.path}: column {axis.name} {cause}")
        factor = 1
    if len(axis.terms) == 1:
        own = replace(term, sexagesimal=factor if unit and factor in (1, 15) else sexagesimal)
        axis = replace(axis, terms=(own,))
    return axis.scaled(factor, "deg"), "deg" if factor == 1 else angle_unit(unit)


def _usual_axes(source: Source, option: str) -> list[Axis]:
    names, fields = source.schema.names, list(source.schema)
    unlabelled = [name for column, name in enumerate(names) if column not in source.labels]
    if unlabelled == ["0", "1"] or (len(unlabelled) == 2 and not source.has_names):
        if source.has_header and not source.has_names:
            raise UnsuitableTableError(
                f"{source.path}: found no names of columns in the lines above its rows; pass "
                f"{option} col1,col2 if RA is the first, or col2,col1{source.advice}"
            )
        return every_axis(source)
    for naming in (*EQUATORIAL, *GALACTIC):
        if naming is GALACTIC[0] and (parts := _axes_of_parts(source)):
            return parts
        if all(found := naming.columns(fields)):
            columns = [*_main_columns(fields, found[0]), *_main_columns(fields, found[1])]
            if len(columns) > 2:
                candidates = listed([names[column] for column in columns])
                raise InputError(
                    f"{source.path}: the positions may be any of {candidates}; "
                    f"choose with {option} RA,DEC"
                )
            return [column_axis(source, column) for column in columns]
    absent = "Dec" if EQUATORIAL[0].columns(fields)[0] else "RA"
    raise UnsuitableTableError(
        f"{source.path}: found no {absent} among {listed(names)}; "
        f"name the positions with {option} RA,DEC{source.advice}"
    )


def _main_columns(fields: list[pa.Field], columns: list[int]) -> list[int]:
    """Those that a UCD marks as the main ones, if it marks any."""
    ucds = {column: notes_of(fields[column]).get("ucd", "").lower() for column in columns}
    return [n for n, ucd in ucds.items() if ucd.endswith(("meta.main", "_main"))] or columns


def _axes_of_parts(source: Source) -> list[Axis]:
    """RAh, RAm and RAs, and DE-, DEd, DEm and DEs."""
    columns = {name.lower(): column for column, name in enumerate(source.schema.names)}
    if not {"rah", "ram", "ded", "dem"} <= columns.keys():
        return []
    axes = []
    for parts, sign in zip(_PARTS, (None, columns.get("de-", columns["ded"])), strict=True):
        terms = tuple(
            Term(columns[n], factor=degrees) for n, degrees in parts.items() if n in columns
        )
        name = " ".join(source.schema.names[term.column] for term in terms)
        axes.append(Axis(name, "deg", terms, sign))
    return axes
