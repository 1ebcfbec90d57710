"""Errors about the user's files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

_NAMES_LISTED = 12


class InputError(ValueError):
    """A file or an option cannot be used. The message names it and the cause."""


class UnsuitableTableError(InputError):
    """A table lacks the columns that are needed, so another of its file may be meant."""


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Names the file in any error. The libraries raise many kinds for a damaged one."""
    try:
        yield
    except (InputError, MemoryError, ModuleNotFoundError):
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise InputError(f"{path}: cannot be read: {' '.join(cause.split())}") from None


def listed(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_LISTED
    return ", ".join(names[:_NAMES_LISTED]) + (f" and {more} more" if more > 0 else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
