"""Drivers that are hard to find, or that misbehave: PoCL behind drivers/stand_in.c."""

import re
import shutil
import sys
import textwrap
from pathlib import Path

import pytest
from device_search import AUTOMATIC, POCL, TWO_POCL_DEVICES, reported, search, stand_in
from harness import HERE, compile_with_support, run

NAMED = POCL | {"BUFFERKDTREE_DEVICE": "opencl:0:0", "BUFFERKDTREE_SCHEDULE": "direct"}
NVIDIA = "libnvidia-opencl.so.1"
OUT_OF_RESOURCES = -5


def plan(points=600, queries=50, **variables):
    """The plan of an exact search. All use one program, which PoCL has cached."""
    return reported(search(points, queries, 3, **variables), "plan")


def python(script, **variables):
    """Runs a script in which `ask` checks the answers of a tree of `points`."""
    prelude = """
        import sys, numpy as np
        from bufferkdtree import CostSettings, DeviceError, KDTree
        points = np.random.default_rng(0).random((5000, 3), np.float32)
        def ask(tree):
            expected = KDTree(points, device="cpu").query(points, 10)
            np.testing.assert_equal(tree.query(points, 10), expected)
    """
    source = textwrap.dedent(prelude) + textwrap.dedent(script)
    return run(sys.executable, "-c", source, **variables)


@pytest.fixture
def container(tmp_path):
    """PoCL's library under NVIDIA's name, and no .icd file."""
    pocl = next(Path("/usr/lib").glob("*/libpocl.so.2"))
    # PoCL looks for its other files relative to the name that it was opened by.
    folder = tmp_path / "lib" / "arch"
    folder.mkdir(parents=True)
    (folder / NVIDIA).symlink_to(pocl)
    (folder / "pocl").symlink_to(pocl.with_name("pocl"))
    (tmp_path / "share").symlink_to("/usr/share")
    (tmp_path / "vendors").mkdir()
    unset = {"OCL_ICD_VENDORS": "", "OCL_ICD_FILENAMES": "", "POCL_DEVICES": "pthread"}
    return {"LD_LIBRARY_PATH": folder} | unset


def test_nvidias_driver_is_found_without_an_icd_file(container, tmp_path):
    variables = NAMED | container | stand_in(VENDORS=tmp_path / "vendors")
    assert plan(**variables).startswith("opencl:0:0")
    chosen = NAMED | container | {"OCL_ICD_VENDORS": tmp_path / "vendors"}
    assert "no platform" in search(9, 9, k=1, status=1, **chosen).stderr


def test_without_a_loader_the_error_and_one_warning_give_the_command(container):
    (container["LD_LIBRARY_PATH"] / "libOpenCL.so.1").touch()
    command = "install -y ocl-icd" if shutil.which("apt-get") else "ocl-icd"
    assert command in search(9, 9, k=1, status=1, BUFFERKDTREE_DEVICE="gpu", **container).stderr
    script = """if True:
        import sys, warnings, numpy as np, bufferkdtree
        warnings.simplefilter("always")
        points = np.random.default_rng(0).random((30_000, 8), np.float32)
        tree = bufferkdtree.KDTree(points)
        tree.query(points[:9], 10)
        print("short", file=sys.stderr)
        for _ in range(2):
            tree.query(points[:10_000], 10, workers=1)
    """
    # A system with NVIDIA's driver shows its GPU. Here a variable must prompt the search instead.
    prompted = container | {"OPENCL_DYLIB_PATH": "libOpenCL.so.1"}
    printed = run(sys.executable, "-c", script, **AUTOMATIC | prompted).stderr
    assert re.fullmatch(f"short\n.*Warning: .*{command}.*NVIDIA.*\n", printed)


@pytest.mark.parametrize(("integrated", "expected"), [(0, "opencl:0:1"), (1, "opencl:0:0")])
def test_a_discrete_gpu_is_preferred(integrated, expected):
    variables = NAMED | TWO_POCL_DEVICES | stand_in(GPU=2, INTEGRATED=integrated)
    assert plan(**variables | {"BUFFERKDTREE_DEVICE": "gpu"}).startswith(f"{expected}, direct")


def test_a_device_that_two_platforms_show_is_used_once():
    named = {"BUFFERKDTREE_DEVICE": "opencl:0:0,opencl:1:0,opencl:1:1"}
    variables = NAMED | TWO_POCL_DEVICES | named | stand_in(TWICE=1)
    assert plan(**variables).startswith("opencl:0:0,opencl:1:1, direct")


