"""The GPU benchmark still runs, shrunk to a moment on PoCL."""

import re
import sys

from device_search import POCL
from harness import run


def test_it_checks_and_times_every_schedule():
    options = "--device", "opencl:0:0", "--jobs", "uniform3", "--size", 0.005, "--repeats", 1
    printed = run(sys.executable, "benches/gpu.py", *options, **POCL).stdout
    assert "self-test of opencl:0:0: passed" in printed
    assert "bufferkdtree: " not in printed
    rows = re.findall(r"^  (\w.*?)(?: +[\d.]+){4}  same bits", printed, re.MULTILINE)
    assert rows == ["direct", "buffered", "buffered, 8 chunks", "scan"]


def test_it_says_that_there_is_no_gpu():
    assert "GPU" in run(sys.executable, "benches/gpu.py", status=1, **POCL).stderr
