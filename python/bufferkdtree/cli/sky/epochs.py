"""When a table's positions held, and their proper motions."""

import math
import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from ..._input.arrays import Array
from ..arrays import is_plain_number
from ..axes import Axis, column_axis, in_unit
from ..coordinates import Coordinates
from ..messages import InputError, listed
from ..notation import number_type
from ..options import YEARS
from ..source import Source, notes_of
from .frames import column_epoch, table_epoch
from .positions import Positions, Step
from .vectors import from_vectors, to_vectors

# Each is a pattern of names and one of UCDs. The first motion includes the factor cos Dec.
_MOTIONS = (
    (r"pm_?ra\*?|(\w+\.)?pm_?ra_?cos_?dec?", r"pos\.pm;pos\.eq\.ra(;meta\.main)?"),
    (r"(\w+\.)?pm_?de(c|cl)?", r"pos\.pm;pos\.eq\.dec(;meta\.main)?"),
)
_REFERENCE_EPOCH = r"ref_?epoch", r"meta\.ref;time\.epoch"
# It may also count visits, or be a Julian date.
_VAGUE_EPOCH = "epoch"


@dataclass(frozen=True)
class Epochs:
    """The epoch of each row of a table, where it has one."""

    positions: Positions
    # From --left-epoch or --right-epoch, and the name of that option.
    given: float | None = None
    option: str = ""

    @cached_property
    def _declared(self) -> Coordinates | float | None:
        source = self.positions.source
        if year := column_epoch(source, self.positions.longitude):
            return year
        if columns := _columns(source, *_REFERENCE_EPOCH):
            return Coordinates(source, [column_axis(source, columns[0])])
        for column in _columns(source, _VAGUE_EPOCH, _VAGUE_EPOCH):
            field = source.schema.field(column)
            if number_type(field) or is_plain_number(field.type):
                years = Coordinates(source, [column_axis(source, column)])
                low, high = _extent(years)
                if YEARS[0] <= low <= high <= YEARS[1]:
                    return years
        return table_epoch(source)

    @property
    def is_known(self) -> bool:
        return self.given is not None or self._declared is not None

    @cached_property
    def extent(self) -> tuple[float, float] | None:
        """The first and the last epoch. A column of them is read through."""
        declared, path = self._declared, self.positions.source.path
        if isinstance(declared, Coordinates):
            low, high = _extent(declared)
        else:
            low, high = declared or math.inf, declared or -math.inf
        if low > high:
            return None if self.given is None else (self.given, self.given)
        if isinstance(declared, Coordinates) and not YEARS[0] <= low <= high <= YEARS[1]:
            raise InputError(
                f"{path}: column {declared} must hold years, but has {low:g} to {high:g}"
            )
        if self.given is not None and not low == high == self.given:
            raise InputError(
                f"{path} declares the epoch {low:g}, and {self.option} only gives a missing one; "
                "--epoch moves positions to another"
            )
        return low, high

    @cached_property
    def motions(self) -> Coordinates | None:
        """In milliarcseconds a year, to the east and to the north."""
        source = self.positions.source
        found = [_columns(source, *patterns) for patterns in _MOTIONS]
        if not (all(found) and self.positions.frame.is_equatorial):
            return None
        columns = found[0] + found[1]
        if len(columns) > 2:
            names = listed([source.schema.names[column] for column in columns])
            raise InputError(f"{source.path}: the proper motions may be any of {names}")
        axes = [_in_mas_a_year(source, column_axis(source, column)) for column in columns]
        return Coordinates(source, axes, missing=self.positions.missing)

    def step_to(self, year: float) -> Step:
        """A star moves in a straight line. A row without a motion or an epoch stays where it is."""
        declared, motions = self._declared, self.motions
        assert motions is not None

        def move(positions: Array, batch: pa.Table, first: int) -> Array:
            if isinstance(declared, Coordinates):
                epochs = declared.of(batch, first)
            else:
                epochs = np.array(declared or self.given)
            epochs = np.where(epochs > 0, epochs, self.given or np.nan)
            shifts = np.radians(motions.of(batch, first) * (year - epochs) / 3.6e6)
            rows = np.flatnonzero(np.isfinite(shifts).all(axis=1) & shifts.any(axis=1))
            start = positions[rows]
            east = to_vectors(start * (1, 0) + (90, 0))
            north = to_vectors(np.add(start, (0, 90)))
            directions = to_vectors(start) + shifts[rows, :1] * east + shifts[rows, 1:] * north
            moved = positions.copy()
            moved[rows] = from_vectors(directions)
            return moved

        return Step(f"moved to {year:g}", move)


def _columns(source: Source, name: str, ucd: str) -> list[int]:
    fields = list(enumerate(source.schema))
    named = [n for n, field in fields if re.fullmatch(name, field.name, re.IGNORECASE)]
    return named or [n for n, field in fields if re.fullmatch(ucd, notes_of(field).get("ucd", ""))]


def _extent(years: Coordinates) -> tuple[float, float]:
    """Surveys write 0 for no epoch. With none at all, the first is above the last."""
    low, high = math.inf, -math.inf
    for first, batch in years.source.batches():
        values = years.of(batch, first)
        low = float(values.min(initial=low, where=values > 0))
        high = float(values.max(initial=high, where=values > 0))
    return low, high


def _in_mas_a_year(source: Source, axis: Axis) -> Axis:
    # Gaia's first releases wrote "Angular Velocity[mas/year]".
    unit = re.sub(r".*\[(.*)\]", r"\1", axis.unit)
    return in_unit(source, axis.scaled(1, unit), "mas/yr")
