"""The positions and radii of a match, from the forms that users hold them in."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import FLOAT64, Array, packed
from ._containers import doubles, unwrap
from ._index import box_sides
from ._table import Table
from ._warnings import warn


def table_of(name: str, values: Any, metric: str | None = "minkowski") -> Table:
    """`metric` is as for `unwrap`."""
    rows = unwrap(name, values, metric)
    if rows.ndim != 2:
        raise ValueError(f"{name} must be of shape (n, m), one position a row, got {rows.shape}")
    return Table(name, rows, float64_hint="float64 input")


def sky_positions(name: str, values: Any) -> Array:
    """Rows of (RA, Dec) in degrees, with NaN for what is missing."""
    if hasattr(type(values), "transform_to"):  # a SkyCoord, or one of its frames
        direction = (values.icrs if hasattr(values, "icrs") else _in_icrs(values)).spherical
        if direction.ndim > 1:
            raise ValueError(f"{name} must have one dimension, got shape {direction.shape}")
        values = direction.lon.ravel(), direction.lat.ravel()
    elif hasattr(values, "colnames"):  # an astropy table
        values = tuple(values.columns.values())
        if len(values) != 2:
            raise ValueError(f"{name} must have the two columns RA and Dec, got {len(values)}")
    if isinstance(values, tuple) and len(values) == 2:
        if all(isinstance(part, tuple) and len(part) == 2 for part in values):
            forms = "a list of rows, or a tuple of two lists"
            raise ValueError(f"{name} may be two rows or two columns: pass {forms}")
        ra, dec = (_numbers(name, column, "deg").ravel() for column in values)
        if len(ra) != len(dec):
            raise ValueError(f"{name} has {len(ra)} right ascensions and {len(dec)} declinations")
        positions = np.column_stack((ra, dec))
    else:
        positions = _numbers(name, values, "deg")
    if positions.ndim != 2 or positions.shape[1] != 2:
        forms = "rows of (RA, Dec), a tuple of the two columns, or a SkyCoord"
        raise ValueError(f"{name} must be {forms}, got shape {positions.shape}")
    if count := count_beyond_poles(positions):
        rows = f"{count:,} of {len(positions):,} rows"
        warn(f"{name}: {rows} have a declination beyond 90 degrees, and match nothing")
    return positions


def _in_icrs(frame: Any) -> Any:
    from astropy.coordinates import SkyCoord

    return SkyCoord(frame).icrs


def count_beyond_poles(positions: Array) -> int:
    """Among the rows that are finite."""
    beyond = positions[np.abs(positions[:, 1]) > 90]
    return int(np.count_nonzero(np.isfinite(beyond).all(axis=1)))


def _numbers(name: str, values: Any, unit: str | None) -> Array:
    """float64 of any shape, with NaN for what is missing. An angle is converted to `unit`."""
    if unit and isinstance(values, list | tuple) and any(map(_has_unit, values)):
        return np.array([_numbers(name, part, unit) for part in values])
    given = getattr(values, "unit", None) if unit and isinstance(values, np.ndarray) else None
    array = unwrap(name, values, "minkowski" if given is None else None)
    rows = array if array.ndim == 2 else array.reshape(-1, 1)
    numbers = Table(name, rows).read_all(FLOAT64, masked_as_nan=True).reshape(array.shape)
    if given is None or not str(given):
        return numbers
    if not given.is_equivalent(unit):
        raise ValueError(f"{name} must be an angle, got the unit {given}")
    return np.asarray(given.to(unit, numbers))


def _has_unit(values: Any) -> bool:
    if isinstance(values, list | tuple):
        return any(map(_has_unit, values))
    return hasattr(values, "unit")


def radii_of(radius: Any, rows: tuple[int, int], unit: str | None) -> tuple[Array, Array]:
    """Those of the left and the right rows. Either is one for all rows, or one for each."""
    if not isinstance(radius, list | tuple) or len(radius) != 2:
        shared = _numbers("radius", radius, unit)
        if shared.ndim:
            forms = "one number, or a pair (left radii, right radii)"
            raise ValueError(f"radius must be {forms}, got shape {shared.shape}")
        radius = shared, 0
    left, right = map(_side_radii, ("left", "right"), radius, rows, (unit, unit))
    return left, right


def _side_radii(side: str, values: Any, rows: int, unit: str | None) -> Array:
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
    sides = box_sides(doubles("boxsize", boxsize), points.shape[1], "minkowski").astype(
        points.dtype
    )
    is_outside = (sides > 0) & np.isfinite(points) & ((points < 0) | (points > sides))
    if count := int(np.count_nonzero(is_outside.any(axis=1))):
        points = np.mod(points, sides, out=points.copy(), where=is_outside)
    return points, count
