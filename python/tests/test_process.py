"""The package as a guest in a process: imports, signals, forks, threads and memory."""

import platform
import sys

import joblib
import pytest
import threadpoolctl
from dask.sizeof import sizeof
from support import K, assert_same, cloud, run_script

from bufferkdtree import KDTree, NearestNeighbors
from bufferkdtree._native import long_calls

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc or sets affinity")

ANONYMOUS_MEMORY = """
        def anonymous_mib():
            status = open("/proc/self/status").read()
            return int(status.split("RssAnon:")[1].split()[0]) / 1024
"""


@linux_only
def test_importing_and_a_small_query_load_nothing_heavy():
    script = """
        KDTree(points).query(points[:9], 2)
        print({"scipy", "sklearn", "tqdm", "dask"} & set(sys.modules))
        print("OpenCL" in open("/proc/self/maps").read())
    """
    assert run_script(script).split() == ["set()", "False"]


def interrupt(setup, call):
    """Presses Ctrl-C once the call is on its helper thread, and gives the queries it answered."""
    script = f"""
        import signal, threading, time
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def press():
            while threading.active_count() < 3:
                time.sleep(0.01)
            time.sleep(0.2)
            os.kill(os.getpid(), signal.SIGINT)
        data = np.random.default_rng(1).random((200_000, 33), np.float32)
        tree = {setup}
        before = tree.query(data[:2], {K})
        tree.stats.reset()
        threading.Thread(target=press, daemon=True).start()
        try:
            {call}
        except KeyboardInterrupt:
            assert "bufferkdtree" not in [thread.name for thread in threading.enumerate()]
            print(tree.stats["queries"], tree.stats["distances_computed"] < tree.n**2 / 4)
            np.testing.assert_equal(tree.query(data[:2], {K}), before)
    """
    return run_script(script)


def test_ctrl_c_stops_a_query(device):
    assert interrupt(f"KDTree(data, device={device!r})", f"tree.query(data, {K})") == "0 True"


@pytest.mark.parametrize(
    "call",
    [
        f"tree.query_self({K}, progress=True)",
        "tree.query_radius(data, 1.2)",
        "tree.count_neighbors(tree, [1, 2])",
        "tree.friends_of_friends(1.2)",
        "tree.spanning_tree()",
        "tree.pair_counts([1, 2])",
        "tree.sum_within(data, 1.2, data[:, 0])",
    ],
)
def test_ctrl_c_stops_the_other_long_calls(call):
    assert interrupt('KDTree(data, device="cpu")', call) == "0 True"


def test_ctrl_c_cancels_a_build():
    script = """
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        library = bufferkdtree._native.abi.library
        build = library.bkd_index_build
        def press_and_build(*arguments):
            os.kill(os.getpid(), signal.SIGINT)
            status = build(*arguments)
            print(library.bkd_last_error().decode())
            return status
        library.bkd_index_build = press_and_build
        try:
            KDTree(np.random.default_rng(1).random((10_000_000, 3), np.float32))
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert run_script(script).splitlines() == ["the call was cancelled", "interrupted"]


def test_ctrl_c_reaches_explain():
    script = """
        import signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        library, cancelled = bufferkdtree._native.abi.library, threading.Event()
        explain, cancel = library.bkd_index_explain, library.bkd_progress_cancel
        def press_and_explain(*arguments):
            os.kill(os.getpid(), signal.SIGINT)
            cancelled.wait()
            print(bytes(arguments[4].progress) == cancelled.handle)
            return explain(*arguments)
        def note_and_cancel(handle):
            cancel(handle)
            cancelled.handle = bytes(handle)
            cancelled.set()
        tree = KDTree(points)
        library.bkd_index_explain, library.bkd_progress_cancel = press_and_explain, note_and_cancel
        try:
            tree.explain(points, 3, p=1.5)
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert run_script(script).split() == ["True", "interrupted"]


def test_a_forked_child_answers(device):
    script = f"""
        import multiprocessing
        tree = KDTree(points, device={device!r})
        expected = tree.query(points, {K}, workers=2)
        def ask(_):
            fresh = KDTree(points, device={device!r})
            return tree.query(points, {K}, workers=2), fresh.query(points, {K})
        with multiprocessing.get_context("fork").Pool(2) as pool:
            np.testing.assert_equal(pool.map(ask, range(2)), [(expected, expected)] * 2)
    """
    run_script(script)


