"""Units, as catalogues spell them. astropy loads only when two differ."""

import re
from collections.abc import Sequence
from typing import Any

from .messages import InputError
from .notation import MISSING, NUMBER

# As in "h:m:s" or dms. Group 1 is the first part's letter.
SEXAGESIMAL_UNIT = re.compile(r"""["']?([hd])[hd]?[: ]?mm?[: ]?(ss?(\.s+)?)?["']?""", re.IGNORECASE)
# Spellings that catalogues use, and that astropy lacks or reads as a time.
_ALIASES = {
    **dict.fromkeys(("degrees", "decimal degrees", "angle[deg]", "°"), "deg"),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), "hourangle"),
    **dict.fromkeys(("arcseconds", "arcsecs", '"'), "arcsec"),
    **dict.fromkeys(("arcminutes", "arcmins", "'"), "arcmin"),
    "radians": "rad",
}
_BRACKETED = re.compile(r"\[(.*)\]|\((.*)\)")


def parsed(unit: str) -> Any:
    """astropy's unit, or None."""
    from astropy.units import Unit

    for notation in ("generic", "cds"):
        try:
            return Unit(unit, format=notation)
        except ValueError:
            continue
    return None


def ratio(given: str, wanted: str) -> float | None:
    """The factor from one unit to the other, or None. No unit stands for the other."""
    if not (given and wanted) or given == wanted:
        return 1.0
    ours, theirs = parsed(given), parsed(wanted)
    if ours is None or theirs is None or not ours.is_equivalent(theirs):
        return None
    # Rounding makes an arcminute exactly 60 arcseconds, which astropy's ratio misses by a bit.
    factor = float(ours.to(theirs))
    return float(round(factor)) if abs(factor - round(factor)) < 1e-12 * factor else factor


def angle_unit(unit: str) -> str:
    """astropy's spelling, if it is an angle."""
    return _ALIASES.get(unit.lower(), unit.lower())


def angle_ratio(given: str, wanted: str) -> float | None:
    return ratio(angle_unit(given), wanted)


def is_angle(unit: str) -> bool:
    return bool(SEXAGESIMAL_UNIT.fullmatch(unit) or angle_ratio(unit, "deg"))


def is_plain(radius: str) -> bool:
    return bool(re.fullmatch(NUMBER, radius.strip()))


def radius_in(radius: str, unit: str | None) -> float:
    """The value of --radius in an angle's unit, which a plain number has. None is a flat space."""
    found = re.fullmatch(rf"(?P<number>{NUMBER})\s*(?P<unit>[^\d\s.,].*)?", radius.strip())
    if found and float(found["number"]) >= 0 and (unit or not found["unit"]):
        factor = angle_ratio(found["unit"] or "", unit or "")
        if factor:
            return float(found["number"]) * factor
    wanted = "a plain number of at least 0 in a flat space"
    if unit:
        wanted = "an angle of at least 0, such as 1.5arcsec or 0.1deg, or a plain number"
    raise InputError(f"--radius must be {wanted}, got {radius!r}")


def unit_in_cell(cell: str) -> str:
    """A cell of a line of units may have brackets, or dashes for no unit."""
    cell = cell.strip()
    if found := _BRACKETED.fullmatch(cell):
        cell = (found[1] or found[2] or "").strip()
    return "" if cell in MISSING or not cell.strip("-") else cell


def are_units(cells: Sequence[str]) -> bool:
    """Whether a line of text holds units: all are known or in brackets, or two are angles."""
    given = [cell.strip() for cell in cells if unit_in_cell(cell)]
    units = list(map(unit_in_cell, given))
    angles = list(map(is_angle, units))
    known = (
        angle or _BRACKETED.fullmatch(cell) or parsed(unit) is not None
        for cell, unit, angle in zip(given, units, angles, strict=True)
    )
    # Almost any letter is some unit, but different letters are more likely names.
    are_letters = all(len(cell) == 1 for cell in given) and len(set(given)) == len(given)
    return sum(angles) > 1 or (not are_letters and all(known))
