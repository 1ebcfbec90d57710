"""Input that could be misread: quantities with units, and integers that floats cannot hold."""

import pickle

import numpy as np
import pandas as pd
import pytest
from astropy import units as u
from astropy.table import Column, MaskedColumn, QTable, Table
from support import assert_same, cloud, lattice, peak_bytes

from bufferkdtree import DynamicKDTree, KDTree, NearestNeighbors, match, neighbors

pytestmark = pytest.mark.filterwarnings("error")

# On the equator at 0, 0.5 and 2 arcseconds, and the pole.
DEGREES = np.array([[0, 0], [0, 0.5 / 3600], [0, 2 / 3600], [90, 0]])
SKY = np.radians(DEGREES)

# Each counts what lies within r of the first point.
LENGTHS = {
    "bound": lambda tree, r: np.isfinite(tree.query(SKY[0], 4, distance_upper_bound=r)[0]).sum(),
    "self bound": lambda tree, r: 1 + (tree.query_self(3, distance_upper_bound=r)[1][0] < 4).sum(),
    "radius": lambda tree, r: tree.query_radius(SKY[:1], r).offsets[1],
    "radii": lambda tree, r: tree.query_radius(SKY[:2], [r, r]).offsets[1],
    "ball": lambda tree, r: len(tree.query_ball_point(SKY[0], r)),
    "ball tree": lambda tree, r: len(tree.query_ball_tree(tree, r)[0]),
    "pairs": lambda tree, r: 1 + sum(i == 0 for i, _ in tree.query_pairs(r)),
    "counts": lambda tree, r: tree.count_neighbors(KDTree(SKY[:1], metric=tree.metric), r),
    "matrix": lambda tree, r: tree.sparse_distance_matrix(tree, r).tocsr()[0].nnz,
    "groups": lambda tree, r: np.count_nonzero(tree.friends_of_friends(r) == 0),
    "dbscan": lambda tree, r: np.count_nonzero(tree.dbscan(r, 2) == 0),
    "bins": lambda tree, r: 1 + tree.pair_counts([0, r])[0],
    "sums": lambda tree, r: tree.sum_within(SKY[0], r, np.ones(4) * u.kg),
    "estimator": lambda tree, r: len(model(tree, radius=r).radius_neighbors(SKY[:1])[1][0]),
    "its method": lambda tree, r: model(tree).radius_neighbors_graph(SKY[:1], r).nnz,
}


def model(tree, **parameters):
    return NearestNeighbors(metric=tree.metric, **parameters).fit(SKY * (tree.unit or 1))


@pytest.mark.parametrize("count", LENGTHS.values(), ids=LENGTHS)
def test_a_length(count):
    assert count(KDTree(SKY, metric="haversine"), 1 * u.arcsec) == 2
    assert count(KDTree(SKY * u.rad), 1 * u.arcsec) == 2
    assert count(pickle.loads(pickle.dumps(KDTree(SKY * u.rad))), u.arcsec.to(u.rad)) == 2
    with pytest.raises(ValueError, match=r"unit arcsec, but .* has none"):
        count(KDTree(SKY), 1 * u.arcsec)
    with pytest.raises(ValueError, match="unit s, which does not scale to the tree's rad"):
        count(KDTree(SKY * u.rad), 1 * u.s)


POSITIONS = {
    "quantity": DEGREES * u.deg,
    "column": Column(DEGREES, unit="deg"),
    "masked column": MaskedColumn(DEGREES, unit="deg"),
    "list of rows": list(DEGREES * u.deg),
    "lists of mixed units": [[lat * u.deg, lon * 60 * u.arcmin] for lat, lon in DEGREES],
    "table": Table([DEGREES[:, 0], DEGREES[:, 1] * 60], units=("deg", "arcmin")),
    "table of quantities": QTable([DEGREES[:, 0] * u.deg, DEGREES[:, 1] * 60 * u.arcmin]),
    "a vector in each cell": Table([DEGREES], units=["deg"]),
}


@pytest.mark.parametrize("positions", POSITIONS.values(), ids=POSITIONS)
def test_positions(positions):
    distances, rows = KDTree(SKY, metric="haversine").query(SKY, 3)
    estimator = NearestNeighbors(3, metric="haversine")
    for found in (
        KDTree(positions, metric="haversine").query(SKY, 3),
        KDTree(SKY, metric="haversine").query(positions, 3),
        estimator.fit(positions).kneighbors(SKY),
        estimator.fit(SKY).kneighbors(positions),
    ):
        np.testing.assert_allclose(found[0], distances, atol=1e-15)
        assert_same([found[1][:3]], [rows[:3]])
    expected = KDTree(DEGREES).query(DEGREES, 3)
    for found in (
        KDTree(positions).query(DEGREES, 3),
        KDTree(positions).query(SKY * u.rad, 3),
        KDTree(DEGREES * u.deg).query(positions, 3),
        NearestNeighbors(3).fit(positions).kneighbors(SKY * u.rad),
        neighbors.BallTree(positions).query(SKY * u.rad, 3),
        DynamicKDTree(positions).query(SKY * u.rad, 3),
    ):
        np.testing.assert_allclose(found[0], expected[0], atol=1e-13)
        assert_same([found[1][:3]], [expected[1][:3]])
    assert KDTree(positions).unit == u.deg
    with pytest.raises(ValueError, match=r"x has the unit deg, but .* has none"):
        KDTree(DEGREES).query(positions)