def test_joblib_sends_the_tree_to_its_workers():
    tree, batches = KDTree(cloud(100_000)), [cloud(50, seed=seed) for seed in (1, 2, 3)]
    found = joblib.Parallel(2)(joblib.delayed(tree.query)(batch, K) for batch in batches)
    for answer, batch in zip(found, batches, strict=True):
        assert_same(answer, tree.query(batch, K))


@linux_only
@pytest.mark.parametrize(
    ("setup", "workers", "expected"),
    [
        ("os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])", None, "1"),
        ("os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); limit('8')", None, "1"),
        ("limit('1,4')", None, "1"),
        ("limit('1')", 3, "3"),
        ("limit('1')", -1, "all"),
        ("limit('many')", None, "all"),
    ],
)
def test_the_thread_count(setup, workers, expected):
    script = f"""
        def limit(text):
            os.environ["OMP_NUM_THREADS"] = text
        def used(**options):
            tree = KDTree(points, device="cpu")
            tree.query(np.tile(points, (5, 1)), **options)
            return tree.stats["workers"]
        unlimited = used()
        {setup}
        print(used(workers={workers}), unlimited)
    """
    used, unlimited = run_script(script).split()
    assert used == (unlimited if expected == "all" else expected)


@pytest.mark.parametrize(
    "limit",
    [lambda: threadpoolctl.threadpool_limits(1), lambda: joblib.parallel_config(n_jobs=1)],
    ids=["threadpoolctl", "joblib"],
)
def test_other_libraries_limit_the_threads(limit):
    def used(**options):
        tree = KDTree(cloud(20_000), device="cpu")
        tree.query(cloud(100_000), **options)
        return tree.stats["workers"]

    if (unlimited := used()) == 1:
        pytest.skip("there is only one core")
    with limit():
        assert (used(), used(workers=2)) == (1, 2)
    assert used() == unlimited


def test_the_size_of_an_object_includes_its_index():
    points = cloud(50_000)
    tree = KDTree(points)
    for holder in (tree, NearestNeighbors().fit(points)):
        assert points.nbytes < sizeof(holder) == sys.getsizeof(holder) < 2 * points.nbytes
    before = sys.getsizeof(tree)
    assert tree.data.nbytes == sys.getsizeof(tree) - before


def test_a_long_call_needs_no_helper_thread(monkeypatch):
    refused = []

    def refuse(thread):
        refused.append(thread.name)
        raise RuntimeError("can't start new thread")

    tree = KDTree(cloud(99))
    expected = tree.query(cloud(90), K)
    monkeypatch.setattr(long_calls, "SHORT_WORK", 0)
    monkeypatch.setattr("threading.Thread.start", refuse)
    assert_same(tree.query(cloud(90), K), expected)
    assert refused == ["bufferkdtree"]


@linux_only
@pytest.mark.skipif(platform.machine() != "x86_64", reason="emulates an older x86 processor")
def test_a_processor_without_avx2_or_fma_gives_the_same_bits():
    script = f"print([part.tolist() for part in KDTree(points[:2000]).query(points[-50:], {K})])"
    # NumPy crashes at import if the environment names a BLAS kernel that this processor lacks.
    emulated = run_script(script, ("qemu-x86_64", "-cpu", "Nehalem"), OPENBLAS_CORETYPE="Nehalem")
    assert emulated == run_script(script)


@linux_only
def test_memory_levels_off(device):
    script = f"""{ANONYMOUS_MEMORY}
        import gc
        gc.disable()
        for round in range(1000):
            tree = KDTree(points[:4000], device={device!r})
            tree.query(points[:50], {K})
            if {device!r} == "cpu":
                tree.query_radius(points[:50], 0.3)
            if round == 200:
                settled = anonymous_mib()
        print(anonymous_mib() - settled)
    """
    assert float(run_script(script)) < 10


