"""The estimators against scikit-learn's, and inside its tools."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import neighbors as theirs
from sklearn.cluster import DBSCAN
from sklearn.exceptions import NotFittedError
from sklearn.manifold import TSNE, Isomap
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from support import cloud, real_data

import bufferkdtree as ours

CLASSES = [name for name in ours.__all__ if "Neighbors" in name]
METRICS = [
    {},
    {"p": 1},
    {"p": 3},
    {"metric": "euclidean", "p": 1},
    {"metric": "manhattan"},
    {"metric": "chebyshev"},
    {"metric": "cosine"},
    {"metric": "haversine", "algorithm": "ball_tree"},
]
X, QUERIES = cloud(200, 2, dtype=float), cloud(40, 2, seed=1, dtype=float)
LABELS = np.random.default_rng(0).integers(0, 3, (200, 2))


def both(name, *data, **parameters):
    return [getattr(module, name)(**parameters).fit(*data) for module in (ours, theirs)]


def compare(models, method, *arguments, **options):
    assert_alike(*(getattr(model, method)(*arguments, **options) for model in models))


def assert_alike(found, expected):
    assert type(found) is type(expected)
    if sparse.issparse(expected):
        assert found.shape == expected.shape
        found, expected = found.sorted_indices(), expected.sorted_indices()
        for part in ("indptr", "indices", "data"):
            np.testing.assert_allclose(getattr(found, part), getattr(expected, part), atol=1e-9)
    elif isinstance(expected, tuple | list) or expected.dtype == object:
        for pair in zip(found, expected, strict=True):
            assert_alike(*pair)
    elif expected.dtype.kind == "f":
        np.testing.assert_allclose(found, expected, atol=1e-9, strict=True)
    else:
        np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("name", CLASSES)
def test_check_estimator(name):
    check_estimator(getattr(ours, name)())


@pytest.mark.parametrize(
    "queries", [QUERIES, QUERIES[:1].tolist(), None], ids=["many", "one", "own"]
)
@pytest.mark.parametrize("metric", METRICS, ids=str)
def test_searches(metric, queries):
    models = both("NearestNeighbors", X, radius=0.05, **metric)
    assert len({model.effective_metric_ for model in models}) == 1
    for k in (None, 1, 199):
        compare(models, "kneighbors", queries, k)
        compare(models, "kneighbors", queries, k, return_distance=False)
    for radius in (None, 1e-9, 0.3):
        compare(models, "radius_neighbors", queries, radius, sort_results=True)
        found = (model.radius_neighbors(queries, radius, False) for model in models)
        assert_alike(*(list(map(np.sort, rows)) for rows in found))
    for mode in ("connectivity", "distance"):
        compare(models, "kneighbors_graph", queries, mode=mode)
        compare(models, "radius_neighbors_graph", queries, mode=mode)


WEIGHTS = ["uniform", "distance", None, lambda distances: np.exp(-9 * distances)]
# The fitted points among the queries lie at distance zero.
ASKED = [np.vstack((QUERIES, X[:5])), None]


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize(
    "y", [LABELS[:, 0], LABELS[:, :1], cloud(200, 3, dtype=float), cloud(200)[:, 0]]
)
def test_regression(y, weights):
    models = both("KNeighborsRegressor", X, y, weights=weights)
    for queries in ASKED:
        compare(models, "predict", queries)
    assert models[0].predict(X[:0]).shape == y[:0].shape


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize(
    "y", [LABELS[:, 0], np.array(list("cab"))[LABELS[:, 0]], LABELS, LABELS > 0]
)
def test_classification(y, weights):
    models = both("KNeighborsClassifier", X, y, n_neighbors=4, weights=weights)
    assert_alike(*(model.classes_ for model in models))
    for queries in ASKED:
        compare(models, "predict", queries)
        compare(models, "predict_proba", queries)
    assert models[0].predict(X[:0]).shape == y[:0].shape


@pytest.mark.parametrize("mode", ["connectivity", "distance"])
@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("KNeighborsTransformer", {"n_neighbors": 3}),
        ("RadiusNeighborsTransformer", {"radius": 0.1}),
    ],
)
def test_transformers(name, size, mode):
    models = both(name, X, mode=mode, **size)
    compare(models, "transform", QUERIES)
    compare(models, "fit_transform", X)
    assert len({tuple(model.get_feature_names_out()) for model in models}) == 1


MISTAKES = {
    "too many neighbours": lambda model: model.fit(X).kneighbors(X, 201),
    "too many others": lambda model: model.fit(X).kneighbors(None, 200),
    "no neighbours": lambda model: model.fit(X).kneighbors(X, 0),
    "a fraction of one": lambda model: model.fit(X).kneighbors(X, 2.5),
    "other columns": lambda model: model.fit(X).kneighbors(cloud(3)),
    "a vector": lambda model: model.fit(X).kneighbors(X[0]),
    "no points": lambda model: model.fit(X[:0]),
    "NaN": lambda model: model.fit(X * np.nan),
    "a mode": lambda model: model.fit(X).kneighbors_graph(mode="weights"),
    "sorted by nothing": lambda model: model.fit(X).radius_neighbors(X, 1, False, True),
    "a negative radius": lambda model: model.set_params(radius=-1).fit(X),
    "a metric": lambda model: model.set_params(metric="nearness").fit(X),
    "an algorithm": lambda model: model.set_params(algorithm="guess").fit(X),
    "not fitted": lambda model: model.kneighbors(X),
}


@pytest.mark.parametrize("mistake", MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_raises_what_it_does_in_scikit_learn(mistake):
    with pytest.raises((ValueError, TypeError)) as expected:
        mistake(theirs.NearestNeighbors())
    kind = next(k for k in (NotFittedError, ValueError, TypeError) if expected.errisinstance(k))
    with pytest.raises(kind):
        mistake(ours.NearestNeighbors())


def test_grid_search_over_a_pipeline_of_data_frames():
    frame, target = pd.DataFrame(X, columns=["u", "g"]), pd.Series(np.sin(6 * X[:, 0]))
    grid = {
        "kneighborsregressor__n_neighbors": [1, 4, 30],
        "kneighborsregressor__weights": ["uniform", "distance"],
    }
    scores = [
        GridSearchCV(make_pipeline(StandardScaler(), module.KNeighborsRegressor()), grid, cv=3)
        .fit(frame, target)
        .cv_results_["mean_test_score"]
        for module in (ours, theirs)
    ]
    assert_alike(*scores)
    with pytest.raises(ValueError, match="feature names"):
        ours.KNeighborsRegressor().fit(frame, target).predict(frame[["g", "u"]])


@pytest.mark.parametrize(
    "embedding",
    [
        Isomap(n_neighbors=10, metric="precomputed", eigen_solver="dense"),
        TSNE(perplexity=3, metric="precomputed", init="random", random_state=0, max_iter=250),
    ],
)
def test_embeddings_over_the_graph(embedding):
    found, expected = (
        make_pipeline(module.KNeighborsTransformer(n_neighbors=12), embedding).fit_transform(X[:60])
        for module in (ours, theirs)
    )
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_photometric_redshifts_of_a_survey():
    magnitudes = np.load(real_data("sdss_dr17_ugriz"))
    redshifts = np.load(real_data("sdss_dr17_ugriz_redshift"))
    features = np.column_stack((magnitudes[:, :-1] - magnitudes[:, 1:], magnitudes[:, 2]))
    model = ours.KNeighborsRegressor(10).fit(features[::2], redshifts[::2])
    errors = model.predict(features[1::2]).astype(float) - redshifts[1::2]
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(0.5451408, abs=1e-7)


def test_dbscan_of_a_room_scan():
    points, eps = np.load(real_data("scan_room1")), 0.01
    graph = ours.RadiusNeighborsTransformer(radius=eps).fit_transform(points)
    labels = DBSCAN(eps, min_samples=10, metric="precomputed").fit_predict(graph)
    assert labels.max() > 10
    assert_alike(labels, DBSCAN(eps, min_samples=10).fit_predict(points))
    assert_alike(labels, ours.DBSCAN(eps, min_samples=10).fit_predict(points))
