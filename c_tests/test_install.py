"""What `make install` leaves, as pkg-config and CMake projects meet it."""

import re

import pytest
from harness import HERE, ROOT, SHARED_LIBRARY, exported_symbols, run

CONSUMER = HERE / "consumer"
INSTALL = ROOT / "scripts" / "install.sh"
VERSION = re.findall(r'^version = "(.*)"', (ROOT / "Cargo.toml").read_text(), re.MULTILINE)[0]
MAJOR, MINOR, _ = VERSION.split(".")
SONAME = f"libbufferkdtree.so.{MAJOR}"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Staged under DESTDIR and then moved into place, as a package manager does."""
    folder = tmp_path_factory.mktemp("install")
    prefix, stage = folder / "prefix", folder / "staging area"
    run(INSTALL, PREFIX=prefix, DESTDIR=stage)
    assert not prefix.exists()
    (stage / prefix.relative_to("/")).rename(prefix)
    assert not any(path.is_file() for path in stage.rglob("*"))
    return prefix


def dynamic_section(file):
    return run("readelf", "--dynamic", file).stdout


def expect_working_programs(folder, soname=SONAME, **variables):
    assert f"[{soname}]" in dynamic_section(folder / "shared")
    assert "libbufferkdtree" not in dynamic_section(folder / "static")
    for program in "shared", "static":
        assert run(folder / program, **variables).stdout == f"{VERSION}: 1 0 1\n"
    run(folder / "old_names", **variables)


def test_the_shared_library_is_versioned_and_exports_the_same_symbols(prefix):
    library = (prefix / "lib" / "libbufferkdtree.so").resolve()
    assert library.name == f"libbufferkdtree.so.{VERSION}"
    assert f"soname: [{SONAME}]" in dynamic_section(library)
    assert exported_symbols(library) == exported_symbols(SHARED_LIBRARY)


def test_pkg_config(prefix, tmp_path):
    variables = {"PKG_CONFIG_PATH": prefix / "lib" / "pkgconfig"}
    run("pkg-config", f"--exact-version={VERSION}", "bufferkdtree", **variables)
    run("make", "-f", CONSUMER / "Makefile", cwd=tmp_path, **variables)
    expect_working_programs(tmp_path, LD_LIBRARY_PATH=prefix / "lib")


def test_cmake(prefix, tmp_path):
    configure = "cmake", "-S", CONSUMER, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}"
    run(*configure, f"-DWANTED_VERSION={MAJOR}.{int(MINOR) + 1}", status=1)
    run(*configure, "-DWANTED_VERSION=")
    run(*configure, f"-DWANTED_VERSION={MAJOR}.{MINOR}")
    run(*configure, "-DWANTED_VERSION=0.1")
    run("cmake", "--build", tmp_path)
    expect_working_programs(tmp_path)


def test_cmake_with_a_subdirectory(tmp_path):
    # In the checkout's own build folder Cargo has nothing left to do.
    options = f"-DSUBDIRECTORY={ROOT}", f"-DBUFFERKDTREE_TARGET_DIR={ROOT / 'target'}"
    run("cmake", "-S", CONSUMER, "-B", tmp_path, *options)
    run("cmake", "--build", tmp_path)
    expect_working_programs(tmp_path, soname=SHARED_LIBRARY.name)


def test_installing_again_replaces_the_files(prefix):
    header = prefix / "include" / "bufferkdtree.h"
    header.write_text("stale")
    run(INSTALL, PREFIX=prefix, DESTDIR="")
    for name in "bufferkdtree.h", "bufferkdtree.hpp":
        assert (prefix / "include" / name).read_text() == (ROOT / "include" / name).read_text()


def test_a_relative_prefix_is_refused(tmp_path):
    assert "absolute" in run(INSTALL, PREFIX="here", cwd=tmp_path, status=1).stderr
