"""Queries and trees of another float type than the index's."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support import K, assert_same, cloud

from bufferkdtree import DynamicKDTree, KDTree, NearestNeighbors, neighbors

pytestmark = pytest.mark.filterwarnings("error")

# Here float32 has steps of a sixteenth.
POINTS = (cloud(2000, 3) * 2 + 1e6).astype(np.float32)
QUERIES = cloud(300, 3, 1, float) * 2 + 1e6
WIDE = POINTS.astype(float)


def rounded(found):
    return [x.astype(np.float32) if x.dtype == np.float64 else x for x in found]


@pytest.mark.parametrize("form", [list, np.array, lambda x: np.array([x] * 100)])
def test_a_query_is_not_rounded(form):
    tree = KDTree(np.float32([[1e6, 0], [1e6 + 0.0625, 0.01], [0, 0]]))
    assert (tree.query(form([1e6 + 0.031, 0.007]), 3)[1] == [1, 0, 2]).all()


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, pd.DataFrame, np.rec.fromrecords])
def test_it_gets_the_answer_of_a_float64_tree(form, device):
    queries = form(QUERIES.tolist() if form is np.rec.fromrecords else QUERIES)
    expected = rounded(KDTree(WIDE).query(QUERIES, K))
    assert_same(KDTree(POINTS, device=device).query(queries, K), expected)
    assert_same(DynamicKDTree(POINTS).query(queries, K), expected)
    assert_same(NearestNeighbors(K, device=device).fit(POINTS).kneighbors(queries), expected)


def test_so_do_radius_searches():
    tree, expected = KDTree(POINTS), rounded(KDTree(WIDE).query_radius(QUERIES, 0.125))
    counts = np.diff(expected[0])
    assert_same(tree.query_radius(QUERIES, 0.125), expected)
    assert_same([tree.query_ball_point(QUERIES, 0.125, return_length=True)], [counts])
    assert_same([tree.sum_within(QUERIES, 0.125, np.ones(len(POINTS)))], [counts.astype(float)])
    assert [len(tree.query_ball_point(x, 0.125)) for x in QUERIES] == counts.tolist()


@pytest.mark.usefixtures("small_batches")
def test_sparse_queries_in_many_batches():
    model, queries = NearestNeighbors().fit(POINTS), sparse.csr_matrix(QUERIES)
    graph = model.radius_neighbors_graph(queries, 0.125, mode="distance")
    found = graph.indptr.astype(np.int64), graph.indices.astype(np.int64), graph.data
    assert_same(found, KDTree(POINTS).query_radius(QUERIES, 0.125))
    assert_same(model.kneighbors(queries, K), KDTree(POINTS).query(QUERIES, K))


def test_a_named_type_rounds_queries_like_the_points():
    tree = pickle.loads(pickle.dumps(KDTree(QUERIES, dtype="float32")))
    model = pickle.loads(pickle.dumps(NearestNeighbors(1, float_type="float").fit(QUERIES)))
    assert not tree.query(QUERIES)[0].any()
    assert not model.kneighbors(QUERIES)[0].any()
    assert tree.query(QUERIES[0].tolist())[0] == 0
    assert 0 in tree.query_ball_point(QUERIES[0], 0)
    assert tree.query_ball_point(QUERIES, 0, return_length=True).all()
    assert tree.sum_within(QUERIES, 0, np.ones(len(QUERIES))).all()
    density = neighbors.KernelDensity(kernel="tophat", bandwidth=1e-6, float_type="float")
    assert np.isfinite(density.fit(QUERIES).score_samples(QUERIES)).all()
    with pytest.raises(ValueError, match=r'row 1 is too large.*dtype="float64"'):
        tree.query([[0, 0, 0], [1e300, 0, 0]])


@pytest.mark.parametrize("options", [{"metric": "cosine"}, {"boxsize": 1.1}])
def test_two_trees_keep_their_metric_and_box(options):
    ours, theirs, radii = cloud(200), cloud(300, seed=1, dtype=float), [0.01, 0.1]
    narrow, wide = KDTree(ours, dtype="float32", **options), KDTree(theirs, **options)
    same = KDTree(ours, dtype="float64", **options)
    expected = same.count_neighbors(wide, radii)
    assert expected[1] > 0
    assert_same([narrow.count_neighbors(wide, radii)], [expected])
    assert_same([wide.count_neighbors(narrow, radii)], [expected])
    assert_same([narrow.pair_counts([0, *radii], wide).cumsum()], [expected])
    assert narrow.query_ball_tree(wide, 0.1) == same.query_ball_tree(wide, 0.1)


def test_other_boxes_are_refused():
    with pytest.raises(ValueError, match="different periodic boxes"):
        KDTree(cloud(9), boxsize=1.1).count_neighbors(KDTree(cloud(9) * [1.0], boxsize=1.2), 1)
