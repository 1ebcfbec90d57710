"""The metrics that SciPy's `cdist` defines, against it."""

import pickle

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from bufferkdtree import DynamicKDTree, KDTree

RANDOM = np.random.default_rng(27)
SCALES = np.array([1e-3, 1.0, 30.0, 1e4])
MIXING = np.eye(4) + 0.4 * RANDOM.normal(size=(4, 4))
POINTS = RANDOM.normal(size=(700, 4)) @ MIXING * SCALES
QUERIES = RANDOM.normal(size=(60, 4)) @ MIXING * SCALES
COVARIANCE = np.cov(POINTS.T)
INVERSE = np.linalg.inv(COVARIANCE)
WEIGHTS = np.array([1e6, 2.0, 0.0, 1e-8])
FLAT = RANDOM.normal(size=(2, 4)) / SCALES

# Our parameters, and SciPy's.
CASES = [
    *(("minkowski", {"w": WEIGHTS, "p": p}, None) for p in (1, 2, 3, np.inf)),
    ("minkowski", {"p": 1.5}, None),
    ("seuclidean", {}, {"V": POINTS.var(axis=0, ddof=1)}),
    ("seuclidean", {"V": SCALES}, None),
    ("mahalanobis", {}, {"VI": INVERSE}),
    ("mahalanobis", {"V": COVARIANCE}, {"VI": INVERSE}),
    ("mahalanobis", {"VI": INVERSE}, None),
    ("mahalanobis", {"VI": FLAT.T @ FLAT}, None),
    *((name, {}, None) for name in ("correlation", "sqeuclidean", "cityblock", "chebyshev")),
]
every_metric = pytest.mark.parametrize(("metric", "params", "theirs"), CASES)


@every_metric
def test_searches_agree_with_cdist(metric, params, theirs):
    table = cdist(QUERIES, POINTS, metric, **(theirs or params))
    tree = KDTree(POINTS, metric=metric, metric_params=params)
    distances, rows = tree.query(QUERIES, 5)
    np.testing.assert_allclose(distances, np.sort(table)[:, :5], rtol=1e-8, atol=1e-14)
    np.testing.assert_allclose(distances, np.take_along_axis(table, rows, 1), 1e-8, 1e-14)
    assert tree.query(QUERIES[0], 5)[0].tolist() == distances[0].tolist()
    assert (tree.query_ball_point(QUERIES, distances[:, -1], return_length=True) == 5).all()
    assert not tree.query(POINTS)[0].any()

    radius = np.median(distances)
    other = KDTree(QUERIES, metric=metric, metric_params=theirs or params)
    if theirs is None:
        assert tree.count_neighbors(other, radius) == (table <= radius).sum()
    else:
        with pytest.raises(ValueError, match="different w, V or VI"):
            tree.count_neighbors(KDTree(QUERIES, metric=metric), radius)
    rebuilt = cdist(QUERIES, tree.data, metric, **(theirs or params))
    np.testing.assert_allclose(rebuilt, table, rtol=1e-6, atol=1e-12)


@every_metric
@pytest.mark.parametrize("dtype", [None, np.float32])
def test_saved_and_dynamic_trees_give_the_same_bits(metric, params, theirs, dtype, tmp_path):
    settings = {"metric": metric, "metric_params": params, "dtype": dtype}
    tree, dynamic = KDTree(POINTS, **settings), DynamicKDTree(POINTS, **settings)
    tree.save(tmp_path / "tree")
    dynamic.remove(dynamic.add(QUERIES))
    copies = [pickle.loads(pickle.dumps(one)) for one in (tree, dynamic)]
    queries = QUERIES.astype(tree.dtype)
    for other in (KDTree.load(tmp_path / "tree"), dynamic, dynamic.freeze(), *copies):
        assert other.metric == tree.metric
        np.testing.assert_array_equal(other.query(queries, 3), tree.query(queries, 3))


@pytest.mark.parametrize("kind", [KDTree, DynamicKDTree])
def test_neither_an_offset_nor_a_huge_row_costs_digits(kind):
    points = 2.0**50 + np.arange(200.0)[:, None] ** 2
    points[0] = 1e30
    settings = {"metric_params": {"w": [0.3]}}
    tree = kind(points if kind is KDTree else points[:0], **settings)
    if kind is DynamicKDTree:
        with pytest.raises(ValueError, match="row 1"):
            tree.add([[0.0], [np.nan]])
        tree.add(points)
    np.testing.assert_allclose(tree.query(points[1:] + 1)[0], 0.3**0.5, rtol=1e-10)


