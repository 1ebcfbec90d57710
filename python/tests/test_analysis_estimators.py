"""Clustering, densities, outliers, radius predictors, trees and graphs against scikit-learn's."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.integrate import trapezoid
from scipy.spatial.distance import cdist
from scipy.special import gamma, logsumexp
from sklearn import cluster
from sklearn import neighbors as theirs
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import check_estimator
from support import cloud
from test_like_scikit_learn import LABELS, METRICS, QUERIES, X, assert_alike, both, compare

import bufferkdtree
from bufferkdtree import neighbors as ours

CLASSES = bufferkdtree._MORE_ESTIMATORS
random = np.random.default_rng(0)
BLOBS = random.normal(cloud(8, 2)[random.integers(8, size=400)], random.uniform(0, 0.06, (400, 1)))
WEIGHTS = random.uniform(0, 2, len(X))
KERNELS = {
    "gaussian": lambda u: -(u**2) / 2,
    "exponential": lambda u: -u,
    "tophat": lambda u: np.log(1.0 * (u < 1)),
    "epanechnikov": lambda u: np.log((1 - u**2).clip(0)),
    "linear": lambda u: np.log((1 - u).clip(0)),
    "cosine": lambda u: np.log(np.cos(np.pi / 2 * u) * (u < 1)),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model",
    [*(getattr(bufferkdtree, name)() for name in CLASSES), ours.LocalOutlierFactor(novelty=True)],
    ids=str,
)
def test_check_estimator(model):
    check_estimator(model)


def test_a_star_import_shadows_nothing_new():
    assert not {*CLASSES, "KDTree", "BallTree", "kneighbors_graph"} & set(ours.__all__)
    assert not set(CLASSES) & set(bufferkdtree.__all__)


@pytest.mark.parametrize("metric", METRICS, ids=str)
def test_dbscan(metric):
    settings = {"eps": 1e-5 if "cosine" in metric.values() else 0.02, "metric": "minkowski", "p": 2}
    for weights in (None, np.tile(WEIGHTS, 2)):
        models = [module.DBSCAN(**settings | metric) for module in (ours, cluster)]
        compare(models, "fit_predict", BLOBS, sample_weight=weights)
        assert models[0].labels_.max() > 2
        for name in ("core_sample_indices_", "components_"):
            assert_alike(*(getattr(model, name) for model in models))


def renumbered(labels):
    """In the order of each cluster's lowest row."""
    numbers = {label: number for number, label in enumerate(dict.fromkeys(labels[labels >= 0]))}
    return np.array([numbers.get(label, label) for label in labels])


@pytest.mark.parametrize("method", ["eom", "leaf"])
@pytest.mark.parametrize(
    "settings",
    [
        {"min_cluster_size": 2},
        {"max_cluster_size": 30},
        {"metric": "manhattan", "store_centers": "both"},
        {"metric": "minkowski", "metric_params": {"p": 3}},
        {"metric": "haversine"},
        {"min_cluster_size": 250},
        {"min_cluster_size": 250, "allow_single_cluster": True},
    ],
    ids=str,
)
def test_hdbscan_without_ties(settings, method):
    settings = {"min_samples": 1, "cluster_selection_method": method, "copy": True} | settings
    found, expected = (module.HDBSCAN(**settings).fit(BLOBS) for module in (ours, cluster))
    assert_alike(found.labels_, renumbered(expected.labels_))
    assert_alike(found.probabilities_, expected.probabilities_)
    assert_alike(found.dbscan_clustering(0.02), renumbered(expected.dbscan_clustering(0.02)))
    if "store_centers" in settings:
        order = list(dict.fromkeys(expected.labels_[expected.labels_ >= 0]))
        assert_alike(found.centroids_, expected.centroids_[order])
        assert_alike(found.medoids_, expected.medoids_[order])


def test_no_cluster_splits_below_epsilon():
    """scikit-learn's own epsilon raises a TypeError under NumPy 2.4, so it cannot be the oracle."""
    model = ours.HDBSCAN(min_samples=1, cluster_selection_method="leaf")
    leaves = model.fit_predict(BLOBS)
    labels = model.set_params(cluster_selection_epsilon=0.03).fit_predict(BLOBS)
    groups = model.dbscan_clustering(0.03)
    assert 2 < labels.max() < leaves.max()
    assert_alike(renumbered(labels[groups >= 0]), groups[groups >= 0])
    model.set_params(cluster_selection_epsilon=9, allow_single_cluster=True)
    assert not model.fit_predict(BLOBS).any()


def test_hdbscan_with_ties_and_rows_that_are_not_finite():
    points = np.insert(BLOBS, [3, 9, 9], [[np.inf, 0], [np.inf, np.nan], [0, np.nan]], axis=0)
    found, expected = (module.HDBSCAN(15, copy=True).fit(points) for module in (ours, cluster))
    assert adjusted_rand_score(found.labels_, expected.labels_) > 0.97
    assert_alike(found.labels_[[3, 10, 11]], np.array([-2, -3, -3]))
    assert_alike(found.probabilities_[[3, 10, 11]], np.array([0, np.nan, np.nan]))
    assert_alike(found.dbscan_clustering(0.04), renumbered(expected.dbscan_clustering(0.04)))


