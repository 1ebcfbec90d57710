"""The hook that builds the library with Cargo and puts it into the wheel.

`make wheels` brings a library of its own, and names it and its platform in two variables.
"""

import json
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

IN_PACKAGE = "bufferkdtree/libbufferkdtree.so"
SHARED_LIBRARY = "libbufferkdtree.so", "libbufferkdtree.dylib", "bufferkdtree.dll"
CARGO_BUILD = "cargo build --release --locked --lib --message-format=json-render-diagnostics"


def build_library(root: str) -> Path:
    if not shutil.which("cargo"):
        raise SystemExit("cargo was not found: install Rust from https://rustup.rs and try again.")
    build = subprocess.run(CARGO_BUILD.split(), cwd=root, stdout=subprocess.PIPE, check=True)
    messages = map(json.loads, build.stdout.splitlines())
    files = (Path(name) for message in messages for name in message.get("filenames", ()))
    return next(file for file in files if file.name in SHARED_LIBRARY)


def own_platform() -> str:
    name = sysconfig.get_platform()
    if sys.platform == "darwin":
        # Python may be universal, but the library is for one processor.
        name = f"macosx-11.0-{platform.machine()}"
    return name.replace("-", "_").replace(".", "_")


class CargoHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        library = os.environ.get("BUFFERKDTREE_WHEEL_LIBRARY") or build_library(self.root)
        if version == "editable":
            link = Path(self.root, "python", IN_PACKAGE)
            link.unlink(missing_ok=True)
            link.symlink_to(library)
            return
        system = os.environ.get("BUFFERKDTREE_WHEEL_PLATFORM") or own_platform()
        build_data.update(pure_python=False, tag=f"py3-none-{system}")
        build_data["force_include"][str(library)] = IN_PACKAGE
