"""Groups, spanning trees, pair counts and sums, against a table of all distances."""

from functools import cache

import numpy as np
import pytest
from astropy import units as u
from scipy import sparse, spatial
from scipy.sparse.csgraph import connected_components
from sklearn.cluster import DBSCAN
from support import assert_same, cloud, lattice

from bufferkdtree import KDTree

N = 500
random = np.random.default_rng(0)
CLUMPS = random.normal(cloud(12, dtype=float)[random.integers(12, size=N)], 0.04) % 1
WEIGHTS, MASK = random.uniform(-1, 3, N), random.random(N) < 0.3
# The points, the arguments of the tree, and p.
SPACES = {
    "f32": (CLUMPS.astype(np.float32), {}, 2),
    "ties": (lattice(N), {}, 2),
    "manhattan": (lattice(N, 2), {}, 1),
    "chebyshev": (CLUMPS, {}, np.inf),
    "p = 3": (CLUMPS, {}, 3),
    "wide": (cloud(N, 9), {}, 2),
    "periodic": (CLUMPS, {"boxsize": 1}, 2),
    "periodic ties": (lattice(N), {"boxsize": [12, 0, 12]}, 1),
    "cosine": (CLUMPS - 0.5, {"metric": "cosine"}, 2),
    "haversine": ((CLUMPS[:, :2] - 0.5) * [3, 7], {"metric": "haversine"}, 2),
}


@cache
class Space:
    """A tree, with the distances that its queries return. Those of a masked point are NaN."""

    def __init__(self, name, masked):
        self.points, self.settings, p = SPACES[name]
        self.tree = KDTree(self.points, **self.settings)
        self.live = ~MASK if masked else np.ones(N, bool)
        self.options = {"p": p, "mask": MASK if masked else None}
        distances, rows = self.tree.query(self.points, N, p=p)
        self.unmasked = np.take_along_axis(distances, rows.argsort(axis=1), axis=1).astype(float)
        self.table = np.where(self.live & self.live[:, None], self.unmasked, np.nan)
        # They are distances of pairs, so that some pairs lie exactly on them.
        ascending = np.unique(distances).astype(float)
        shares = np.quantile(distances[distances > 0], [0.005, 0.03, 0.2, 0.7], method="lower")
        self.radii = np.unique(np.r_[shares, ascending[1]])


@pytest.fixture(params=[(name, masked) for name in SPACES for masked in (False, True)], ids=str)
def space(request):
    return Space(*request.param)


def test_friends_of_friends(space):
    for r in (0, *space.radii):
        expected = np.full(N, -1)
        links = (space.table <= r)[space.live][:, space.live]
        expected[space.live] = connected_components(links, directed=False)[1]
        assert_same([space.tree.friends_of_friends(r, **space.options)], [expected])


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
def test_dbscan(space, weights):
    live, own = space.live, None if weights is None else weights[space.live]
    for r, min_samples in zip(space.radii[-4:-1], (3, 9, 90), strict=True):
        model, expected = DBSCAN(r, min_samples=min_samples, metric="precomputed"), np.full(N, -1)
        expected[live] = model.fit_predict(space.table[live][:, live], sample_weight=own)
        found = space.tree.dbscan(r, min_samples, weights=weights, **space.options)
        assert_same([found], [expected])


@pytest.mark.parametrize("min_samples", [1, 2, 7])
def test_spanning_tree(space, min_samples):
    core = np.sort(space.table, axis=1)[:, min_samples - 1]
    reach = np.maximum(space.table, np.maximum.outer(core, core))
    pairs = np.argwhere(np.triu(~np.isnan(reach), 1))
    pairs = pairs[reach[tuple(pairs.T)].argsort(kind="stable")]
    # With each pair's rank as its length, the tree is unique and breaks ties by rows.
    ranks = sparse.coo_matrix((np.arange(1, len(pairs) + 1), tuple(pairs.T)), (N, N))
    expected = pairs[np.sort(sparse.csgraph.minimum_spanning_tree(ranks).data).astype(int) - 1]
    found = space.tree.spanning_tree(min_samples, **space.options)
    assert_same(found, (expected, reach[tuple(expected.T)].astype(space.tree.dtype)))


