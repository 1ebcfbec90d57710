"""What `KDTree` adds to SciPy's class: out, mask, invalid, progress, validate and stats."""

import numpy as np
import pytest
from support import K, assert_same, cloud, keys, lattice, lists, oracle, peak_bytes

from bufferkdtree import KDTree
from bufferkdtree._input.table import Table
from bufferkdtree._nearest import NearestSearch
from bufferkdtree._search import SearchParameters

POINTS, QUERIES = lattice(800), lattice(300, seed=1) + 0.25
pytestmark = pytest.mark.usefixtures("small_batches")


@pytest.fixture
def tree():
    return KDTree(POINTS)


LAYOUTS = {
    "packed": np.zeros,
    "column-major": lambda shape, dtype: np.zeros(shape, dtype, "F"),
    "a slice": lambda shape, dtype: np.zeros((shape[0], shape[1] + 2), dtype)[:, 1:-1],
    "big-endian": lambda shape, dtype: np.zeros(shape, np.dtype(dtype).newbyteorder(">")),
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("index_type", [np.int32, np.int64])
def test_out_is_filled_and_returned(layout, index_type, device):
    tree = KDTree(POINTS, device=device)
    for search in (
        lambda **out: tree.query(QUERIES.astype(float), K, **out),
        lambda **out: tree.query_self(K - 1, **out),
    ):
        expected = search()
        out = layout(expected[0].shape, np.float32), layout(expected[0].shape, index_type)
        assert list(map(id, search(out=out))) == list(map(id, out))
        assert lists(out) == lists(expected)


def test_either_output_may_be_left_out(tree):
    distances, rows = oracle(POINTS, QUERIES, K)
    assert_same(tree.query(QUERIES, K, out=(np.zeros_like(distances), None)), (distances, None))
    assert_same(tree.query(QUERIES, K, out=(None, np.zeros_like(rows))), (None, rows))
    for shape in (300,), (300, 1):
        found = tree.query(QUERIES, out=(None, np.zeros(shape, int)))[1]
        assert found.ravel().tolist() == rows[:, 0].tolist()


@pytest.mark.parametrize(
    ("out", "error", "cause"),
    [
        (np.zeros((2, 300, K)), TypeError, "pair"),
        (([0], None), TypeError, "NumPy array"),
        ((np.zeros((300, K)), None), TypeError, "expected float32, received float64"),
        ((None, np.zeros((300, K), np.int16)), TypeError, "int64 or int32, received int16"),
        ((None, np.zeros((299, K), int)), ValueError, r"expected \(300, 4\), received \(299, 4\)"),
        ((None, np.broadcast_to(0, (300, K))), ValueError, "writable"),
    ],
)
def test_a_wrong_out_is_refused(out, error, cause, tree):
    with pytest.raises(error, match=cause):
        tree.query(QUERIES, K, out=out)


def test_out_may_lie_beside_the_queries_but_not_over_them(tree):
    table = np.hstack((QUERIES, QUERIES))
    with pytest.raises(ValueError, match="overlap"):
        tree.query(table[:, :3], 3, out=(table[::-1, :3], None))
    tree.query(table[:, :3], 3, out=(table[:, 3:], None))
    assert_same([table[:, 3:]], oracle(POINTS, QUERIES, 3)[:1])


def test_a_mask_equals_a_tree_without_those_points(tree):
    mask = np.random.default_rng(0).random(len(POINTS)) < 0.7
    kept = np.flatnonzero(~mask)
    distances, rows = oracle(POINTS[kept], QUERIES, K)
    for form in (mask, mask.tolist(), mask.astype(np.uint8), np.repeat(mask, 2)[::2]):
        assert_same(tree.query(QUERIES, K, mask=form), (distances, kept[rows]))
    offsets, rows, distances = KDTree(POINTS[kept]).query_radius(QUERIES, 2)
    assert_same(tree.query_radius(QUERIES, 2, mask=mask), (offsets, kept[rows], distances))
    others = np.where(mask | np.eye(len(POINTS), dtype=bool), np.inf, keys(POINTS, POINTS))
    assert (tree.query_self(K, mask=mask)[1] == others.argsort(kind="stable")[:, :K]).all()
    assert lists(tree.query(QUERIES[0], 2, mask=mask | True)) == ([np.inf] * 2, [800] * 2)


def test_a_mask_may_leave_fewer_points_than_k():
    tree = KDTree(np.random.default_rng(0).random((2000, 2)))
    distances, rows = tree.query_self(10, mask=np.ones(2000, bool))
    assert (distances == np.inf).all()
    assert (rows == 2000).all()


def test_a_wrong_mask_is_refused(tree):
    with pytest.raises(ValueError, match="expected 800, received 2"):
        tree.query(QUERIES, mask=[True, False])
    with pytest.raises(TypeError, match="boolean"):
        tree.query(QUERIES, mask=np.arange(800))


@pytest.mark.parametrize("bad", [[0], [0, 1, 150, 299], range(20, 250), range(300)], ids=str)
def test_invalid_rows_can_be_padded(bad, device):
    tree, queries = KDTree(POINTS, device=device), QUERIES.copy()
    queries[bad, 1] = np.resize([np.nan, np.inf], len(bad))
    before = queries.copy()
    distances, rows = oracle(POINTS, QUERIES, K)
    distances[bad], rows[bad] = np.inf, len(POINTS)
    assert_same(tree.query(queries, K, invalid="pad"), (distances, rows))
    radii = np.where(np.isfinite(queries[:, 1]), 2, -1)
    found = KDTree(POINTS).query_radius(queries, 2, invalid="pad")
    assert_same(found, KDTree(POINTS).query_radius(QUERIES, radii))
    assert_same([queries], [before])


def test_errors_name_the_row_of_the_whole_batch(tree):
    queries = QUERIES.astype(float)
    queries[:250], queries[250] = np.nan, 3e38
    with pytest.raises(ValueError, match=r"row 250: .* overflows"):
        tree.query(queries, invalid="pad")
    queries[:249] = 0
    for search in (tree.query, tree.query_radius):
        with pytest.raises(ValueError, match="must be finite: row 249 "):
            search(queries, 1)


def test_radius_results_are_in_order_and_outlive_the_tree():
    radii = np.linspace(0, 3, len(QUERIES))
    every = keys(POINTS, QUERIES)
    order = every.argsort(kind="stable")
    distances = np.sqrt(np.take_along_axis(every, order, axis=1))
    within = distances <= radii[:, None]
    expected = np.append(0, within.sum(axis=1).cumsum()), order[within], distances[within]
    for queries in (QUERIES, QUERIES.astype(float)):
        found = KDTree(POINTS).query_radius(queries, radii)
        assert found._fields == ("offsets", "indices", "distances")
        assert_same(found, expected)


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"k": None}, ValueError, "k must be an integer or"),
        ({"k": 2.5}, ValueError, "k must be an integer or"),
        ({"k": []}, ValueError, "k must be an integer or"),
        ({"p": 0.5}, ValueError, "p must be from 1"),
        ({"p": "2"}, TypeError, "p must be a real number"),
        ({"distance_upper_bound": np.nan}, ValueError, "NaN"),
        ({"workers": 0}, ValueError, "workers"),
        ({"invalid": "skip"}, ValueError, "'raise', 'pad'"),
        ({"validate": -1}, ValueError, "validate"),
    ],
)
def test_wrong_options(options, error, cause, tree):
    for queries in (QUERIES, QUERIES[0], QUERIES[:0]):
        with pytest.raises(error, match=cause):
            tree.query(queries, **options)


