"""Each job of `DistributedKDTree` gives one tree's answer, under every metric and kind of input."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray
from astropy import units
from cluster import LAYOUTS, blocks, each_layout, of_unknown_length, running
from support import assert_same, cloud, lattice, peak_bytes

import bufferkdtree
from bufferkdtree import KDTree
from bufferkdtree.dask import DistributedKDTree, match_sky

# A scale for the unit cube, the tree's options, a norm, and a radius that holds a few points.
SPACES = {
    "periodic": (np.float32([1, 1, 1]), {"boxsize": [1, 1, 0]}, 2, 0.09),
    "p3": (np.float32([1, 1, 1]), {"boxsize": 1}, 3, 0.08),
    "cosine": (np.float32([1, -1, 1]), {"metric": "cosine"}, 2, 5e-4),
    "haversine": (np.array([1.5, 7]), {"metric": "haversine"}, 2, 0.05),
}
CASES = {"periodic": "shard", "haversine": "shard", "p3": "unpartitioned", "cosine": "replicate"}


@pytest.fixture(scope="module", autouse=True)
def client():
    with running(threads=2) as client:
        yield client


def table_of(lists):
    queries = np.arange(len(lists.offsets) - 1).repeat(np.diff(lists.offsets))
    return queries, lists.indices, lists.distances


def columns_of(frame):
    return tuple(frame[name].to_numpy() for name in ("query", "index", "distance"))


@pytest.mark.parametrize(("space", "layout"), CASES.items())
def test_every_job_on_untidy_points(space, layout):
    scale, options, p, r = SPACES[space]
    points, queries = cloud(700, len(scale)) * scale, cloud(90, len(scale), 1) * scale
    weights, radii = cloud(700, 1, 2, float)[:, 0], r * cloud(90, 1, 3, float)[:, 0] * 2
    points[600:620], points[[0, 350], 0], queries[70, 1], weights[0] = (
        points[5],
        np.nan,
        np.inf,
        np.nan,
    )
    one = KDTree(points, invalid="skip", **options)
    tree = DistributedKDTree(
        blocks(points, 1, 0, 399, 300), invalid="skip", **options, **LAYOUTS[layout]
    )
    lazy, pad, edges = blocks(queries, 50, 0, 40), {"p": p, "invalid": "pad"}, [0, r, 3 * r]
    jobs = [
        lambda tree, x: tree.query(x, 5, **pad),
        lambda tree, x: tree.query(x, [3, 1], distance_upper_bound=r, **pad),
        lambda tree, x: tree.query_self(4, p=p),
        lambda tree, x: tree.query_self([2], p=p, distance_upper_bound=r),
        lambda tree, x: (tree.friends_of_friends(r, p=p), tree.pair_counts(edges, p=p)),
        lambda tree, x: (
            tree.sum_within(x, np.array([[r, 2 * r]]), weights, **pad),
            tree.pair_counts(edges, weights=weights, p=p),
        ),
        lambda tree, x: (tree.sum_within(x, radii, weights, **pad),),
    ]
    *found, counts = dask.compute(
        *(job(tree, lazy) for job in jobs),
        tree.query_ball_point(lazy, radii, return_length=True, **pad),
    )
    expected = [job(one, queries) for job in jobs]
    for ours, theirs in zip(found[:5], expected, strict=False):
        assert_same(ours, theirs)
    for ours, theirs in zip(sum(found[5:], ()), sum(expected[5:], ()), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-12, strict=True)
    lists = one.query_radius(queries, radii, **pad)
    assert_same([counts], [np.diff(lists.offsets)])
    assert_same(columns_of(tree.query_radius(lazy, radii, **pad).compute()), table_of(lists))
    assert 10 < expected[4][0].max() < 650
    assert counts.sum() > 90


def test_points_outside_the_box_are_refused_or_skipped_and_queries_are_wrapped():
    points = np.float32([[0.5], [9.5], [5], [12]])
    for layout in LAYOUTS.values():
        with pytest.raises(ValueError, match=r"row 3 lies outside the periodic box"):
            DistributedKDTree(blocks(points, 2, 2), boxsize=10, **layout)
    tree = DistributedKDTree(points, boxsize=10, invalid="skip", shards=4)
    own, wrapped = dask.compute(tree.query_self(3)[1], tree.query([[19.75]], 4)[1])
    assert own.tolist() == [[1, 2, 4], [0, 2, 4], [0, 1, 4], [4, 4, 4]]
    assert wrapped.tolist() == [[1, 0, 2, 4]]
    assert (tree.n, tree.metric, tree.boxsize.tolist()) == (4, "minkowski", [10])


def test_lists_keep_the_order_of_keys_that_share_a_distance():
    points = np.float32([[1, 2**-11.5], [1, 0], [3e38, 0]])
    tree = DistributedKDTree(points, shards=3)
    assert tree.query_radius([[0, 0]], 1).compute()["index"].tolist() == [1, 0]
    assert tree.query_ball_point([[0, 0], [9, 9]], 1).compute().tolist() == [[0, 1], []]
    with pytest.raises(ValueError, match=r"query row 3: .* overflows"):
        tree.query_radius(
            blocks(np.float32([[0, 0]] * 3 + [[-3e38, 0]]), 2, 2), [0, 1, -1, np.inf]
        ).compute()


def test_a_group_that_winds_through_all_shards_and_few_points_travel():
    turns = np.random.default_rng(0).permutation(6000) / 100
    spiral = np.column_stack([turns * np.cos(turns), turns * np.sin(turns)])
    points = np.concatenate([[[999, 0]], spiral, [[0, 999]]])
    tree = DistributedKDTree(blocks(points, 3000, 3002), shards=9)
    assert tree.friends_of_friends(0.7).compute().tolist() == [0, *[1] * 6000, 2]
    assert 0 < tree.stats["shard_visits"] < 600


def test_pairs_between_trees_and_along_a_line_of_sight():
    ours, theirs, weights = lattice(500), lattice(300, seed=1, dtype=float) + 0.1, np.arange(300.0)
    one, other = KDTree(ours), KDTree(theirs)
    tree, far = DistributedKDTree(ours, shards=4), DistributedKDTree(theirs, mode="replicate")
    jobs = [
        lambda a, b: a.pair_counts([0, 1, 2], pi_bins=[0, 1, 3]),
        lambda a, b: a.pair_counts([1, 3], a, mu_bins=[0, 0.5, 1.1], line_of_sight="midpoint"),
        lambda a, b: a.pair_counts([0, 1, np.inf], b, weights=(None, weights)),
    ]
    assert_same(dask.compute(*(job(tree, far) for job in jobs)), [job(one, other) for job in jobs])


@each_layout
def test_dataframes_and_xarray_are_taken_as_they_are(layout):
    frame = pd.DataFrame({"x": pd.array(range(60), "Int32"), "y": cloud(60, 1)[:, 0], "w": 0.5})
    frame.loc[33, "x"] = pd.NA
    lazy, one = dd.from_pandas(frame, npartitions=3), KDTree(frame[["x", "y"]], invalid="skip")
    tree = DistributedKDTree(lazy[["x", "y"]], invalid="skip", **layout)
    queries = cloud(20, 2) * 50
    labelled = xarray.DataArray(da.from_array(queries, (7, 1)), dims=("row", "axis"))
    sums = tree.sum_within(lazy[["x", "y"]], lazy["y"] * 9, lazy["w"], invalid="pad")
    expected = one.sum_within(frame[["x", "y"]], frame["y"] * 9, frame["w"], invalid="pad")
    assert_same(dask.compute(*tree.query(labelled, 2), sums), (*one.query(queries, 2), expected))


def test_lazy_containers_do_not_reach_the_client():
    points = da.random.default_rng(0).random((1_000_000, 3), np.float32, chunks=(500_000, 3))
    for lazy in dd.from_dask_array(points), xarray.DataArray(points):
        assert peak_bytes(lambda lazy=lazy: DistributedKDTree(lazy, shards=2)) < points.nbytes / 4


def test_lazy_angles_are_converted():
    degrees = cloud(40, 2, dtype=float) * 80 * units.deg
    tree = DistributedKDTree(da.from_array(degrees, (25, 2)), metric="haversine", shards=2)
    counts = tree.query_ball_point(da.from_array(degrees), 9 * units.deg, return_length=True)
    one = KDTree(degrees, metric="haversine")
    assert_same(
        [counts.compute()], [one.query_ball_point(degrees, 9 * units.deg, return_length=True)]
    )


def catalogue(rows, seed):
    """Positions on a grid around the pole, so that many separations are tied."""
    ra, dec = lattice(rows, 2, seed, float).T
    names = pd.Index([f"star {row}" for row in range(rows)], name="name")
    return pd.DataFrame({"ra": ra * 40 - 40, "dec": 90 - dec, "row_2": seed}, names)


@pytest.mark.parametrize(("find", "radius"), [("best", np.inf), ("all", 1.5 * units.deg)])
def test_a_match_joins_the_rows(find, radius, tmp_path):
    left, right = catalogue(80, 1), catalogue(60, 2).rename(columns={"ra": "alpha"})
    left.iloc[3, 0] = right.iloc[0, 1] = np.nan
    dd.from_pandas(right.assign(unused=0), 3, sort=False).to_parquet(tmp_path)
    lazy = dd.from_pandas(left, 3, sort=False), dd.read_parquet(tmp_path)[list(right.columns)]
    joined = match_sky(*lazy, radius, find=find, right_on=("alpha", "dec"))
    found = joined.compute().sort_values(["row_1", "separation", "row_2"])
    pairs = bufferkdtree.match_sky(left.iloc[:, :2], right.iloc[:, :2], radius, find=find)
    assert_same([found[name].to_numpy() for name in ("row_1", "row_2", "separation")], pairs)
    assert " ".join(found.columns[:8]) == "name_1 ra dec_1 row_2_1 name_2 alpha dec_2 row_2_2"
    assert found["name_1"].tolist() == left.index[pairs.left_rows].tolist()
    assert found["name_2"].tolist() == right.index[pairs.right_rows].tolist()


def test_a_match_of_nothing_or_of_swapped_columns():
    stars = catalogue(9, 1)
    assert match_sky(stars, stars[:0], 1).compute().shape == (0, 11)
    with pytest.warns(UserWarning, match="left: .* beyond 90 degrees"):
        assert match_sky(stars, stars, 1, left_on=("dec", "ra")).compute().empty
    with pytest.raises(ValueError, match=r"right_on must be two of the columns \['name', 'ra'"):
        match_sky(stars, stars, 1, right_on=("RA", "dec"))


def test_refused_jobs():
    tree, x = DistributedKDTree(cloud(5), shards=2), cloud(4)
    for job, message in [
        (lambda: tree.query(x, p=0.5), "from 1 to infinity"),
        (lambda: tree.query(x, [1, 6]), "k = 6 with n = 5"),
        (lambda: tree.query(x, invalid="skip"), "invalid must be one of"),
        (lambda: tree.query(x, distance_upper_bound=np.nan), "NaN"),
        (lambda: tree.query_self(5), "other points"),
        (lambda: tree.query_radius(of_unknown_length(blocks(x, 4)), [1, 2]), r"shape \(4,\)"),
        (lambda: tree.query_radius(blocks(x, 2, 2), [1, 1, 1, np.nan]).compute(), "NaN in row 3"),
        (lambda: tree.sum_within(x, 1, da.ones(4)), r"expected shape \(5,\)"),
        (lambda: tree.sum_within(x, 1, [1, 1, 1, np.inf, 1]).compute(), "finite: row 3"),
        (lambda: tree.pair_counts([2, 1]), "increasing"),
        (lambda: tree.pair_counts([1, 2], DistributedKDTree(x, boxsize=1)), "periodic boxes"),
        (lambda: tree.friends_of_friends(-1), "at least 0"),
        (lambda: DistributedKDTree(x, metric="haversine"), "columns for haversine"),
    ]:
        with pytest.raises(ValueError, match=message):
            job()
    with pytest.raises(TypeError, match="lazy x must be a Dask array"):
        tree.query(dask.delayed(x))