def histogram(values, edges, weights=None):
    """NumPy's last bin is closed, so this gives it one more and drops that."""
    more = [np.r_[axis, axis[-1] + 1] for axis in edges]
    known = ~np.isnan(values[0])
    own = None if weights is None else weights[known]
    counts = np.histogramdd([axis[known] for axis in values], more, weights=own)[0]
    return counts[(slice(-1),) * len(edges)].astype(int if weights is None else float)


def test_pair_counts(space):
    tree, options, bins, once = (
        space.tree,
        space.options,
        np.r_[0, space.radii],
        np.triu_indices(N, 1),
    )
    products = np.outer(WEIGHTS, WEIGHTS)
    for edges in (bins, bins[2:]):
        assert_same([tree.pair_counts(edges, **options)], [histogram([space.table[once]], [edges])])
    sums = histogram([space.table[once]], [bins], products[once])
    np.testing.assert_allclose(tree.pair_counts(bins, weights=WEIGHTS, **options), sums, 1e-11)

    other = KDTree(space.points[:90], **space.settings)
    across = np.where(space.live[:, None], space.unmasked[:, :90], np.nan)
    assert_same([tree.pair_counts(bins, other, **options)], [histogram([across], [bins])])
    for weights in ((WEIGHTS, WEIGHTS[:90]), (None, WEIGHTS[:90])):
        each = np.outer(np.ones(N) if weights[0] is None else WEIGHTS, weights[1])
        found = tree.pair_counts(bins, other, weights=weights, **options)
        np.testing.assert_allclose(found, histogram([across], [bins], each), 1e-11)


@pytest.mark.parametrize(
    ("sight", "boxsize"), [("last_column", None), ("last_column", 1), ("midpoint", None)]
)
@pytest.mark.parametrize("cross", [False, True])
def test_pairs_along_and_across_the_line_of_sight(sight, boxsize, cross):
    others = cloud(200, dtype=float) if cross else CLUMPS
    i, j = np.indices((N, 200)).reshape(2, -1) if cross else np.triu_indices(N, 1)
    i, j = i[~MASK[i] & (cross | ~MASK[j])], j[~MASK[i] & (cross | ~MASK[j])]
    steps = CLUMPS[i] - others[j]
    steps -= np.round(steps) if boxsize else 0
    axis = CLUMPS[i] + others[j] if sight == "midpoint" else np.array([[0, 0, 1]])
    s = np.linalg.norm(steps, axis=1)
    pi = np.abs((steps * axis).sum(axis=1)) / np.linalg.norm(axis, axis=1)
    bins, second = np.geomspace(0.01, 0.4, 7), np.array([0, 0.03, 0.1, 0.3, 1])
    tree, other = (
        KDTree(CLUMPS, boxsize=boxsize),
        KDTree(others, boxsize=boxsize) if cross else None,
    )
    for name, values in (("pi_bins", [np.sqrt(s**2 - pi**2), pi]), ("mu_bins", [s, pi / s])):
        options = {name: second, "line_of_sight": sight, "mask": MASK}
        assert_same([tree.pair_counts(bins, other, **options)], [histogram(values, [bins, second])])
        weights = (WEIGHTS, WEIGHTS[:200]) if cross else WEIGHTS
        sums = histogram(values, [bins, second], WEIGHTS[i] * WEIGHTS[j])
        found = tree.pair_counts(bins, other, weights=weights, **options)
        np.testing.assert_allclose(found, sums, 1e-11)


def test_mu_edges_that_end_at_one_hold_every_direction():
    tree = KDTree(lattice(N))
    by_mu = tree.pair_counts([0, 2, 5], mu_bins=np.linspace(0, 1, 11))
    assert_same([by_mu.sum(axis=1)], [tree.pair_counts([0, 2, 5])])