def test_an_fma_that_rounds_twice_is_found_and_not_used():
    driver = stand_in(GPU=2, UNFUSED="fma(", TRACE=1) | {"BUFFERKDTREE_KERNEL": "work-item"}
    refusal = search(600, 50, 3, status=1, **NAMED | driver).stderr
    assert re.search("opencl:0:0 failed its self-test: a search gave row .* at key", refusal)
    result = search(100, 120_000, 3, **AUTOMATIC | driver)
    assert "launch traverse " in result.stderr
    assert reported(result, "plan").startswith("cpu")


@pytest.mark.parametrize(("place", "on_cpu"), [("point", 3), ("query", 1)])
def test_a_device_that_flushes_gives_the_same_bits(place, on_cpu):
    program = compile_with_support(HERE / "clients" / "tiny_coordinate.c")
    flushing = reported(run(program, place, **NAMED, **stand_in(FLUSH=1)), "plan")
    assert f"flushes subnormals, so the CPU answered {on_cpu}" in flushing
    assert "CPU" not in reported(run(program, place, **NAMED), "plan")


@pytest.mark.parametrize("times", ["none", 42])
def test_long_launches_get_less_work_whatever_the_event_times(times):
    result = search(600, 5000, 3, **NAMED, **stand_in(TIMES=times, SLOW="traverse", TRACE=1))
    launches = re.findall(r"launch traverse (\d+) (\d+)", result.stderr)
    sizes = [(int(items), int(leaves)) for items, leaves in launches]
    slow = next(at for at, (items, _) in enumerate(sizes) if items > 1000)
    (items, leaves), (later_items, later_leaves) = sizes[slow : slow + 2]
    assert later_items < items / 2
    assert later_items * later_leaves < items * leaves / 2


@pytest.mark.parametrize(
    "late",
    [{}, {"LATE": "launch"}, {"LATE": "event"}, {"LATE": "launch", "CODE": OUT_OF_RESOURCES}],
    ids=["at once", "at the launch", "in its event", "out of resources"],
)
def test_a_refused_allocation_is_tried_again_with_less(late):
    # The points take 510 kB, and the queries 250 kB.
    assert re.search(r"\d+ chunks", plan(30_000, 2000, **NAMED, **stand_in(FREE=300_000, **late)))
    assert "1 chunk" in plan(30_000, 2000, **NAMED, **stand_in(FREE=650_000, **late))
    refusal = search(600, 50, 3, status=1, **NAMED, **stand_in(FREE=1000, **late)).stderr
    assert "out of memory" in refusal


@pytest.mark.parametrize(("slow", "shares"), [("traverse", True), ("traverse_shared", False)])
def test_a_large_batch_keeps_the_faster_kernel(slow, shares):
    found = plan(40, 1100, **NAMED, **stand_in(GPU=1, SLOW=slow))
    assert ("work-group kernel" in found) == shares


def test_a_process_races_the_kernels_once_and_keeps_the_answers():
    script = """
        for _ in range(2):
            ask(KDTree(points))
            print("index done", file=sys.stderr)
    """
    trace = python(script, **NAMED, **stand_in(GPU=1, TRACE=1)).stderr
    first, second, _ = (
        [int(items) for items in re.findall(r"launch find_homes (\d{4,})", part)]
        for part in trace.split("index done")
    )
    # Launches are rounded up to work-groups of 128.
    assert first == [2048, 2048, 3072]
    assert second == [5120]


def test_a_slow_kernel_does_not_lower_the_estimate_of_the_other():
    script = "print(KDTree(points).explain(points, 10).candidates[0].compute)"
    variables = NAMED | stand_in(GPU=1, SLOW="traverse_shared")
    with_both = float(python(script, **variables).stdout)
    slow_alone = float(python(script, BUFFERKDTREE_KERNEL="work-group", **variables).stdout)
    assert 20 * with_both < slow_alone


