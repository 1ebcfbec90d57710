"""`knn_graph` gives each set the answer of a tree of that set."""

import numpy as np
import pandas as pd
import pytest
from support import assert_same, cloud, lattice, lists, oracle, run_script

from bufferkdtree import KDTree, knn_graph


def labels_of(sizes, shuffled):
    labels = np.repeat(np.arange(len(sizes)) * -7 + 20, sizes)
    return np.random.default_rng(1).permutation(labels) if shuffled else labels


def by_trees(points, k, sets, queries=None, query_sets=None):
    asked = sets if queries is None else query_sets
    distances = np.full((len(asked), k), np.inf, points.dtype)
    indices = np.full((len(asked), k), len(points))
    for label in np.unique(sets):
        rows, own = np.flatnonzero(sets == label), asked == label
        if found := min(k, len(rows) - (queries is None)):
            tree = KDTree(points[rows], device="cpu")
            answer = tree.query_self(found) if queries is None else tree.query(queries[own], found)
            distances[own, :found] = answer[0].reshape(-1, found)
            indices[own, :found] = rows[answer[1].reshape(-1, found)]
    return distances, indices


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("make", [cloud, lattice])
@pytest.mark.parametrize("shuffled", [False, True])
def test_sets_of_every_size(dtype, make, shuffled):
    sets = labels_of([*range(1, 70), 300, 2000, 20_000], shuffled)
    points = make(len(sets), dtype=dtype)
    for k, workers in [(1, 1), (8, 2), (40, 3)]:
        assert_same(knn_graph(points, k, sets=sets, workers=workers), by_trees(points, k, sets))


def test_one_set_agrees_with_brute_force():
    points, queries = lattice(200, 5), lattice(50, 5, seed=1)
    assert_same(knn_graph(points, 6, queries=queries), oracle(points, queries, 6))


@pytest.mark.parametrize("shuffled", [False, True])
def test_queries_are_never_rounded_and_may_have_other_labels(shuffled):
    sets = labels_of([3, 0, 40, 9, 3000, 5], shuffled)
    query_sets = labels_of([5, 4, 30, 0, 900, 20_000, 2], shuffled)
    points = cloud(len(sets)) + 1000
    queries = cloud(len(query_sets), seed=2, dtype=np.float64) + 1000
    queries[::3] = queries[::3].astype(np.float32)
    found = knn_graph(points, 7, sets=sets, queries=queries, query_sets=query_sets)
    assert_same(found, by_trees(points, 7, sets, queries, query_sets))


@pytest.mark.parametrize(("dtype", "scale"), [(np.float32, 1e25), (np.float64, 1e170)])
def test_squares_may_leave_the_range(dtype, scale):
    sets = np.arange(60) % 3
    points = (cloud(60, dtype=float) * np.array([scale, 1, 1 / scale])[sets, None]).astype(dtype)
    assert_same(knn_graph(points, 4, sets=sets), by_trees(points, 4, sets))


def test_other_forms_of_input():
    frame = pd.DataFrame({"x": [0, 1, 3], "y": [0.0, 0.0, 0.0], "set": np.uint8([4, 9, 4])})
    found = knn_graph(frame[["x", "y"]], 1, sets=frame["set"])
    assert lists(found) == ([[3], [np.inf], [3]], [[2], [3], [0]])
    assert knn_graph(np.empty((0, 2)), 3, sets=[])[1].shape == (0, 3)
    assert lists(knn_graph(np.empty((0, 1)), 1, queries=[[1]])) == ([[np.inf]], [[0]])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"k": 0}, "k must be at least 1"),
        ({"sets": [1, 2]}, "one label for each of 3 rows"),
        ({"sets": [0.5, 1, 2]}, "must hold integers"),
        ({"points": [[0], [np.nan], [1]]}, "points must be finite: row 1"),
        ({"queries": [[0], [np.inf]]}, "queries must be finite: row 1"),
        ({"queries": [[0, 0]]}, "expected 1 columns"),
        ({"queries": [[0]], "sets": [1, 1, 2]}, "query_sets must be"),
        ({"queries": [[0]], "query_sets": [1]}, "query_sets must be"),
        ({"sets": [1, 1, 2], "query_sets": [1, 1, 2]}, "query_sets must be"),
        ({"points": [[0], [-1e308], [1e308]], "sets": [0, 1, 1]}, "row 1: a distance overflows"),
    ],
)
def test_refusals(change, words):
    with pytest.raises((ValueError, TypeError), match=words):
        knn_graph(**{"points": [[0], [1], [2]], "k": 1} | change)


@pytest.mark.parametrize(
    ("function", "call"),
    [
        ("bkd_knn_graph", "knn_graph(data, 8, sets=np.arange(len(data)) // 500)"),
        ("bkd_neighbor_list", "neighbor_list(data, 0.01, cell=1)"),
        ("bkd_neighbor_list", "neighbor_list(data[:2], 130, cell=1)"),
    ],
)
def test_ctrl_c_ends_a_search_of_sets(function, call):
    script = f"""
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        library = bufferkdtree._native.abi.library
        search = library.{function}
        def press_and_search(*arguments):
            os.kill(os.getpid(), signal.SIGINT)
            status = search(*arguments)
            print(library.bkd_last_error().decode())
            return status
        library.{function} = press_and_search
        data = np.random.default_rng(1).random((4_000_000, 3))
        try:
            bufferkdtree.{call}
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert run_script(script).splitlines() == ["the call was cancelled", "interrupted"]
