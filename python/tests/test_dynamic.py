"""`DynamicKDTree` answers like a fresh `KDTree`, and no failed update changes it."""

import copy
import pickle
import sys
import threading

import numpy as np
import pytest
from support import ROOT, assert_same, cloud, lattice, run_script

from bufferkdtree import DynamicKDTree, KDTree
from bufferkdtree._native import abi

LINUX = pytest.mark.skipif(sys.platform != "linux", reason="it reads and limits memory")


@pytest.mark.parametrize(
    "options", [{}, {"boxsize": 9}, {"metric": "cosine"}, {"metric": "haversine"}], ids=str
)
def test_a_history_gives_the_answers_of_a_fresh_tree(options):
    random, points = np.random.default_rng(0), (lattice(4000, 2) + 1) / 8
    tree, queries = DynamicKDTree(points[:0], **options), cloud(50, 2)
    for part in np.split(np.arange(4000), [3000, 3001, 3700, 3990]):
        assert_same([tree.add(points[part])], [part])
        tree.remove(random.permutation(tree.ids)[: len(tree) // 7])
        fresh, ids = KDTree(points[tree.ids], **options), np.append(tree.ids, -1)
        mask = random.random(len(tree)) < 0.5
        for x in (queries, queries[:2], queries[0].tolist()):
            for keywords in ({"k": 4, "mask": mask}, {"k": [1, 5000]}, {"k": 1}):
                distances, rows = fresh.query(x, **keywords)
                assert_same(tree.query(x, **keywords), (distances, ids[rows]))
        offsets, rows, distances = fresh.query_radius(queries, 0.1, mask=mask)
        assert_same(tree.query_radius(queries, 0.1, mask=mask), (offsets, ids[rows], distances))
        rows = fresh.query_ball_point(queries[0], 0.2)
        assert tree.query_ball_point(queries[0], 0.2) == ids[rows].tolist()
        assert tree.query_ball_point(queries[0], 0.2, return_length=True) == len(rows)
        assert_same([tree.freeze().data], [fresh.data])


def test_untidy_updates():
    tree = DynamicKDTree(np.empty((0, 2)), dtype="float32")
    assert tree.query([0, 0]) == (np.inf, -1)
    assert [tree.add(x).tolist() for x in ([], [0.1, 0.1], [[1, 2], [3, 4]])] == [[], [0], [1, 2]]
    tree.remove([])
    # The faces are rounded like the points.
    assert tree.remove_box(-np.inf, [0.1, 0.1]).tolist() == [0]
    tree.remove(np.array([2, 2], np.uint8))
    tree.remove(1)
    assert (len(tree), tree.ids.tolist(), tree.freeze().n) == (0, [], 0)


@pytest.mark.parametrize(
    ("update", "error", "cause"),
    [
        (lambda tree: tree.add([[0, 0], [np.nan, 0]]), ValueError, "row 1 holds NaN"),
        (lambda tree: tree.add(np.ma.masked_equal([[0, 0], [1, 0]], 1)), ValueError, "row 1"),
        (lambda tree: tree.add([[0.1, 0], [np.nan, 0]]), ValueError, "row 1 holds NaN"),
        (lambda tree: tree.add([[0, 0, 0]]), ValueError, "expected 2, received 3"),
        (lambda tree: tree.add([0, 0, 0]), ValueError, "shape"),
        (lambda tree: tree.remove([1, 0]), ValueError, "0, which was removed"),
        (lambda tree: tree.remove([1, 9]), ValueError, "9, which no point has had"),
        (lambda tree: tree.remove([2**63]), ValueError, str(2**63)),
        (lambda tree: tree.remove([True, False]), TypeError, "integers"),
        (lambda tree: tree.remove([1.5]), TypeError, "integers"),
        (lambda tree: tree.remove_box(0, [0.5, 2**53 + 1]), ValueError, "high: .* integer"),
        (lambda tree: tree.remove_box([0, 0, 0], 1), ValueError, "low: expected 1 or 2"),
        (lambda tree: tree.remove_box(0, [1, np.nan]), ValueError, "column 1"),
    ],
)
def test_a_refused_update_changes_nothing(update, error, cause):
    tree = DynamicKDTree(cloud(9, 2))
    tree.remove(0)
    before = pickle.dumps(tree)
    with pytest.raises(error, match=cause):
        update(tree)
    assert pickle.dumps(tree) == before


def test_a_point_that_float32_cannot_hold_widens_the_tree():
    patch = cloud(10_000, 2, dtype=float) * 10 + [5e5, 5e6]
    tree = DynamicKDTree(np.float32([[0, 0], [1, 1]]), boxsize=1e7 + 0.1)
    tree.remove(0)
    tree.add([[2.0, 2.5]])
    assert tree.dtype == np.float32
    ids = tree.add(patch)
    assert (tree.dtype, ids[0], tree.ids[:2].tolist()) == (np.float64, 3, [1, 2])
    assert_same(tree.query(patch), (np.zeros(len(patch)), ids))
    assert tree.freeze().boxsize.tolist() == [1e7 + 0.1] * 2


def test_a_named_type_stays():
    tree = pickle.loads(pickle.dumps(DynamicKDTree(np.empty((0, 1)), dtype="float32")))
    tree.add([0.1])
    assert (tree.dtype, tree.query([0.1]), tree.freeze().query([0.1])) == ("f4", (0, 0), (0, 0))
    with pytest.raises(ValueError, match=r'row 0 is too large.*dtype="float64"'):
        tree.add([1e300])


def test_a_box_is_not_rounded():
    tree = DynamicKDTree(np.float32([[1], [2], [3]]))
    assert tree.remove_box(1 + 1e-9, 3 - 1e-9).tolist() == [1]
    assert tree.remove_box(1 + 1e-9, 1 + 2e-9).tolist() == []
    assert tree.remove_box(1e300, np.inf).tolist() == []
    assert tree.remove_box(-1e300, 1).tolist() == [0]


def test_copies_are_whole_and_independent(tmp_path):
    tree = DynamicKDTree([[1], [np.nan], [3], [9]], boxsize=10, invalid="skip")
    tree.remove(3)
    tree.save(tmp_path / "map.bkd")
    loaded = map(
        DynamicKDTree.load, (tmp_path / "map.bkd", ROOT / "tests/saved/version2-dynamic.bkd")
    )
    for other in (*loaded, pickle.loads(pickle.dumps(tree)), copy.copy(tree), copy.deepcopy(tree)):
        assert other.add([[np.nan], [9.5]]).tolist() == [-1, 5]
        assert_same(other.query([0], 3), (np.array([0.5, 1, 3]), np.array([5, 0, 2])))
    assert tree.ids.tolist() == [0, 2]
    with pytest.raises(ValueError, match="another kind of index"):
        KDTree.load(tmp_path / "map.bkd")


def test_an_interrupt_just_after_an_update_leaves_the_size_right(monkeypatch):
    tree, add = DynamicKDTree(np.empty((0, 1))), abi.library.bkd_dynamic_add

    def add_and_press(*arguments):
        add(*arguments)
        monkeypatch.setattr(type(tree._index), "read_info", press)
        press()

    def press(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(abi.library, "bkd_dynamic_add", add_and_press)
    with pytest.raises(KeyboardInterrupt):
        tree.add([[0], [1], [2], [3]])
    monkeypatch.undo()
    assert len(tree) == len(pickle.loads(pickle.dumps(tree))) == 4
    assert tree.query([0], [3])[1] == 2


def test_other_threads_see_whole_updates():
    tree, counts, stop = DynamicKDTree(cloud(700)), set(), threading.Event()

    def watch():
        while not stop.is_set() or not counts:
            counts.update(tree.query_ball_point(cloud(40), 9, return_length=True).tolist())

    watcher = threading.Thread(target=watch)
    watcher.start()
    for _ in range(100):
        tree.remove(tree.add(cloud(700)) - 700)
    stop.set()
    watcher.join()
    assert counts <= {700, 1400}


@LINUX
def test_ctrl_c_lack_of_memory_and_a_fork_leave_it_whole():
    script = """
        import resource, signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        tree, many = bufferkdtree.DynamicKDTree(points), np.ones((20_000_000, 3), points.dtype)
        before, library = tree.query(points, 2), bufferkdtree._native.abi.library
        add = library.bkd_dynamic_add
        def press_and_add(*arguments):
            os.kill(os.getpid(), signal.SIGINT)
            return add(*arguments)
        library.bkd_dynamic_add = press_and_add
        try:
            tree.add(many)
        except KeyboardInterrupt:
            print("interrupted")
        library.bkd_dynamic_add = add

        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        limits = resource.getrlimit(resource.RLIMIT_AS)
        resource.setrlimit(resource.RLIMIT_AS, (used + 2 * many.nbytes, limits[1]))
        try:
            tree.add(many)
        except MemoryError:
            print("refused")
        resource.setrlimit(resource.RLIMIT_AS, limits)
        print(np.array_equal(tree.query(points, 2), before), tree.add(many[0])[0] == len(points))

        threading.Thread(target=tree.add, args=(many[:2_000_000],)).start()
        if not (child := os.fork()):
            signal.alarm(60)
            os._exit(len(tree) - len(points) not in (1, 2_000_001))
        print(os.waitpid(child, 0)[1])
    """
    assert run_script(script).split() == ["interrupted", "refused", "True", "True", "0"]


@LINUX
def test_removed_points_are_reclaimed():
    script = """
        def resident():
            return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        random, live = np.random.default_rng(0), 1_000_000
        scan = random.random((live // 20, 3), np.float32)
        start, most = resident(), 0
        tree = bufferkdtree.DynamicKDTree(random.random((3 * live, 3), np.float32))
        tree.remove(np.arange(2 * live))
        for first in range(2 * live, 4 * live, len(scan)):
            tree.add(scan)
            tree.remove(np.arange(first, first + len(scan)))
            most = max(most, resident() - start)
        print(most <= 3 * sys.getsizeof(tree.freeze()) + 16 * live)
    """
    # With a fixed threshold glibc returns what is freed, and so does not count it.
    assert run_script(script, MALLOC_MMAP_THRESHOLD_=2**17) == "True"


@pytest.mark.parametrize("metric", ["minkowski", "cosine", "haversine", "seuclidean"])
def test_the_points_of_ids_in_every_tree(metric):
    given = np.random.default_rng(0).random((9000, 2))
    tree = DynamicKDTree(given[:8000], metric=metric)
    tree.add(given[8000:8900])
    tree.add(given[8900:])
    tree.remove(np.arange(0, 9000, 7))
    np.testing.assert_array_equal(tree.points(tree.ids), tree.freeze().data, strict=True)
    if metric == "minkowski":
        ids = tree.query(given[:50], 3)[1]
        np.testing.assert_array_equal(tree.points(ids), given[ids], strict=True)
        np.testing.assert_array_equal(tree.points(8999), given[8999], strict=True)
    assert tree.points([]).shape == (0, 2)
    for bad, cause in ((7, "removed"), (-1, "no point"), (9000, "no point")):
        with pytest.raises(ValueError, match=cause):
            tree.points([1, bad])
