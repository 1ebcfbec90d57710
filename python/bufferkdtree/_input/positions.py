"""The positions and radii of a match, from the forms that users hold them in."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._native.warnings import warn
from .arrays import FLOAT64, Array, packed
from .columns import has_fields
from .containers import box_sides, unwrap
from .table import Table, table_of
from .units import Unit, Units

_DEGREE = "deg"


def match_tables(left: Any, right: Any) -> tuple[Table, Table]:
    """Both in the units of the right one."""
    sides = {"left": unwrap("left", left), "right": unwrap("right", right)}
    for name, (rows, _) in sides.items():
        if rows.ndim != 2:
            raise ValueError(
                f"{name} must be of shape (n, m), one position a row, got {rows.shape}"
            )
    widths = [rows.shape[1] for rows, _ in sides.values()]
    if widths[0] != widths[1]:
        sizes = f"{widths[0]} and {widths[1]}"
        raise ValueError(f"left and right must have the same number of columns, got {sizes}")
    units = Units.of_points(sides["right"][1], "minkowski")
    return table_of("left", *sides["left"], units), table_of("right", *sides["right"], units)


def sky_positions(left: Any, right: Any) -> tuple[Array, Array]:
    """Rows of (longitude, latitude) in degrees and in one frame, with NaN for what is missing."""
    if _has_frame(left) and _has_frame(right):
        shape = left.shape
        # Without the keyword, the left one's time and place would replace the right one's defaults.
        left = _sky_coord(left).transform_to(right, merge_attributes=False)
        if left.shape != shape:
            raise ValueError(
                "right must have one frame for all rows, but its attributes are arrays"
            )
    else:
        left, right = (_sky_coord(x).icrs if _has_frame(x) else x for x in (left, right))
    return _positions("left", left), _positions("right", right)


def _has_frame(values: Any) -> bool:
    """Whether it is a SkyCoord, or one of its frames."""
    return hasattr(type(values), "transform_to")


def _sky_coord(values: Any) -> Any:
    from astropy.coordinates import SkyCoord

    return SkyCoord(values, copy=False)


def _positions(name: str, values: Any) -> Array:
    if _has_frame(values):
        direction = values.spherical
        if direction.ndim > 1:
            raise ValueError(f"{name} must have one dimension, got shape {direction.shape}")
        values = direction.lon.ravel(), direction.lat.ravel()
    if isinstance(values, tuple) and len(values) == 2:
        if all(isinstance(part, tuple) and len(part) == 2 for part in values):
            forms = "a list of rows, or a tuple of two lists"
            raise ValueError(f"{name} may be two rows or two columns: pass {forms}")
        ra, dec = (_numbers(name, column, _DEGREE).ravel() for column in values)
        if len(ra) != len(dec):
            raise ValueError(f"{name} has {len(ra)} right ascensions and {len(dec)} declinations")
        positions = np.column_stack((ra, dec))
    else:
        if has_fields(values) and (columns := unwrap(name, values)[0].shape[1]) != 2:
            raise ValueError(f"{name} must have the two columns RA and Dec, got {columns}")
        positions = _numbers(name, values, _DEGREE)
    if positions.ndim != 2 or positions.shape[1] != 2:
        forms = "rows of (RA, Dec), a tuple of the two columns, or a SkyCoord"
        raise ValueError(f"{name} must be {forms}, got shape {positions.shape}")
    if count := count_beyond_poles(positions):
        rows = f"{count:,} of {len(positions):,} rows"
        warn(f"{name}: {rows} have a declination beyond 90 degrees, and match nothing")
    return positions


def count_beyond_poles(positions: Array) -> int:
    """Among the rows that are finite."""
    beyond = positions[np.abs(positions[:, 1]) > 90]
    return int(np.count_nonzero(np.isfinite(beyond).all(axis=1)))


def _numbers(name: str, values: Any, unit: Unit) -> Array:
    """float64 of any shape in this unit, with NaN for what is missing."""
    numbers, given = unwrap(name, values)
    shape = numbers.shape
    if numbers.ndim != 2:
        numbers = numbers.reshape(-1, 1)
        given = None if given is None else given.reshape(-1, 1) if given.ndim else given
    table = table_of(name, numbers, given, Units((unit,)))
    return table.read_all(FLOAT64, masked_as_nan=True).reshape(shape)


def radii_of(radius: Any, rows: tuple[int, int], unit: Unit) -> tuple[Array, Array]:
    """Those of the left and the right rows. Either is one for all rows, or one for each."""
    if not isinstance(radius, list | tuple) or len(radius) != 2:
        shared = _numbers("radius", radius, unit)
        if shared.ndim:
            forms = "one number, or a pair (left radii, right radii)"
            raise ValueError(f"radius must be {forms}, got shape {shared.shape}")
        radius = shared, 0
    left, right = map(_side_radii, ("left", "right"), radius, rows, (unit, unit))
    return left, right


def _side_radii(side: str, values: Any, rows: int, unit: Unit) -> Array:
    radii = packed(_numbers("radius", values, unit), FLOAT64)
    if radii.shape not in ((), (rows,)):
        raise ValueError(f"radius: expected one for each of {rows} {side} rows, got {radii.shape}")
    if missing := np.count_nonzero(np.isnan(radii)):
        if not radii.ndim:
            raise ValueError("radius must be a number, got NaN")
        warn(f"{side}: {missing:,} of {rows:,} rows have no radius, and match nothing")
    return radii


def wrap_into_box(points: Array, boxsize: ArrayLike) -> tuple[Array, int]:
    """The points inside a periodic box, and how many of them were outside."""
    sides = box_sides(boxsize, points.shape[1]).astype(points.dtype)
    is_outside = (sides > 0) & np.isfinite(points) & ((points < 0) | (points > sides))
    if count := int(np.count_nonzero(is_outside.any(axis=1))):
        points = np.mod(points, sides, out=points.copy(), where=is_outside)
    return points, count
