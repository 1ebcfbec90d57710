"""The library links for macOS and installs under its names. Nothing here can run it."""

import os
import shutil
import struct

import pytest
from harness import HERE, ROOT, run
from systems import ZIG
from test_install import MAJOR, VERSION
from toolchain import MACOS, build_library, release_folder

CPU_TYPES = {"arm64": 0x0100000C}
MACH_O, EXECUTABLE, DYLIB = 0xFEEDFACF, 2, 6


def kind(file):
    magic, cpu_type, _, file_type = struct.unpack_from("<4I", file.read_bytes())
    return magic, cpu_type, file_type


@pytest.fixture(scope="module", params=CPU_TYPES)
def processor(request):
    build_library(MACOS[request.param], "--config=profile.release.opt-level=0")
    return request.param


def test_the_library_links(processor):
    library = release_folder(MACOS[processor]) / MACOS[processor].library
    assert kind(library) == (MACH_O, CPU_TYPES[processor], DYLIB)


def test_a_program_links_against_what_is_installed(processor, tmp_path):
    port, source, prefix = MACOS[processor], tmp_path / "source", tmp_path / "prefix"
    shutil.copytree(ROOT / "scripts", source / "scripts")
    for name in "Cargo.toml", "c_tests", "include":
        (source / name).symlink_to(ROOT / name)
    (source / "target").symlink_to(release_folder(port).parent)
    (tmp_path / "uname").write_text("#!/bin/sh\necho Darwin\n")
    (tmp_path / "uname").chmod(0o755)
    compiler = *ZIG, "cc", f"--target={port.triple.split('-')[0]}-macos.11.0"
    on_a_mac = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "CC": " ".join(compiler)}
    run(source / "scripts" / "install.sh", PREFIX=prefix, **on_a_mac)

    library = (prefix / "lib" / "libbufferkdtree.dylib").resolve()
    assert library.name == f"libbufferkdtree.{VERSION}.dylib"
    assert library.name in (prefix / "lib/cmake/bufferkdtree/bufferkdtree-config.cmake").read_text()
    query = "pkg-config", "--cflags", "--libs", "bufferkdtree"
    flags = run(*query, PKG_CONFIG_PATH=prefix / "lib" / "pkgconfig").stdout.split()
    program = tmp_path / "program"
    run(*compiler, HERE / "consumer" / "main.c", *flags, "-o", program)
    assert kind(program) == (MACH_O, CPU_TYPES[processor], EXECUTABLE)
    assert f"@rpath/libbufferkdtree.{MAJOR}.dylib".encode() in program.read_bytes()
