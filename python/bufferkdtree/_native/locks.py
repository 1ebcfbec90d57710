"""Locks that a fork waits for, so that the child gets no object that is half updated."""

import os
import threading
from weakref import WeakSet

_registry = threading.RLock()
_locks: "WeakSet[threading.RLock]" = WeakSet()
_held: "list[threading.RLock]" = []


def fork_safe_lock() -> "threading.RLock":
    lock = threading.RLock()
    with _registry:
        _locks.add(lock)
    return lock


def _acquire_all() -> None:
    _registry.acquire()
    for lock in list(_locks):
        lock.acquire()
        _held.append(lock)


def _release_all() -> None:
    while _held:
        _held.pop().release()
    _registry.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_acquire_all, after_in_parent=_release_all, after_in_child=_release_all
    )
