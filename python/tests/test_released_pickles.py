"""Pickles that a release wrote still open. They name private modules and attributes."""

import pickle

import numpy as np
import pytest
from pickle_samples import ESTIMATORS, LATER, OTHERS, POINTS, TREES
from support import ROOT, assert_same, lists, oracle

import bufferkdtree

QUERIES = POINTS[:9] + 1 / 64
# scikit-learn warns of any estimator pickled beside another version of itself.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


@pytest.fixture(params=sorted(ROOT.glob("tests/saved/pickles-*")), ids=lambda path: path.name)
def load(request):
    return lambda name: pickle.loads((request.param / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize("name", TREES)
def test_a_tree(name, load):
    old, new = load(name), TREES[name]()
    for tree in (old, pickle.loads(pickle.dumps(old))):
        assert_same(tree.query(QUERIES, 3), new.query(QUERIES, 3))
        assert_same(tree.query_radius(QUERIES, 0.2), new.query_radius(QUERIES, 0.2))
        for attribute in ("n", "m", "dtype", "metric", "leafsize", "boxsize", "mins", "data"):
            np.testing.assert_equal(getattr(tree, attribute), getattr(new, attribute))
    if name in ("tree-f32", "tree-f64"):
        expected = oracle(POINTS.astype(old.dtype), QUERIES.astype(old.dtype), 3)
        assert_same(old.query(QUERIES, 3), expected)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_an_estimator(name, load):
    old, new = load(name), ESTIMATORS[name]()
    assert type(old) is type(new)
    assert old.get_params() == new.get_params()
    methods = "predict", "predict_proba", "transform", "kneighbors_graph", "radius_neighbors_graph"
    for method in (method for method in methods if hasattr(new, method)):
        found = (getattr(model, method)(QUERIES) for model in (old, new))
        ours, theirs = (part.toarray() if hasattr(part, "nnz") else part for part in found)
        assert_same([ours], [theirs])


@pytest.mark.parametrize("name", LATER)
def test_a_kind_that_came_later(name):
    make, method = LATER[name]
    paths = sorted(ROOT.glob(f"tests/saved/pickles-*/{name}.pickle"))
    assert paths
    for path in paths:
        old = pickle.loads(path.read_bytes())
        for model in (old, pickle.loads(pickle.dumps(old))):
            assert_same(getattr(model, method)(QUERIES), getattr(make(), method)(QUERIES))


def test_the_other_objects(load):
    for name in ("CostSettings", "functions"):
        assert load(name) == OTHERS[name]()
    plan = load("Plan")
    assert isinstance(plan, bufferkdtree.Plan)
    assert plan.seconds == min(candidate.seconds for candidate in plan.candidates)
    assert f"* {plan.choice}" in str(plan)
    found = load("RadiusNeighbors")
    assert lists((found.offsets, found.indices, found.distances)) == ([0, 2], [1, 0], [0.25, 0.75])
    assert (load("DeviceInfo").id, load("DeviceInfo").memory) == ("opencl:0:0", 2**30)
    assert isinstance(load("DeviceError"), bufferkdtree.DeviceError)
