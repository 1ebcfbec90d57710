"""The command line and its help."""

import codecs
import math
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from .. import __version__
from .._native.codes import FINDS
from .formats import OUTPUT_SUFFIXES
from .messages import InputError

TEXT_OPTIONS = ("delimiter", "decimal", "skip_rows", "encoding")
# An epoch beyond these is more likely a Julian date, or a mistake.
YEARS = 1000, 3000

_FORMATS = """\
Tables are FITS, Parquet or a folder of it, HDF5, VOTable, .npy, CSV, or text of a kind that astropy
reads, such as ECSV, IPAC or MRT. Rows, and the elements of a vector, are numbered from 0."""
_EXAMPLES = {
    "match": [
        "gaia.fits sdss.parquet --radius 1arcsec --find unique --join left -o matched.parquet",
        "mine.csv gaia.fits --radius 2 --left-columns alpha,delta --join unmatched",
        "gaia.vot 2mass.tbl --radius 0.5 --epoch 2000",
        "xray.fits optical.fits --left-radius pos_err --find all",
    ],
    "knn": ["train.parquet targets.csv --columns u,g,r,i,z -k 10 -o neighbours.parquet"],
    "predict": [
        "train.fits targets.parquet --columns u-g,g-r,r --target z -k 10 -o photoz.parquet"
    ],
    "groups": [
        "detections.fits --radius 1arcsec --min-size 2 --summary objects.csv -o labelled.fits",
        "snapshot.npy --radius 0.2 --boxsize 100 -o halos.fits",
        "scan.csv --columns x,y,z --radius 0.05 --min-samples 10 -o objects.csv",
    ],
}


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see {self.prog} --help")


def parse(arguments: Sequence[str] | None) -> Namespace:
    parser = _Parser(
        "bufferkdtree",
        description="Matches catalogues and searches tables, exactly.",
        epilog=_epilog(*_EXAMPLES),
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"bufferkdtree {__version__}")
    commands = parser.add_subparsers(dest="command")
    parser.set_defaults(command="info")
    for name, add_options, purpose in (
        ("match", _add_match, "match two catalogues, on the sky or in a flat space"),
        ("knn", _add_knn, "list each query's nearest points"),
        ("predict", _add_predict, "predict a number or a class from the nearest rows"),
        ("groups", _add_groups, "label friends-of-friends or DBSCAN groups"),
    ):
        command = commands.add_parser(
            name,
            help=purpose,
            description=purpose,
            epilog=_epilog(name),
            formatter_class=RawDescriptionHelpFormatter,
        )
        add_options(command.add_argument)
        _add_shared(command.add_argument)
        add_table_options(command)
    commands.add_parser("info", help="show the version, the processor and the OpenCL devices")
    return parser.parse_args(arguments)


def _epilog(*commands: str) -> str:
    lines = (f"  bufferkdtree {name} {line}" for name in commands for line in _EXAMPLES[name])
    return "\n".join((_FORMATS, "", "examples:", *lines))


def _add_match(add: Callable[..., Any]) -> None:
    add("left", type=_path, help="the table whose rows look for a match")
    add("right", type=_path, help="the table that is searched, and held in memory")
    add(
        "--radius",
        help="an angle, such as 1arcsec or 0.1deg; plain is arcseconds, or in a flat space the "
        "columns' unit",
    )
    add(
        "--find",
        choices=FINDS,
        default="best",
        help="each left row's nearest (the default), all pairs, pairs that are each other's "
        "nearest, or one to one from the closest pair on",
    )
    add(
        "--join",
        choices=("inner", "left", "outer", "unmatched"),
        default="inner",
        help="the pairs (the default), with the unmatched left rows, with the unmatched rows of "
        "both tables, or only the unmatched left rows",
    )
    for side in ("left", "right"):
        add(f"--{side}-columns", metavar="RA,DEC", help="default: found by their usual names")
        add(
            f"--{side}-radius",
            metavar="COLUMN",
            help="a radius for each row, in place of --radius; those of a pair add",
        )
        add(f"--{side}-epoch", type=_year, metavar="YEAR", help="for a table that declares none")
    _add_space(add, "match in a flat space, by these columns of both tables")
    add("--plot", type=_path, metavar="FILE", help="draw the separations, as .png, .pdf or .svg")


def _add_knn(add: Callable[..., Any]) -> None:
    add("points", type=_path, help="the table that is searched, and held in memory")
    add("queries", type=_path, nargs="?", help="default: each point, leaving out its own row")
    add("-k", type=_at_least(1), default=1, help="neighbours of each query (default: 1)")
    _add_nearest(add)


def _add_predict(add: Callable[..., Any]) -> None:
    add("train", type=_path, help="the table whose rows have the target")
    add(
        "targets",
        type=_path,
        nargs="?",
        help="the rows to predict (default: each of train, from the others)",
    )
    add("--target", required=True, metavar="COLUMN", help="numbers are averaged, and text votes")
    add("-k", type=_at_least(1), default=10, help="neighbours of each row (default: 10)")
    add(
        "--weights",
        choices=("uniform", "distance"),
        default="uniform",
        help="equal (the default), or the inverse of the distance",
    )
    _add_nearest(add)


