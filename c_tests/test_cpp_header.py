"""include/bufferkdtree.hpp."""

import re

from harness import HERE, ROOT, compile_program, run

INTERFACE = HERE / "cpp" / "interface.cpp"
FLAGS = "-Wconversion", "-Wshadow", "-O0", "-g0"


def functions(source):
    code = re.sub(r"/\*.*?\*/|//[^\n]*", "", source.read_text(), flags=re.DOTALL)
    return set(re.findall(r"\b(bkd_\w+)\(", code))


def interface():
    return compile_program(*FLAGS, "-fsanitize=address", INTERFACE, language="c++17")


def test_the_interface_works_and_covers_every_bkd_function(tmp_path):
    run(interface(), cwd=tmp_path, OCL_ICD_VENDORS=tmp_path)
    # A driver keeps memory of its own until the process ends.
    run(interface(), "with a device", cwd=tmp_path, ASAN_OPTIONS="detect_leaks=0")
    # The program names no C function, so it links only those that the header has called for it.
    assert not re.search(r"\bbkd_", INTERFACE.read_text())
    linked = set(run("nm", "--undefined-only", "--format=just-symbols", interface()).stdout.split())
    missing = functions(ROOT / "include" / "bufferkdtree.h") - linked
    assert not missing, f"present these in bufferkdtree.hpp, and use them in {INTERFACE.name}"


def test_eigen():
    eigen = run("pkg-config", "--cflags-only-I", "eigen3").stdout.replace("-I", "-isystem").split()
    run(compile_program(*FLAGS, *eigen, HERE / "cpp" / "eigen.cpp", language="c++17"))
