"""Input that could be misread: quantities with units, and integers that floats cannot hold."""

import numpy as np
import pandas as pd
import pytest
from astropy import units as u
from astropy.table import Column, MaskedColumn
from support import assert_same

from bufferkdtree import KDTree, NearestNeighbors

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
    "counts": lambda tree, r: KDTree(SKY[:1], metric=tree.metric).count_neighbors(tree, r),
    "matrix": lambda tree, r: tree.sparse_distance_matrix(tree, r).tocsr()[0].nnz,
    "estimator": lambda tree, r: len(model(tree, radius=r).radius_neighbors(SKY[:1])[1][0]),
    "its method": lambda tree, r: model(tree).radius_neighbors_graph(SKY[:1], r).nnz,
}


def model(tree, **parameters):
    return NearestNeighbors(metric=tree.metric, **parameters).fit(SKY)


@pytest.mark.parametrize("count", LENGTHS.values(), ids=LENGTHS)
def test_a_length(count):
    assert count(KDTree(SKY, metric="haversine"), 1 * u.arcsec) == 2
    with pytest.warns(UserWarning, match=r"unit of \w+ \(arcsec\) is ignored") as caught:
        assert count(KDTree(SKY), 1 * u.arcsec) == 3
    assert {warning.filename for warning in caught} == {__file__}


POSITIONS = {
    "quantity": DEGREES * u.deg,
    "column": Column(DEGREES, unit="deg"),
    "masked column": MaskedColumn(DEGREES, unit="deg"),
    "list of rows": list(DEGREES * u.deg),
    "lists of mixed units": [[lat * u.deg, lon * 60 * u.arcmin] for lat, lon in DEGREES],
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
    for use in (KDTree, KDTree(SKY).query, NearestNeighbors().fit):
        with pytest.warns(UserWarning, match="deg.* is ignored") as caught:
            use(positions)
        assert len(caught) == 1


def test_other_units():
    sky = KDTree(SKY, metric="haversine")
    with pytest.raises(ValueError, match=r"r must be an angle .* km"):
        sky.query_ball_point(SKY[0], 1 * u.km)
    assert sky.query_ball_point(SKY[0], 30 * u.m / (6371 * u.km)) == [0, 1]
    assert KDTree(SKY).query_ball_point(SKY[0], 1 * u.one) == [0, 1, 2]
    with pytest.warns(UserWarning, match=r"unit of boxsize \(Mpc\)"):
        assert KDTree(SKY, boxsize=2 * u.Mpc).boxsize.tolist() == [2, 2]


INTEGERS = {
    "int64": lambda n: np.array([[0, 0], [n, 0]]),
    "uint64": lambda n: np.array([[0, 0], [n, 0]], np.uint64),
    "negative": lambda n: np.array([[0, 0], [-n, 0]]),
    "a list beside floats": lambda n: [[0, 0.5], [n, 0.5]],
    "a column beside floats": lambda n: pd.DataFrame({"time": [0, n], "x": 0.5}),
    "a nullable column": lambda n: pd.DataFrame({"time": [0, n], "x": 0.5}).convert_dtypes(),
}


@pytest.mark.parametrize("form", INTEGERS.values(), ids=INTEGERS)
@pytest.mark.parametrize(("dtype", "limit"), [("float32", 2**24), ("float64", 2**53)])
def test_a_changed_integer_is_warned_of(dtype, limit, form):
    tree = KDTree([[1, 1]], dtype=dtype)
    estimator = NearestNeighbors(1, float_type="float" if dtype == "float32" else "double")
    for use in (
        lambda x: KDTree(x, dtype=dtype),
        tree.query,
        lambda x: tree.query_radius(x, 2**40),
        lambda x: estimator.fit(x).kneighbors(x * 0 if hasattr(x, "shape") else [[0, 0]]),
    ):
        use(form(limit + 2))
        with pytest.warns(UserWarning, match=f"row 1 holds an integer that {dtype} rounds"):
            use(form(limit + 1))


@pytest.mark.parametrize("form", [list, tuple, np.array])
def test_a_changed_integer_in_a_single_query(form):
    tree = KDTree([[2**53]])
    assert tree.query(form([2**53 + 2])) == (2, 0)
    for search in (tree.query, lambda x: tree.query_ball_point(x, 2**40)):
        with pytest.warns(UserWarning, match="row 0 holds an integer") as caught:
            search(form([2**53 + 1]))
        assert [warning.filename for warning in caught] == [__file__]
