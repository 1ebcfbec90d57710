"""The conventions of the C interface: statuses, handles, texts and option structs."""

from collections.abc import Callable
from ctypes import Structure, c_void_p, sizeof, string_at
from typing import ClassVar, TypeVar

from . import _abi
from ._abi import library
from ._arrays import FLOAT32, FloatType

Options = TypeVar("Options", bound=Structure)


class DeviceError(RuntimeError):
    """A named device is missing, failed, or cannot do what was asked."""


class RangeError(ValueError):
    """A distance is beyond the float type's range. The caller adds how to choose another type."""


_EXCEPTIONS: dict[int, type[Exception]] = {
    _abi.ERROR_ARGUMENT: ValueError,
    _abi.ERROR_RANGE: RangeError,
    _abi.ERROR_FORMAT: ValueError,
    _abi.ERROR_MEMORY: MemoryError,
    _abi.ERROR_DEVICE: DeviceError,
}


def check(status: int) -> None:
    """Raises the failure of the call that this thread has just made, if it failed."""
    if not status:
        return
    message = library.bkd_last_error().decode(errors="replace")
    if status == _abi.ERROR_IO:
        raise OSError(library.bkd_last_errno(), message)
    raise _EXCEPTIONS.get(status, RuntimeError)(message)


def advise(error: ValueError, dtype: FloatType, float64_hint: str) -> None:
    """Where the library's error advises f64, this names the argument that asks for it."""
    if dtype == FLOAT32 and isinstance(error, RangeError):
        error.args = (f"{error} ({float64_hint})",)
    elif dtype == FLOAT32:
        error.args = (str(error).replace("use f64", f"use {float64_hint}"),)


class Handle(c_void_p):
    """A pointer to an object of the library, which is freed with its last reference."""

    free: ClassVar[Callable[["Handle"], None]]

    def __init__(self, make: Callable[..., int], *arguments: object) -> None:
        super().__init__()
        check(make(*arguments, self))

    def __del__(self) -> None:
        type(self).free(self)


class _Text(Handle):
    free = library.bkd_text_free


def text_from(function: Callable[..., int], *arguments: object) -> str:
    text = _Text(function, *arguments)
    return string_at(text).decode(errors="replace")


def defaults(kind: type[Options], fill: Callable[..., int]) -> Options:
    options = kind()
    check(fill(options, sizeof(options)))
    return options


def c_text(name: str, text: str | bytes) -> bytes:
    encoded = text.encode() if isinstance(text, str) else text
    if not isinstance(encoded, bytes):
        raise TypeError(f"{name} must be text, got {text!r}")
    if b"\0" in encoded:
        raise ValueError(f"{name} must hold no null character, got {text!r}")
    return encoded
