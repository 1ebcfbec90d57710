"""The frame and the epoch that a table declares for its positions, and conversion to ICRS."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from ..._input.arrays import Array
from ..messages import InputError
from ..sky_names import BARE_GALACTIC, EQUATORIAL, GALACTIC
from ..source import Source, annotated, notes_of

# These need no place and no time of observation. Each has its usual equinox, if it takes one.
_CONVERTIBLE = {
    "icrs": "",
    "fk5": "J2000",
    "fk4": "B1950",
    "fk4noeterms": "B1950",
    "galactic": "",
    "supergalactic": "",
    "barycentricmeanecliptic": "J2000",
    "barycentrictrueecliptic": "J2000",
}
_YEAR = re.compile(r"[BJ]?(\d{4}(?:\.\d*)?)")
# As CDS describes a column: "Right ascension (ICRS) at Ep=2016.0", or "Right ascension (B1950)".
_DESCRIBED_EPOCH = re.compile(rf"\bEp(?:och)?[ =]+{_YEAR.pattern}", re.IGNORECASE)
_DESCRIBED_EQUINOX = re.compile(r"(?:\bB|\(|[Ee]quinox[ =]+)(1[89]\d[05])\b")
_NAMED_EQUINOX = re.compile(r"(?<![\d])(19[05]0)(?!\d)")
_MODERN = re.compile(r"2000|icrs", re.IGNORECASE)


@dataclass(frozen=True)
class Frame:
    name: str = "icrs"
    # As in B1950 or J2000.
    equinox: str = ""

    @property
    def is_equatorial(self) -> bool:
        return self.name.startswith(("icrs", "fk"))

    @property
    def is_convertible(self) -> bool:
        return self.name in _CONVERTIBLE

    def __str__(self) -> str:
        name = self.name.upper() if self.is_equatorial else self.name
        return f"{name} {self.equinox}".strip()

    def to_icrs(self, positions: Array, epoch: float | None) -> Array:
        """Rows of (longitude, latitude) in degrees. FK4 turns slowly, so the epoch matters."""
        from astropy.coordinates import SkyCoord
        from astropy.time import Time

        attributes: dict[str, Any] = {"equinox": self.equinox} if self.equinox else {}
        if epoch and self.name.startswith("fk4"):
            attributes["obstime"] = Time(epoch, format="jyear", scale="tt")
        icrs = SkyCoord(*positions.T, unit="deg", frame=self.name, **attributes).icrs
        return np.column_stack((icrs.ra.deg, icrs.dec.deg))


def declared_frame(source: Source, longitude: pa.Field) -> Frame:
    """What the column says comes before what the table says. The default is ICRS."""
    notes = notes_of(longitude)
    if "frame" not in notes:
        notes = _implied_notes(longitude) or _table_notes(source, longitude)
    name = notes.get("frame", "icrs").lower()
    if not (usual := _CONVERTIBLE.get(name)):
        return Frame(name)
    equinox = notes.get("equinox", usual)
    letter = equinox[0] if equinox[0] in "BJ" else usual[0]
    return Frame(name, f"{letter}{_year(source, equinox):.10g}")


def _is_ra(column: pa.Field) -> bool:
    return any(naming.columns([column])[0] for naming in EQUATORIAL)


def _table_notes(source: Source, longitude: pa.Field) -> dict[str, str]:
    """A table's galactic or ecliptic frame is not that of its RA."""
    is_foreign = _is_ra(longitude) and not Frame(source.notes.get("frame", "icrs")).is_equatorial
    return {} if is_foreign else dict(source.notes)


def _implied_notes(longitude: pa.Field) -> dict[str, str]:
    if any(naming.columns([longitude])[0] for naming in (*GALACTIC, BARE_GALACTIC)):
        return {"frame": "galactic"}
    description = _DESCRIBED_EPOCH.sub("", notes_of(longitude).get("description", ""))
    if _MODERN.search(longitude.name):
        return {"frame": "icrs"}
    found = _NAMED_EQUINOX.search(longitude.name)
    if not found and not _MODERN.search(description):
        found = _DESCRIBED_EQUINOX.search(description)
    return {"frame": "fk4", "equinox": f"B{found[1]}"} if found else {}


def column_epoch(source: Source, longitude: pa.Field) -> float | None:
    notes = notes_of(longitude)
    if "epoch" in notes:
        return _year(source, notes["epoch"])
    found = _DESCRIBED_EPOCH.search(notes.get("description", ""))
    return float(found[1]) if found else None


def table_epoch(source: Source) -> float | None:
    return _year(source, source.notes["epoch"]) if "epoch" in source.notes else None


def _year(source: Source, text: str) -> float:
    if not (found := _YEAR.fullmatch(text)):
        raise InputError(f"{source.path}: its equinox or epoch {text!r} is not a year")
    return float(found[1])


def with_table_frame(source: Source) -> pa.Schema:
    """Each RA notes the table's frame, because an output has no single one."""
    fields = []
    for field in source.schema:
        notes = notes_of(field)
        if source.notes and _is_ra(field) and "frame" not in notes and not _implied_notes(field):
            field = annotated(field, _table_notes(source, field) | notes)
        fields.append(field)
    return pa.schema(fields)