def test_other_units():
    sky = KDTree(SKY, metric="haversine")
    with pytest.raises(ValueError, match=r"r must be an angle .* km"):
        sky.query_ball_point(SKY[0], 1 * u.km)
    assert sky.query_ball_point(SKY[0], 30 * u.m / (6371 * u.km)) == [0, 1]
    assert KDTree(SKY).query_ball_point(SKY[0], 1 * u.one) == [0, 1, 2]
    assert KDTree(SKY * u.Mpc, boxsize=2000 * u.kpc).boxsize.tolist() == [2, 2]
    with pytest.raises(ValueError, match="boxsize has the unit Mpc"):
        KDTree(SKY, boxsize=2 * u.Mpc)
    # A plain number beside quantities is in the tree's unit.
    tree = KDTree([[0], [1]] * u.km)
    assert tree.query_ball_point([[0], [0]], [2 * u.m, 2], return_length=True).tolist() == [1, 2]
    assert tree.query([[2 * u.m], [2]])[1].tolist() == [0, 1]
    tree = KDTree([[0, 0], [0, 1]])
    assert tree.pair_counts([0, 2], mu_bins=[0, 50, 100] * u.percent).tolist() == [[0, 1]]


def test_units_that_no_factor_converts():
    magnitudes = KDTree([[20], [21]] * u.ABmag)
    assert magnitudes.query_ball_point([20] * u.ABmag, 100 * u.mmag) == [0]
    for other in ([1] * u.Jy, [1] * u.mag(u.Jy)):
        with pytest.raises(ValueError, match="does not scale"):
            magnitudes.query(other)
    with u.set_enabled_equivalencies(u.spectral()), pytest.raises(ValueError, match="not scale"):
        KDTree([[1]] * u.m).query([1] * u.Hz)


def test_columns_of_unlike_kinds_keep_their_units():
    tree = KDTree(Table([[20, 21], [3, 5]], units=("mag", "km/s")))
    assert (tree.unit, tree.data.tolist()) == (None, [[20, 3], [21, 5]])
    found = tree.query(Table([[21], [4000]], units=("mag", "m/s")))
    assert_same(found, ([1.0], [1]))
    with pytest.raises(ValueError, match="r has the unit mag"):
        tree.query_pairs(1 * u.mag)
    with pytest.raises(ValueError, match="does not scale"):
        tree.query(Table([[4], [21]], units=("km/s", "mag")))
    assert KDTree(Table([[1], [20], [500]], units=("km", "mag", "m"))).data.tolist() == [
        [1, 20, 0.5]
    ]


def test_cosine_converts_columns_and_has_distances_with_no_unit():
    diagonal = Table([[1], [1000]], units=("km", "m"))
    for tree in (KDTree(diagonal, metric="cosine"), KDTree([[1, 1]], metric="cosine")):
        assert tree.unit is None
        assert tree.query(diagonal)[0] == 0
        assert tree.query([0, 3] * u.m)[0] == pytest.approx(1 - 0.5**0.5)
        with pytest.raises(ValueError, match="r has the unit km"):
            tree.query_ball_point([1, 1], 1 * u.km)


@pytest.mark.parametrize("boxsize", [None, 12 * u.km])
def test_two_trees_meet_in_the_first_ones_unit(boxsize):
    ours, theirs = lattice(60), lattice(70, seed=1)
    tree, other = KDTree(ours * u.km, boxsize=boxsize), KDTree(theirs * 1000 * u.m, boxsize=boxsize)
    plain = [
        KDTree(x.astype(float), boxsize=None if boxsize is None else 12) for x in (ours, theirs)
    ]
    count = plain[0].count_neighbors(plain[1], 2.5)
    assert tree.count_neighbors(other, 2.5) == other.count_neighbors(tree, 2500) == count > 0
    assert tree.query_ball_tree(other, 2500 * u.m) == plain[0].query_ball_tree(plain[1], 2.5)
    assert tree.pair_counts([0, 2.5], other) == count
    assert tree.count_neighbors(plain[1], 2.5) == count
    with pytest.raises(ValueError, match="other has the unit m"):
        plain[0].count_neighbors(other, 1)


