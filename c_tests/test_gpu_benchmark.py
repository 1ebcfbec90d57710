"""The GPU benchmark still runs, shrunk to a moment on PoCL."""

import re
import sys

from device_search import POCL, stand_in, stand_in_library
from harness import run


def benchmark(report, *options, status=0, **variables):
    command = sys.executable, "benches/gpu.py", "--report", report, *options
    run(*command, status=status, **POCL, **variables)
    return report.read_text()


def test_a_step_that_crashes_does_not_stop_the_others(tmp_path):
    options = "--device", "opencl:0:0", "--jobs", "uniform3", "--size", 0.002, "--repeats", 1
    only = "--only", "^device|CPU|direct|work-item.*chunks|scan schedule"
    crash = stand_in(CRASH="traverse_shared")
    report = benchmark(tmp_path / "report", *options, *only, status=1, **crash)
    assert "self-test of opencl:0:0: passed" in report
    assert "bufferkdtree: query" not in report
    assert re.findall(r"later call .*: opencl:0:0, (\w+).*\n.*\n  same bits", report) == [
        "direct",
        "buffered",
        "scan",
    ]
    assert re.search(r"sub-group kernel, direct schedule\n.*\n  left out", report)
    assert report.endswith("failed: uniform3: work-group kernel, direct schedule\n")


def steps(report):
    return re.findall(r"^(?!\d+ steps)\S.*", report, re.MULTILINE)


def test_without_a_gpu_it_says_where_it_looked_and_times_only_the_cpu(tmp_path):
    (tmp_path / "libcuda.so.1").symlink_to(stand_in_library())
    options = "--jobs", "uniform3-k16", "--size", 0.002, "--threads", 4
    report = benchmark(tmp_path / "report", *options, status=1, LD_LIBRARY_PATH=tmp_path)
    assert steps(report) == ["device", "uniform3-k16: CPU engine", "uniform3-k16: CPU threads"]
    for line in ("is a GPU", "pocl.icd names", "libcuda.so.1: found", "libnvidia-opencl.so.1: "):
        assert line in report
    assert re.findall(r"on (\d+): build .* search", report) == ["1", "2", "4"]


def test_a_timing_step_can_be_asked_for_alone(tmp_path):
    jobs = "uniform3-k16", "uniform3-f64", "uniform3-radius"
    options = "--device", "opencl:0:0", "--jobs", *jobs, "--size", 0.002, "--repeats", 1
    report = benchmark(tmp_path / "report", *options, "--only", "auto kernel")
    timed = "CPU engine", "auto kernel, auto schedule"
    assert steps(report) == ["device", *(f"{job}: {step}" for job in jobs for step in timed)]
    assert report.count("same bits") == 3
    assert report.count("with the build") == 2
    assert "float64" in report.split("uniform3-f64")[1]


def test_the_host_is_timed_without_kernels():
    variables = POCL | stand_in()
    printed = run(sys.executable, "benches/gpu_host.py", "--size", 0.002, **variables).stdout
    assert re.findall(r"(\w+) arrays: .*x", printed) == ["new", "reused"]
