"""Runs each SCENARIO of scenarios/*.c, in a process of its own, wherever it applies."""

import re
import tempfile

import pytest
from harness import HERE, PLATFORMS, VALGRIND, compile_with_support, engine, report, run

SOURCES = sorted(HERE.glob("scenarios/*.c"))
BUILDS = [("float", "shared"), ("double", "static")]
# A device's runtime has threads and allocations of its own, which these would meet first.
CPU_ONLY = {"bkd_limits", "host_threads", "large"}
# These never reach a device, or reach it only as another scenario does.
CPU_ONLY |= {"bkd_analysis", "bkd_arguments", "bkd_files", "bkd_matching", "bkd_radius"}
CPU_ONLY |= {"bkd_dynamic", "bkd_numbers", "bkd_sharding", "float_mode"}
# These measure or limit the process, which valgrind changes, or leave threads behind in a fork.
NOT_UNDER_VALGRIND = {"bkd_limits", "fork", "host_threads", "large", "leaks"}
# Valgrind ignores the floating-point mode.
NOT_UNDER_VALGRIND |= {"float_mode"}


def scenarios(without=()):
    return [
        name
        for source in SOURCES
        if source.stem not in without
        for name in re.findall(r"^SCENARIO\((\w+)\)", source.read_text(), re.MULTILINE)
    ]


def play(scenario, platform, precision, linkage, under=(), **variables):
    program = compile_with_support(*SOURCES, precision=precision, linkage=linkage)
    with tempfile.TemporaryDirectory() as folder:
        result = run(*under, program, scenario, PLATFORMS[platform], cwd=folder, **variables)
    # A scenario prints only the error lines that it expects, so this also proves silence.
    assert result.stderr == result.stdout


@pytest.fixture(scope="module")
def opencl_device():
    assert engine(report((0, 0))) == "opencl", "platform 0, device 0 fell back to the CPU"


@pytest.mark.parametrize(("precision", "linkage"), BUILDS)
@pytest.mark.parametrize("scenario", scenarios())
def test_cpu(scenario, precision, linkage):
    play(scenario, "cpu", precision, linkage)


@pytest.mark.usefixtures("opencl_device")
@pytest.mark.parametrize(("precision", "linkage"), BUILDS)
@pytest.mark.parametrize("scenario", scenarios(without=CPU_ONLY))
def test_opencl(scenario, precision, linkage):
    play(scenario, "opencl", precision, linkage)


@pytest.mark.parametrize("scenario", scenarios(without=NOT_UNDER_VALGRIND))
def test_valgrind(scenario):
    # Valgrind 3.19 gets AVX's ordered comparisons wrong for NaN.
    variables = {"BUFFERKDTREE_SIMD": "fallback"} if "non_finite" in scenario else {}
    play(scenario, "cpu", "float", "shared", under=VALGRIND, **variables)
