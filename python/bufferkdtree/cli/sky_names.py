"""Knows a longitude and a latitude by their names or their UCDs."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from .source import notes_of, unit_of

# A unit may follow a name, as in "RA (deg)" or "ra_rad".
NAME_UNIT = r"(?:[_ ]?(deg(?:rees?)?|rad(?:ians?)?|(?<=[_ ])h(?:ou)?rs?)|[ _]*[(\[](.+)[)\]])"
_OWNER = "(?:target|obj|object|src|source|fiber|plug|gaia|stack)"
_FIT = "(?:win|psf|peak|model)?"


class Naming(NamedTuple):
    """One way of marking a longitude and a latitude."""

    longitude: re.Pattern[str]
    latitude: re.Pattern[str]
    is_ucd: bool = False
    needs_unit: bool = False

    def columns(self, fields: Sequence[pa.Field]) -> tuple[list[int], list[int]]:
        """The longitudes among the fields, and the latitudes."""
        texts = [notes_of(f).get("ucd", "") if self.is_ucd else f.name for f in fields]
        if self.needs_unit:
            texts = [
                text if unit_of(f) in ("deg", "rad") else ""
                for text, f in zip(texts, fields, strict=True)
            ]
        return (
            [n for n, text in enumerate(texts) if self.longitude.fullmatch(text)],
            [n for n, text in enumerate(texts) if self.latitude.fullmatch(text)],
        )


def _names(form: str, longitude: str, latitude: str) -> Naming:
    """`form` has {0} for the angle's own word."""
    patterns = (form.format(f"(?:{word})") for word in (longitude, latitude))
    first, second = (re.compile(rf"(?i)(?:\w+\.)?(?:{text}){NAME_UNIT}?") for text in patterns)
    return Naming(first, second)


def _ucds(longitude: str, latitude: str) -> Naming:
    first, second = (re.compile(rf"(?i)(?:{word})(?:_main|;.*)?") for word in (longitude, latitude))
    return Naming(first, second, is_ucd=True)


_RA = r"ra|r\.a\.|alpha|right[_ ]?ascension"
_DEC = r"de|dec\.?|decl\.?|delta|declination"
# A table's positions are those of the first naming that it has.
EQUATORIAL = (
    _names(r"(?:_|coord_|s_)?{0}[_ ]?(?:j?2000|icrs|mean)?", _RA, _DEC),
    _ucds("pos[._]eq[._]ra", "pos[._]eq[._]dec"),
    _names(rf"{_OWNER}_?{{0}}|{{0}}_?(?:{_OWNER}|[hd]ms|str|j)", "ra", "de|dec"),
    _names(rf"{{0}}{_FIT}_(?:j2000|sky)", "alpha", "delta"),
    _names(rf"{{0}}{_FIT}_world", "x", "y"),
    _names(rf"_?{{0}}{_FIT}[_ .]?b?19[05]0", _RA, _DEC),
    # What our own output calls them.
    _names(r"_?{0}_?(?:j2000|icrs)?_(?:[12]|query|neighbor)", "ra", "de|dec"),
)
# These are too short to be taken for positions, unless they are angles or the user says so.
BARE_GALACTIC = _names("{0}", "l", "b")
GALACTIC = (
    _ucds(r"pos\.galactic\.lon|pos_gal_lon", r"pos\.galactic\.lat|pos_gal_lat"),
    _names(r"_?(?:g|gal_?|galactic[_ ]){0}", "l|lon|long|longitude", "b|lat|latitude"),
    _names("{0}", "lii", "bii"),
    BARE_GALACTIC._replace(needs_unit=True),
)


def has_position_names(names: Sequence[str]) -> bool:
    fields = [pa.field(name, pa.null()) for name in names]
    return any(all(naming.columns(fields)) for naming in (*EQUATORIAL, *GALACTIC))
