"""Checks scalar arguments, which ctypes would truncate or refuse with an obscure message."""

import sys
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

Device = str | Sequence[str]


def is_whole(value: Any) -> bool:
    return isinstance(value, int | Integral) or (isinstance(value, Real) and value % 1 == 0)


def whole_number(name: str, value: Any, minimum: int) -> int:
    if not is_whole(value):
        raise TypeError(f"{name} must be an integer, got {value!r}")
    if value < minimum:
        raise ValueError(f"{name} must be at least {minimum}, got {value}")
    return min(int(value), sys.maxsize)


def real_number(name: str, value: Any) -> float:
    if isinstance(value, str | bytes | complex) or not hasattr(value, "__float__"):
        raise TypeError(f"{name} must be a real number, got {value!r}")
    return float(value)


def one_of(name: str, value: object, choices: Sequence[str]) -> int:
    """The position of the value in `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")
    return choices.index(value)


def device_text(device: Device) -> str | None:
    """The device as the library spells it. None leaves it to the environment or the planner."""
    names = device if isinstance(device, list | tuple) else [device]
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f'device must be a name such as "cpu", or a list of them, got {device!r}')
    text = ",".join(map(str, names))
    return None if text.strip().lower() == "auto" else text