def test_a_named_device_gives_the_same_answers():
    answers = (
        [
            tree.friends_of_friends(0.03),
            tree.dbscan(0.04),
            *tree.spanning_tree(),
            tree.pair_counts([0, 0.1]),
            tree.sum_within(CLUMPS, 0.1, WEIGHTS),
        ]
        for tree in (KDTree(CLUMPS, device="opencl:0:0"), KDTree(CLUMPS, device="cpu"))
    )
    assert_same(*answers)


def test_sum_within(space):
    own = np.random.default_rng(1).choice(space.radii, (N, 3))
    for r in (space.radii[1], own[:, 0], space.radii[None, ::-1], own, own[:, :1]):
        radii = np.reshape(r, np.shape(r) + (1,) * (2 - np.ndim(r)))
        inside = (space.unmasked[:, None] <= radii[..., None]) & space.live
        expected = inside @ WEIGHTS if np.ndim(r) == 2 else inside[:, 0] @ WEIGHTS
        found = space.tree.sum_within(space.points, r, WEIGHTS, **space.options)
        np.testing.assert_allclose(found, expected, 0, 1e-11, strict=True)


@pytest.mark.usefixtures("small_batches")
def test_the_shapes_of_sums():
    tree, queries = KDTree(lattice(N)), lattice(120, seed=1).astype(int)
    radii = np.arange(240).reshape(120, 2) % 5
    expected = tree.sum_within(queries.astype(np.float32), radii, WEIGHTS)
    found = tree.sum_within(queries.reshape(6, 20, 3), radii.reshape(6, 20, 2), WEIGHTS)
    assert_same([found], [expected.reshape(6, 20, 2)])
    assert tree.sum_within(queries[7], radii[7], WEIGHTS).tolist() == expected[7].tolist()
    assert tree.sum_within(queries[7], radii[7, 0], WEIGHTS) == pytest.approx(expected[7, 0])
    assert tree.sum_within(queries[:0], [[1, 2]], WEIGHTS).shape == (0, 2)
    assert tree.sum_within([[np.nan, 0, 0]], 99, WEIGHTS, invalid="pad").tolist() == [0]