def _add_nearest(add: Callable[..., Any]) -> None:
    _add_space(add)
    add(
        "--standardize",
        action="store_true",
        help="divide each coordinate by its standard deviation in the first table",
    )


def _add_groups(add: Callable[..., Any]) -> None:
    add("points", type=_path, help="a table with one point a row")
    add(
        "--radius",
        required=True,
        help="the linking length, or DBSCAN's eps: in the columns' unit, or an angle",
    )
    add(
        "--min-samples",
        type=_at_least(1),
        metavar="N",
        help="run DBSCAN: a core point has N points within the radius, itself included",
    )
    add("--min-size", type=_at_least(1), metavar="N", help="label smaller groups -1")
    add("--summary", type=_path, metavar="FILE", help="write each group's size and centre")
    _add_space(add)


def _add_space(
    add: Callable[..., Any], purpose: str = "the coordinates (default: every column)"
) -> None:
    add(
        "--columns",
        metavar="A,B,...",
        help=f"{purpose}: names, vectors, elements such as mag[2], or differences such as g-r. "
        "RA and Dec are searched on the sphere",
    )
    add(
        "--missing",
        type=float,
        action="append",
        default=[],
        metavar="NUMBER",
        help="a number that stands for no value, such as -9999; may be repeated",
    )
    add("--epoch", type=_year, metavar="YEAR", help="move positions there by their proper motions")
    add(
        "--boxsize",
        type=lambda sides: [_length(side) for side in sides.split(",")],
        metavar="SIDE",
        help="the side of a periodic box, or a list with one for each column",
    )


def _add_shared(add: Callable[..., Any]) -> None:
    add(
        "-o",
        "--output",
        type=lambda name: None if name == "-" else _path(name),
        metavar="FILE",
        help=f"{OUTPUT_SUFFIXES} (default: CSV on standard output)",
    )
    add(
        "--keep-formulas",
        action="store_true",
        help="in CSV and TSV, put no ' before text that a spreadsheet would run as a formula",
    )
    add("--device", default="auto", help="auto, cpu, gpu, or an id that `bufferkdtree info` lists")
    add("--threads", type=_at_least(1), metavar="N", help="for the search (default: all cores)")


def add_table_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group(
        "inputs", "Give an option once for all inputs, or once for each in order; 'auto' skips one."
    )
    group.add_argument(
        "--table",
        action="append",
        metavar="NAME|N",
        help="an HDU, a VOTable's table or an HDF5 path (default: the one that has the columns)",
    )
    group.add_argument(
        "--format",
        action="append",
        type=lambda name: name.lower().removeprefix("ascii.").removeprefix("fast_"),
        metavar="NAME",
        help="astropy's name, such as ascii.cds, for a file that does not say which it is",
    )
    add_text_options(parser)


def add_text_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group(
        "text tables", "Give an option once for all text tables, or once for each in order."
    )
    options: dict[str, dict[str, Any]] = {
        "--delimiter": {"type": _delimiter, "help": "one character, 'tab', or 'blank'"},
        "--decimal": {"choices": (".", ","), "metavar": "MARK", "help": "'.' or ','"},
        "--skip-rows": {"type": _at_least(0), "metavar": "N", "help": "lines above the table"},
        "--encoding": {"type": _encoding, "help": "such as cp1252 or utf-16 (default: utf-8)"},
    }
    for name, settings in options.items():
        group.add_argument(name, action="append", **settings)


def _path(name: str) -> Path:
    try:
        return Path(name).expanduser()
    except RuntimeError:  # the name starts with ~, and there is no such user
        return Path(name)


def _at_least(minimum: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < minimum:
            raise ArgumentTypeError(f"expected a whole number of at least {minimum}, got {text!r}")
        return int(text)

    return whole_number


def _length(text: str) -> float:
    try:
        length = float(text)
    except ValueError:
        length = math.nan
    if not length >= 0:
        raise ArgumentTypeError(f"expected a plain number of at least 0, got {text!r}")
    return length


def _year(text: str) -> float:
    if (
        not re.fullmatch(r"[BJ]?\d+\.?\d*", text)
        or not YEARS[0] <= float(text.lstrip("BJ")) <= YEARS[1]
    ):
        raise ArgumentTypeError(f"expected a year, such as 2000 or 2015.5, got {text!r}")
    return float(text.lstrip("BJ"))


def _delimiter(text: str) -> str:
    delimiter = {"tab": "\t", "\\t": "\t", "blank": " ", "space": " "}.get(text, text)
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n':
        raise ArgumentTypeError(f"expected one character, 'tab' or 'blank', got {text!r}")
    return delimiter


def _encoding(name: str) -> str:
    try:
        name = codecs.lookup(name).name
    except LookupError as error:
        raise ArgumentTypeError(str(error)) from None
    return "utf-8-sig" if name == "utf-8" else name