def test_float32_points_are_not_rounded_again():
    points = POINTS.astype(np.float32)
    narrow, wide = (KDTree(x, metric="seuclidean") for x in (points, points.astype(np.float64)))
    np.testing.assert_array_equal(narrow.query(QUERIES, 3), wide.query(QUERIES, 3))
    assert KDTree(points, metric="manhattan").dtype == np.float32


def test_the_variances_leave_out_skipped_rows():
    holed = np.vstack([POINTS, [[np.nan, 1e9, 0, 0]]])
    found = KDTree(holed, metric="mahalanobis", invalid="skip").query(QUERIES)[0]
    np.testing.assert_allclose(found, cdist(QUERIES, POINTS, "mahalanobis", VI=INVERSE).min(1))


def test_squared_distances_in_a_box_and_out_of_range():
    assert KDTree([[1.0]], metric="sqeuclidean", boxsize=10).query([8.0])[0] == 9
    tree = KDTree(np.float32([[0], [1]]), metric="sqeuclidean")
    assert tree.query([0.1])[0] == np.float32(0.1**2)
    for query in (np.float32([1e25]), [1e25]):
        with pytest.raises(ValueError, match="row 0"):
            tree.query(query)


@pytest.mark.parametrize(
    ("metric", "params", "points", "cause"),
    [
        ("minkowski", {"w": [1, -1]}, np.eye(2), "at least 0"),
        ("minkowski", {"w": [1]}, np.eye(2), "expected shape"),
        ("minkowski", {"p": 0.5}, np.eye(2), "from 1 to infinity"),
        ("minkowski", {"w": [1e300]}, [[0], [1e300], [0]], "row 1.*too large"),
        ("manhattan", {"w": [1, 1]}, np.eye(2), "must be empty"),
        ("seuclidean", {}, [[0, 1], [1, 1]], "0 for column 1"),
        ("seuclidean", {}, [[0, 1]], "at least 2"),
        ("mahalanobis", {}, [[0, 0], [1, 2], [3, 6]], "positive definite"),
        ("mahalanobis", {"VI": [[1, 2], [2, 1]]}, np.eye(2), "semi-definite"),
        ("mahalanobis", {"VI": [[0, 1], [1, 1]]}, np.eye(2), "semi-definite"),
        ("mahalanobis", {"V": [[1, 0.5], [0, 1]]}, np.eye(2), "symmetric"),
        ("correlation", {}, [[1, 2, 3], [0.1, 0.1, 0.1]], "row 1.*constant"),
    ],
)
def test_refusals(metric, params, points, cause):
    with pytest.raises(ValueError, match=cause):
        KDTree(points, metric=metric, metric_params=params)


def test_what_a_metric_rules_out():
    weighted = {"metric_params": {"w": WEIGHTS, "p": 1}}
    tree = KDTree(POINTS, **weighted)
    assert tree.query(QUERIES[0], p=1) == tree.query(QUERIES[0])
    with pytest.raises(ValueError, match="p must be 1"):
        tree.query(QUERIES[0], p=2)
    with pytest.raises(ValueError, match="periodic box"):
        KDTree(abs(POINTS), boxsize=1e9, **weighted)
    with pytest.raises(ValueError, match="removing a box"):
        DynamicKDTree(POINTS, **weighted).remove_box(-SCALES, SCALES)
    with pytest.raises(ValueError, match="pi or mu"):
        KDTree(POINTS, metric="seuclidean").pair_counts([0, 1], pi_bins=[0, 1])


def test_each_query_has_its_own_strict_bound():
    tree = KDTree(POINTS)
    for search in (
        lambda **kw: tree.query(QUERIES, 4, **kw),
        lambda **kw: tree.query_self(4, **kw),
    ):
        distances = search()[0]
        bounds = distances[np.arange(len(distances)), np.arange(len(distances)) % 4]
        expected = np.where(distances < bounds[:, None], distances, np.inf)
        np.testing.assert_array_equal(search(distance_upper_bound=bounds)[0], expected)
    with pytest.raises(ValueError, match="for each query"):
        tree.query(QUERIES, distance_upper_bound=[1, 2])


@pytest.mark.parametrize("columns", [1, 16, 37])
@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
def test_any_number_of_columns(metric, columns):
    points = np.random.default_rng(columns).normal(size=(300, columns)).cumsum(axis=1)
    inverse = np.linalg.inv(np.atleast_2d(np.cov(points.T)))
    theirs = {"V": points.var(axis=0, ddof=1)} if metric == "seuclidean" else {"VI": inverse}
    expected = np.sort(cdist(points, points, metric, **theirs))[:, 1:3]
    for dtype, tolerance in ((None, 1e-9), (np.float32, 1e-5)):
        found = KDTree(points, metric=metric, dtype=dtype).query_self(2)[0]
        np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)
