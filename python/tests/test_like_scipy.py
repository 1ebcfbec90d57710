"""Every method against SciPy's, on seeded random cases: containers, shapes, padding and values."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, spatial

from bufferkdtree import KDTree, cKDTree

QUERY_SHAPES = [(), (0,), (1,), (17,), (3, 4), (1, 1), (2, 0), (2, 1, 3)]


class Case:
    """Two clouds without ties, each in a tree of ours and one of SciPy's."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.columns = self.pick(1, 2, 3, 7)
        self.p = self.pick(1, 2, 2.0, 3.5, np.inf)
        self.boxsize = self.pick(None, None, 1.0, np.resize([1.5, 0], self.columns))
        self.radius = self.random.uniform(0.05, 0.3) * self.columns**0.8
        self.ours, self.theirs = self.trees()

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def trees(self):
        points = self.random.random((self.pick(0, 1, 2, 40, 150, 150), self.columns))
        return (kind(points, boxsize=self.boxsize) for kind in (KDTree, spatial.KDTree))

    def queries(self):
        for shape in QUERY_SHAPES:
            x = self.random.uniform(-0.2, 1.2, (*shape, self.columns))
            yield self.pick(x, x.tolist()) if x.size else x
        if self.columns == 1:
            yield 0.4

    def compare(self, method, *arguments, **options):
        ours, theirs = (getattr(tree, method) for tree in (self.ours, self.theirs))
        assert_alike(ours(*arguments, p=self.p, **options), theirs(*arguments, p=self.p, **options))

    def compare_with_others(self, method, *arguments, **options):
        for ours, theirs in (self.ours, self.theirs), self.trees():
            assert_alike(
                getattr(self.ours, method)(ours, *arguments, p=self.p, **options),
                getattr(self.theirs, method)(theirs, *arguments, p=self.p, **options),
            )


