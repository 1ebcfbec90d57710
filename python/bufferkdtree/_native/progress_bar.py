"""The tqdm bar of `progress=True`."""

import threading
from functools import cache
from typing import Any

from .imports import import_module, register_at_fork

# A thread of the parent may have held tqdm's lock at the fork, so a child's bars use this one.
_child_lock: "threading.RLock | None" = None


def _replace_lock() -> None:
    global _child_lock
    _child_lock = threading.RLock()


register_at_fork(after_in_child=_replace_lock)


@cache
def _bar_class() -> Any:
    # A subclass, so that the lock of the caller's own bars stays. It needs no monitor thread.
    return type("ProgressBar", (import_module("tqdm.auto").tqdm,), {"monitor_interval": 0})


def progress_bar(total: int) -> Any:
    if _child_lock is not None:
        _bar_class().set_lock(_child_lock)
    return _bar_class()(total=total, unit=" queries", unit_scale=True)
