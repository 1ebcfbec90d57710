"""The estimators take every metric that scikit-learn's do, and say who searches."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn import cluster
from sklearn import neighbors as theirs
from sklearn.metrics import pairwise_distances
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from bufferkdtree import neighbors as ours

RANDOM = np.random.default_rng(5)
X, QUERIES = RANDOM.random((60, 4)), RANDOM.random((15, 4))
LABELS = (X[:, 0] > X[:, 1]).astype(int)
OURS, THEIRS = "bufferkdtree", "scikit-learn"


def largest_square(a, b):
    return np.square(a - b).max()


def with_row(table, value):
    return np.vstack([np.full((1, 4), value), table[1:]])


def wide(table):
    return sparse.hstack([sparse.csr_matrix(table), sparse.csr_matrix((len(table), 10**6))], "csr")


CASES = {
    "weights": (OURS, {"p": 3, "metric_params": {"w": [1, 0, 2, 3]}}, X, QUERIES),
    "V": (OURS, {"metric": "seuclidean", "metric_params": {"V": X[0]}}, X, QUERIES),
    "VI": (OURS, {"metric": "mahalanobis", "metric_params": {"VI": X.T @ X / 9}}, X, QUERIES),
    "correlation": (OURS, {"metric": "correlation"}, X, QUERIES),
    "sqeuclidean": (OURS, {"metric": "sqeuclidean"}, X, QUERIES),
    "canberra": (THEIRS, {"metric": "canberra"}, X, QUERIES),
    "function": (THEIRS, {"metric": largest_square}, X, QUERIES),
    "small p": (THEIRS, {"p": 0.7, "algorithm": "brute"}, X, QUERIES),
    "holes": (THEIRS, {"metric": "nan_euclidean"}, np.where(X < 0.05, np.nan, X), QUERIES),
    "zero point": (THEIRS, {"metric": "cosine"}, with_row(X, 0), QUERIES),
    "zero query": (OURS, {"metric": "cosine"}, X, with_row(QUERIES, 0)),
    "wide": (THEIRS, {}, wide(X), wide(QUERIES)),
    "precomputed": (
        THEIRS,
        {"metric": "precomputed"},
        pairwise_distances(X),
        pairwise_distances(QUERIES, X),
    ),
}
USES = [
    ("KNeighborsRegressor", {"weights": "distance"}, "predict"),
    ("RadiusNeighborsClassifier", {"radius": 1.5, "weights": "distance"}, "predict_proba"),
    ("LocalOutlierFactor", {"novelty": True, "n_neighbors": 5}, "score_samples"),
]


@pytest.mark.filterwarnings("ignore:Mind that for 0 < p < 1")
@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(("name", "own", "method"), USES)
def test_the_answer_is_scikit_learns(case, name, own, method):
    engine, settings, points, queries = CASES[case]
    model, peer = (getattr(m, name)(**own, **settings).fit(points, LABELS) for m in (ours, theirs))
    assert model.engine_ == engine
    found = getattr(pickle.loads(pickle.dumps(model)), method)(queries)
    np.testing.assert_allclose(found, getattr(peer, method)(queries), rtol=1e-7)


def test_clusters_densities_and_trees():
    for name, settings in (
        ("DBSCAN", {"eps": 0.7}),
        ("HDBSCAN", {"min_cluster_size": 2, "copy": True}),
    ):
        model, peer = (getattr(m, name)(metric="canberra", **settings) for m in (ours, cluster))
        assert model.fit_predict(X).tolist() == peer.fit_predict(X).tolist()
        assert model.labels_.max() >= 0
    model, peer = (m.KernelDensity(metric="canberra").fit(X) for m in (ours, theirs))
    assert model.score(QUERIES) == peer.score(QUERIES)
    tree, peer = (m.BallTree(X, metric="canberra") for m in (ours, theirs))
    np.testing.assert_array_equal(tree.query(QUERIES, 2), peer.query(QUERIES, 2))


def test_each_query_keeps_its_own_radius():
    radii, table = np.linspace(0.3, 1, len(QUERIES)), pairwise_distances(QUERIES, X, "canberra")
    rows = ours.NearestNeighbors(metric="canberra").fit(X).radius_neighbors(QUERIES, radii)[1]
    expected = [np.argsort(own)[: (own <= r).sum()] for own, r in zip(table, radii, strict=True)]
    assert [own.tolist() for own in rows] == [own.tolist() for own in expected]


def test_a_new_fit_changes_the_engine():
    model = ours.NearestNeighbors(1, metric="canberra").fit(X)
    assert model.set_params(metric="cosine").fit(X[:9]).engine_ == OURS
    assert model.fit(with_row(X, 0)).engine_ == THEIRS
    assert model.kneighbors(X[20:21])[1] == 20


def test_what_stays_refused():
    with pytest.raises(ValueError, match="boxsize must be None"):
        ours.DBSCAN(metric="canberra", boxsize=1).fit(X)
    huge = np.array([[2**60 + 1, 1], [0, 1]])
    for form in (huge, sparse.csr_matrix(huge)):
        with pytest.raises(ValueError, match="integer"):
            ours.NearestNeighbors(p=0.5, algorithm="brute").fit(form)


def test_our_classifier_takes_our_graph():
    graph = ours.KNeighborsTransformer(n_neighbors=5)
    chained = make_pipeline(graph, ours.KNeighborsClassifier(metric="precomputed")).fit(X, LABELS)
    direct = ours.KNeighborsClassifier().fit(X, LABELS)
    assert chained.predict_proba(QUERIES).tolist() == direct.predict_proba(QUERIES).tolist()
    scores = cross_val_score(chained[-1], pairwise_distances(X), LABELS)
    assert scores.tolist() == cross_val_score(direct, X, LABELS).tolist()


@pytest.mark.parametrize("module", [ours, theirs])
def test_fit_takes_a_fitted_estimator_or_a_tree(module):
    expected = ours.NearestNeighbors().fit(X).kneighbors(QUERIES)
    for fitted in (module.NearestNeighbors().fit(X), module.BallTree(X), module.KDTree(X)):
        found = ours.KNeighborsRegressor().fit(fitted, LABELS).kneighbors(QUERIES)
        np.testing.assert_array_equal(found, expected)
    with pytest.raises(ValueError, match="fitted under cosine"):
        ours.NearestNeighbors().fit(ours.NearestNeighbors(metric="cosine").fit(X))


def test_scikit_learns_warnings():
    with pytest.warns(SyntaxWarning, match="p is found in metric_params"):
        ours.NearestNeighbors(metric_params={"p": 3}).fit(X)
    with pytest.warns(UserWarning, match="not in training classes"):
        ours.RadiusNeighborsClassifier(outlier_label=7).fit(X, LABELS).predict(QUERIES + 9)


@pytest.mark.parametrize("name", ["kneighbors_graph", "radius_neighbors_graph"])
def test_a_graph_function_in_scikit_learns_place(name, monkeypatch):
    expected = getattr(theirs, name)(X, 1)
    monkeypatch.setattr(theirs, name, getattr(ours, name))
    assert (getattr(theirs, name)(ours.NearestNeighbors().fit(X), 1) != expected).nnz == 0
