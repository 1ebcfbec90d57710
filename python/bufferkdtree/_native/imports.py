"""Imports on first use, made safe for `fork`.

A child that is forked while another thread imports a module inherits that module's lock, and hangs
when it imports the module itself. So a fork waits until these imports have ended.
"""

import importlib
import logging  # noqa: F401
import os
import threading
from typing import Any

# Windows has no fork.
register_at_fork = getattr(os, "register_at_fork", lambda **hooks: None)

_importing = threading.RLock()

# The hook registered last runs first. This one must run before logging's, imported above, takes a
# lock that the awaited import may need.
register_at_fork(
    before=_importing.acquire, after_in_parent=_importing.release, after_in_child=_importing.release
)


def import_module(name: str) -> Any:
    with _importing:
        return importlib.import_module(name, "bufferkdtree")
