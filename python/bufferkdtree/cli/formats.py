"""Tells a file's format from its first bytes, or else from its suffix. The names are astropy's."""

import re
from pathlib import Path

FITS_BLOCK_BYTES = 2880
OUTPUT_SUFFIXES = ".parquet, or .fits, .vot, .ecsv, .csv or .tsv with or without .gz"
# "text" is plain CSV or blank-separated text, which is not left to astropy.
OWN_FORMATS = ("fits", "parquet", "hdf5", "votable", "npy", "text")
# The systems of a VOTable's COOSYS that astropy names otherwise.
VOTABLE_FRAMES = {
    "ICRS": "icrs",
    "eq_FK4": "fk4",
    "eq_FK5": "fk5",
    "ecl_FK5": "barycentricmeanecliptic",
}

_SUFFIXES = {
    **dict.fromkeys((".fits", ".fit", ".fts"), "fits"),
    **dict.fromkeys((".parquet", ".parq", ".pq"), "parquet"),
    **dict.fromkeys((".hdf5", ".h5"), "hdf5"),
    **dict.fromkeys((".vot", ".votable", ".xml"), "votable"),
    **dict.fromkeys((".csv", ".tsv"), "text"),
    ".ecsv": "ecsv",
    ".npy": "npy",
}
_COMMENTS = rb"(?:(?:[ \t]*#.*|[ \t]*)\n)*"
_SIGNATURES = {
    "fits": rb"SIMPLE  =",
    "parquet": rb"PAR1[\x00-\x1fP]",
    "hdf5": rb"\x89HDF",
    "npy": rb"\x93NUMPY",
    "votable": rb"\s*<[?!V][\s\S]*?VOTABLE|\s*<VOTABLE",
    "ecsv": rb"\s*# %ECSV",
    # Below the names are their types, or else a row without bars.
    "ipac": (
        rb"(?:(?:\\.*|[ \t]*)\n)*\|.*\|[ \t]*\n"
        rb"(?:(?:\|[ -]*(?i:char|date|double|float|int|integer|long|real|[cdfilr])[ -]*)+\| *$"
        rb"| +[^|\n]+$)"
    ),
    "cds": rb"(?:.*\n)*?Byte-by-byte Description of file",
    "daophot": rb"(?:#.*\n)*?#N .*\n#U .*\n#F ",
    "sextractor": (
        rb"(?:#.*\n)*?# *1 +[A-Za-z].*\n# *\d+ +[A-Za-z].*\n"
        + _COMMENTS
        + rb"(?: *[-+.\d][^,;\n]*$|\Z)"
    ),
    "rdb": _COMMENTS + rb"[^#\s].*\n" + _COMMENTS + rb"\d*[NS](?:\t\d*[NS])+[ \t]*$",
}


def format_suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def format_by_suffix(path: Path) -> str | None:
    return _SUFFIXES.get(format_suffix(path))


def format_by_content(head: bytes) -> str | None:
    head = head.removeprefix("\N{BYTE ORDER MARK}".encode()).replace(b"\r\n", b"\n")
    found = (name for name, start in _SIGNATURES.items() if re.match(start, head, re.MULTILINE))
    return next(found, None)
