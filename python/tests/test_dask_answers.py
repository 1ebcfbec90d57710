"""What `DistributedKDTree` answers and refuses."""

import gc

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from astropy import units
from cluster import answers, blocks, each_layout, of_unknown_length, one_index, running
from support import assert_same, cloud, lattice, oracle

from bufferkdtree import DeviceError, KDTree
from bufferkdtree.dask import DistributedKDTree


@pytest.fixture(scope="module", autouse=True)
def client():
    with running(threads=2) as client:
        yield client


@each_layout
def test_tied_points_in_empty_and_tiny_blocks(layout):
    points, queries = lattice(4000), lattice(300, seed=1) * np.float32(1.5) - 3
    tree = DistributedKDTree(blocks(points, 0, 1, 2500, 0, 3, 1496), **layout)
    found = answers(tree, blocks(queries, 0, 299, 1), 20)
    assert_same(found, oracle(points, queries, 20))


@each_layout
def test_blocks_of_unknown_length(layout):
    points, queries = cloud(900, 5, dtype=float), cloud(200, 5, 1, float)
    points[100:400, 0] = queries[:50, 0] = -1
    tree = DistributedKDTree(of_unknown_length(da.from_array(points, (200, 2))), **layout)
    found = answers(tree, of_unknown_length(da.from_array(queries, (120, 3))), 4)
    assert (tree.n, tree.m) == (600, 5)
    assert_same(found, one_index(points[points[:, 0] != -1], queries[50:], 4))


@each_layout
def test_every_point_as_a_neighbour(layout):
    points = lattice(7, 2)
    tree = DistributedKDTree(blocks(points, 2, 5), **layout)
    assert_same(answers(tree, points, 7), oracle(points, points, 7))


@pytest.mark.parametrize("mode", ["replicate", "shard"])
def test_lists_of_integers_and_lazy_results_that_outlive_the_tree(mode):
    tree = DistributedKDTree([[0, 0], [3, 4], [6, 8]], mode=mode)
    lazy, empty = tree.query([[3, 0]]), tree.query(np.empty((0, 2)), 2)
    assert [(array.shape, array.dtype) for array in lazy] == [((1, 1), "f8"), ((1, 1), "i8")]
    assert tree.stats["queries"] == 0
    del tree
    gc.collect()
    assert_same(dask.compute(*lazy), ([[3.0]], [[0]]))
    assert_same(dask.compute(*empty), (np.empty((0, 2)), np.empty((0, 2), np.int64)))


def test_keys_that_share_a_root_merge_by_key():
    points = np.float32([[1, 2**-11.5], [1, 0]])
    found = answers(DistributedKDTree(points, shards=2), [[0, 0]], 2)
    assert_same(found, (np.float32([[1, 1]]), [[1, 0]]))


@each_layout
def test_a_bad_block_names_its_row_in_the_whole_array(layout):
    good, bad = cloud(100), cloud(100)
    bad[77, 1] = np.nan
    with pytest.raises(ValueError, match="points must be finite: row 77 "):
        DistributedKDTree(blocks(bad, 60, 0, 40), **layout)
    tree = DistributedKDTree(good, **layout)
    for queries in blocks(bad, 60, 40), of_unknown_length(blocks(bad, 30, 30, 40)):
        with pytest.raises(ValueError, match="queries must be finite: row 77 "):
            answers(tree, queries, 2)
    assert_same(answers(tree, good, 2), oracle(good, good, 2))


@each_layout
def test_distances_of_any_size_are_one_trees(layout):
    points = np.float32([[3e38], [1], [2e-30], [-3e38], [1e-30], [1e20], [0]])
    tree, queries = DistributedKDTree(blocks(points, 1, 2, 4), **layout), points[[1, 2, 5, 6]]
    for k in (2, 7):
        assert_same(answers(tree, queries, k), KDTree(points).query(queries, k))
    with pytest.raises(ValueError, match=r"query row 3: .* overflows; use f64.*float64"):
        answers(tree, blocks(np.float32([[1], [1], [2], [3e38]]), 2, 2), 7)


@each_layout
def test_a_query_that_float32_cannot_hold_is_not_rounded(layout):
    # Here float32 has steps of a sixteenth.
    points = (cloud(600, 2) * 4 + 1e6).astype(np.float32)
    queries = cloud(200, 2, 1, float) * 4 + 1e6
    queries[::3] = points[:67]
    tree, one = DistributedKDTree(blocks(points, 250, 350), **layout), KDTree(points)
    table = blocks(queries, 1, 199)
    assert_same(answers(tree, table, 5), one.query(queries, 5))
    picked = tree.query(table, [4, 1], distance_upper_bound=0.15)
    assert_same(dask.compute(*picked), one.query(queries, [4, 1], distance_upper_bound=0.15))
    found, expected = tree.query_radius(table, 0.2).compute(), one.query_radius(queries, 0.2)
    assert_same((found["index"].to_numpy(), found["distance"].to_numpy()), expected[1:])


def test_a_named_type_rounds_queries_like_the_points():
    points = cloud(50, dtype=float)
    found = answers(DistributedKDTree(points, shards=2, dtype="float32"), points, 1)
    assert_same(found, (np.zeros((50, 1), np.float32), np.arange(50)[:, None]))


@pytest.mark.parametrize("options", [{"boxsize": 1.1}, {"metric": "cosine"}])
def test_pair_counts_between_two_float_types(options):
    sides = (cloud(300), {"dtype": "float32"}), (cloud(200, seed=1, dtype=float), {})
    trees = [DistributedKDTree(x, shards=2, **options, **more) for x, more in sides]
    ones = [KDTree(x, **options, **more) for x, more in sides]
    for a, b in (0, 1), (1, 0):
        found = trees[a].pair_counts([0, 0.01, 0.2], trees[b]).compute()
        assert_same([found], [ones[a].pair_counts([0, 0.01, 0.2], ones[b])])


