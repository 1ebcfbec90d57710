"""The estimators with sparse input, inside other libraries, after errors, and in bounded memory."""

import numpy as np
import pandas as pd
import pytest
from imblearn.under_sampling import CondensedNearestNeighbour
from scipy import sparse
from sklearn import neighbors as theirs
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import StackingClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from support import assert_same, cloud, lattice, oracle, peak_bytes

import bufferkdtree as ours

CLASSES = [getattr(ours, name) for name in ours.__all__ if "Neighbors" in name]
X, QUERIES = cloud(120, 2, dtype=float), cloud(300, 2, seed=1, dtype=float)
LABELS = (np.arange(120) % 4 == 0).astype(int)


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_sparse_input_gives_the_answer_of_dense_input(form):
    points, queries = lattice(200, 6) // 8, lattice(150, 6, seed=1) // 8
    model = ours.NearestNeighbors(3).fit(form(points))
    assert_same(model.kneighbors(form(queries)), oracle(points, queries, 3))
    graphs = (model.radius_neighbors_graph(x, 1, "distance") for x in (form(queries), queries))
    assert_same(*((graph.indptr, graph.indices, graph.data) for graph in graphs))


def test_a_pipeline_with_a_one_hot_encoder():
    model = make_pipeline(OneHotEncoder(), ours.KNeighborsClassifier(1))
    model.fit([["a", "x"], ["b", "y"], ["c", "z"]], [5, 6, 7])
    assert model.predict([["c", "z"], ["a", "x"]]).tolist() == [7, 5]


def test_sparse_input_is_never_dense_all_at_once(monkeypatch):
    monkeypatch.setattr("bufferkdtree._input.table.BATCH_BYTES", 2**20)
    points = sparse.eye(500, format="csr")
    model, queries = ours.NearestNeighbors(1).fit(points[:9]), sparse.vstack([points] * 10)
    assert peak_bytes(lambda: model.kneighbors(queries)) < 2**21
    wide = sparse.eye(500, 10**6, format="csr")
    assert peak_bytes(lambda: model.fit(wide)) < 2**21


def test_float32_columns_beside_boolean_ones_stay_float32():
    frame = pd.DataFrame({"x": np.float32([0, 3]), "flag": [True, False]})
    assert ours.NearestNeighbors(1).fit(frame).kneighbors(frame)[0].dtype == np.float32


def test_masked_targets_are_refused():
    y = np.ma.masked_equal([[1, 2], [3, -9]], -9)
    for form in (y, list(y)):
        with pytest.raises(ValueError, match="y must have no masked cells: row 1 "):
            ours.KNeighborsRegressor(1).fit(X[:2], form)


def test_imbalanced_learn_takes_the_classifier():
    found, expected = (
        CondensedNearestNeighbour(n_neighbors=module.KNeighborsClassifier(1), random_state=0)
        for module in (ours, theirs)
    )
    assert_same(*(sampler.fit_resample(X[:40], LABELS[:40]) for sampler in (found, expected)))


@pytest.mark.parametrize("include_self", [False, True])
def test_scikit_learns_graph_functions_take_a_model(include_self):
    model = ours.NearestNeighbors().fit(X)
    for graph, size in (theirs.kneighbors_graph, 3), (theirs.radius_neighbors_graph, 0.1):
        found, expected = (graph(data, size, include_self=include_self) for data in (model, X))
        assert_same([found.toarray()], [expected.toarray()])


@pytest.mark.parametrize("kind", CLASSES)
def test_a_failed_refit_leaves_the_model_working(kind):
    frame = pd.DataFrame(X, columns=["u", "g"])
    model = kind().fit(frame, LABELS)
    search = getattr(model, "predict", None) or getattr(model, "transform", None)
    search = search or model.kneighbors_graph
    before = search(frame)
    with pytest.raises(ValueError, match="finite"):
        model.fit(np.full((9, 3), np.nan), np.arange(9) % 2 + 5)
    assert model.feature_names_in_.tolist() == ["u", "g"]
    assert (search(frame) != before).sum() == 0


@pytest.mark.parametrize(
    ("parameters", "points", "message"),
    [
        ({"float_type": "float"}, X * 1e300, 'row 0 is too large.* float_type="double"'),
        ({"float_type": "float"}, X * 1e-300, 'X: all are too small.* float_type="double"'),
        ({"float_type": "float", "metric": "haversine"}, X, "float_type must be"),
        ({"n_neighbors": 0}, X, "n_neighbors must be"),
        ({"allowed_test_mem_percent": 55}, X, "allowed_test_mem_percent"),
    ],
)
def test_an_error_names_the_estimators_own_parameter(parameters, points, message):
    with pytest.raises(ValueError, match=message):
        ours.NearestNeighbors(**parameters).fit(points)


def test_so_do_the_messages_of_a_search():
    model = ours.NearestNeighbors(1).fit(np.float32([[5e6], [-3e38]]))
    with pytest.raises(ValueError, match=r'\(float_type="double"\)$'):
        model.kneighbors(np.float32([[3e38]]), 2)
    with pytest.raises(ValueError, match=r"^radius must be shared"):
        model.radius_neighbors([[0]], [1, 2])


@pytest.mark.parametrize("weights", ["uniform", "distance", lambda d: np.exp(-d / d.mean())])
@pytest.mark.usefixtures("small_batches")
def test_batches_change_no_prediction(weights, monkeypatch):
    monkeypatch.setattr("bufferkdtree.neighbors._prediction.MAX_VOTES", 20)
    y = np.column_stack((LABELS, np.arange(120) % 7))
    for name, method in (
        ("KNeighborsRegressor", "predict"),
        ("KNeighborsClassifier", "predict"),
        ("KNeighborsClassifier", "predict_proba"),
    ):
        models = (getattr(module, name)(weights=weights).fit(X, y) for module in (ours, theirs))
        found, expected = (getattr(model, method)(QUERIES) for model in models)
        np.testing.assert_allclose(np.hstack(found), np.hstack(expected))


def test_predict_uses_a_subclasss_own_search():
    class Mirrored(ours.KNeighborsRegressor):
        def kneighbors(self, X, **options):
            return super().kneighbors(-X, **options)

    assert Mirrored(1).fit([[-1], [1]], [10, 20]).predict(np.ones((1, 1))) == 10


def test_predictions_take_one_batch_of_memory(monkeypatch):
    points, queries = cloud(4000), cloud(10_000, seed=1)
    classifier = ours.KNeighborsClassifier(3).fit(points, np.arange(4000) // 2)
    assert peak_bytes(lambda: classifier.predict(queries)) < 5e6
    monkeypatch.setattr("bufferkdtree._input.table.BATCH_BYTES", 2**20)
    regressor = ours.KNeighborsRegressor(50, weights="distance").fit(points, points[:, 0])
    assert peak_bytes(lambda: regressor.predict(queries)) < 2**21


def test_class_probabilities_are_ordinary_features():
    x, y = load_breast_cancer(return_X_y=True)
    model = StackingClassifier([("nb", GaussianNB())], ours.KNeighborsClassifier()).fit(x, y)
    assert round(model.score(x, y), 4) == 0.9455