@linux_only
def test_twenty_million_mapped_queries_take_bounded_memory(tmp_path):
    script = f"""{ANONYMOUS_MEMORY}
        import threading, time
        def mapped(name, dtype, *shape):
            array = np.memmap(name, dtype, "w+", shape=(20_000_000, *shape))
            os.unlink(name)
            return array
        queries, out = mapped("x", ">f8", 3), (mapped("d", "f4"), mapped("i", "i4"))
        queries[-1] = points[7]
        tree = KDTree(points[:100], device="cpu")
        samples = [anonymous_mib()]
        def sample():
            while True:
                samples.append(anonymous_mib())
                time.sleep(0.005)
        threading.Thread(target=sample, daemon=True).start()
        tree.query(queries, out=out)
        assert out[1][-1] == 7 and (out[1][:-1] == tree.query([0, 0, 0])[1]).all()
        print(max(samples) - samples[0])
    """
    assert 0 < float(run_script(script, cwd=tmp_path)) <= 256


CORRELATED = """
        rng = np.random.default_rng(0)
        table = rng.random((300_000, 3), "f4") @ rng.random((3, 20), "f4")
        table += 0.3 * rng.random(table.shape, "f4")
        def grown(tree):
            before = anonymous_mib()
            total = tree.query(table[::2], 10, workers=1)[1].sum()
            return total, (anonymous_mib() - before) / (table.nbytes / 2**20)
"""


@linux_only
def test_node_codes_take_memory_unless_they_are_forbidden_or_mapped(tmp_path):
    script = f"""{ANONYMOUS_MEMORY}{CORRELATED}
        import pickle
        lean = pickle.loads(pickle.dumps(KDTree(table, device="cpu", low_memory=True)))
        lean.save("points.bkd")
        trees = [
            lean,
            KDTree.load("points.bkd", device="cpu", low_memory=True),
            KDTree.load("points.bkd", device="cpu", mmap=True),
            KDTree(table, device="cpu"),
        ]
        os.environ["BUFFERKDTREE_LOW_MEMORY"] = "1"
        trees.append(KDTree(table, device="cpu"))
        totals, growths = zip(*map(grown, trees))
        assert 1 < (sys.getsizeof(trees[3]) - sys.getsizeof(lean)) / table.nbytes < 1.5
        assert len(set(totals)) == 1
        print(*growths)
    """
    lean, loaded, mapped, coded, by_variable = map(float, run_script(script, cwd=tmp_path).split())
    assert max(lean, loaded, by_variable) < 0.25 < mapped < 0.75
    assert 1 < coded < 1.75


@linux_only
def test_a_search_goes_on_without_the_memory_for_node_codes():
    script = f"""{ANONYMOUS_MEMORY}{CORRELATED}
        import resource
        expected, _ = grown(KDTree(table, device="cpu", low_memory=True))
        tree, out = KDTree(table, device="cpu"), (None, np.ones((150_000, 10), "i8"))
        queries = table[::2].copy()
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + table.nbytes, used + table.nbytes))
        tree.query(queries, 10, workers=1, out=out)
        print(out[1].sum() == expected)
    """
    assert run_script(script).strip() == "True"


@linux_only
@pytest.mark.parametrize("batch_bytes", [2**30, 2**19])
def test_a_result_too_large_for_memory_states_its_size(batch_bytes):
    script = f"""
        import resource
        bufferkdtree._input.table.BATCH_BYTES = {batch_bytes}
        data = np.random.default_rng(0).random((30_000, 3))
        tree = KDTree(data, dtype="float32")
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**30, used + 2**30))
        try:
            tree.query_radius(data, 2)
        except MemoryError as error:
            print(error)
        assert tree.count_neighbors(tree, 2) == 30_000**2
    """
    assert "900000000 neighbours, which take 10800000000 bytes" in run_script(script)


@pytest.mark.skipif(sys.platform != "linux", reason="it limits the address space")
def test_many_radii_in_little_memory_fail_cleanly_or_succeed():
    script = """
        import resource
        tree, radii = KDTree(points[:300]), np.linspace(0, 2, 300_000)
        limits, outcomes = resource.getrlimit(resource.RLIMIT_AS), set()
        for megabytes in range(4, 120, 4):
            used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (used + megabytes * 10**6, limits[1]))
            try:
                outcomes.add(int(tree.count_neighbors(tree, radii, weights=np.ones(300))[-1]))
            except MemoryError:
                outcomes.add(0)
            resource.setrlimit(resource.RLIMIT_AS, limits)
        print(*sorted(outcomes))
    """
    assert run_script(script) == "0 90000"
