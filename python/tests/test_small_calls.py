"""A brief call, of a few queries, gives what any other does."""

import numpy as np
import pytest
from support import assert_same, cloud, lattice

from bufferkdtree import KDTree

FORMS = {
    "array": lambda x: x,
    "float64": lambda x: x.astype(np.float64),
    "lists": lambda x: x.tolist(),
    "strided": lambda x: np.asfortranarray(x),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("shape", [(3,), (1, 3), (2, 3), (16, 3), (2, 2, 3)])
@pytest.mark.parametrize("boxsize", [None, 12])
def test_few_queries(form, shape, boxsize):
    tree, mask = KDTree(lattice(500), boxsize=boxsize), cloud(500, 1)[:, 0] < 0.5
    x = form(lattice(np.prod(shape) // 3, seed=1).reshape(shape) - np.float32(0.5))
    # No call with several workers is brief.
    for options in (
        {},
        {"k": 501},
        {"k": 4, "mask": mask},
        {"k": 4, "distance_upper_bound": 1, "p": 1},
    ):
        found, expected = tree.query(x, **options), tree.query(x, workers=2, **options)
        assert_same(found, expected)
        assert list(map(type, found)) == list(map(type, expected))
    # Many queries take two passes, and few take one.
    many = np.resize(np.asarray(x), (48, 3))
    expected = tree.query_ball_point(many, 1.5)[: np.prod(shape) // 3].reshape(shape[:-1])
    found = tree.query_ball_point(x, 1.5)
    assert (found if len(shape) == 1 else found.tolist()) == expected.tolist()


@pytest.mark.parametrize("points", [0, 1, 300])
@pytest.mark.parametrize(("r", "p"), [(0, 2), (1.5, 2), (2, 1), (np.inf, 3), (-1.0, 2)])
@pytest.mark.parametrize("boxsize", [None, 12])
def test_pairs_of_a_few_points(points, r, p, boxsize):
    tree = KDTree(lattice(points), boxsize=boxsize)
    found, expected = (tree.query_pairs(r, p, output_type="ndarray", workers=n) for n in (1, 2))
    np.testing.assert_array_equal(found, expected, strict=True)
    assert tree.query_pairs(r, p) == tree.query_pairs(r, p, workers=2)


def test_the_next_call_takes_its_own_arguments():
    tree, p = KDTree([[0, 0], [3, 4]]), np.array(1.0)
    assert [tree.query([3, 4], 2, p=p)[0][1] for p in (None, 1, np.inf, None)] == [5, 7, 4, 5]
    assert tree.query([3, 4], 2, p=p)[0][1] == 7
    p[...] = 2
    assert tree.query([3, 4], 2, p=p)[0][1] == 5
    assert tree.query([3, 4], mask=[False, True])[1] == 0
    assert tree.query([3, 4], distance_upper_bound=0.0)[1] == 2
    assert tree.query([np.nan, 4], invalid="pad")[1] == 2
    assert tree.query([3, 4])[1] == 1
    with pytest.raises(ValueError, match="row 0"):
        tree.query([np.nan, 4])


def test_an_integer_beyond_any_float_gets_the_usual_error():
    with pytest.raises(TypeError, match="real numbers"):
        KDTree([[0, 0]]).query([10**400, 0])
    with pytest.raises(TypeError, match="real numbers"):
        KDTree([[0, 0]]).query_pairs(10**400)
    with pytest.raises(TypeError, match="real numbers"):
        KDTree([[0, 0]]).query_ball_point([0, 0], 10**400)
