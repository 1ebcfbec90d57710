"""Builds the source archive and the wheels into target/wheels, and checks them as PyPI would."""

import json
import platform
import shutil
import subprocess
import sys
from pathlib import Path

from toolchain import LINUX_ARM, LINUX_X86, MACOS, ROOT, WINDOWS, Port, build_library, run

WHEELS = ROOT / "target" / "wheels"
BUILD = sys.executable, "-m", "build", "--quiet", "--outdir", WHEELS


def wheel_of(port: Port) -> Path:
    (wheel,) = WHEELS.glob(f"*-{port.wheel_platform}.whl")
    return wheel


def audit(port: Port) -> None:
    """Fails if the library needs more of the system than its wheel's tag promises."""
    command = sys.executable, "-m", "auditwheel", "show", "--json", str(wheel_of(port))
    earned = json.loads(subprocess.check_output(command))["overall_tag"]
    if earned != port.wheel_platform.replace("2014", "_2_17"):
        raise SystemExit(f"auditwheel allows {wheel_of(port).name} only the tag {earned}")
    print(f"auditwheel confirms {earned}")


def main() -> None:
    on_a_mac = sys.platform == "darwin"
    ports = [MACOS[platform.machine()]] if on_a_mac else [LINUX_X86, LINUX_ARM, WINDOWS]
    libraries = {port: build_library(port) for port in ports}
    shutil.rmtree(WHEELS, ignore_errors=True)
    run(*BUILD, "--sdist")
    (archive,) = WHEELS.iterdir()
    for port, library in libraries.items():
        # From the archive, which therefore cannot lack a file of the package.
        given = {"WHEEL_LIBRARY": library, "WHEEL_PLATFORM": port.wheel_platform}
        run(*BUILD, "--wheel", archive, **{f"BUFFERKDTREE_{k}": v for k, v in given.items()})
        if port in (LINUX_X86, LINUX_ARM):
            audit(port)
    run(sys.executable, "-m", "twine", "check", "--strict", *sorted(WHEELS.iterdir()))


if __name__ == "__main__":
    main()
