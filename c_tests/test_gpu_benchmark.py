"""The GPU benchmark still runs, shrunk to a moment on PoCL."""

import re
import sys

from device_search import POCL, stand_in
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


def test_it_says_that_there_is_no_gpu(tmp_path):
    assert "is a GPU" in benchmark(tmp_path / "report", "--only", "^device", status=1)
