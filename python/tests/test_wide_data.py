"""Embeddings: narrow number types, cosine in float32, and the memory of a build."""

import pickle
import sys

import ml_dtypes
import numpy as np
import pytest
from support import assert_same, run_script

from bufferkdtree import (
    HDBSCAN,
    KDTree,
    KNeighborsTransformer,
    LocalOutlierFactor,
    NearestNeighbors,
)

VECTORS = np.random.default_rng(0).normal(0, 20, (700, 50))


@pytest.mark.parametrize("kind", [np.float16, ml_dtypes.bfloat16, np.int8, np.float32])
@pytest.mark.parametrize("dtype", ["float32", None])
@pytest.mark.parametrize("metric", ["minkowski", "cosine"])
def test_a_narrow_type_gives_the_answers_of_its_values(kind, dtype, metric):
    for given in (VECTORS.astype(kind), VECTORS.astype(kind)[::-1, ::20]):
        tree = KDTree(given, dtype=dtype, metric=metric, invalid="skip")
        is_single = dtype or (kind is np.float32 and metric == "minkowski")
        assert tree.dtype == (np.float32 if is_single else np.float64)
        exact = given.astype(tree.dtype)
        expected = KDTree(exact, dtype=tree.dtype, metric=metric, invalid="skip")
        assert_same(
            tree.query(given[:90], 3, invalid="pad"), expected.query(exact[:90], 3, invalid="pad")
        )


def test_every_half_float_is_read_exactly():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)[:, None]
    expected = np.where(np.isfinite(halves), halves, np.nan).astype(np.float32)
    assert_same([KDTree(halves, dtype="float32", invalid="skip").data], [expected])


def test_cosine_in_float32():
    scaled = VECTORS * np.logspace(-30, 30, len(VECTORS))[:, None]
    tree = pickle.loads(pickle.dumps(KDTree(scaled, dtype="float32", metric="cosine")))
    distances, rows = tree.query(np.float32(VECTORS[:200]), 5)
    expected = KDTree(VECTORS, metric="cosine").query(VECTORS[:200], 5)
    assert distances.dtype == np.float32
    np.testing.assert_allclose(distances, expected[0], atol=1e-6)
    np.testing.assert_array_equal(rows, expected[1])
    with pytest.raises(ValueError, match="row 1 is zero"):
        KDTree([[1, 0], [0, 0]], dtype="float32", metric="cosine")


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak of resident memory")
@pytest.mark.parametrize("kind", ["float32", "float16"])
def test_a_build_takes_little_more_than_the_vectors(kind):
    script = f"""
        def memory(name):
            return 1024 * int(open("/proc/self/status").read().split(name)[1].split()[0])
        vectors = np.tile(points[:384, 0].astype("{kind}"), (50_000, 1))
        before = memory("VmRSS:")
        KDTree(vectors, metric="cosine", dtype="float32")
        print((memory("VmHWM:") - before) / (4 * vectors.size))
    """
    assert 1 < float(run_script(script)) < 1.5


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_fit_transform_gives_the_graph_of_transform(mode, metric):
    points = np.random.default_rng(0).random((2000, 20), dtype=np.float32)
    # Some points have more copies than neighbours, and so are not among their own.
    points[::100], points[1:4] = points[0], points[4]
    model = KNeighborsTransformer(
        n_neighbors=5, mode=mode, metric=metric, algorithm="brute", n_jobs=1
    )
    found, expected = model.fit_transform(points), model.transform(points)
    for part in ("data", "indices", "indptr"):
        np.testing.assert_array_equal(getattr(found, part), getattr(expected, part), strict=True)


@pytest.mark.parametrize(
    ("kind", "use"),
    [
        (NearestNeighbors, lambda model, points: model.fit(points).kneighbors()),
        (NearestNeighbors, lambda model, points: model.fit(points).kneighbors_graph()),
        (KNeighborsTransformer, KNeighborsTransformer.fit_transform),
        (LocalOutlierFactor, LocalOutlierFactor.fit),
        (HDBSCAN, HDBSCAN.fit),
    ],
)
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_an_estimator_tests_each_pair_of_wide_points_once(kind, use, metric):
    points = np.random.default_rng(0).normal(size=(5000, 40)).astype(np.float32)
    model = kind(metric=metric, n_jobs=1)
    use(model, points)
    assert 0.5 < model._index.stats["distances_computed"] / len(points) ** 2 < 0.7
