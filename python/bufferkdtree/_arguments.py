"""Checks of the scalar arguments that ctypes would wrap round or refuse obscurely."""

import os
import sys
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

from ._abi import library

Device = str | Sequence[str]


def is_whole(value: Any) -> bool:
    return isinstance(value, int | Integral) or (isinstance(value, Real) and value % 1 == 0)


def whole_number(name: str, value: Any, least: int) -> int:
    if not is_whole(value):
        raise TypeError(f"{name} must be an integer, got {value!r}")
    if value < least:
        raise ValueError(f"{name} must be at least {least}, got {value}")
    return min(int(value), sys.maxsize)


def real_number(name: str, value: Any) -> float:
    if isinstance(value, str | bytes | complex) or not hasattr(value, "__float__"):
        raise TypeError(f"{name} must be a real number, got {value!r}")
    return float(value)


def one_of(name: str, value: object, choices: Sequence[str]) -> int:
    """The place of the value among the choices."""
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


def available_threads() -> int:
    return int(library.bkd_available_threads())


def thread_count(workers: int | None) -> int:
    """The threads for `workers`, where 0 stands for all that affinity and quota allow."""
    if workers is None:
        # A list gives the threads of each level of nesting.
        limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        return min(int(limit), available_threads()) if limit.isdecimal() else 0
    if not is_whole(workers) or not (workers == -1 or workers >= 1):
        raise ValueError(f"workers must be None, -1 or a positive integer, got {workers!r}")
    return 0 if workers == -1 else whole_number("workers", workers, 1)