def test_a_match_is_in_the_right_ones_unit():
    assert match([[1.0]] * u.km, [[1.0]] * u.m, 1 * u.cm).left_rows.size == 0
    radii = [1] * u.m, 100 * u.cm
    found = match([[0.999]] * u.km, [[500], [1]] * u.m, radii, boxsize=1 * u.km)
    assert_same(found, ([0], [1], [2.0]))
    for arguments in (
        ([[1]] * u.km, [[1]], 1),
        ([[1]], [[1]], 1 * u.km),
        ([[1]] * u.s, [[1]] * u.m, 1),
    ):
        with pytest.raises(ValueError, match="has the unit"):
            match(*arguments)


def test_a_dynamic_tree_keeps_its_unit():
    tree = pickle.loads(pickle.dumps(DynamicKDTree(np.empty((0, 1), np.float32) * u.km)))
    tree.add([[100], [2000]] * u.m)
    tree.add([3])
    assert tree.remove_box(1500 * u.m, 2500 * u.m).tolist() == [1]
    assert (tree.freeze().unit, tree.freeze().data.tolist()) == (u.km, [[0.1], [3]])


@pytest.mark.parametrize(
    "result",
    [
        lambda x, r: neighbors.DBSCAN(r, min_samples=2).fit_predict(x),
        lambda x, r: neighbors.HDBSCAN(cluster_selection_epsilon=r * 3).fit_predict(x),
        lambda x, r: neighbors.HDBSCAN().fit(x).dbscan_clustering(r * 2),
        lambda x, r: neighbors.KernelDensity(bandwidth=r).fit(x).score_samples(x),
        lambda x, r: neighbors.RadiusNeighborsRegressor(r).fit(x, range(len(x))).predict(x),
        lambda x, r: neighbors.radius_neighbors_graph(x, r).toarray(),
        lambda x, r: neighbors.KDTree(x).kernel_density(x, r),
        lambda x, r: neighbors.KDTree(x).two_point_correlation(x, r),
    ],
)
def test_an_estimators_lengths(result):
    points = cloud(80, 2, dtype=float)
    assert_same([result(Table(points, units=("km", "km")), 62.5 * u.m)], [result(points, 0.0625)])


def test_quantities_and_tables_are_converted_without_a_copy():
    values = cloud(100_000, dtype=float)
    tree, out = KDTree(values[:50] * 1000 * u.m), (None, np.empty(len(values), np.int32))
    expected = KDTree(values[:50]).query(values)[1]
    for queries in (values * u.km, Table(values, units=["km"] * 3)):
        assert peak_bytes(lambda x=queries: tree.query(x, out=out)) < values.nbytes / 10
        assert (out[1] == expected).all()


INTEGERS = {
    "int64": lambda n: np.array([[0, 0], [n, 0]]),
    "uint64": lambda n: np.array([[0, 0], [n, 0]], np.uint64),
    "negative": lambda n: np.array([[0, 0], [-n, 0]]),
    "a list beside floats": lambda n: [[0, 0.5], [n, 0.5]],
    "a column beside floats": lambda n: pd.DataFrame({"time": [0, n], "x": 0.5}),
    "a nullable column": lambda n: pd.DataFrame({"time": [0, n], "x": 0.5}).convert_dtypes(),
    "a nullable column with a gap": lambda n: pd.DataFrame(
        {"time": [0, n, None], "x": 1}, dtype="Int64"
    )[:2],
    "a record array": lambda n: np.rec.fromarrays([[0, n], [0.5, 0.5]]),
    "a list of arrays": lambda n: [np.zeros(2), np.array([n, 0])],
}


@pytest.mark.parametrize("form", INTEGERS.values(), ids=INTEGERS)
def test_an_integer_that_float64_cannot_hold_is_refused(form):
    tree = KDTree(np.float32([[1, 1]]))
    for use in (
        KDTree,
        tree.query,
        lambda x: tree.query_radius(x, 1),
        lambda x: tree.sum_within(x, 1, [1]),
        NearestNeighbors(1).fit,
        DynamicKDTree(np.empty((0, 2))).add,
        lambda x: match(x, [[0, 0]], 1),
    ):
        use(form(2**53 + 2))
        with pytest.raises(ValueError, match=r"row 1 .*integer.*subtract an offset"):
            use(form(2**53 + 1))


@pytest.mark.parametrize("form", [list, tuple, np.array])
def test_large_integers_in_a_single_query(form):
    tree = KDTree([[2**53]])
    assert tree.query(form([2**53 + 2])) == (2, 0)
    assert KDTree(np.float32([[2**24], [2**24 + 4]])).query(form([2**24 + 1])) == (1, 0)
    for search in (tree.query, lambda x: tree.query_ball_point(x, 2**40)):
        with pytest.raises(ValueError, match=r"row 0 .*integer"):
            search(form([2**53 + 1]))
