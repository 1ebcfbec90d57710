"""Arrays as users have them give the answer of a packed copy, or an error that names the cause."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support import K, assert_same, cloud, lattice, oracle

from bufferkdtree import KDTree, NearestNeighbors


def read_only(array, _):
    copy = array.copy()
    copy.flags.writeable = False
    return copy


def mapped(array, folder):
    path = folder / f"{len(array)}.npy"
    np.save(path, array)
    return np.load(path, mmap_mode="r")


def unaligned(array, _):
    records = np.zeros(len(array), [("flag", "u1"), ("position", array.dtype, 3)])
    records["position"] = array
    return records["position"]


# Each gives the numbers of a float32 array in another form, which is searched in the named type.
FORMS = {
    "column-major": ("f4", lambda array, _: np.asfortranarray(array)),
    "strided": ("f4", lambda array, _: np.repeat(np.repeat(array, 2, 0), 3, 1)[::2, ::3]),
    "reversed": ("f4", lambda array, _: array[::-1, ::-1].copy()[::-1, ::-1]),
    "read-only": ("f4", read_only),
    "memory-mapped": ("f4", mapped),
    "unaligned": ("f4", unaligned),
    "big-endian": ("f4", lambda array, _: array.astype(">f4")),
    "masked, with no masked cell": ("f4", lambda array, _: np.ma.masked_invalid(array)),
    "DataFrame": ("f4", lambda array, _: pd.DataFrame(array)),
    "record array": ("f4", lambda array, _: np.rec.fromarrays(array.T, formats=">f4,<f4,u1")),
    "DataFrame of several types": ("f8", lambda array, _: pd.DataFrame(array).astype({0: "i4"})),
    "big-endian doubles": ("f8", lambda array, _: array.astype(">f8")),
    "integer": ("f8", lambda array, _: array.astype(np.int64)),
    "unsigned": ("f8", lambda array, _: array.astype(np.uint8)),
    "float16": ("f8", lambda array, _: array.astype(np.float16)),
    "long double": ("f8", lambda array, _: array.astype(np.longdouble)),
    "list": ("f8", lambda array, _: array.tolist()),
    "nullable DataFrame": ("f8", lambda array, _: pd.DataFrame(array).convert_dtypes()),
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_gives_the_answer_of_a_packed_copy(form, device, tmp_path):
    dtype, reshape = FORMS[form]
    points, queries = lattice(700), lattice(90, seed=1)
    given, asked = reshape(points, tmp_path), reshape(queries, tmp_path)
    expected = oracle(points.astype(dtype), queries.astype(dtype), K)
    tree = KDTree(given, device=device)
    assert_same(tree.query(asked, K), expected)
    assert_same(tree.query(asked[:1], K), [part[:1] for part in expected])
    assert_same(NearestNeighbors(K, device=device).fit(given).kneighbors(asked), expected)
    assert_same([tree.data], [points.astype(dtype)])


MASKED = np.ma.masked_equal([[1.0, 2, 3], [4, 5, -9]], -9)


@pytest.mark.parametrize(
    ("values", "error", "cause"),
    [
        (MASKED, ValueError, "masked cells"),
        (list(MASKED), ValueError, "masked cells"),
        (np.ones((2, 3), complex), TypeError, "complex data"),
        ([1, 2, 3j], TypeError, "complex data"),
        (np.array([[1, 2, 3j]], object), TypeError, "complex data"),
        (["1", "2", "3"], TypeError, "text"),
        (pd.DataFrame({"x": [1.0], "y": [2.0], "z": ["3"]}), TypeError, "text"),
        (np.zeros((2, 3), "datetime64[s]"), TypeError, "datetime64"),
        (sparse.eye(3), TypeError, "sparse"),
        ([[1, 2, 3], [4, 5]], ValueError, "expected 3 columns, received 2 in row 1"),
        ([[1, 2, None]], ValueError, "must be finite"),
    ],
)
def test_what_is_not_a_table_of_real_numbers(values, error, cause):
    tree = KDTree(cloud(9))
    for use in (KDTree, tree.query, lambda x: tree.query_ball_point(x, 1)):
        with pytest.raises(error, match=cause):
            use(values)


def test_the_wrong_number_of_columns(device):
    with pytest.raises(ValueError, match="expected 3 columns, received 2"):
        KDTree(cloud(9), device=device).query(cloud(3, 2))


@pytest.mark.parametrize("form", ["column-major", "strided", "reversed", "memory-mapped"])
def test_native_floats_are_not_copied(form, tmp_path):
    points = FORMS[form][1](cloud(100_000), tmp_path)
    out = None, np.empty(len(points), np.int32)
    tracemalloc.start()
    KDTree(points).query(points, out=out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < points.nbytes / 10
    assert (out[1] == np.arange(len(points))).all()


def test_dtype_overrides_the_data():
    assert KDTree(cloud(9), dtype="float64").query(cloud(2))[0].dtype == np.float64
    assert KDTree([[1, 2]], dtype=np.float32).query([1, 2])[0].dtype == np.float32
    with pytest.raises(ValueError, match="float32 or float64, got float16"):
        KDTree(cloud(9), dtype="float16")


@pytest.mark.usefixtures("small_batches")
def test_a_value_too_large_for_float32_is_named():
    values = cloud(500, dtype=np.float64)
    values[321, 1] = 1e300
    with pytest.raises(ValueError, match=r'row 321 is too large.*dtype="float64"'):
        KDTree(values, dtype="float32")