def test_a_batch_that_cannot_fill_the_gpu_is_priced_as_one_that_does():
    script = """
        settings = CostSettings(device_compute_rate=1e9, compute_rate=1e15)
        for queries in (512, 132 * 1024, 4 * 132 * 1024):
            many = np.broadcast_to(points[0], (queries, 3))
            print(KDTree(points).explain(many, 10, settings).candidates[0].compute)
    """
    variables = NAMED | {"BUFFERKDTREE_SCHEDULE": "scan"} | stand_in(GPU=132)
    few, filling, more = map(float, python(script, **variables).stdout.split())
    assert few == pytest.approx(filling, rel=0.05)
    assert more == pytest.approx(4 * filling, rel=0.05)


def test_a_context_that_a_kernel_kills_is_released_and_not_tried_again():
    script = """
        tree, other = KDTree(points), KDTree(points)
        other.query(points[:9], 10)
        try:
            ask(tree)
        except DeviceError as error:
            print(error)
        print("failed", file=sys.stderr)
        ask(other)
        ask(tree)
    """
    result = python(script, **NAMED, **stand_in(FAULT="traverse", TRACE=1))
    assert re.search("CL_OUT_OF_RESOURCES.*no longer responds", result.stdout)
    assert "memory" not in result.stdout
    steps = re.findall(r"start device|release context|failed|launch find_homes 5120", result.stderr)
    search = "launch find_homes 5120"
    assert steps[:3] == ["start device", search, "failed"]
    # The other index held the context until its next call.
    assert sorted(steps[3:]) == [search, search, "release context", "start device"]


def test_a_dead_context_with_no_other_user_is_released_at_once():
    trace = search(600, 5000, 3, status=1, **NAMED, **stand_in(FAULT="traverse", TRACE=1)).stderr
    assert re.search("release context\n.*no longer responds", trace)


def test_a_driver_that_mishandles_a_null_pointer_fails_the_self_test():
    assert "self-test" in search(600, 50, 3, status=1, **NAMED, **stand_in(NO_NULL=1)).stderr


def test_results_are_written_while_the_next_are_read():
    program = compile_with_support(HERE / "clients" / "watched_search.c")
    assert "\nread zero\nwait written\n" in run(program, **NAMED, **stand_in()).stderr


@pytest.mark.parametrize(("queries", "streams"), [(1000, 1), (270_000, 2)])
def test_a_search_in_chunks_has_several_streams_if_its_results_are_large(queries, streams):
    variables = NAMED | {"BUFFERKDTREE_SCHEDULE": "buffered"} | stand_in(TRACE=1)
    result = search(520, queries, 1, k=1, chunks=2, **variables)
    assert "2 chunks" in reported(result, "plan")
    # The self-test and the probe pin less.
    assert result.stderr.count(f"pin {2 * 8 * queries // streams}\n") == streams


def test_a_kernel_is_created_once_for_all_batches():
    trace = search(30_000, 2000, 3, **NAMED, **stand_in(FREE=650_000, TRACE=1)).stderr
    assert trace.count("launch find_homes") > 3
    assert trace.count("create find_homes") == trace.count("create traverse") == 1


@pytest.mark.parametrize(
    ("kernel", "cause"), [("sub-group", "has none"), ("warp", "BUFFERKDTREE_KERNEL")]
)
def test_a_kernel_that_cannot_be_had_is_refused(kernel, cause):
    assert cause in search(9, 9, k=1, status=1, BUFFERKDTREE_KERNEL=kernel, **NAMED).stderr


@pytest.mark.parametrize(
    ("device", "step"),
    [("auto", "list"), ("auto", "build"), ("gpu", "build"), ("gpu", "outer_product")],
)
def test_a_child_answers_although_a_thread_of_its_parent_is_inside_the_driver(device, step):
    """That thread holds the locks of the platforms, the probes, the self-test or the launches."""
    script = """if True:
        import os, signal, sys, threading
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        import numpy as np, bufferkdtree
        points = np.random.default_rng(0).random((30_000, 8), np.float32)
        tree = bufferkdtree.KDTree(points, device=sys.argv[1])
        threading.Thread(target=tree.query, args=(points, 10), kwargs={"workers": 1}).start()
        signal.sigwait([signal.SIGUSR1])
        if not os.fork():
            signal.alarm(60)
            assert (tree.query(points[:10_000], 10, workers=1)[1][:, 0] == range(10_000)).all()
            assert bufferkdtree.KDTree(points[:9], device=sys.argv[1]).query(points[5])[1] == 5
            os._exit(0)
        os._exit(os.wait()[1] != 0)
    """
    run(sys.executable, "-c", script, device, **AUTOMATIC | stand_in(GPU=2, HANG=step))