def test_a_larger_box_against_scipy_on_any_number_of_threads():
    points = cloud(20_000, dtype=float) ** 2
    tree, theirs = KDTree(points, boxsize=1), spatial.KDTree(points, boxsize=1)
    weights, bins = points[:, 0] - 0.3, np.geomspace(0.002, 0.02, 5)

    def everything(workers):
        return (
            tree.friends_of_friends(0.02, workers=workers),
            tree.pair_counts(bins, workers=workers),
            tree.dbscan(0.02, 4, workers=workers),
            tree.pair_counts(bins, weights=weights, workers=workers),
            tree.sum_within(points, 0.02, weights, workers=workers),
            *tree.spanning_tree(4, workers=workers),
        )

    groups, counts, *_ = found = everything(1)
    assert_same(everything(3), found)
    links = theirs.sparse_distance_matrix(theirs, 0.02, output_type="coo_matrix")
    np.testing.assert_array_equal(groups, connected_components(links)[1])
    np.testing.assert_array_equal(counts, histogram([links.data], [bins]) // 2)


@pytest.mark.parametrize(("spread", "r"), [(0, 1e-3), (1, 2)], ids=["identical", "all within r"])
def test_the_work_stays_linear(spread, r):
    n = 30_000
    tree = KDTree(cloud(n) * spread)
    assert not tree.friends_of_friends(r).any()
    assert not tree.dbscan(r).any()
    assert tree.pair_counts([0, r]).tolist() == [n * (n - 1) // 2]
    assert (tree.sum_within(tree.data, r, np.ones(n)) == n).all()
    assert len(tree.spanning_tree(3)[0]) == n - 1
    assert tree.stats["distances_computed"] < 2000 * n


@pytest.mark.parametrize(
    ("tree", "options"),
    [
        (KDTree(np.empty((0, 2))), {}),
        (KDTree([[0, 0], [1, 1]]), {"mask": [True, True]}),
        (KDTree([[0, np.nan], [np.inf, 1]], invalid="skip"), {}),
    ],
    ids=["empty", "masked", "skipped"],
)
def test_no_points(tree, options):
    assert tree.friends_of_friends(5, **options).tolist() == [-1] * tree.n
    assert tree.dbscan(5, 1, **options).tolist() == [-1] * tree.n
    assert [part.shape for part in tree.spanning_tree(**options)] == [(0, 2), (0,)]
    assert tree.pair_counts([0, 5], **options).tolist() == [0]
    assert tree.sum_within([0, 0], 5, np.ones(tree.n), **options) == 0


def test_skipped_rows_are_as_if_masked():
    holes, whole = KDTree(np.where(MASK[:, None], np.nan, CLUMPS), invalid="skip"), KDTree(CLUMPS)
    for call in (
        lambda tree, **more: [tree.friends_of_friends(0.03, **more), tree.dbscan(0.04, **more)],
        lambda tree, **more: tree.spanning_tree(3, **more),
        lambda tree, **more: [tree.pair_counts([0, 0.1, 2], **more)],
        lambda tree, **more: [tree.sum_within(CLUMPS, 0.1, np.arange(N), **more)],
    ):
        assert_same(call(holes), call(whole, mask=MASK))


def test_units_mixed_types_and_a_bar(capsys):
    tree = KDTree([[0, 0], [0, 0.0002], [0, 0.1]] * u.deg, metric="haversine")
    assert tree.friends_of_friends(1 * u.arcsec, progress=True).tolist() == [0, 0, 1]
    assert "100%" in capsys.readouterr().err
    assert tree.dbscan(1 * u.arcsec, 2).tolist() == [0, 0, -1]
    assert tree.pair_counts([0, 1, 7] * u.arcmin).tolist() == [1, 2]
    assert tree.sum_within([0, 0] * u.deg, [1, 7] * u.arcmin, (1, 2, 4)).tolist() == [3, 7]
    assert KDTree(np.float32([[0], [3]])).pair_counts([0, 2, 4], KDTree([[0]])).tolist() == [1, 1]


MISTAKES = {
    "NaN": lambda tree: tree.friends_of_friends(np.nan),
    "one number": lambda tree: tree.friends_of_friends([1, 2]),
    "mask": lambda tree: tree.spanning_tree(mask=[True]),
    "min_samples must be at least 1": lambda tree: tree.dbscan(1, 0),
    "min_samples": lambda tree: tree.spanning_tree(N + 1),
    "weights: expected shape": lambda tree: tree.dbscan(1, weights=[1]),
    "weights.*row 0": lambda tree: tree.sum_within(CLUMPS, 1, WEIGHTS * np.nan),
    "two or more edges": lambda tree: tree.pair_counts(10),
    "increasing": lambda tree: tree.pair_counts([2, 1]),
    "mu": lambda tree: tree.pair_counts([1, 2], pi_bins=[0, 1], mu_bins=[0, 1]),
    "line.of.sight": lambda tree: tree.pair_counts([1, 2], line_of_sight="midpoint"),
    "Euclidean": lambda tree: tree.pair_counts([1, 2], pi_bins=[0, 1], p=1),
    "tuple": lambda tree: tree.pair_counts([1, 2], KDTree(CLUMPS), weights=WEIGHTS),
    "periodic": lambda tree: tree.pair_counts([1, 2], KDTree(CLUMPS, boxsize=1)),
    r"r\[None, :\]": lambda tree: tree.sum_within(CLUMPS, [1, 2], WEIGHTS),
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_a_mistake_is_named(cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        MISTAKES[cause](KDTree(CLUMPS))