@pytest.mark.parametrize("model", [ours.DBSCAN(0.02), ours.HDBSCAN(10, 1)], ids=str)
def test_clusters_cross_the_walls_of_a_box_in_any_container(model):
    expected, shifted = model.fit_predict(BLOBS), (BLOBS - BLOBS[0]) % 4
    assert (model.fit_predict(shifted) != expected).any()
    for form in (np.asarray, pd.DataFrame, sparse.csr_matrix):
        assert_alike(model.set_params(boxsize=4).fit_predict(form(shifted)), expected)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "haversine"])
def test_density_like_scikit_learn(kernel, metric):
    # scikit-learn's cosine kernel does not integrate to 1 in two columns: it lacks this factor.
    offset = -np.log(1 - 2 / np.pi) if kernel == "cosine" else 0
    for bandwidth, weights in ((0.2, None), ("scott", WEIGHTS), ("silverman", None)):
        models = both(
            "KernelDensity", X, None, weights, kernel=kernel, metric=metric, bandwidth=bandwidth
        )
        expected = models[1].score_samples(QUERIES) + offset
        assert_alike(models[0].score_samples(QUERIES), expected)
        assert models[0].score(QUERIES) == pytest.approx(expected.sum())


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("rtol", "atol"), [(0, 0), (1e-6, 0), (0.1, 0), (0, 0.01)])
def test_the_tolerances_are_bounds(kernel, rtol, atol):
    points, weights = cloud(3000, 2), cloud(3000, 1)[:, 0].astype(float) ** 9
    queries = np.vstack((QUERIES, QUERIES * 3, QUERIES * 1e3))
    model = ours.KernelDensity(kernel=kernel, bandwidth=0.1)
    peak = model.fit([[0, 0]]).score_samples([[0, 0]])
    with np.errstate(divide="ignore"):
        logs = KERNELS[kernel](cdist(queries, points) / 0.1)
        exact = logsumexp(logs + np.log(weights / weights.sum()), axis=1) + peak
    model.set_params(rtol=rtol, atol=atol).fit(points, sample_weight=weights)
    found = model.score_samples(queries)
    np.testing.assert_allclose(np.exp(found), np.exp(exact), rtol + 1e-11, atol)
    assert np.isfinite(found).all() == (kernel in ("gaussian", "exponential"))
    if not atol:
        np.testing.assert_allclose(found, exact, 1e-12, 1e-11 - np.log1p(-rtol))


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("columns", [1, 4, 7])
def test_a_density_integrates_to_one(kernel, columns):
    r = np.linspace(0, 60 if kernel in ("gaussian", "exponential") else 2 - 1e-9, 2000)
    model = ours.KernelDensity(kernel=kernel, bandwidth=2).fit(np.zeros((1, columns)))
    shells = 2 * np.pi ** (columns / 2) / gamma(columns / 2) * r ** (columns - 1)
    density = np.exp(model.score_samples(np.outer(r, np.eye(columns)[0])))
    assert trapezoid(shells * density, r) == pytest.approx(1, 1e-4)


@pytest.mark.parametrize(("kernel", "variance"), [("gaussian", 4), ("tophat", 1)])
def test_samples_follow_the_density(kernel, variance):
    model = ours.KernelDensity(kernel=kernel, bandwidth=2).fit([[0, 0], [99, 0]], None, [3, 1])
    drawn = model.sample(20_000, random_state=0)
    assert (drawn[:, 0] > 50).mean() == pytest.approx(0.25, abs=0.01)
    assert drawn[:, 1].var() == pytest.approx(variance, 0.03)


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("contamination", ["auto", 0.1])
@pytest.mark.parametrize("metric", METRICS[:3], ids=str)
def test_local_outlier_factor(metric, contamination):
    models = both("LocalOutlierFactor", BLOBS, contamination=contamination, **metric)
    compare(models, "fit_predict", BLOBS)
    assert_alike(*(model.negative_outlier_factor_ for model in models))
    assert not hasattr(models[0], "predict")
    models = both("LocalOutlierFactor", BLOBS, contamination=contamination, novelty=True, **metric)
    for method in ("predict", "score_samples", "decision_function"):
        compare(models, method, QUERIES)


RADIUS_WEIGHTS = ["uniform", "distance", lambda distances: 1 / (1 + distances)]
# Some lie at distance zero, and one has no neighbours.
ASKED = [np.vstack((QUERIES, X[:5], [[9, 9]])), None]


