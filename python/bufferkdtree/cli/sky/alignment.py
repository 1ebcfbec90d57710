"""Brings the positions of one or two tables to the same epoch and the same frame."""

from collections.abc import Sequence
from dataclasses import replace

from ..._native.warnings import warn
from ..messages import InputError
from .epochs import Epochs
from .frames import Frame
from .positions import Positions, Step


def aligned(tables: Sequence[Epochs], year: float | None) -> list[Positions]:
    """`year` is the value of --epoch."""
    if year is None:
        year = _common_year(tables)
    else:
        _check_movable(tables, year)
    needs_icrs = len({table.positions.frame for table in tables}) > 1
    result = []
    for table in tables:
        positions, steps, epoch = table.positions, [], None
        if year is not None and table.extent not in (None, (year, year)) and table.motions:
            steps.append(table.step_to(year))
            epoch = year
        if needs_icrs and positions.frame != Frame():
            steps.append(_step_to_icrs(positions, epoch or _middle(table)))
        result.append(replace(positions, steps=steps))
    return result


def _middle(table: Epochs) -> float | None:
    return table.extent and sum(table.extent) / 2


def _common_year(tables: Sequence[Epochs]) -> float | None:
    """The epoch of the table that cannot move, or else the earlier, as later motions are better."""
    given = [table.option for table in tables if table.given is not None]
    if len(tables) < 2 or not all(t.is_known for t in tables) or not all(t.extent for t in tables):
        if given:
            raise InputError(f"{given[0]} needs --epoch, or an epoch for the other table")
        return None
    if len({year for table in tables for year in table.extent or ()}) == 1:
        return None
    fixed = [table for table in tables if not table.motions]
    if len(fixed) == len(tables):
        cause = "the tables' epochs differ, but neither has proper motions, such as pmra and pmdec"
        if given:
            raise InputError(f"{given[0]} can move nothing: {cause}")
        warn(cause)
        return None
    year = min(_middle(table) or 0 for table in fixed or tables)
    for table in fixed:
        if table.extent and table.extent[0] < table.extent[1]:
            span = f"from {table.extent[0]:g} to {table.extent[1]:g}"
            warn(
                f"{table.positions.source.path}: its epochs run {span}, and {year:g} stands for all"
            )
    return year


def _check_movable(tables: Sequence[Epochs], year: float) -> None:
    for table in tables:
        path = table.positions.source.path
        if table.motions and not table.extent and (table.option or len(tables) == 1):
            advice = (
                f"give it with {table.option}" if table.option else "it needs a column ref_epoch"
            )
            raise InputError(f"{path} has proper motions and no epoch: {advice}")
    if not any(table.motions and table.extent for table in tables):
        raise InputError(
            "--epoch can move nothing: no table has an epoch, and proper motions in RA and Dec "
            "such as pmra and pmdec"
        )
    for table in tables:
        if not table.motions and table.extent not in (None, (year, year)):
            path = table.positions.source.path
            warn(
                f"{path}: it stays at the epoch {_middle(table):g}, since it has no proper motions"
            )


def _step_to_icrs(positions: Positions, epoch: float | None) -> Step:
    frame = positions.frame
    if not frame.is_convertible:
        cause = f"its positions are in the frame {frame}, which cannot be converted to the other's"
        raise InputError(f"{positions.source.path}: {cause}")
    return Step(f"converted from {frame}", lambda values, _, __: frame.to_icrs(values, epoch))
