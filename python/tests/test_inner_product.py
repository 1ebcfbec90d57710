"""The k greatest inner products. Many queries take the shells, and few the plain scan."""

import pickle

import numpy as np
import pytest

from bufferkdtree import DynamicKDTree, KDTree, KNeighborsRegressor, LocalOutlierFactor

METRIC = "inner_product"


def vectors(rows, columns, seed, spread=0.4, dtype=np.float32):
    random = np.random.default_rng(seed)
    values = random.normal(size=(rows, columns)) * random.lognormal(0, spread, (rows, 1))
    return values.astype(dtype)


def oracle(points, queries, k):
    keys = 0 - queries.astype(float) @ points.astype(float).T
    rows = np.argsort(keys, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(keys, rows, 1), rows


def in_few(tree, queries, k, **options):
    parts = [tree.query(part, k, **options) for part in np.array_split(queries, 4)]
    return [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("columns", [1, 3, 24])
def test_whole_numbers_give_exact_products_and_ties_by_row(columns, dtype):
    points = vectors(4200, columns, 0, dtype=dtype).round()
    queries = vectors(520, columns, 1, dtype=dtype).round()
    queries[7] = 0
    tree, expected = KDTree(points, metric=METRIC), oracle(points, queries, 6)
    assert tree.dtype == dtype
    np.testing.assert_array_equal(tree.query(queries, 6, validate=3), expected)
    np.testing.assert_array_equal(in_few(tree, queries, 6), expected)


@pytest.mark.parametrize(
    "change",
    [
        lambda p, q: (p, q),
        lambda p, q: (abs(p) + 1, -abs(q)),
        lambda p, q: (p + 1000, q + 1000),
        lambda p, q: (p * 1e25, q * 1e-25),
        lambda p, q: (p * np.logspace(-30, 0, len(p), dtype=p.dtype)[:, None], q),
        lambda p, q: (p, q.astype(float) / 3),
    ],
    ids=["plain", "all negative", "offset", "far scales", "any length", "float64 queries"],
)
def test_both_ways_give_the_same_bits(change):
    points, queries = change(vectors(4200, 20, 2), vectors(520, 20, 3))
    tree, mask = KDTree(points, metric=METRIC), np.arange(4200) % 5 == 0
    found = tree.query(queries, 4, mask=mask)
    np.testing.assert_array_equal(found, in_few(tree, queries, 4, mask=mask))
    np.testing.assert_allclose(found[0], oracle(points[~mask], queries, 4)[0], rtol=1e-5)


def test_short_points_are_never_looked_at():
    points = vectors(20_000, 8, 4, spread=1.5)
    tree = KDTree(points, metric=METRIC)
    tree.query(vectors(600, 8, 5), 3)
    assert 0 < tree.stats["distances_computed"] < 600 * len(points) / 8


def test_options_updates_and_pickles():
    points = vectors(90, 5, 6).round()
    tree = pickle.loads(pickle.dumps(KDTree(points, metric=METRIC)))
    keys, rows = oracle(points, points, 90)
    others = rows != np.arange(90)[:, None]
    assert tree.query_self([1, 3])[1].tolist() == rows[others].reshape(90, 89)[:, [0, 2]].tolist()
    bounded = tree.query(points, 90, distance_upper_bound=-3)
    np.testing.assert_array_equal(bounded[1], np.where(keys < -3, rows, 90))
    assert tree.query(points[0], 91)[0][-1] == np.inf

    dynamic = DynamicKDTree(points[:50], metric=METRIC)
    dynamic.add(points[50:])
    dynamic.remove([0, 1])
    assert (dynamic.query(points, 3)[1] == oracle(points[2:], points, 3)[1] + 2).all()


def test_refusals():
    points = np.float32([[1e20, 0], [0, 1e-25]])
    tree = KDTree(points, metric=METRIC)
    for query, cause in (([1e20, 0], "too large"), ([0, 1e-25], "too small"), ([np.nan, 0], "")):
        with pytest.raises(ValueError, match=f"row 1.*{cause}"):
            tree.query(np.float32([[1, 1], query]))
    for search in (
        lambda: tree.query_ball_point([0, 0], 1),
        lambda: tree.query_pairs(1),
        lambda: tree.count_neighbors(tree, 1),
        lambda: tree.friends_of_friends(1),
        lambda: tree.spanning_tree(),
        lambda: KDTree(points, metric=METRIC, boxsize=1e30),
        lambda: KNeighborsRegressor(1, metric=METRIC, weights="distance").fit(points, [1, 2]),
        lambda: LocalOutlierFactor(1, metric=METRIC).fit(points),
    ):
        with pytest.raises(ValueError, match=r"inner.product|periodic box"):
            search()
    assert KNeighborsRegressor(1, metric=METRIC).fit(points, [1, 2]).predict([[1, 0]]) == 1
