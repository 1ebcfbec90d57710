"""The two tables of a match: their positions, their radii, and their counts."""

import re
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from .._input.arrays import Array
from .axes import in_unit, named_axis
from .coordinates import Coordinates
from .messages import InputError, UnsuitableTableError
from .pairing import in_one_space, point_coordinates, query_coordinates
from .readers import Input
from .sky.positions import Positions, sky_positions
from .source import Source
from .tally import Tally
from .units import angle_ratio, radius_in

# Not "rad", which more often means a radius here.
_UNIT_IN_NAME = re.compile(r".*(?:[_ ](mas|arcsec|arcmin|deg)|[(\[]([a-z]+)[)\]])", re.IGNORECASE)


class Side:
    def __init__(self, coordinates: Coordinates, radius: Coordinates | float) -> None:
        self.coordinates = coordinates
        self.source = coordinates.source
        self.matched = 0
        self._radius = radius
        self._tally = Tally(coordinates)

    def read(self, batch: pa.Table, first_row: int = 0) -> tuple[Array, Array]:
        """The positions, and one radius or one for each. Call it once for each row."""
        positions, radii = self.coordinates.of(batch, first_row), self._radii(batch, first_row)
        return self._tally.count(positions, ~np.isnan(radii) if radii.ndim else None), radii

    def read_whole(self) -> tuple[Array, Array]:
        """Holds one batch of the other columns at a time."""
        rows, columns = self.source.rows, len(self.coordinates.axes)
        positions = np.empty((rows, columns), self.coordinates.dtype)
        radii = np.empty(rows) if isinstance(self._radius, Coordinates) else np.array(self._radius)
        for first, batch in self.source.batches():
            part = slice(first, first + len(batch))
            positions[part], radii[part if radii.ndim else ()] = self.read(batch, first)
        return positions, radii

    def largest_radius(self) -> float:
        if not isinstance(self._radius, Coordinates):
            return self._radius
        parts = (self._radii(batch, first) for first, batch in self.source.batches())
        return max((float(part.max(initial=0, where=~np.isnan(part))) for part in parts), default=0)

    def _radii(self, batch: pa.Table, first_row: int) -> Array:
        if not isinstance(self._radius, Coordinates):
            return np.array(self._radius)
        radii = self._radius.of(batch, first_row)[:, 0].astype(np.float64)
        for row in np.flatnonzero(radii < 0)[:1]:
            place = f"row {first_row + row} (counting from 0), column {self._radius}"
            cause = "the radius is negative; if that stands for none, pass it to --missing"
            raise InputError(f"{self.source.path}: {place}: {cause}")
        return radii

    def report(self) -> str:
        return f"{self._tally.report()}, {self.matched:,} matched"


def open_sides(files: Sequence[Input], options: Namespace) -> tuple[Side, Side]:
    right, right_radii = files[1].choose(partial(_columns, options, None))
    left, left_radii = files[0].choose(partial(_columns, options, right))
    epochs = (options.left_epoch, "--left-epoch"), (options.right_epoch, "--right-epoch")
    left, right = in_one_space([left, right], options.epoch, epochs)
    shared = 0.0
    if options.radius is not None:
        shared = radius_in(options.radius, "arcsec" if isinstance(right, Positions) else None)
    return Side(left, left_radii or shared), Side(right, right_radii or 0.0)


def _columns(
    options: Namespace, right: Coordinates | None, source: Source
) -> tuple[Coordinates, Coordinates | None]:
    """The right table's positions and radii, or the left's if those of the right are given."""
    side = "left" if right else "right"
    names = getattr(options, f"{side}_columns")
    own: Coordinates
    if options.columns is None:
        own = replace(sky_positions(source, names, f"--{side}-columns"), missing=options.missing)
    elif right:
        own = query_coordinates(right, names or options.columns, source)
    else:
        own = point_coordinates(source, names or options.columns, options)
    if (name := getattr(options, f"{side}_radius")) is None:
        return own, None
    return own, _radius_column(source, name, f"--{side}-radius", right or own)


def _radius_column(source: Source, name: str, option: str, right: Coordinates) -> Coordinates:
    """In arcseconds on the sky, and else in the unit of the right table's coordinates."""
    axis = named_axis(source, name, option)
    if not isinstance(right, Positions):
        return Coordinates(source, [in_unit(source, axis, right.unit)], missing=right.missing)
    found = _UNIT_IN_NAME.fullmatch(axis.name)
    unit = axis.unit or (found and (found[1] or found[2])) or ""
    if (factor := angle_ratio(unit, "arcsec")) is None:
        cause = f"has the unit {unit!r}, which is not an angle"
        raise UnsuitableTableError(f"{source.path}: column {axis.name} {cause}")
    return Coordinates(source, [axis.scaled(factor, "arcsec")], missing=right.missing)
