"""Which engine the ids and the environment select, on machines with and without OpenCL."""

import platform
import re

import pytest
from device_search import POCL, TWO_POCL_DEVICES, reported, search, search_from_threads
from harness import HERE, PLATFORMS, PRECISIONS, compile_program, engine, engine_line, report, run

NO_PLATFORMS, NO_SUCH_PLATFORM, NO_DEVICES, NO_SUCH_DEVICE = -1, -2, -3, -4
DEVICE_ERROR = 4


@pytest.fixture
def machine(request, tmp_path):
    """The variables that imitate the named machine."""
    (tmp_path / "libOpenCL.so.1").touch()  # found before the real one, and unloadable
    return {
        "no loader": {"LD_LIBRARY_PATH": tmp_path},
        "no platform": {"OCL_ICD_VENDORS": tmp_path},
        "no device": POCL | {"POCL_DEVICES": "none"},
        "one device": POCL,
        "two devices": TWO_POCL_DEVICES,
    }[request.param]


def expect_engine(expected, ids, **variables):
    result = report(ids, **variables)
    assert result.stdout.startswith("check: 0\n")
    assert result.stderr == ""
    assert engine(result) == expected


def expect_refusal(code, cause, ids, **variables):
    """The check gives the code silently, and the build writes one line that names the cause."""
    result = report(ids, verbosity=(0, 0), status=1, **variables)
    assert result.stdout == f"check: {code}\n"
    assert re.fullmatch(f"bufferkdtree: .*({cause}).*\n", result.stderr, re.IGNORECASE)


@pytest.mark.parametrize("machine", ["no loader", "no platform", "no device"], indirect=True)
@pytest.mark.parametrize("ids", [(-2, 0), (-1, 0), (0, 0)], ids=str)
def test_default_ids_use_the_cpu_where_there_is_no_device(machine, ids):
    expect_engine("cpu", ids, **machine)


@pytest.mark.parametrize(
    ("machine", "ids", "expected"),
    [
        ("one device", (-2, 0), "cpu"),
        ("one device", (-1, 0), "cpu"),
        ("one device", (0, 0), "opencl"),
        ("two devices", (0, 1), "opencl"),
    ],
    indirect=["machine"],
)
def test_ids_select_the_engine(machine, ids, expected):
    expect_engine(expected, ids, **machine)


@pytest.mark.parametrize(
    ("machine", "ids", "code", "cause"),
    [
        ("no loader", (0, 1), NO_PLATFORMS, "loader"),
        ("no platform", (1, 0), NO_PLATFORMS, "platform"),
        ("no device", (0, 1), NO_DEVICES, "device"),
        ("one device", (99, 0), NO_SUCH_PLATFORM, "platform.*99"),
        ("one device", (-7, 0), NO_SUCH_PLATFORM, "platform.*-7"),
        ("one device", (0, 1), NO_SUCH_DEVICE, "device.*1"),
        ("one device", (0, 99), NO_SUCH_DEVICE, "device.*99"),
        ("one device", (0, -7), NO_SUCH_DEVICE, "device.*-7"),
    ],
    indirect=["machine"],
)
def test_ids_without_a_device_are_refused(machine, ids, code, cause):
    expect_refusal(code, cause, ids, **machine)


@pytest.mark.parametrize(
    ("machine", "device", "expected"),
    [
        ("one device", "cpu", "cpu"),
        ("one device", "auto", "cpu"),
        ("no loader", "auto", "cpu"),
        ("one device", "opencl:0:0", "opencl"),
        ("two devices", "opencl:0:0,opencl:0:1", "opencl"),
    ],
    indirect=["machine"],
)
def test_the_device_variable_overrides_the_ids(machine, device, expected):
    expect_engine(expected, (99, 99), BUFFERKDTREE_DEVICE=device, **machine)


