"""How a program is compiled for each port, and how it is run on x86-64 Linux."""

import contextlib
import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import harness
from toolchain import GLIBC, LINUX_ARM, WINDOWS, WORK, conda_forge, release_folder
from wheels import wheel_of

HERE = Path(__file__).resolve().parent
PYTHON = "3.11"
ZIG = sys.executable, "-m", "ziglang"
os.environ["ZIG_GLOBAL_CACHE_DIR"] = os.environ["ZIG_LOCAL_CACHE_DIR"] = str(WORK / "zig")
# Emulation is slow, and Zig builds its own libraries on first use.
harness.SECONDS_UNTIL_HUNG = 1800


class System:
    """`launcher` starts a program of the system, with `variables` set."""

    def run(self, *command, **options):
        return harness.run(*self.launcher, *command, **self.variables | options)

    def python(self, *arguments, **options):
        """Runs the system's own Python, which has the wheel."""
        # Under emulation, compiling each module again would take most of the time.
        options |= {"PYTHONPATH": self.packages, "PYTHONDONTWRITEBYTECODE": ""}
        return self.run(self.interpreter, *arguments, **options)

    @functools.cached_property
    def packages(self):
        folder = WORK / f"packages-{self.port.triple}"
        pip = sys.executable, "-m", "pip", "install", "--target", folder, "--only-binary=:all:"
        pip += "--no-compile", "--python-version", PYTHON, "--platform", self.port.wheel_platform
        wanted, installed = harness.ROOT / "pyproject.toml", folder / "pyproject.toml"
        if not installed.exists() or installed.read_text() != wanted.read_text():
            shutil.rmtree(folder, ignore_errors=True)
            harness.run(*pip, "--group", f"{wanted}:ported-python", wheel_of(self.port))
            shutil.copy(wanted, installed)
        harness.run(*pip, "--upgrade", "--no-deps", wheel_of(self.port))
        return folder


class Linux(System):
    """Runs on the oldest glibc that the wheels allow."""

    def __init__(self, port, conda_platform):
        self.port, processor = port, port.triple.split("-")[0]
        # SciPy and Arrow need a C++ library, and the host's would need a newer glibc.
        wanted = f"python={PYTHON}", f"sysroot_{conda_platform}={GLIBC}", "libstdcxx"
        arguments = f"--platform={conda_platform}", *wanted
        folder = conda_forge(f"python-{conda_platform}", *arguments, CONDA_OVERRIDE_GLIBC=GLIBC)
        self.root = folder / f"{processor}-conda-linux-gnu" / "sysroot"
        self.libraries = self.root / "lib64", folder / "lib", release_folder(port)
        self.launcher = ["qemu-aarch64"] if port == LINUX_ARM else []
        self.variables = {}
        self.target = f"--target={processor}-linux-gnu.{GLIBC}"
        self.interpreter = folder / "bin" / "python-on-old-glibc"
        shutil.copy(folder / "bin" / "python", self.interpreter)
        self.use_old_glibc(self.interpreter)

    def use_old_glibc(self, program):
        harness.run("patchelf", "--set-interpreter", self.root / f"lib64/ld-{GLIBC}.so", program)
        path = ":".join(map(str, self.libraries))
        harness.run("patchelf", "--force-rpath", "--set-rpath", path, program)

    def compile(self, arguments, linkage, program):
        folder = release_folder(self.port)
        libraries = {
            "shared": [f"-L{folder}", "-lbufferkdtree"],
            "static": [folder / "libbufferkdtree.a", "-lunwind"],
        }
        compiler = *ZIG, "cc", self.target, "-ffp-contract=off"
        harness.run(*compiler, *arguments, *libraries[linkage], "-o", program)
        self.use_old_glibc(program)


class Windows(System):
    port = WINDOWS
    launcher = ("wine",)
    GCC, GXX = (f"x86_64-w64-mingw32-{name}-posix" for name in ("gcc", "g++"))

    def __init__(self):
        arguments = "--platform=win-64", f"python={PYTHON}"
        folder = conda_forge("python-win-64", *arguments, CONDA_OVERRIDE_WIN=10)
        self.interpreter = folder / "python.exe"
        self.variables = {
            "WINEPREFIX": WORK / "wine",
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe=",
            "WINEPATH": f"{release_folder(WINDOWS)};{folder / 'Library' / 'bin'}",
            # Wine stores file names in this encoding.
            "LC_ALL": "C.UTF-8",
        }

    @contextlib.contextmanager
    def booted(self):
        """Keeps Wine's services running, and away from the pipes of the first test."""
        environment = os.environ | {name: str(value) for name, value in self.variables.items()}
        quietly = {"env": environment, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        (WORK / "wine").mkdir(exist_ok=True)
        subprocess.run(["wineserver", "--persistent"], **quietly)
        try:
            subprocess.run(["wine", "wineboot"], check=True, **quietly)
            stand_in = WORK / "wine/drive_c/windows/system32/bcryptprimitives.dll"
            if not stand_in.exists():
                harness.run(
                    self.GCC, "-shared", HERE / "windows/bcryptprimitives.c", "-o", stand_in
                )
            yield self
        finally:
            subprocess.run(["wineserver", "--kill"], **quietly)

    @functools.cached_property
    def regex(self):
        built = WORK / "regex.o"
        harness.run(self.GXX, "-c", HERE / "windows" / "regex.cpp", "-o", built)
        return built

    def compile(self, arguments, linkage, program):
        folder, shims = release_folder(WINDOWS), HERE / "windows"
        system_libraries = "-ldbghelp", "-lntdll", "-luserenv", "-lws2_32"
        libraries = {
            "shared": [folder / "libbufferkdtree.dll.a"],
            "static": [folder / "libbufferkdtree.a", *system_libraries],
        }
        # MinGW's own fma rounds twice, so the oracle needs the instruction.
        compiler = self.GCC, "-mfma", f"-I{shims}", "-include", shims / "posix.h", self.regex
        harness.run(
            *compiler, *arguments, *libraries[linkage], "-static", "-lstdc++", "-o", program
        )
