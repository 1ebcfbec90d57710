"""Every kernel under Oclgrind, which reports races and stray accesses on stderr.

It also calls itself a GPU, so it shows the automatic choice.
"""

import re

import pytest
from device_search import OCLGRIND, reported, search, search_from_threads
from harness import ROOT

NAMED = OCLGRIND | {"BUFFERKDTREE_DEVICE": "opencl:0:0"}
SMALL = {"OCLGRIND_GLOBAL_MEM_SIZE": 1 << 19, "OCLGRIND_MAX_WGSIZE": 6}
WORK_GROUP = {"BUFFERKDTREE_KERNEL": "work-group"}
# Without vector instructions, so that a job long enough to repay a probe is soon checked.
WATCHED = OCLGRIND | {"LD_DEBUG": "libs", "BUFFERKDTREE_SIMD": "fallback"}
LARGE_JOB = 80_000


def grind(schedule, *sizes, **options):
    result = search(*sizes, BUFFERKDTREE_SCHEDULE=schedule, **NAMED, **options)
    assert result.stderr == ""
    assert "Oclgrind" in reported(result, "engine")
    assert reported(result, "plan").startswith(f"opencl:0:0, {schedule}")
    return result


def test_every_kernel_runs_and_the_self_test_comes_first():
    sources = "".join(path.read_text() for path in ROOT.glob("kernels/*.cl"))
    launched = []
    for schedule, sizes, variables in [
        ("buffered", (1100, 33, 1, 1, 2), SMALL),
        ("scan", (40, 1, 1, 33), SMALL),
        ("direct", (40, 1, 1, 1), WORK_GROUP),
    ]:
        result = grind(schedule, *sizes, OCLGRIND_INST_COUNTS=1, **variables)
        launched += re.findall(r"Instructions executed for kernel '(\w+)'", result.stdout)
    assert launched[0] == "outer_product"
    assert set(launched) == set(re.findall(r"^kernel .*?void (\w+)", sources, re.MULTILINE))


@pytest.mark.parametrize("schedule", ["direct", "buffered", "scan"])
@pytest.mark.parametrize(
    ("precision", "sizes"),
    [("float", (530, 131, 2, 10)), ("double", (70, 5, 33, 40)), ("float", (1, 1, 1, 1))],
    ids=["registers", "global memory", "one point"],
)
def test_a_schedule_is_clean(schedule, precision, sizes):
    grind(schedule, *sizes, precision=precision)


def test_lanes_that_share_a_query_are_clean():
    result = grind("buffered", 1100, 3, 2, 10, 2, **WORK_GROUP)
    assert "work-group kernel" in reported(result, "plan")


@pytest.mark.parametrize("schedule", ["buffered", "scan"])
def test_a_small_device_takes_the_points_in_chunks(schedule):
    result = grind(schedule, 9000, 7, 3, 10, **SMALL)
    assert re.search(r", [3-9] chunks", reported(result, "plan"))


@pytest.mark.parametrize("schedule", ["buffered", "scan"])
def test_threads_take_turns_in_a_driver_that_is_not_thread_safe(schedule):
    variables = NAMED | {"BUFFERKDTREE_SCHEDULE": schedule, "OCLGRIND_MAX_WGSIZE": 6}
    assert search_from_threads(1600, 3, 3, 2, 1, **variables) == [f"opencl:0:0, {schedule}"] * 6


def test_a_device_that_is_too_small_refuses():
    result = search(1100, 5, 300, status=1, **NAMED, **SMALL)
    assert re.fullmatch(r"bufferkdtree: opencl:0:0: .* needs \d+ bytes .*\n", result.stderr)


@pytest.mark.parametrize("memory", [10_000, 1 << 27], ids=["too small", "too slow"])
def test_a_large_job_probes_the_gpu_and_leaves_a_poor_one_alone(memory):
    result = search(100, LARGE_JOB, OCLGRIND_GLOBAL_MEM_SIZE=memory, **WATCHED)
    assert "libOpenCL" in result.stderr
    assert reported(result, "plan").startswith("cpu, ")


@pytest.mark.parametrize("queries", [100, 10_000])
def test_a_smaller_job_does_not_load_opencl(queries):
    assert "libOpenCL" not in search(100, queries, **WATCHED).stderr
