"""`match` and `match_sky`, against their definitions and astropy."""

import astropy.units as u
import numpy as np
import pandas as pd
import pytest
from astropy.coordinates import FK5, GCRS, SkyCoord
from astropy.table import MaskedColumn, Table
from support import assert_same, keys, lattice, lists, run_script

from bufferkdtree import match, match_sky

FINDS = "best", "all", "mutual", "unique"
LEFT = np.array([[359.9999, 0], [10, 20], [100, 89.9999]])
RIGHT = np.array([[280, 89.9999], [0.0001, 0], [10, 20.01]])


def by_definition(distances, radii, find):
    pairs = sorted((distances[a, b], a, b) for a, b in np.argwhere(distances <= radii))
    lefts, rights, kept = set(), set(), []
    for distance, a, b in pairs:
        is_free = a not in lefts and b not in rights
        if is_kept := {"all": True, "best": a not in lefts}.get(find, is_free):
            kept.append((a, distance, b))
        if is_kept or find != "unique":
            lefts.add(a)
            rights.add(b)
    left, separations, right = map(np.array, zip(*sorted(kept), strict=True))
    return left, right, separations


@pytest.mark.parametrize("find", FINDS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_each_mode_with_one_radius_and_with_many(find, dtype):
    left, right = lattice(200, 2, 1, dtype), lattice(90, 2, 2, dtype)
    left[3, 0] = right[5, 1] = np.nan
    distances = np.sqrt(keys(right, left))
    assert_same(match(left, right, 2, find=find), by_definition(distances, 2, find))
    ours, theirs = np.arange(200) % 3 / 2, np.arange(90) % 4 / 2
    expected = by_definition(distances, ours[:, None] + theirs, find)
    assert_same(match(left, right, (ours, theirs), find=find), expected)


def test_on_each_engine(device):
    found = match([[0, 0, 0], [5, 5, 5]], [[0, 3, 0], [0, 0, 2]], 3, device=device)
    assert lists(found) == ([0], [1], [2])


def test_missing_values_of_any_kind_keep_their_numbers():
    left = pd.DataFrame({"x": pd.array([None, 1, 7], "Int64"), "y": [0.0, 0, 0]})
    right = np.ma.masked_equal([[1, -1], [0, 0], [7, 0]], -1)
    assert lists(match(left, right, 1)) == ([1, 2], [1, 2], [1, 0])
    with pytest.warns(UserWarning, match="left: 1 of 3 rows have no radius"):
        assert match(left, right, ([1, np.nan, 1], 0)).left_rows.tolist() == [2]


@pytest.mark.parametrize("find", FINDS)
def test_an_empty_side(find):
    none = np.empty((0, 2))
    for left, right in ((none, RIGHT), (LEFT, none), (LEFT, RIGHT * np.nan)):
        for radius in (1, (np.ones(len(left)), np.ones(len(right)))):
            assert lists(match_sky(left, right, radius, find=find)) == ([], [], [])


def test_both_sides_are_wrapped_into_a_periodic_box():
    with pytest.warns(UserWarning, match="right: 1 of 2 rows were wrapped"):
        found = match([[10.25], [25.0]], [[-0.25], [5.0]], 1, boxsize=10)
    assert lists(found) == ([0, 1], [0, 1], [0.5, 0])


def test_the_pairs_and_separations_are_astropys():
    random = np.random.default_rng(0)
    left, right = (
        SkyCoord(random.uniform(-180, 180, 500), 90 - random.random(500) / 50, unit="deg")
        for _ in range(2)
    )
    rows, partners, angles, _ = right.search_around_sky(left, 3 * u.arcsec)
    order = np.lexsort((angles, rows))
    found = match_sky(left, right, 3, find="all")
    assert len(order) > 1000
    assert lists(found[:2]) == lists((rows[order], partners[order]))
    np.testing.assert_allclose(found.separations, angles.arcsec[order], 0, 1e-6)
    nearest = left.match_to_catalog_sky(right)[0]
    assert match_sky(left, right, np.inf).right_rows.tolist() == nearest.tolist()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "form",
    [
        np.ndarray.tolist,
        pd.DataFrame,
        lambda rows: tuple(rows.T),
        lambda rows: tuple(rows.T.tolist()),
        lambda rows: np.radians(rows) * u.rad,
        lambda rows: [(ra * u.deg, dec * 60 * u.arcmin) for ra, dec in rows],
        lambda rows: (rows[:, 0] / 15 * u.hourangle, MaskedColumn(rows[:, 1], unit="deg")),
        lambda rows: Table(rows, units=("deg", "deg")),
        lambda rows: SkyCoord(rows, unit="deg").galactic,
        lambda rows: SkyCoord(rows, unit="deg").galactic.frame,
    ],
)
def test_forms_of_positions(form):
    for radius in (1, u.arcmin / 60 * 1, (500 * u.mas, [0.5] * 3)):
        found = match_sky(form(LEFT), RIGHT, radius)
        assert lists(found[:2]) == ([0, 2], [1, 0])
        np.testing.assert_allclose(found.separations, 0.72, 0, 1e-6)


