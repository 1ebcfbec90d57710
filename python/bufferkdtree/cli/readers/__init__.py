"""Opens tables of any format. Each library loads on first use, to keep the start short."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from ..formats import OWN_FORMATS
from ..messages import InputError, UnsuitableTableError, counted, listed, reading
from ..options import TEXT_OPTIONS
from ..source import Candidate, Source
from .files import InputFile
from .text import text_tables
from .text_layout import TextOptions

_Found = TypeVar("_Found")
# For --format and --table, it leaves one input's setting to be found.
_AUTO = "auto"


@dataclass(frozen=True)
class Input:
    """A file's tables, or the one that --table picked."""

    path: Path
    candidates: list[Candidate]
    is_one_of_several: bool

    def choose(self, find_columns: Callable[[Source], _Found]) -> _Found:
        """The result for the one table for which it raises no `UnsuitableTableError`."""
        if len(self.candidates) == 1:
            return find_columns(self._opened(self.candidates[0]))
        suitable = [table for table in self.candidates if self._suits(table, find_columns)]
        if len(suitable) == 1:
            return find_columns(self._opened(suitable[0]))
        tables = listed(list(map(str, suitable or self.candidates)))
        raise InputError(
            f"{self.path}: {len(suitable) or 'none'} of its {len(self.candidates)} tables have the "
            f"columns that are needed; choose with --table among {tables}"
        )

    def _suits(self, table: Candidate, find_columns: Callable[[Source], object]) -> bool:
        try:
            find_columns(self._opened(table))
        except InputError as error:
            # A table with another fault may be the one that is meant.
            return not isinstance(error, UnsuitableTableError)
        return True

    def _opened(self, table: Candidate) -> Source:
        with reading(self.path):
            source = table.open()
        name = table.names[0] if table.names else str(table.number)
        return replace(source, table=name) if self.is_one_of_several else source


def open_inputs(paths: Sequence[Path], options: Namespace) -> list[Input]:
    files = list(map(InputFile, paths))
    formats = _formats(files, getattr(options, "format", None))
    tables = []
    for file, kind, text in zip(files, formats, _text_options(options, formats), strict=True):
        with reading(file.path):
            tables.append(_candidates(file, kind, text))
        if not tables[-1]:
            raise InputError(f"{file.path}: cannot be read: it holds no table, or is cut short")
    has_choice = [
        len(found) > 1 or kind in ("fits", "votable", "hdf5")
        for found, kind in zip(tables, formats, strict=True)
    ]
    wanted = _for_each_input("--table", getattr(options, "table", None), has_choice)
    return [
        Input(path, _picked(path, found, name), len(found) > 1)
        for path, found, name in zip(paths, tables, wanted, strict=True)
    ]


def open_tables(paths: Sequence[Path], options: Namespace) -> list[Source]:
    """For those who need no particular columns."""
    return [file.choose(lambda source: source) for file in open_inputs(paths, options)]


def _for_each_input(option: str, values: list[str] | None, applies: list[bool]) -> list[str]:
    """One value goes to the inputs to which it applies, or to all if there are none."""
    values = values or [_AUTO]
    if len(values) == len(applies):
        return values
    if len(values) > 1:
        inputs = counted(len(applies), "input")
        raise InputError(f"{option} is given {counted(len(values), 'time')} for {inputs}")
    return [values[0] if own or not any(applies) else _AUTO for own in applies]


def _formats(files: list[InputFile], given: list[str] | None) -> list[str]:
    declared = [file.declared_format() for file in files]
    applies = [kind is None for kind in declared]
    if not any(applies):
        # A suffix such as .csv says the least.
        applies = [kind == "text" for kind in declared]
    return [
        (kind or "text") if name == _AUTO else name
        for name, kind in zip(_for_each_input("--format", given, applies), declared, strict=True)
    ]


def _text_options(options: Namespace, formats: list[str]) -> list[TextOptions]:
    settings: list[dict[str, Any]] = [{} for _ in formats]
    plain = [n for n, kind in enumerate(formats) if kind == "text"]
    # ECSV is UTF-8 by definition.
    encoded = [
        n for n, kind in enumerate(formats) if n in plain or kind not in (*OWN_FORMATS, "ecsv")
    ]
    for name in TEXT_OPTIONS:
        if values := getattr(options, name, None):
            tables = encoded if name == "encoding" else plain
            if not tables or len(values) not in (1, len(tables)):
                others = sorted(set(formats) - set(OWN_FORMATS))
                raise InputError(
                    f"--{name.replace('_', '-')} is given {counted(len(values), 'time')} "
                    f"for {counted(len(tables), 'text table')}"
                    + (f", since {listed(others)} describes itself" if others else "")
                )
            for position, table in enumerate(tables):
                settings[table][name] = values[position % len(values)]
    return [TextOptions(**setting) for setting in settings]


def _picked(path: Path, tables: list[Candidate], wanted: str) -> list[Candidate]:
    if wanted == _AUTO:
        return [table for table in tables if not table.is_part]
    name = wanted.strip("/")
    found = (
        [table for table in tables if wanted == str(table.number)]
        or [table for table in tables if name in (own.strip("/") for own in table.names)]
        or [table for table in tables if name.lower() in map(str.lower, table.names)]
    )
    if len(found) != 1:
        cause = f"has {len(found)} tables named" if found else "has no table"
        choices = listed(list(map(str, found or tables)))
        raise InputError(
            f"{path} {cause} {wanted!r}: choose with --table among {choices}, or {_AUTO}"
        )
    return found


def _candidates(file: InputFile, kind: str, options: TextOptions) -> list[Candidate]:
    path = file.path
    if kind == "text":
        return text_tables(path, file.text(options.encoding), options)
    if kind == "votable":
        from .votable import votable_tables

        return votable_tables(file)
    if kind not in OWN_FORMATS:
        from .astropy_text import open_astropy_text

        return [Candidate(partial(open_astropy_text, file, kind, options.encoding))]
    if file.piped is not None:
        raise InputError(f"{path}: {kind} cannot be read from a pipe; save it as a file")
    if kind == "fits":
        from .fits import fits_tables

        return fits_tables(path)
    if kind == "hdf5":
        from .hdf5 import hdf5_tables

        return hdf5_tables(path)
    if kind == "npy":
        from .ndarray import open_npy

        return [Candidate(partial(open_npy, path))]
    from .parquet import open_parquet

    return [Candidate(partial(open_parquet, path))]