def test_a_bar_is_drawn_only_on_request(tree, capsys):
    tree.query(QUERIES)
    assert capsys.readouterr().err == ""
    assert_same(tree.query(QUERIES, K, progress=True), oracle(POINTS, QUERIES, K))
    assert "300/300" in capsys.readouterr().err
    tree.query_radius(QUERIES.astype(float), 1, progress=True)
    assert "300/300" in capsys.readouterr().err
    tree.query_self(1, progress=True)
    assert "800/800" in capsys.readouterr().err


def test_validation_runs_only_on_request(device):
    tree = KDTree(POINTS, device=device)
    expected = tree.query(QUERIES, K)
    assert tree.stats["validation"] == 0
    for queries in (QUERIES, QUERIES.astype(float)):
        assert_same(tree.query(queries, K, validate=1), expected)
        assert tree.stats["validation"] > 0
        tree.stats.reset()
    tree.query_self(K - 1, validate=5)
    assert tree.stats["validation"] > 0


def test_stats_are_a_live_mapping(tree):
    stats = tree.stats
    assert stats.summary() == ""
    assert stats["index_build"] > 0
    tree.query(QUERIES)
    tree.query(QUERIES[0])
    assert dict(stats)["queries"] == 301
    assert "301" in stats.summary()
    assert all(name in stats.report() for name in stats)
    assert "buffer_rounds" in stats
    assert stats.get("nothing") is stats.get(1) is None
    stats.reset()
    assert not any(stats.values())


def test_a_phase_of_the_callers_own(tree):
    counters = len(tree.stats)
    with pytest.raises(ZeroDivisionError), tree.stats.phase("weighting"):
        tree.query(QUERIES)[0].size / 0
    assert tree.stats["weighting"] >= tree.stats["execution"] > 0
    assert "weighting" in tree.stats.report()
    assert len(tree.stats) == counters + 1
    with pytest.raises(ValueError, match="counter's name"), tree.stats.phase("queries"):
        pytest.fail("the block ran")


def test_keys_with_a_bound_for_each_query(device):
    points, queries = cloud(500), cloud(300, seed=1)
    nearest = np.sort(keys(points, queries))[:, :K]
    params = SearchParameters(KDTree(points, device=device)._index, invalid="pad")
    found, _ = NearestSearch(params, K, return_keys=True, key_bounds=nearest[:, 1]).find(
        Table("x", queries)
    )
    nearest[:, 2:] = np.inf
    assert_same([found], [nearest])


def test_an_impossible_latitude_is_padded_or_named():
    tree, queries = KDTree([[0, 0], [0, 1]], metric="haversine"), [[0, 0], [-999, 0]]
    assert tree.query_radius(queries, 1, invalid="pad").offsets.tolist() == [0, 2, 2]
    with pytest.raises(ValueError, match="row 1"):
        tree.query_radius(queries, 1)


def test_outputs_that_overlap_each_other_are_refused():
    cells = np.zeros((len(QUERIES), 2 * K), np.float64)
    tree = KDTree(POINTS, dtype="float64")
    with pytest.raises(ValueError, match="overlap"):
        tree.query(QUERIES, K, out=(cells[:, ::2], cells.view(np.int64)[:, ::2]))


def test_a_self_query_takes_a_list_of_ranks(tree):
    every = tree.query_self(64)
    for ranks in [64], (3, 1), np.array([2]):
        assert_same(tree.query_self(ranks), [part[:, np.subtract(ranks, 1)] for part in every])
    with pytest.raises(ValueError, match="k = 800 with n = 800"):
        tree.query_self([1, 800])


def test_picking_a_far_rank_stores_no_others():
    tree = KDTree(cloud(20_000))
    expected = [found[:, [62, 0, 62]] for found in tree.query_self(63)]
    assert_same(tree.query_self([63, 1, 63]), expected)
    assert peak_bytes(lambda: tree.query_self([63])) < 2 * 20_000 * (4 + 8)