@pytest.mark.parametrize(
    ("machine", "device", "code", "cause"),
    [
        ("no loader", "opencl:0:0", NO_PLATFORMS, "loader"),
        ("no platform", "opencl:0:0", NO_PLATFORMS, "platform"),
        ("one device", "opencl:0:99", NO_SUCH_DEVICE, "device.*99"),
        ("one device", "opencl:0:0,opencl:99:0", NO_SUCH_PLATFORM, "platform.*99"),
        ("one device", "gpu", NO_SUCH_DEVICE, "gpu"),
    ],
    indirect=["machine"],
)
def test_a_named_device_never_falls_back(machine, device, code, cause):
    expect_refusal(code, cause, (-2, 0), BUFFERKDTREE_DEVICE=device, **machine)


@pytest.mark.parametrize("device", ["opencl", "opencl:0", "opencl:a:b", "opencl:0:0:0", ","])
def test_a_malformed_device_fails_the_check_and_the_build(device):
    result = report((-2, 0), status=1, BUFFERKDTREE_DEVICE=device)
    assert re.fullmatch(r"check: -[1-4]\n", result.stdout)
    assert "BUFFERKDTREE_DEVICE" in result.stderr


@pytest.mark.parametrize("name", PLATFORMS)
@pytest.mark.parametrize("schedule", ["direct", "buffered", "scan"])
def test_the_schedule_variable_forces_the_plan(name, schedule):
    result = report((PLATFORMS[name], 0), verbosity=(1, 1), BUFFERKDTREE_SCHEDULE=schedule)
    assert engine(result) == name
    assert re.search(f"plan: .*{schedule}", result.stdout)


def test_the_direct_schedule_refuses_several_chunks():
    expect_refusal(0, "chunk", (0, 0), chunks=3, BUFFERKDTREE_SCHEDULE="direct")


def test_several_chunks_mean_the_buffered_schedule():
    plan = reported(report((0, 0), chunks=4, verbosity=(0, 1)), "plan")
    assert plan.startswith("opencl:0:0, buffered, top depth 3, 4 chunks")


@pytest.mark.parametrize(("schedule", "chunks"), [("direct", 1), ("buffered", 3), ("scan", 2)])
def test_two_devices_share_a_batch(schedule, chunks):
    both = "opencl:0:0,opencl:0:1"
    variables = {"BUFFERKDTREE_DEVICE": both, "BUFFERKDTREE_SCHEDULE": schedule}
    result = search(3000, 1001, chunks=chunks, **variables, **TWO_POCL_DEVICES)
    assert reported(result, "plan").startswith(f"{both}, {schedule}")
    assert reported(result, "workers") == "2"
    # Each got its own copy of the points.
    assert int(reported(result, "bytes_to_device")) > 2 * 3000 * 8 * 4


def device_list(**options):
    return run(compile_program(HERE / "clients" / "device_list.c"), **options).stdout


def test_the_device_list_has_a_line_for_each():
    line = r"opencl:0:{}\tcpu\t[1-9]\d+\t1\tPortable Computing Language\t[^\t\n]+\n"
    assert re.fullmatch(line.format(0) + line.format(1), device_list(**TWO_POCL_DEVICES))


@pytest.mark.parametrize(
    ("machine", "advice"),
    [
        ("no loader", "loader.*ocl-icd-libopencl1"),
        ("no platform", "no platform.*pocl-opencl-icd"),
        ("no device", "show none.*driver"),
    ],
    indirect=["machine"],
)
def test_an_empty_device_list_says_what_to_install(machine, advice):
    assert re.search(advice, device_list(status=DEVICE_ERROR, **machine))


def test_the_simd_variable_caps_the_instruction_set():
    assert "fallback" in engine_line(report((-2, 0), BUFFERKDTREE_SIMD="fallback"))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the library is not built for x86-64")
@pytest.mark.parametrize("precision", PRECISIONS)
def test_a_processor_without_avx2_or_fma_gives_the_same_bits(precision):
    result = report((-2, 0), under=("qemu-x86_64", "-cpu", "Nehalem"), precision=precision)
    assert "avx" not in engine_line(result).lower()


def test_threads_launch_ever_larger_batches_on_one_pocl_device():
    variables = POCL | {"BUFFERKDTREE_DEVICE": "opencl:0:0", "BUFFERKDTREE_SCHEDULE": "direct"}
    assert search_from_threads(1, 1, 8, 60, 128, **variables) == ["opencl:0:0, direct"] * 8 * 60
