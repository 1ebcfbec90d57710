"""Output files, which appear whole or not at all, and never replace an input."""

import os
import secrets
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

import pyarrow as pa

from .messages import InputError
from .readers import FITS_SUFFIXES, PARQUET_SUFFIXES, format_suffix
from .writers import write_parquet, write_text

Writer = Callable[[pa.Schema, Iterable[pa.Table]], None]


@contextmanager
def new_file(path: Path, inputs: Sequence[Path]) -> Iterator[IO[bytes]]:
    """A file beside `path`, which takes its name when the block ends well."""
    for other in inputs:
        if path.exists() and other.exists() and path.samefile(other):
            raise InputError(f"{path} is the input {other}: choose another output")
    target = path.resolve()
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
def table_writer(options: Namespace, inputs: Sequence[Path]) -> Iterator[Writer]:
    """Enter it before the work, so that an output that cannot be written fails at once."""
    path: Path | None = options.output
    text = partial(write_text, keeps_formulas=options.keep_formulas)
    if path is None:
        yield partial(text, sys.stdout.buffer, ",", False)
        sys.stdout.buffer.flush()
        return
    suffix, is_gzipped = format_suffix(path), path.suffix.lower() == ".gz"
    with new_file(path, inputs) as file:
        if suffix in (".csv", ".tsv"):
            yield partial(text, file, "," if suffix == ".csv" else "\t", is_gzipped)
        elif is_gzipped or suffix not in FITS_SUFFIXES + PARQUET_SUFFIXES:
            formats = ".fits, .parquet, .csv, .tsv, .csv.gz or .tsv.gz"
            raise InputError(f"{path}: the output's name must end in {formats}")
        elif suffix in FITS_SUFFIXES:
            from .fits_writer import write_fits

            yield partial(write_fits, file, path)
        else:
            yield partial(write_parquet, file)