@pytest.mark.parametrize(
    ("data", "options", "error", "message"),
    [
        (cloud(5), {"mode": "spread"}, ValueError, "mode must be one of"),
        (cloud(5), {"shards": 0}, ValueError, "shards must be at least 1"),
        (cloud(5), {"shards": 6}, ValueError, "at most the 5 points"),
        (cloud(5), {"shards": 2, "mode": "replicate"}, ValueError, "shards cannot"),
        (cloud(5), {"shards": 2, "partition": False}, ValueError, "shards cannot"),
        (cloud(5), {"device": "opencl:99:99"}, DeviceError, "99"),
        (cloud(0), {}, ValueError, "at least one point"),
        (cloud(5, 0), {}, ValueError, "1 to 4096 columns"),
        (da.zeros(5), {}, ValueError, r"shape \(n, m\)"),
        (da.zeros((5, 2), dtype=complex), {}, TypeError, "complex data"),
        (da.ma.masked_equal(da.eye(2), 1), {}, ValueError, "masked cells"),
        (of_unknown_length(da.eye(2)).T, {}, ValueError, "known columns"),
        (da.eye(3).map_blocks(lambda block: block[1:]), {}, ValueError, r"received \(2, 3\)"),
        (da.zeros((2**31, 1)), {"mode": "replicate"}, ValueError, "at most 2147483647 points"),
    ],
)
def test_refused_data(data, options, error, message):
    with pytest.raises(error, match=message):
        DistributedKDTree(data, **options)


def test_refused_queries():
    tree = DistributedKDTree(cloud(5))
    for k in (0, 6):
        with pytest.raises(ValueError, match=f"k = {k} with n = 5"):
            tree.query("checked after k", k)
    with pytest.raises(TypeError, match="k must be an integer"):
        tree.query(cloud(1), 1.5)
    with pytest.raises(ValueError, match="expected 3 columns, received 2"):
        tree.query(da.zeros((4, 2)))


@pytest.mark.parametrize("lazy", [np.asanyarray, da.from_array], ids=["local", "lazy"])
def test_units_are_converted(lazy):
    tree = DistributedKDTree(lazy([[0.0], [5]] * units.km), shards=2, boxsize=1e4 * units.m)
    assert (tree.unit, tree.boxsize.tolist()) == (units.km, [10])
    assert_same(answers(tree, lazy([[4000.0]] * units.m), 1), ([[1.0]], [[1]]))
    radii = lazy([900.0, 1100] * units.m)
    assert tree.query_ball_point([[9], [9]], radii).compute().tolist() == [[], [0]]
    assert tree.friends_of_friends(6 * units.m).compute().tolist() == [0, 1]
    other = DistributedKDTree(lazy([[500.0], [4500]] * units.m), boxsize=10 * units.km)
    assert tree.pair_counts([0, 600] * units.m, other).compute().tolist() == [2]
    with pytest.raises(ValueError, match="x has the unit s"):
        tree.query(lazy([[4.0]] * units.s))


@pytest.mark.parametrize("lazy", [np.asanyarray, da.from_array], ids=["local", "lazy"])
def test_an_integer_that_float64_cannot_hold_is_refused(lazy):
    times = lazy(np.array([[0], [2**60 + 1]]))
    with pytest.raises(ValueError, match=r"row 1 .*integer"):
        DistributedKDTree(times)
    with pytest.raises(ValueError, match=r"row 1 .*integer"):
        answers(DistributedKDTree(np.float32([[0]])), times, 1)


def test_a_missing_value_names_its_row_in_the_whole_array():
    tree, queries = DistributedKDTree(cloud(5)), np.ma.array(cloud(100))
    queries[77, 1] = np.ma.masked
    with pytest.raises(ValueError, match="masked cells: row 77 "):
        answers(tree, blocks(queries, 60, 40), 1)
    with pytest.raises(ValueError, match="must be finite: row 77 "):
        answers(tree, pd.DataFrame(queries).convert_dtypes(), 1)


@pytest.mark.parametrize(
    ("metric", "params"),
    [
        ("minkowski", {"w": [3, 0, 0.1], "p": 1}),
        ("mahalanobis", {"VI": [[2, 1, 0], [1, 2, 0], [0, 0, 5]]}),
        ("sqeuclidean", None),
        ("correlation", None),
    ],
)
def test_shards_share_one_metric(metric, params):
    points, queries = cloud(900, 3) + np.float32(50), cloud(80, 3, 1, float) + 50
    settings = {"metric": metric, "metric_params": params}
    tree = DistributedKDTree(blocks(points, 0, 500, 400), shards=3, **settings)
    one = KDTree(points, **settings)
    assert_same(answers(tree, queries, 4), one.query(queries, 4))
    bins = np.quantile(one.query(queries, 4)[0].astype(float), [0, 0.3, 0.9]) * 1.0001
    counts = tree.pair_counts(bins, DistributedKDTree(queries, shards=2, **settings))
    assert counts.compute().tolist() == one.pair_counts(bins, KDTree(queries, **settings)).tolist()


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
def test_variances_are_those_of_all_valid_points(metric):
    points, queries = cloud(900, 3, dtype=float) * [1, 50, 1e-3], cloud(80, 3, 1, float)
    points[5, 1] = np.nan
    settings = {"metric": metric, "invalid": "skip"}
    tree = DistributedKDTree(blocks(points, 100, 0, 800), shards=2, **settings)
    found, expected = answers(tree, queries, 4), KDTree(points, **settings).query(queries, 4)
    np.testing.assert_allclose(found[0], expected[0], rtol=1e-12)
