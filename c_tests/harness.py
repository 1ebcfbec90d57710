"""Compiles and runs the clients of the release build."""

import functools
import os
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
RELEASE = ROOT / "target" / "release"
SHARED_LIBRARY = RELEASE / "libbufferkdtree.so"
COMPAT = ROOT / "include" / "compat"

STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]
COMPILERS = {"c99": ("cc", "-std=c99", "-xc"), "c++11": ("c++", "-std=c++11", "-xc++")}
CPP17 = "c++", "-std=c++17", "-xc++"
PRECISIONS = {"float": "-DUSE_DOUBLE=0", "double": "-DUSE_DOUBLE=1"}
LINKAGES = {
    "shared": [f"-L{RELEASE}", f"-Wl,-rpath,{RELEASE}", "-lbufferkdtree"],
    "static": [RELEASE / "libbufferkdtree.a"],
}
PLATFORMS = {"cpu": -2, "opencl": 0}
VALGRIND = [
    "valgrind",
    "--quiet",
    "--error-exitcode=99",
    "--fair-sched=yes",
    "--leak-check=full",
    "--errors-for-leak-kinds=definite,indirect",
    "--show-leak-kinds=definite,indirect",
]
SECONDS_UNTIL_HUNG = 180

programs = tempfile.TemporaryDirectory(prefix="bufferkdtree-clients-")


def run(*command, status=0, cwd=ROOT, **variables):
    """Runs a command with these variables, and none of the library's own from outside."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("BUFFERKDTREE_")}
    result = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=inherited | {name: str(value) for name, value in variables.items()},
        capture_output=True,
        text=True,
        timeout=SECONDS_UNTIL_HUNG,
    )
    assert result.returncode == status, f"{result.args}\n{result.stdout}\n{result.stderr}"
    return result


@functools.cache
def compile_program(*sources_and_flags, language="c99", linkage="shared"):
    program = Path(tempfile.mkdtemp(dir=programs.name), "client")
    includes = f"-I{ROOT / 'include'}", f"-I{COMPAT}", f"-I{HERE / 'support'}"
    libraries = *LINKAGES[linkage], "-pthread", "-ldl", "-lm"
    options = *STRICT, "-g", "-O1", *includes
    compiler = CPP17 if language == "c++17" else COMPILERS[language]
    run(*compiler, *options, *sources_and_flags, "-xnone", *libraries, "-o", program)
    return program


def compile_with_support(*sources, precision="float", linkage="shared"):
    support = sorted(HERE.glob("support/*.c"))
    flags = "-D_GNU_SOURCE", PRECISIONS[precision]
    return compile_program(*flags, *sources, *support, linkage=linkage)


def exported_symbols(library):
    table = run("nm", "--dynamic", "--defined-only", library).stdout
    return {line.split()[-1] for line in table.splitlines()}


def report(ids, chunks=1, verbosity=(1, 0), under=(), precision="float", **options):
    """Runs clients/report.c on a (platform, device), with a (build, query) verbosity."""
    program = compile_with_support(HERE / "clients" / "report.c", precision=precision)
    return run(*under, program, *ids, chunks, *verbosity, **options)


def engine_line(result):
    (line,) = (line for line in result.stdout.splitlines() if "bufferkdtree: engine: " in line)
    return line


def engine(result):
    """The engine that a verbose build announced: "cpu" or "opencl"."""
    return "opencl" if "opencl" in engine_line(result).lower() else "cpu"
