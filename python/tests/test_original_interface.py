"""`NearestNeighbors` as the scripts of the original bufferkdtree call it."""

import numpy as np
import pytest
from support import K, assert_same, cloud, oracle

import bufferkdtree
from bufferkdtree import DeviceError, NearestNeighbors
from bufferkdtree.neighbors import _tuning, compute_optimal_tree_depth

POINTS, QUERIES = cloud(3000), cloud(200, seed=1)


def test_one_class_under_three_names():
    assert bufferkdtree.neighbors.NearestNeighbors is NearestNeighbors
    assert bufferkdtree.neighbors.base.NearestNeighbors is NearestNeighbors


@pytest.mark.parametrize("algorithm", ["auto", "buffer_kd_tree", "kd_tree", "brute"])
@pytest.mark.parametrize(("depth", "leaf_size"), [(5, None), (None, 32), (99, 1), (None, None)])
def test_all_arguments_by_position(algorithm, depth, leaf_size):
    tuning = depth, leaf_size, "cyclic", 3, {0: [0]}, 0.15, 0.55, 2, 0
    model = NearestNeighbors(K, algorithm, "float", *tuning).fit(POINTS.astype(float))
    assert_same(model.kneighbors(QUERIES), oracle(POINTS, QUERIES, K))


def counters(**parameters):
    model = NearestNeighbors(K, **parameters).fit(POINTS)
    assert_same(model.kneighbors(QUERIES), oracle(POINTS, QUERIES, K))
    return model._index.stats


def test_brute_scans_every_point(device):
    scan = len(POINTS) * len(QUERIES)
    assert counters(algorithm="brute", device=device)["distances_computed"] >= scan
    assert counters(device=device)["distances_computed"] < scan / 2


@pytest.mark.parametrize(
    ("parameters", "variable", "on_device"),
    [
        ({"device": "opencl:0:0", "algorithm": "kd_tree"}, "cpu", True),
        ({"device": "cpu", "plat_dev_ids": {0: [0]}}, "opencl:0:0", False),
        ({"algorithm": "kd_tree", "plat_dev_ids": {0: [0]}}, "opencl:0:0", False),
        ({"plat_dev_ids": {0: [0]}}, "cpu", True),
        ({}, "opencl:0:0", True),
        ({}, "cpu", False),
    ],
)
def test_the_first_choice_of_device_applies(parameters, variable, on_device, monkeypatch):
    monkeypatch.setenv("BUFFERKDTREE_DEVICE", variable)
    assert (counters(**parameters)["bytes_from_device"] > 0) == on_device


def test_a_missing_device_is_an_error():
    with pytest.raises(DeviceError, match="99"):
        counters(plat_dev_ids={0: [0, 99]})


def test_the_float_type_follows_the_data_unless_it_is_named():
    for data, named, expected in ("f4", None, "f4"), ("f8", None, "f8"), ("f4", "double", "f8"):
        model = NearestNeighbors(float_type=named).fit(POINTS.astype(data))
        assert model.kneighbors(QUERIES)[0].dtype == expected


def test_a_new_k_needs_no_refit_and_no_queries_are_fine(device):
    model = NearestNeighbors(2, device=device).fit(POINTS)
    assert_same(model.set_params(n_neighbors=K).kneighbors(QUERIES), oracle(POINTS, QUERIES, K))
    assert_same(model.kneighbors(QUERIES[:0]), oracle(POINTS, QUERIES[:0], K))
    for k in (0, -1, 3001):
        with pytest.raises(ValueError, match=f"k = {k} with n = 3000"):
            model.kneighbors(QUERIES, k)


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"float_type": "half"}, "float_type"),
        ({"splitting_type": "random"}, "splitting_type"),
        ({"tree_depth": -1}, "tree_depth"),
        ({"leaf_size": 0}, "leaf_size"),
        ({"n_train_chunks": -1}, "n_train_chunks"),
        ({"plat_dev_ids": [0]}, "plat_dev_ids"),
        ({"plat_dev_ids": {0: []}}, "plat_dev_ids"),
        ({"allowed_test_mem_percent": 55}, "fractions"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"metric_params": {"w": [1, -2, 3]}}, "w must be"),
        ({"use_gpu": True}, "use_gpu"),
    ],
)
def test_wrong_parameters(parameters, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        NearestNeighbors(**parameters).fit(POINTS)


def test_verbose_prints_more_and_more(capsys):
    lengths = []
    for verbose in (0, 1, 2):
        counters(verbose=verbose)
        lengths.append(len(capsys.readouterr().out))
    assert 0 == lengths[0] < lengths[1] < lengths[2]


@pytest.mark.parametrize(("target", "fastest"), [("train", 2), ("test", 6), ("both", 4)])
def test_the_fastest_depth_wins(target, fastest, monkeypatch):
    seconds = {2: (1, 9), 4: (3, 3), 6: (9, 1)}

    def time(model, _, queries):
        fitting, searching = seconds[model.tree_depth]
        return fitting, 0 if queries is None else searching

    monkeypatch.setattr(_tuning, "_time", time)
    model = NearestNeighbors()
    assert compute_optimal_tree_depth(model, POINTS, QUERIES, target, [2, 4, 6]) == fastest


def test_depths_are_tried_on_a_copy_of_the_model(capsys):
    model = NearestNeighbors(K, tree_depth=9)
    depth = compute_optimal_tree_depth(model, POINTS, QUERIES)
    assert f"tree_depth {depth}: " in capsys.readouterr().out
    assert vars(model) == vars(NearestNeighbors(K, tree_depth=9))
    assert np.isin(depth, range(1, 12))
