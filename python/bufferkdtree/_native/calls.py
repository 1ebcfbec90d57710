"""The conventions of the C interface: statuses, texts and option structs."""

from collections.abc import Callable
from ctypes import Structure, sizeof
from typing import TypeVar

from .._calls import DeviceError, RangeError
from . import abi
from .abi import library

Options = TypeVar("Options", bound=Structure)


_EXCEPTIONS: dict[int, type[Exception]] = {
    abi.ERROR_ARGUMENT: ValueError,
    abi.ERROR_RANGE: RangeError,
    abi.ERROR_FORMAT: ValueError,
    abi.ERROR_MEMORY: MemoryError,
    abi.ERROR_DEVICE: DeviceError,
}


def check(status: int) -> None:
    """Raises the failure of the call that this thread has just made, if it failed."""
    if not status:
        return
    message = library.bkd_last_error().decode(errors="replace")
    if status == abi.ERROR_IO:
        raise OSError(library.bkd_last_errno(), message)
    raise _EXCEPTIONS.get(status, RuntimeError)(message)


def defaults(kind: type[Options], fill: Callable[..., int]) -> Options:
    options = kind()
    check(fill(options, sizeof(options)))
    return options


def copy_of(options: Options) -> Options:
    return type(options).from_buffer_copy(options)


def c_text(name: str, text: str | bytes) -> bytes:
    encoded = text.encode() if isinstance(text, str) else text
    if not isinstance(encoded, bytes):
        raise TypeError(f"{name} must be text, got {text!r}")
    if b"\0" in encoded:
        raise ValueError(f"{name} must hold no null character, got {text!r}")
    return encoded