def test_two_sky_coords_are_compared_in_the_right_ones_frame():
    frame = GCRS(obstime="J2000")
    body = SkyCoord([10] * u.deg, [20] * u.deg, [1.5] * u.au, frame=frame)
    stars = SkyCoord([50, 10] * u.deg, [0, 20.0001] * u.deg, frame=frame)
    for left in (body, body.frame, body.icrs):
        found = match_sky(left, stars, 1)
        assert found.right_rows.tolist() == [1]
        np.testing.assert_allclose(found.separations, 0.36, 0, 1e-4)
    # The left one's equinox is not the right one's.
    old = SkyCoord(LEFT, unit="deg").transform_to(FK5(equinox="J1975"))
    found = match_sky(old, SkyCoord(LEFT, unit="deg", frame="fk5"), 0.1)
    assert found.right_rows.tolist() == [0, 1, 2]
    each = SkyCoord(LEFT, unit="deg", frame=FK5(equinox=["J1975", "J1980", "J1990"]))
    with pytest.raises(ValueError, match="one frame for all rows"):
        match_sky(old[:1], each, 1)


def test_a_tuple_of_two_lists_is_columns_also_for_two_sources():
    assert match_sky(([15, 30], [20, -5]), [[30, -5], [15, 20]], 1).right_rows.tolist() == [1, 0]


def test_a_declination_beyond_a_pole_is_counted():
    with pytest.warns(UserWarning, match="right: 2 of 4 rows have a declination beyond 90"):
        found = match_sky([[0, 90]], [[0, 90.00001], [0, -99], [0, np.nan], [5, 90]], 1, find="all")
    assert lists(found) == ([0], [3], [0])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: match(LEFT, RIGHT, 1, find="nearest"), "find must be one of"),
        (lambda: match(LEFT, RIGHT[:, :1], 1), "columns, got 2 and 1"),
        (lambda: match(LEFT[0], RIGHT, 1), r"left must be of shape \(n, m\)"),
        (lambda: match(LEFT, RIGHT, -1), "at least 0"),
        (lambda: match(LEFT, RIGHT, np.nan), "NaN"),
        (lambda: match(LEFT, RIGHT, np.ones(3)), "or a pair"),
        (lambda: match(LEFT, RIGHT, (1, [1, 2])), "each of 3 right rows"),
        (lambda: match_sky(LEFT.T, RIGHT, 1), r"left must be rows of \(RA, Dec\)"),
        (lambda: match_sky(((1, 2), (3, 4)), RIGHT, 1), "two rows or two columns"),
        (lambda: match_sky(LEFT, RIGHT * u.m, 1), "right must be an angle"),
        (lambda: match_sky(LEFT, RIGHT, 1 * u.pc), "radius must be an angle"),
    ],
)
def test_bad_arguments(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_matching_imports_neither_astropy_nor_arrow():
    script = """
        print(len(bufferkdtree.match_sky([[0, 0]], [[0, 0]], 1).left_rows))
        print({"astropy", "pyarrow"} & set(sys.modules))
    """
    assert run_script(script) == "1\nset()"
