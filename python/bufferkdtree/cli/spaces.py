"""The space that is searched: flat, periodic, or the sphere. Lengths have the columns' unit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from .._input.arrays import Array
from .._input.positions import wrap_into_box
from .._kdtree import KDTree
from .._native.warnings import warn
from .coordinates import Coordinates
from .messages import InputError, counted
from .sky.positions import Positions
from .sky.vectors import from_vectors, to_vectors
from .source import annotated, column_field
from .units import angle_ratio, radius_in


@dataclass(frozen=True)
class Flat:
    coordinates: Coordinates
    # One for all columns or one for each. A side of 0 leaves its column open.
    sides: Sequence[float] | None

    def __post_init__(self) -> None:
        columns = len(self.coordinates.axes)
        if self.sides and len(self.sides) not in (1, columns):
            raise InputError(
                f"--boxsize has {len(self.sides)} sides for {counted(columns, 'column')}"
            )

    def __str__(self) -> str:
        return "in a periodic box" if any(self.sides or ()) else "in a flat space"

    def wrapped(self, points: Array) -> Array:
        if self.sides:
            points, outside = wrap_into_box(points, self.sides)
            if outside:
                rows = counted(outside, "row")
                warn(f"{self.coordinates.source.path}: wrapped {rows} from outside the box into it")
        return points

    def tree(self, points: Array, device: str) -> KDTree:
        """Call it under `threadpool_limits`, through which `--threads` reaches the build."""
        return KDTree(self.wrapped(points), boxsize=self.sides, device=device, invalid="skip")

    def queries(self, values: Array) -> Array:
        return values

    def radius(self, text: str) -> float:
        return radius_in(text, None)

    def distances(self, found: Array) -> Array:
        return found

    def centre_fields(self) -> list[pa.Field]:
        return [column_field(axis.name, pa.float64(), axis.unit) for axis in self.coordinates.axes]

    def centres(self, points: Array, labels: Array) -> Array:
        """The mean of each group. Across a wall, members count at their image nearest to it."""
        centres = _means(points, labels)
        for column, side in enumerate(np.broadcast_to(self.sides or 0, points.shape[1])):
            if 0 < side < math.inf:
                values = points[:, column].astype(np.float64)
                angles = values * (math.tau / side)
                sines, cosines = _means(np.column_stack((np.sin(angles), np.cos(angles))), labels).T
                rough = np.arctan2(sines, cosines) * (side / math.tau)
                images = values - side * np.round((values - rough[labels]) / side)
                # A tiny negative mean rounds to the side at first.
                centres[:, column] = _means(images[:, None], labels)[:, 0] % side % side
        return centres


@dataclass(frozen=True)
class Sphere:
    positions: Positions

    def __str__(self) -> str:
        return "on the sphere"

    @property
    def _radians_in_a_unit(self) -> float:
        return math.radians(angle_ratio(self.positions.unit, "deg") or 1)

    def tree(self, points: Array, device: str) -> KDTree:
        return KDTree(self.queries(points), metric="haversine", device=device, invalid="skip")

    def queries(self, values: Array) -> Array:
        return np.asarray(np.radians(values[:, ::-1]))

    def radius(self, text: str) -> float:
        return radius_in(text, self.positions.unit) * self._radians_in_a_unit

    def distances(self, found: Array) -> Array:
        return found / self._radians_in_a_unit

    def centre_fields(self) -> list[pa.Field]:
        frame = self.positions.frame
        names = (
            ("ra", "dec")
            if frame.is_equatorial
            else ("glon", "glat")
            if frame.name == "galactic"
            else ("lon", "lat")
        )
        longitude, latitude = (column_field(name, pa.float64(), "deg") for name in names)
        return [annotated(longitude, {"frame": frame.name, "equinox": frame.equinox}), latitude]

    def centres(self, points: Array, labels: Array) -> Array:
        """The mean direction of each group, in degrees."""
        return from_vectors(_means(to_vectors(points), labels))


def space_of(coordinates: Coordinates, sides: Sequence[float] | None) -> Flat | Sphere:
    return Sphere(coordinates) if isinstance(coordinates, Positions) else Flat(coordinates, sides)


def _means(values: Array, labels: Array) -> Array:
    sums = np.column_stack([np.bincount(labels, column) for column in values.T])
    return np.asarray(sums / np.bincount(labels)[:, None])
