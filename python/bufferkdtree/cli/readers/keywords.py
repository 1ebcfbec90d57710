"""The frame that a table's keywords declare, as in a FITS header."""

import re
from collections.abc import Mapping
from typing import Any

_SYSTEM = re.compile("icrs|fk5|fk4(-no-e)?")
# Without a system, an equinox before this year means FK4.
_FIRST_FK5_YEAR = 1984


def frame_notes(keywords: Mapping[str, Any]) -> dict[str, str]:
    given = {str(key).upper(): value for key, value in keywords.items()}
    named = _SYSTEM.search(str(given.get("RADESYS") or given.get("RADECSYS")).lower())
    system = named[0] if named else ""
    try:
        year = float(str(given.get("EQUINOX")).strip().lstrip("BJ"))
    except ValueError:
        year = 0
    # Archives write a bare equinox of 2000 over positions in ICRS.
    if not system and year not in (0, 2000):
        system = "fk4" if year < _FIRST_FK5_YEAR else "fk5"
    notes = {"frame": system.replace("-no-e", "noeterms")} if system else {}
    if year and system.startswith("fk"):
        notes["equinox"] = f"{'B' if system.startswith('fk4') else 'J'}{year:g}"
    return notes
