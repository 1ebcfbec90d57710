"""Runs the clients that search on a device, and reads their reports."""

import functools
import re
import tempfile
from pathlib import Path

from harness import HERE, compile_with_support, programs, run

# Whatever else is installed, the loader then shows one platform, and no GPU.
POCL = {"OCL_ICD_VENDORS": "pocl.icd", "POCL_DEVICES": "pthread"}
TWO_POCL_DEVICES = POCL | {"POCL_DEVICES": "pthread pthread"}
# Without vector instructions, so that a job long enough to repay a probe is soon checked.
AUTOMATIC = POCL | {"BUFFERKDTREE_SIMD": "fallback"}
# The oclgrind command would be bypassed, because the library opens the loader itself.
OCLGRIND = {
    "OCL_ICD_VENDORS": "/usr/lib/oclgrind/liboclgrind-rt-icd.so",
    "OCLGRIND_DATA_RACES": 1,
    "OCLGRIND_UNIFORM_WRITES": 1,
    "OCLGRIND_CHECK_API": 1,
}


@functools.cache
def stand_in_library():
    library = Path(tempfile.mkdtemp(dir=programs.name), "libstand_in.so")
    options = "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"
    loader = "-Wl,--no-as-needed", "-l:libOpenCL.so.1", "-ldl"
    run("cc", *options, HERE / "drivers" / "stand_in.c", *loader, "-o", library)
    return library


def stand_in(**faults):
    """The variables that put drivers/stand_in.c in the loader's place, with these faults."""
    variables = {f"STAND_IN_{name}": value for name, value in faults.items()}
    return variables | {"OPENCL_DYLIB_PATH": stand_in_library()}


def search(points, queries, columns=7, k=10, chunks=1, precision="float", **options):
    program = compile_with_support(HERE / "clients" / "device_search.c", precision=precision)
    return run(program, points, queries, columns, k, chunks, **options)


def search_from_threads(points, chunks, threads, rounds, step, **options):
    """Runs clients/shared_device.c, and gives the plan of each query."""
    program = compile_with_support(HERE / "clients" / "shared_device.c")
    result = run(program, points, chunks, threads, rounds, step, **options)
    assert result.stderr == ""
    return re.findall(r"plan: (opencl:0:0, \w+)", result.stdout)


def reported(result, name):
    """The rest of the line that starts with this name."""
    (rest,) = re.findall(rf"^bufferkdtree: {name}:? +(.*)$", result.stdout, re.MULTILINE)
    return rest
