"""What the benchmark runs on."""

import os
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
RELEASE = REPOSITORY / "target" / "release"
DATA = Path(os.environ.get("BUFFERKDTREE_DATA", REPOSITORY / "data"))


def cpuinfo(field: str) -> str:
    """A field of Linux's processor description, or nothing."""
    path = Path("/proc/cpuinfo")
    found = re.search(rf"^{field}\s*: (.*)$", path.read_text() if path.exists() else "", re.M)
    return found[1] if found else ""


def processor() -> str:
    name = cpuinfo("model name") or platform.processor() or platform.machine()
    # Virtual machines often hide the generation from the name.
    family = cpuinfo("cpu family")
    return f"{name} (family {family}, model {cpuinfo('model')})" if family else name


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def environment(name: str, value: str) -> Iterator[None]:
    """Sets a variable for the length of a `with` block."""
    before = os.environ.get(name)
    os.environ[name] = value
    try:
        yield
    finally:
        if before is None:
            del os.environ[name]
        else:
            os.environ[name] = before


def shared_library(folder: Path, name: str) -> Path:
    return folder / f"lib{name}.{'dylib' if platform.system() == 'Darwin' else 'so'}"
