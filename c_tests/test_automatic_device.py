"""The automatic choice leaves the process and the machine's GPUs alone where it gains nothing."""

import re
import sys
import textwrap
from pathlib import Path

import pytest
from device_search import AUTOMATIC, POCL, TWO_POCL_DEVICES, stand_in
from harness import run

# On one thread and without vector instructions, `search` is a large job.
PRELUDE = """
import os, signal, sys, threading
import numpy as np
points = np.random.default_rng(0).random((30_000, 8), np.float32)
def search(tree, k=10):
    assert (tree.query(points[:10_000], k, workers=1)[1][:, 0] == range(10_000)).all()
def has_driver():
    return "libOpenCL" in open("/proc/self/maps").read()
"""
UNNAMED = dict.fromkeys(["OCL_ICD_VENDORS", "OCL_ICD_FILENAMES", "OPENCL_VENDOR_PATH"], "")
GPU_FILES = "dri", "nvidia*", "kfd", "dxg", "mali*", "kgsl*", "accel"
HAS_GPU = Path("/proc/driver/nvidia").exists() or any(
    any(Path("/dev").glob(name)) for name in GPU_FILES
)


def python(script, *arguments, **variables):
    source = PRELUDE + textwrap.dedent(script)
    return run(sys.executable, "-c", source, *arguments, **AUTOMATIC | variables)


@pytest.mark.skipif(HAS_GPU, reason="this system shows a GPU")
def test_no_driver_is_loaded_without_a_gpu_or_a_variable():
    script = """
        import bufferkdtree
        search(bufferkdtree.KDTree(points))
        bufferkdtree.outer_product([1], [2])
        print(has_driver())
        os.environ["OCL_ICD_VENDORS"] = "pocl.icd"
        search(bufferkdtree.KDTree(points))
        print(has_driver())
    """
    assert python(script, **UNNAMED).stdout.split() == ["False", "True"]


@pytest.mark.parametrize("parent", ["", "import bufferkdtree"], ids=["imported later", "imported"])
def test_a_forked_child_loads_no_driver(parent):
    script = f"""
        {parent}
        if os.fork():
            sys.exit(os.wait()[1] != 0)
        import bufferkdtree
        search(bufferkdtree.KDTree(points))
        bufferkdtree.outer_product([1], [2])
        print(has_driver())
        bufferkdtree.outer_product([1], [2], "gpu")
        print(has_driver())
    """
    assert python(script, **stand_in(GPU=2)).stdout.split() == ["False", "True"]


@pytest.mark.parametrize("device", ["auto", "opencl:0:0"])
@pytest.mark.parametrize("driver", ["PoCL", "stand-in"])
def test_a_driver_replaces_no_signal_handler(device, driver):
    script = """
        import bufferkdtree
        def caught():
            mask = open("/proc/self/status").read().split("SigCgt:")[1].split()[0]
            return int(mask, 16) & 0x7FFF_FFFF  # the C library's own signals follow
        for number in (signal.SIGUSR1, signal.SIGUSR2):
            signal.signal(number, lambda number, _: print(signal.Signals(number).name))
        before = caught()
        search(bufferkdtree.KDTree(points, device=sys.argv[1]))
        assert has_driver() and caught() == before
        signal.raise_signal(signal.SIGUSR1)
        signal.raise_signal(signal.SIGUSR2)
    """
    variables = POCL if driver == "PoCL" else stand_in(GPU=8, SIGNALS=1)
    assert python(script, device, **variables).stdout.split() == ["SIGUSR1", "SIGUSR2"]


def test_a_handler_that_is_set_during_a_compilation_stays():
    script = """
        import bufferkdtree
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        reader, writer = os.pipe()
        os.environ["STAND_IN_PAUSE"] = str(reader)
        thread = threading.Thread(target=bufferkdtree.outer_product, args=([1], [2], "opencl:0:0"))
        thread.start()
        signal.sigwait([signal.SIGUSR1])
        signal.signal(signal.SIGTERM, lambda *_: print("handled"))
        os.write(writer, b".")
        thread.join()
        signal.raise_signal(signal.SIGTERM)
    """
    # NumPy starts no thread, which would not block the signal.
    assert python(script, OPENBLAS_NUM_THREADS=1, **stand_in()).stdout == "handled\n"


def test_one_gpu_of_two_is_started_and_probed_once():
    script = """
        import bufferkdtree
        tree = bufferkdtree.KDTree(points)
        search(tree)
        assert tree.stats["bytes_to_device"] > 0
        print("later", file=sys.stderr)
        for k in (9, 11):
            search(bufferkdtree.KDTree(points), k)
    """
    trace = python(script, **TWO_POCL_DEVICES | stand_in(GPU=8, TRACE=1)).stderr
    first, later = trace.split("later")
    assert re.findall("start device .|release context", trace) == ["start device 0"]
    assert "launch outer_product" in first
    assert "launch outer_product" not in later
    assert "launch traverse" in later


def test_a_gpu_that_loses_its_probe_is_released_and_its_twin_never_started():
    script = """
        import bufferkdtree
        for _ in range(2):
            tree = bufferkdtree.KDTree(points)
            search(tree)
            assert tree.stats["bytes_to_device"] == 0
    """
    driver = stand_in(GPU=8, TRACE=1, SLOW="outer_product")
    trace = python(script, **TWO_POCL_DEVICES | driver).stderr
    assert re.findall("start device .|release context", trace) == [
        "start device 0",
        "release context",
    ]


@pytest.mark.parametrize("late", [{}, {"LATE": "launch"}], ids=["at once", "at the launch"])
def test_a_full_gpu_is_left_at_its_first_refusal(late):
    script = """
        import bufferkdtree
        search(bufferkdtree.KDTree(points))
        os.environ["STAND_IN_FREE"] = "2400000"  # the points take 1.2 MB, and the queries 1.4 MB
        print("full", file=sys.stderr)
        tree = bufferkdtree.KDTree(points)
        for _ in range(2):
            search(tree)
        print(tree.stats["bytes_to_device"])
    """
    result = python(script, **stand_in(GPU=8, TRACE=1, **late))
    after = result.stderr.split("full")[1]
    assert re.findall("refuse|release context|launch traverse", after) == [
        "refuse",
        "release context",
    ]
    assert int(result.stdout) < 2_000_000
