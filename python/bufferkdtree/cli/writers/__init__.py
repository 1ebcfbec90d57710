"""Output files, which appear whole or not at all, and never replace an input."""

import gzip
import os
import secrets
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from ..formats import OUTPUT_SUFFIXES, format_by_suffix, format_suffix
from ..messages import InputError
from .text import write_ecsv, write_text

Writer = Callable[[pa.Schema, Iterable[pa.Table]], None]


@contextmanager
def new_file(path: Path, inputs: Sequence[Path]) -> Iterator[IO[bytes]]:
    """A file beside `path`, which takes its name when the block ends well."""
    target = path.resolve()
    for other in inputs:
        if path.exists() and other.exists() and path.samefile(other):
            raise InputError(f"{path} is the input {other}: choose another output")
        if (
            other.is_dir()
            and other.resolve() in target.parents
            and format_by_suffix(path) == "parquet"
        ):
            raise InputError(f"{path} would be a part of the input {other}: choose another output")
    if target.exists() and not target.is_file():
        raise InputError(f"{path}: cannot be written: it is not a regular file")
    unfinished = target.with_name(f".bufferkdtree-{secrets.token_hex(8)}.part")
    try:
        with unfinished.open("xb") as file:
            if target.exists():
                unfinished.chmod(target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from None
    finally:
        unfinished.unlink(missing_ok=True)


@contextmanager
def table_writer(
    path: Path | None, inputs: Sequence[Path], keeps_formulas: bool
) -> Iterator[Writer]:
    """Enter it before the work, so that an output that cannot be written fails at once."""
    if path is None:
        yield partial(write_text, sys.stdout.buffer, delimiter=",", keeps_formulas=keeps_formulas)
        sys.stdout.buffer.flush()
        return
    kind, is_gzipped = format_by_suffix(path), path.suffix.lower() == ".gz"
    with ExitStack() as files:
        file: Any = files.enter_context(new_file(path, inputs))
        if is_gzipped:
            file = files.enter_context(gzip.GzipFile("", "wb", 6, file, 0))
        if kind == "text":
            delimiter = "," if format_suffix(path) == ".csv" else "\t"
            yield partial(write_text, file, delimiter=delimiter, keeps_formulas=keeps_formulas)
        elif kind == "ecsv":
            yield partial(write_ecsv, file)
        elif kind == "fits":
            from .fits import write_fits

            yield partial(write_fits, file, path)
        elif kind == "votable":
            from .votable import write_votable

            yield partial(write_votable, file, path)
        elif kind == "parquet" and not is_gzipped:
            from .parquet import write_parquet

            yield partial(write_parquet, file)
        else:
            raise InputError(f"{path}: the output's name must end in {OUTPUT_SUFFIXES}")