def assert_alike(ours, theirs):
    assert isinstance(ours, type(theirs))
    if sparse.issparse(theirs):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        assert_alike(dict(ours.todok().items()), dict(theirs.todok().items()))
    elif isinstance(theirs, dict):
        assert ours == pytest.approx(theirs, rel=1e-12)
    elif isinstance(theirs, tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_alike(*pair)
    elif isinstance(theirs, list | set | None):
        assert ours == theirs
    elif np.asarray(theirs).dtype.names:
        assert ours.dtype == theirs.dtype
        assert_alike(*({(i, j): v for i, j, v in one.tolist()} for one in (ours, theirs)))
    elif np.asarray(theirs).dtype.kind == "f":
        np.testing.assert_allclose(ours, theirs, rtol=1e-12, atol=1e-14, strict=True)
    else:
        np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.fixture(params=range(40))
def case(request):
    return Case(request.param)


def test_attributes(case):
    for name in ("n", "m", "leafsize", "boxsize", "mins", "maxes", "data"):
        assert_alike(getattr(case.ours, name), getattr(case.theirs, name))
    assert not case.ours.data.flags.writeable


def test_query(case):
    for x in case.queries():
        for k in (1, 2, np.int32(5), 3.0, 200, [1], [3, 1, 3], np.array([2, 500])):
            case.compare("query", x, k, distance_upper_bound=case.pick(np.inf, case.radius))


def test_query_ball_point(case):
    for x in case.queries():
        shape = np.shape(x)[:-1]
        for r in (case.radius, *(case.random.random(part) for part in (shape, shape[-1:]))):
            case.compare("query_ball_point", x, r, return_sorted=True)
            case.compare("query_ball_point", x, r, return_length=True)


def test_query_ball_tree(case):
    case.compare_with_others("query_ball_tree", case.radius)


def test_query_pairs(case):
    case.compare("query_pairs", case.radius)
    ours, theirs = (
        tree.query_pairs(case.radius, case.p, output_type="ndarray")
        for tree in (case.ours, case.theirs)
    )
    assert_alike(ours, theirs[np.lexsort(theirs.T[::-1])])


def test_count_neighbors(case):
    radii = case.random.choice(case.random.random(5), 8)
    for r in (case.radius, radii, [0.2], []):
        case.compare_with_others("count_neighbors", r)
    case.compare_with_others("count_neighbors", np.sort(radii), cumulative=False)


@pytest.mark.parametrize("cumulative", [True, False])
def test_weighted_count_neighbors(case, cumulative):
    ours, theirs = case.trees()
    if not ours.n or not case.ours.n:
        assert case.ours.count_neighbors(ours, 9, weights=(np.ones(case.ours.n), None)) == 0
        return
    here, there = (case.random.uniform(0.5, 2, tree.n) for tree in (case.ours, ours))
    for r in (case.radius, np.linspace(0.1, 1, 4)):
        for weights in (here, there), (None, there.tolist()), (here, None), (None, None):
            params = r, case.p, weights, cumulative
            found = case.ours.count_neighbors(ours, *params)
            assert_alike(found, case.theirs.count_neighbors(theirs, *params))
        params = r, case.p, here, cumulative
        found = case.ours.count_neighbors(case.ours, *params)
        assert_alike(found, case.theirs.count_neighbors(case.theirs, *params))


@pytest.mark.parametrize("output_type", ["dok_matrix", "coo_matrix", "dict", "ndarray"])
def test_sparse_distance_matrix(case, output_type):
    case.compare_with_others("sparse_distance_matrix", case.radius, output_type=output_type)


POINTS = np.random.default_rng(0).random((20, 2))
MISTAKES = {
    "a vector as data": lambda kind, _: kind([1, 2]),
    "complex data": lambda kind, _: kind(POINTS * 1j),
    "NaN in the data": lambda kind, _: kind([[np.nan]]),
    "leafsize 0": lambda kind, _: kind(POINTS, 0),
    "outside the box": lambda kind, _: kind(POINTS, boxsize=0.5),
    "three sides": lambda kind, _: kind(POINTS, boxsize=[1, 1, 1]),
    "k of None": lambda _, tree: tree.query(POINTS, None),
    "k of 0": lambda _, tree: tree.query(POINTS, 0),
    "p below 1": lambda _, tree: tree.query(POINTS, p=0.5),
    "no workers": lambda _, tree: tree.query(POINTS, workers=0),
    "three columns": lambda _, tree: tree.query([1, 2, 3]),
    "an empty list": lambda _, tree: tree.query([]),
    "an infinite query": lambda _, tree: tree.query_ball_point([np.inf, 0], 1),
    "three radii": lambda _, tree: tree.query_ball_point(POINTS, [1, 2, 3]),
    "other columns": lambda kind, tree: tree.query_ball_tree(kind([[1]]), 1),
    "pairs as a list": lambda _, tree: tree.query_pairs(1, output_type="list"),
    "a matrix as a list": lambda _, tree: tree.sparse_distance_matrix(tree, 1, output_type="list"),
    "a table of radii": lambda _, tree: tree.count_neighbors(tree, [[1]]),
    "descending bins": lambda _, tree: tree.count_neighbors(tree, [2, 1], cumulative=False),
    "too few weights": lambda _, tree: tree.count_neighbors(tree, 1, weights=np.ones(3)),
    "whose weights": lambda kind, tree: tree.count_neighbors(kind(POINTS), 1, weights=POINTS[:, 0]),
}


@pytest.mark.parametrize("mistake", MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_raises_what_it_does_in_scipy(mistake):
    with pytest.raises((ValueError, TypeError)) as theirs:
        mistake(spatial.KDTree, spatial.KDTree(POINTS))
    with pytest.raises(theirs.type):
        mistake(KDTree, KDTree(POINTS))


def test_tuning_arguments_leave_the_answer_exact():
    tree = cKDTree(POINTS, 3, False, True, False, None)
    assert tree.leafsize == 3
    assert_alike(tree.query(POINTS + 0.1, 3, 10.0), spatial.KDTree(POINTS).query(POINTS + 0.1, 3))


def test_trees_of_different_float_types_are_compared_in_float64():
    single, double = KDTree(np.float32([[5e6]])), KDTree([[5e6 + 0.125]])
    for one, other in (single, double), (double, single):
        assert one.sparse_distance_matrix(other, 1, output_type="dict") == {(0, 0): 0.125}
        assert one.count_neighbors(other, [0.1, 0.2]).tolist() == [0, 1]


def test_trees_must_share_a_space():
    for options, cause in ({"boxsize": 1}, "periodic boxes"), ({"metric": "cosine"}, "metrics"):
        with pytest.raises(ValueError, match=f"different {cause}"):
            KDTree(POINTS).count_neighbors(KDTree(POINTS, **options), 1)
    with pytest.raises(TypeError, match="got scipy"):
        KDTree(POINTS).query_ball_tree(spatial.KDTree(POINTS), 1)


@pytest.mark.parametrize("metric", ["cosine", "haversine"])
def test_a_point_on_the_sphere_is_at_zero_from_itself(metric):
    tree, twin = (KDTree(POINTS, metric=metric) for _ in range(2))
    assert tree.query_ball_tree(twin, 0) == [[row] for row in range(20)]
    assert tree.count_neighbors(twin, 0) == tree.sparse_distance_matrix(twin, 0).nnz == 20


def test_a_negative_box_side_leaves_its_column_open():
    expected = spatial.KDTree(POINTS, boxsize=[1, 0]).query(POINTS + 0.4, 3)
    assert_alike(KDTree(POINTS, boxsize=[1, -1]).query(POINTS + 0.4, 3), expected)


def test_a_data_frame_may_have_columns_of_any_name():
    expected = spatial.KDTree(POINTS).query(POINTS, 2)
    for names in ["nnz", "unit"], ["_mask", "tolist"]:
        frame = pd.DataFrame(POINTS, columns=names)
        assert_alike(KDTree(frame).query(frame, 2), expected)


def test_a_subclass_may_use_the_names_that_scipy_leaves_free():
    class Labelled(KDTree):
        def __init__(self, data, label):
            self.metric = self.dtype = self.stats = label
            super().__init__(data)

    one, other = Labelled(POINTS, "cosine"), Labelled(POINTS, "other")
    assert (one.metric, one.dtype, one.stats) == ("cosine",) * 3
    theirs = spatial.KDTree(POINTS)
    assert_alike(one.query(POINTS, 2), theirs.query(POINTS, 2))
    assert one.count_neighbors(other, 0.3) == theirs.count_neighbors(theirs, 0.3)


def test_euclidean_is_a_name_for_the_default_metric():
    tree = KDTree([[3, 4]], metric="euclidean")
    assert tree.query([0, 0]) == (5, 0)
    assert tree.count_neighbors(KDTree([[0, 0]]), 5) == 1
