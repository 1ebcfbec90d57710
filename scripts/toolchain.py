"""The systems that have a wheel, and how the library is built for each."""

import functools
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WORK = (ROOT / "target" / "ports").resolve()
GLIBC = "2.17"


@dataclass(frozen=True)
class Port:
    triple: str
    wheel_platform: str
    library: str


LINUX_X86 = Port("x86_64-unknown-linux-gnu", "manylinux2014_x86_64", "libbufferkdtree.so")
LINUX_ARM = Port("aarch64-unknown-linux-gnu", "manylinux2014_aarch64", "libbufferkdtree.so")
WINDOWS = Port("x86_64-pc-windows-gnu", "win_amd64", "bufferkdtree.dll")
# By `platform.machine()`.
MACOS = {
    "arm64": Port("aarch64-apple-darwin", "macosx_11_0_arm64", "libbufferkdtree.dylib"),
    "x86_64": Port("x86_64-apple-darwin", "macosx_11_0_x86_64", "libbufferkdtree.dylib"),
}


def run(*command: object, **variables: object) -> None:
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    words = list(map(str, command))
    if subprocess.run(words, cwd=ROOT, env=environment).returncode:
        raise SystemExit(f"failed: {' '.join(words)}")


def conda_forge(name: str, *arguments: str, **variables: object) -> Path:
    """A folder of conda-forge's packages, installed again when `arguments` change."""
    folder, wanted = WORK / name, " ".join(arguments)
    stamp = folder / "ready"
    if not stamp.exists() or stamp.read_text() != wanted:
        if not shutil.which("micromamba"):
            raise SystemExit(f"micromamba was not found, and is needed to install: {wanted}")
        shutil.rmtree(folder, ignore_errors=True)
        options = "--quiet", "--yes", "--no-pyc", "--override-channels", "--channel=conda-forge"
        run("micromamba", "create", *options, "--prefix", folder, *arguments, **variables)
        stamp.write_text(wanted)
    return folder


@functools.cache
def conda_rust(triple: str) -> Path | None:
    """None if rustup provides the target. Otherwise the oldest Rust that the crate allows."""
    if not (WORK / "rust").exists() and shutil.which("rustup"):
        if not subprocess.run(["rustup", "target", "add", triple], cwd=ROOT).returncode:
            return None
        print(f"rustup could not add {triple}; using conda-forge's Rust", file=sys.stderr)
    (version,) = re.findall(r'^rust-version = "(.*)"', (ROOT / "Cargo.toml").read_text(), re.M)
    libraries = (f"rust-std-{port.triple}" for port in (LINUX_X86, LINUX_ARM, *MACOS.values()))
    packages = (f"{name}={version}.0" for name in ("rust", "rust-src", *libraries))
    # Its dependencies are a C compiler, which the system has.
    return conda_forge("rust", "--no-deps", *packages)


def target_folder(port: Port) -> Path:
    """One for each port, or each would compile the others' build scripts again."""
    return WORK / f"build-{port.triple}"


def release_folder(port: Port) -> Path:
    return target_folder(port) / port.triple / "release"


def build_library(port: Port, *options: str) -> Path:
    """Builds the stripped shared library. `options` go to Cargo."""
    rust = conda_rust(port.triple)
    folders = [Path(sys.executable).parent, *([rust / "bin"] if rust else []), os.environ["PATH"]]
    variables = {
        "PATH": os.pathsep.join(map(str, folders)),
        "CARGO_PROFILE_RELEASE_STRIP": "symbols",
        "CARGO_ZIGBUILD_CACHE_DIR": WORK / "zig",
        "MACOSX_DEPLOYMENT_TARGET": "11.0",
        "ZIG_GLOBAL_CACHE_DIR": WORK / "zig",
    }
    if port == WINDOWS and rust:
        # conda-forge has no standard library for this target, only its source.
        command = ["build", "-Zbuild-std", "--target", port.triple]
        variables["RUSTC_BOOTSTRAP"] = "1"
    elif port == WINDOWS or sys.platform == "darwin":
        command = ["build", "--target", port.triple]
    else:
        # Zig links against an old glibc, and for macOS without its SDK.
        glibc = f".{GLIBC}" if port in (LINUX_X86, LINUX_ARM) else ""
        command = ["zigbuild", "--target", port.triple + glibc]
    options = "--release", "--locked", "--lib", f"--target-dir={target_folder(port)}", *options
    run("cargo", *command, *options, **variables)
    library = release_folder(port) / port.library
    if port == WINDOWS:
        # Cargo's setting leaves the DLL its symbol table.
        run("x86_64-w64-mingw32-strip", library)
    return library
