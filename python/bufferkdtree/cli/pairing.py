"""Chooses the coordinates of points, in a flat space or on the sky, and those of their queries."""

import re
from argparse import Namespace
from collections.abc import Collection, Sequence
from dataclasses import replace

from .axes import in_unit, named_axes, split_names
from .coordinates import Coordinates, chosen_coordinates, every_axis
from .messages import InputError, UnsuitableTableError, counted
from .sky.alignment import aligned
from .sky.epochs import Epochs
from .sky.positions import Positions, as_positions, named_positions, sky_positions
from .source import Source

_CARTESIAN = re.compile(r"[xyz]([_ ].*)?", re.IGNORECASE)


def point_coordinates(
    source: Source, names: str | None, options: Namespace, but: Collection[int] = ()
) -> Coordinates:
    """They are `Positions` if they are a longitude and a latitude, and there is no box."""
    chosen = chosen_coordinates(source, names, options.missing, but)
    return chosen if options.boxsize else named_positions(chosen) or chosen


def point_positions(source: Source, options: Namespace) -> Positions:
    """For a radius that is an angle."""
    if options.columns is None:
        return replace(sky_positions(source, None, "--columns"), missing=options.missing)
    chosen = chosen_coordinates(source, options.columns, options.missing)
    is_flat = any(_CARTESIAN.fullmatch(axis.name) and not axis.unit for axis in chosen.axes)
    positions = named_positions(chosen)
    if not positions and (is_flat or len(chosen.axes) != 2):
        cause = f"--radius is an angle, but {chosen} are not a longitude and a latitude"
        raise InputError(f"{source.path}: {cause}")
    return positions or as_positions(chosen)


def query_coordinates(points: Coordinates, names: str | None, source: Source) -> Coordinates:
    """The queries' columns for those of the points, in the same space."""
    is_on_sky = isinstance(points, Positions)
    if names is not None:
        axes = named_axes(source, split_names(names))
    elif not (source.has_names and points.source.has_names):
        axes = every_axis(source)
    elif is_on_sky and not set(points.names) <= set(source.schema.names):
        return replace(sky_positions(source, None, "--columns"), missing=points.missing)
    else:
        axes = named_axes(source, points.names)
    if len(axes) != len(points.axes):
        sizes = f"{counted(len(axes), 'column')} and {points.source.path} has {len(points.axes)}"
        raise UnsuitableTableError(f"{source.path} has {sizes}; see --columns")
    queries = Coordinates(source, axes, points.advice, points.missing)
    if not isinstance(points, Positions):
        units = [axis.unit for axis in points.axes]
        return replace(
            queries, axes=[in_unit(source, *pair) for pair in zip(axes, units, strict=True)]
        )
    if source.has_names:
        return named_positions(queries) or as_positions(queries, points.is_swapped)
    # Bare numbers are as the points' own.
    ordered = axes[::-1] if points.is_swapped else axes
    pairs = zip(ordered, points.axes, strict=True)
    scaled = [ours.scaled(theirs.terms[0].factor, "deg") for ours, theirs in pairs]
    return replace(points, source=source, axes=scaled)


def in_one_space(
    tables: Sequence[Coordinates],
    year: float | None,
    given: Sequence[tuple[float | None, str]] = (),
) -> Sequence[Coordinates]:
    """`year` is that of --epoch. `given` has each table's missing epoch, and its option."""
    positions = [table for table in tables if isinstance(table, Positions)]
    if positions:
        own = given or [(None, "")] * len(tables)
        return aligned(
            [Epochs(table, *pair) for table, pair in zip(positions, own, strict=True)], year
        )
    for value, option in ((year, "--epoch"), *given):
        if value is not None:
            raise InputError(
                f"{option} needs positions on the sky, and {tables[0]} are searched in a flat space"
            )
    return tables
