"""The headers, the two libraries and their symbols, as a compiler and a linker meet them."""

import sys
import sysconfig

import pytest
from harness import (
    COMPAT,
    COMPILERS,
    HERE,
    LINKAGES,
    PRECISIONS,
    SHARED_LIBRARY,
    VALGRIND,
    compile_program,
    exported_symbols,
    run,
)


def expect_clean_run(client, *flags, **build):
    result = run(*VALGRIND, compile_program(*flags, HERE / "clients" / client, **build))
    assert result.stdout == result.stderr == ""


@pytest.mark.parametrize("linkage", LINKAGES)
@pytest.mark.parametrize("client", ["generated_header.c", "old_object.c"])
def test_c99(client, linkage):
    # USE_DOUBLE means nothing outside the compat headers.
    expect_clean_run(client, PRECISIONS["double"], linkage=linkage)


@pytest.mark.parametrize("linkage", LINKAGES)
@pytest.mark.parametrize("precision", PRECISIONS)
def test_cplusplus(precision, linkage):
    expect_clean_run("cplusplus.cpp", PRECISIONS[precision], language="c++11", linkage=linkage)


def test_cplusplus_with_the_bkd_interface():
    expect_clean_run("bkd_cplusplus.cpp", language="c++11")


@pytest.mark.parametrize("language", COMPILERS)
@pytest.mark.parametrize("precision", [*PRECISIONS.values(), "-UUSE_DOUBLE"])
@pytest.mark.parametrize("header", ["base.h", "types.h", "include/base.h"])
def test_either_compat_header_is_enough(header, precision, language):
    flags = f'-DOLD_HEADER="{header}"', precision, "-Wundef"
    run(compile_program(*flags, HERE / "clients" / "old_source.c", language=language))


@pytest.mark.parametrize(("precision", "dtype"), [("float", "float32"), ("double", "float64")])
def test_swig_module(precision, dtype, tmp_path):
    wrapper, module = tmp_path / "wrapper.c", tmp_path / "_wrapped.so"
    flags = f"-I{COMPAT}", PRECISIONS[precision]
    run("swig", "-python", "-Werror", *flags, "-o", wrapper, HERE / "swig" / "wrapped.i")
    # SWIG's own code is not pedantic C, so only mismatches with our declarations are errors.
    flags += "-Werror=incompatible-pointer-types", "-Werror=implicit-function-declaration"
    flags += "-shared", "-fPIC", f"-I{sysconfig.get_path('include')}"
    run("cc", *flags, wrapper, *LINKAGES["shared"], "-o", module)
    run(sys.executable, HERE / "swig" / "use_wrapped.py", dtype, PYTHONPATH=tmp_path)


def test_exported_symbols_are_the_committed_list():
    committed = (HERE / "exported_symbols.txt").read_text().split()
    assert exported_symbols(SHARED_LIBRARY) == set(committed)


def test_the_library_does_not_link_the_opencl_loader():
    dynamic_section = run("readelf", "--dynamic", SHARED_LIBRARY).stdout
    assert "libc.so" in dynamic_section
    assert "OpenCL" not in dynamic_section
