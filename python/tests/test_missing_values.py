"""Each way of being missing is padded on request, and otherwise an error that names the row."""

import numpy as np
import pandas as pd
import pytest
from astropy.utils.masked import Masked
from support import K, assert_same, lattice, oracle, peak_bytes

from bufferkdtree import KDTree, KNeighborsRegressor

POINTS, QUERIES = lattice(500), lattice(300, seed=1)
BAD = [211, 212, 299]
MISSING = np.zeros(QUERIES.shape, bool)
MISSING[BAD, 1] = True
pytestmark = pytest.mark.usefixtures("small_batches")


def objects(missing):
    values = QUERIES.astype(object)
    values[MISSING] = missing
    return values


FORMS = {
    "masked": np.ma.array(QUERIES, mask=MISSING),
    "masked integers": np.ma.array(np.where(MISSING, 2**62 + 1, QUERIES.astype(int)), mask=MISSING),
    "masked over a huge value": np.ma.masked_equal(
        np.where(MISSING, 1e300, QUERIES * np.ones(1)), 1e300
    ),
    "masked by astropy": Masked(QUERIES, MISSING),
    "a list of masked rows": list(np.ma.array(QUERIES, mask=MISSING)),
    "lists with the masked constant": [list(row) for row in np.ma.array(QUERIES, mask=MISSING)],
    "None": objects(None).tolist(),
    "pd.NA": objects(pd.NA),
    "nullable columns": pd.DataFrame(QUERIES).mask(MISSING).convert_dtypes(),
}
each_form = pytest.mark.parametrize("queries", FORMS.values(), ids=FORMS)


@each_form
@pytest.mark.filterwarnings("error")
def test_padding(queries):
    tree = KDTree(POINTS)
    distances, rows = oracle(POINTS, QUERIES, K)
    distances[BAD], rows[BAD] = np.inf, len(POINTS)
    assert_same(tree.query(queries, K, invalid="pad"), (distances, rows))
    radii = np.where(MISSING.any(axis=1), -1, 2)
    assert_same(tree.query_radius(queries, 2, invalid="pad"), tree.query_radius(QUERIES, radii))


@each_form
def test_the_error_names_the_row(queries):
    tree, model = KDTree(POINTS), KNeighborsRegressor().fit(POINTS, POINTS[:, 0])
    for use in (KDTree, tree.query, lambda x: tree.query_radius(x, 1), model.predict):
        with pytest.raises(ValueError, match="row 211 "):
            use(queries)


@pytest.mark.parametrize("form", ["masked", "nullable"])
def test_they_are_converted_a_batch_at_a_time(form, monkeypatch):
    monkeypatch.setattr("bufferkdtree._input.table.BATCH_BYTES", 2**17)
    values = np.ma.masked_equal(lattice(50_000, dtype=float), 0)
    queries = values if form == "masked" else pd.DataFrame(values).convert_dtypes()
    tree, out = KDTree(POINTS), (None, np.empty(len(values), int))
    assert peak_bytes(lambda: tree.query(queries, invalid="pad", out=out)) < values.nbytes / 2
    assert ((out[1] == len(POINTS)) == values.mask.any(axis=1)).all()


@pytest.mark.parametrize("form", FORMS)
def test_missing_points_are_skipped_and_keep_their_rows(form):
    tree, bad = KDTree(FORMS[form], dtype="float32", invalid="skip"), MISSING.any(axis=1)
    whole = KDTree(QUERIES)
    assert tree.n == len(QUERIES)
    np.testing.assert_array_equal(tree.data, np.where(bad[:, None], np.nan, QUERIES))
    assert_same(tree.query(POINTS, K), whole.query(POINTS, K, mask=bad))
    distances, rows = whole.query_self(K, mask=bad)
    distances[bad], rows[bad] = np.inf, tree.n
    assert_same(tree.query_self(K), (distances, rows))
    assert tree.query_pairs(1) == {pair for pair in whole.query_pairs(1) if not bad[[*pair]].any()}
    assert tree.count_neighbors(KDTree(POINTS.astype(float)), np.inf) == (~bad).sum() * len(POINTS)
