"""Finds right ascension and declination among a table's columns, and converts angles."""

import re

from .._warnings import warn
from .coordinates import Coordinates, named_columns, split_names, unlabelled_columns
from .messages import InputError, listed
from .notation import NUMBER
from .source import Source, unit_of

# A unit may follow a name, as in "RA (deg)" or "ra_rad".
_NAME_UNIT = r"(?:[_ ]?(deg(?:rees?)?|rad(?:ians?)?|(?<=[_ ])h(?:ou)?rs?)|[ _]*[(\[](.+)[)\]])"
# Brackets may hold a frame or an epoch instead, as in "RA (J2000)".
_FRAME = re.compile(r"icrs|fk[45]|[jb]?\d{4}(\.\d*)?", re.IGNORECASE)
_NAME = r"(?:\w+\.|_|coord_|s_)?(?:{})[_ ]?(?:j?2000|icrs|mean)?" + _NAME_UNIT + "?"
_USUAL_NAMES = {
    "RA": re.compile(_NAME.format(r"ra|r\.a\.|alpha|right[_ ]?ascension"), re.IGNORECASE),
    "Dec": re.compile(_NAME.format(r"de|dec\.?|decl\.?|delta|declination"), re.IGNORECASE),
}
# Spellings that catalogues use, and that astropy lacks or reads as a time.
_ALIASES = {
    **dict.fromkeys(("degrees", "decimal degrees", "angle[deg]", "°"), "deg"),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), "hourangle"),
    **dict.fromkeys(("arcseconds", "arcsecs", '"'), "arcsec"),
    **dict.fromkeys(("arcminutes", "arcmins", "'"), "arcmin"),
    "radians": "rad",
}


def sky_coordinates(source: Source, names: str | None, option: str) -> Coordinates:
    """RA and Dec in degrees. `names` is the value of `option`."""
    if names is None:
        columns = _usual_columns(source, option)
    elif len(columns := named_columns(source, split_names(names))) != 2:
        raise InputError(f"{option} needs two names, RA,DEC, got {names!r}")
    factors = []
    for field in map(source.schema.field, columns):
        in_name = re.search(_NAME_UNIT + "$", field.name, re.IGNORECASE)
        unit = unit_of(field)
        factor = _angle_factor(unit, "deg")
        if in_name and not unit:
            factor = _factor_in_name(source, field.name, in_name[1] or in_name[2])
        if factor is None:
            cause = f"has the unit {unit!r}, which is not an angle"
            raise InputError(f"{source.path}: column {field.name} {cause}")
        factors.append(factor)
    return Coordinates(source, columns, factors, "; positions must be decimal angles")


def _factor_in_name(source: Source, name: str, label: str) -> float:
    unit = _FRAME.sub("", label).strip(" ,;()[]")
    if (factor := _angle_factor(unit, "deg")) is None:
        warn(f"{source.path}: column {name} was read as degrees, since {unit!r} is no known angle")
    return factor or 1.0


def _usual_columns(source: Source, option: str) -> list[int]:
    names, unlabelled = source.schema.names, unlabelled_columns(source)
    is_bare = not source.has_names or [names[column] for column in unlabelled] == ["0", "1"]
    if is_bare and len(unlabelled) == 2:
        return unlabelled
    columns = []
    for angle, pattern in _USUAL_NAMES.items():
        found = [column for column, name in enumerate(names) if pattern.fullmatch(name)]
        if not found:
            raise InputError(
                f"{source.path}: found no {angle} among {listed(names)}; "
                f"name the positions with {option} RA,DEC{source.advice}"
            )
        columns += found
    if len(columns) > 2:
        candidates = listed([names[column] for column in columns])
        raise InputError(
            f"{source.path}: the positions may be any of {candidates}; choose with {option} RA,DEC"
        )
    return columns


def arcseconds(radius: str) -> float:
    found = re.fullmatch(rf"(?P<number>{NUMBER})\s*(?P<unit>[^\d\s.,].*)?", radius.strip())
    factor = found and _angle_factor(found["unit"] or "", "arcsec")
    if not found or not factor or not float(found["number"]) >= 0:
        examples = "such as 1.5arcsec, 2arcmin or 0.1deg"
        raise InputError(f"--radius must be an angle of at least 0, {examples}, got {radius!r}")
    return float(found["number"]) * factor


def _angle_factor(unit: str, target: str) -> float | None:
    """None if the unit is not an angle. No unit stands for the target."""
    unit = _ALIASES.get(unit.lower(), unit.lower())
    if unit in ("", target):
        return 1.0
    from astropy import units

    try:
        # Rounding makes an arcminute exactly 60 arcseconds, which astropy's ratio misses by a bit.
        factor = float(units.Unit(unit).to(target))
        return float(round(factor)) if abs(factor - round(factor)) < 1e-12 * factor else factor
    except ValueError:
        return None
