"""The quantities of pint and unyt are converted like astropy's."""

import pickle

import numpy as np
import pint
import pytest
import unyt
from astropy import units as u

from bufferkdtree import KDTree, match


@pytest.fixture(params=[pint.Quantity, unyt.unyt_array], ids=["pint", "unyt"])
def quantity(request):
    return lambda values, unit: request.param(np.array(values, float), unit)


def test_queries_and_radii_are_converted(quantity):
    tree = pickle.loads(pickle.dumps(KDTree(quantity([[0, 0], [3, 4]], "km"))))
    assert tree.unit == quantity([1], "km").units
    assert tree.query(quantity([3000, 3500], "m"))[0] == 0.5
    assert tree.query([quantity([3000, 3500], "m")])[0].tolist() == [0.5]
    assert tree.query_ball_point([0, 0], quantity(4000, "m")) == [0]
    found = match(quantity([[1]], "km"), quantity([[1]], "m"), quantity(1, "cm"))
    assert not len(found.left_rows)


def test_angles_become_radians(quantity):
    sky = KDTree(quantity([[0, 0], [0, 90]], "degree"), metric="haversine")
    assert sky.query([0, 0], k=[2])[0] == pytest.approx(np.pi / 2)


def test_what_does_not_convert_is_refused(quantity):
    tree = KDTree(quantity([[0]], "km"))
    for target, query in [
        (tree, quantity([1], "s")),
        (tree, [1] * u.km),
        (KDTree([[0]] * u.km), quantity([1], "m")),
        (KDTree([[0]]), quantity([1], "m")),
    ]:
        with pytest.raises(ValueError, match="has the unit"):
            target.query(query)