@pytest.mark.usefixtures("small_batches")
@pytest.mark.filterwarnings("ignore:One or more samples")
@pytest.mark.parametrize("weights", RADIUS_WEIGHTS)
@pytest.mark.parametrize("y", [WEIGHTS, X])
def test_radius_regression(y, weights):
    models = both("RadiusNeighborsRegressor", X, y, radius=0.15, weights=weights)
    for queries in ASKED:
        compare(models, "predict", queries)
    assert models[0].predict(X[:0]).shape == y[:0].shape
    with pytest.warns(UserWarning, match="no neighbors"):
        models[0].predict([[9, 9]])


@pytest.mark.usefixtures("small_batches")
@pytest.mark.filterwarnings("ignore:Outlier label")
@pytest.mark.parametrize("weights", RADIUS_WEIGHTS)
@pytest.mark.parametrize(
    ("y", "label"),
    [(np.array(list("cab"))[LABELS[:, 0]], "z"), (LABELS, "most_frequent"), (LABELS, [1, 7])],
)
def test_radius_classification(y, label, weights):
    models = both(
        "RadiusNeighborsClassifier", X, y, radius=0.1, weights=weights, outlier_label=label
    )
    for queries in ASKED:
        compare(models, "predict", queries)
        compare(models, "predict_proba", queries)


def test_the_spread_of_the_neighbours_targets():
    model = ours.KNeighborsRegressor(2).fit([[0], [4], [99]], [[10, 1], [30, 1], [0, 0]])
    assert_alike(
        model.predict([[1]], return_std=True), (np.array([[20.0, 1]]), np.array([[10.0, 0]]))
    )
    model.set_params(weights="distance").fit([[0], [4], [99]], [10, 30, 0])
    assert_alike(model.predict([[1], [4]], True), (np.array([15.0, 30]), np.array([75**0.5, 0])))


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("KDTree", {"sample_weight": WEIGHTS}),
        ("KDTree", {"p": 3, "leaf_size": 5}),
        ("BallTree", {"metric": "haversine"}),
    ],
)
def test_trees(name, settings):
    trees = [getattr(module, name)(X.astype(np.float32), **settings) for module in (ours, theirs)]
    trees[0] = pickle.loads(pickle.dumps(trees[0]))
    assert_alike(*(np.asarray(tree.data) for tree in trees))
    compare(trees, "query", QUERIES)
    compare(trees, "query", QUERIES, 3, False)
    compare(trees, "query_radius", QUERIES, QUERIES[:, 0] / 4, True, sort_results=True)
    compare(trees, "query_radius", QUERIES, 0.1, count_only=True)
    assert_alike(*(list(map(np.sort, tree.query_radius(QUERIES, 0.1))) for tree in trees))
    compare(trees, "kernel_density", QUERIES, 0.1, rtol=0)
    compare(trees, "kernel_density", QUERIES, 0.3, "linear", rtol=0, return_log=True)
    compare(trees, "two_point_correlation", QUERIES, [0.1, 0.2, 0.3])


@pytest.mark.parametrize("include_self", [False, True, "auto"])
@pytest.mark.parametrize("mode", ["connectivity", "distance"])
def test_graphs(mode, include_self):
    for name, size in (("kneighbors_graph", 3), ("radius_neighbors_graph", 0.1)):
        for points in (X, ours.NearestNeighbors(p=1).fit(X)):
            compare((ours, theirs), name, points, size, mode=mode, p=1, include_self=include_self)


MISTAKES = {
    "eps": lambda: ours.DBSCAN(0).fit(X),
    "must be square": lambda: ours.DBSCAN(metric="precomputed").fit(X),
    "alpha": lambda: ours.HDBSCAN(alpha=-2).fit(X),
    "min_cluster_size": lambda: ours.HDBSCAN(1).fit(X),
    "min_samples = 201": lambda: ours.HDBSCAN(201).fit(X),
    "periodic": lambda: ours.HDBSCAN(store_centers="both", boxsize=1).fit(X),
    "kernel": lambda: ours.KernelDensity(kernel="box").fit(X),
    "rtol": lambda: ours.KernelDensity(rtol=-1).fit(X),
    "row 0 holds -": lambda: ours.KernelDensity().fit(X, sample_weight=-WEIGHTS),
    "contamination": lambda: ours.LocalOutlierFactor(contamination=0.6).fit(X),
    "query row 1": lambda: (
        ours.RadiusNeighborsClassifier().fit(X, LABELS).predict([[0, 0], [9, 9]])
    ),
    "dtype": lambda: ours.RadiusNeighborsClassifier(outlier_label="a").fit(X, LABELS),
    "k = 201": lambda: ours.KDTree(X).query(X, 201),
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_a_mistake_is_named(cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        MISTAKES[cause]()


@pytest.mark.parametrize("novelty", [False, True])
def test_duplicates_that_spoil_an_outlier_factor_are_warned_of(novelty):
    with pytest.warns(UserWarning, match="Duplicate values"):
        bufferkdtree.LocalOutlierFactor(2, novelty=novelty).fit([[0], [0], [0], [1]])
