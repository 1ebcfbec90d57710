"""`neighbor_list` against brute force and ASE."""

import itertools

import ase.build
import ase.neighborlist
import numpy as np
import pytest
from astropy import units
from support import assert_same, cloud, lists

from bufferkdtree import KDTree, neighbor_list


def in_order(i, j, shifts, *others):
    order = np.lexsort([*shifts.T, j, i])
    return [array[order] for array in (i, j, shifts.astype(np.int32), *others)]


def brute_force(points, cutoff, cell, periodic):
    """The contract's vectors. No distance may be within rounding of the cutoff."""
    inverse = np.linalg.inv(cell)
    layers = np.ptp(points @ inverse, axis=0) + cutoff * np.linalg.norm(inverse, axis=0)
    steps = [range(-most, most + 1) for most in np.ceil(layers).astype(int) * periodic]
    differences = points.astype(float) - points.astype(float)[:, None]
    parts = []
    for shift in itertools.product(*steps):
        vectors = (differences + sum(map(np.multiply, shift, cell))).astype(points.dtype)
        is_near = np.linalg.norm(vectors.astype(float), axis=2) <= cutoff
        i, j = np.nonzero(is_near & (any(shift) | ~np.eye(len(points), dtype=bool)))
        parts.append((i, j, np.tile(shift, (len(i), 1)), vectors[i, j]))
    return in_order(*map(np.concatenate, zip(*parts, strict=True)))


def random_crystal(seed):
    random = np.random.default_rng(seed)
    columns, rows = random.choice([1, 2, 3, 3]), random.choice([1, 2, 9, 40, 200])
    cell = np.diag(random.uniform(1, 2, columns)) + random.uniform(-0.3, 0.3, (columns, columns))
    points = (random.uniform(-0.7, 1.2, (rows, columns)) @ cell).astype("fd"[seed % 2])
    cutoff = random.uniform(0.1, 3 if rows < 10 else 0.9)
    return points, cutoff, cell, random.random(columns) < 0.8


@pytest.mark.parametrize("seed", range(40))
def test_random_cells_agree_with_brute_force(seed):
    points, cutoff, cell, periodic = random_crystal(seed)
    given = {"cell": cell * periodic[:, None], "periodic": periodic, "vectors": True}
    found = neighbor_list(points, cutoff, **given)
    assert (np.diff(found.i) >= 0).all()
    expected = brute_force(points, cutoff, cell, periodic)
    assert_same(in_order(found.i, found.j, found.shifts, found.vectors), expected)
    origin = KDTree(np.zeros_like(points[:1]))
    assert_same([found.distances], [origin.query(found.vectors)[0]])

    i, j, shifts, _, vectors = neighbor_list(points, cutoff, half=True, **given)
    assert (i <= j).all()
    both = map(np.concatenate, [(i, j), (j, i), (shifts, -shifts), (vectors, -vectors)])
    assert_same(in_order(*both), expected)


@pytest.mark.parametrize(
    "atoms",
    [
        ase.build.bulk("Cu", cubic=True, a=3.61) * 2,
        ase.build.bulk("Si"),
        ase.build.bulk("Mg") * (9, 8, 7),
        ase.build.fcc111("Al", (3, 2, 4)),
        ase.build.nanotube(6, 0),
        ase.build.molecule("C60"),
    ],
    ids=lambda atoms: atoms.get_chemical_formula(),
)
def test_structures_agree_with_ase(atoms):
    atoms.rattle(0.05)
    found = neighbor_list(atoms.positions, 5, cell=atoms.cell, periodic=atoms.pbc, vectors=True)
    ours, theirs = in_order(*found), in_order(*ase.neighborlist.neighbor_list("ijSdD", atoms, 5.0))
    assert_same(ours[:3], theirs[:3])
    for own, other in zip(ours[3:], theirs[3:], strict=True):
        np.testing.assert_allclose(own, other, atol=1e-12)


def test_copper_has_more_pairs_than_its_nearest_images():
    points = (ase.build.bulk("Cu", cubic=True, a=3.61) * 2).positions
    assert len(neighbor_list(points, 5, cell=7.22, half=True).i) == 672


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("away", [0, 1e5])
def test_a_distance_passed_back_finds_its_pair(dtype, away):
    cell = np.array([[1, 0, 0], [0.3, 1.1, 0], [0.2, -0.4, 0.9]])
    points = cloud(300, dtype=dtype) + dtype(away)
    distances = neighbor_list(points, 0.4, cell=cell).distances.astype(float)
    for cutoff in distances[::1000]:
        for radius in (cutoff, np.nextafter(cutoff, 0)):
            assert len(neighbor_list(points, radius, cell=cell).i) == (distances <= radius).sum()


def test_an_image_beyond_the_cutoff_counts_if_its_distance_rounds_to_it():
    found = neighbor_list(np.zeros((1, 3), np.float32), 1, cell=1 + 2e-8)
    assert found.distances.tolist() == [1] * 6


def test_a_sheared_cell_gives_the_pairs_of_its_reduced_form():
    points = np.round(cloud(50, dtype=float) * 64) / 64
    shear = np.array([[1, 0, 0], [3000, 1, 0], [-2000, 700, 1]])
    plain, sheared = (neighbor_list(points, 1.5, cell=cell) for cell in (1, shear))
    assert_same(in_order(*sheared[:2], sheared.shifts @ shear, sheared[3]), in_order(*plain[:4]))


@pytest.mark.parametrize(("dtype", "power"), [(np.float32, 90), (np.float64, 600)])
@pytest.mark.parametrize("sign", [-1, 1])
def test_squares_may_leave_the_range(dtype, power, sign):
    points, scale = cloud(200, dtype=dtype), 2.0 ** (sign * power)
    plain = neighbor_list(points, 0.3, cell=1)
    scaled = neighbor_list(points * dtype(scale), 0.3 * scale, cell=scale)
    assert_same(in_order(*scaled[:3], scaled.distances / dtype(scale)), in_order(*plain[:4]))


@pytest.mark.parametrize("rows", [30, 1500])
@pytest.mark.parametrize(
    ("columns", "cutoff"), [(1, 0.01), (2, 0), (3, 0.2), (3, np.inf), (6, 0.5)]
)
@pytest.mark.parametrize("outlier", [0, 1e20])
def test_open_space_agrees_with_a_tree(rows, columns, cutoff, outlier):
    points = cloud(rows if cutoff < 1 else rows // 10, columns)
    points[1], points[-1] = points[0], outlier
    tree = KDTree(points, device="cpu")
    offsets, j, distances = tree.query_radius(points, cutoff)
    i = np.repeat(np.arange(len(points)), np.diff(offsets))
    pairs = i, j, np.zeros((len(i), columns)), distances, points[j] - points[i]
    for half, kept in [(False, i != j), (True, i < j)]:
        found = neighbor_list(points, cutoff, half=half, vectors=True)
        assert_same(in_order(*found), in_order(*(array[kept] for array in pairs)))


def test_each_set_has_its_own_cell_and_the_threads_change_nothing():
    random = np.random.default_rng(0)
    sizes = np.array([1, 5000, 2, 60, 1500, *range(3, 50)])
    names = np.arange(len(sizes)) * 5 - 9
    sets = random.permutation(np.repeat(names, sizes))
    cells = (np.eye(3) + random.uniform(-0.2, 0.2, (len(sizes), 3, 3))) * np.cbrt(sizes)[
        :, None, None
    ]
    periodic = random.random((len(sizes), 3)) < 0.7
    points = np.einsum("ij,ijk->ik", random.random((len(sets), 3)), cells[(sets + 9) // 5])
    given = {"cell": cells, "periodic": periodic, "sets": sets}
    found = neighbor_list(points, 1.4, workers=1, **given)
    assert_same(neighbor_list(points, 1.4, workers=5, **given)[:4], found[:4])
    for name, cell, flags in zip(names, cells, periodic, strict=True):
        rows, own = np.flatnonzero(sets == name), sets[found.i] == name
        i, j, *rest = neighbor_list(points[rows], 1.4, cell=cell, periodic=flags)[:4]
        assert_same([array[own] for array in found[:4]], [rows[i], rows[j], *rest])


def test_other_forms_of_input():
    found = neighbor_list([[0], [3]] * units.nm, 10 * units.AA * 1.5, cell=[40] * units.AA)
    assert lists(found[:3]) == ([0, 1], [1, 0], [[-1], [1]])
    assert found.vectors is None
    empty = neighbor_list(np.empty((0, 2)), 1, cell=[1, 1], sets=[], vectors=True)
    assert [array.shape for array in empty] == [(0,), (0,), (0, 2), (0,), (0, 2)]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"cutoff": -1}, "cutoff must be at least 0"),
        ({"cutoff": np.nan}, "cutoff must be at least 0"),
        ({"cutoff": np.inf}, "cutoff must be well within"),
        ({"cutoff": [1, 2]}, "one number"),
        ({"points": [[0, 0, 0], [0, np.nan, 0]]}, "points must be finite: row 1"),
        ({"points": [[0, 0, 0], [0, 1e12, 0]]}, "row 1 lies too many cells"),
        ({"points": np.eye(4), "cell": np.eye(4)}, "at most 3"),
        ({"cell": [1, 1, 0]}, "singular"),
        ({"cell": [[0.1, 0.2, 0.3], [0.4, 0.5, 0.6], [0.7, 0.8, 0.9]]}, "singular"),
        ({"cell": [[1, 0, 0], [np.pi, 0, 0], [0, 0, 1]]}, "singular"),
        ({"cell": [1, -1, 1]}, "at least 0"),
        ({"cell": [1, np.nan, 1]}, "cell must be finite"),
        ({"cell": np.ones(9)}, "cell must be of shape"),
        ({"cell": [np.eye(3)] * 3, "sets": [0, 1]}, "27 values for 2 sets"),
        ({"cell": None, "periodic": [True, False, False]}, "given for a periodic axis"),
        ({"periodic": [True, False]}, "periodic must be of shape"),
        ({"periodic": "no"}, "booleans"),
        ({"sets": [0]}, "one label for each of 2 rows"),
    ],
)
def test_refusals(change, words):
    with pytest.raises((ValueError, TypeError), match=words):
        neighbor_list(**{"points": np.eye(3)[:2], "cutoff": 1, "cell": [2, 2, 2]} | change)


@pytest.mark.parametrize(
    ("cell", "cutoff", "size"), [(1, 1e6, r"167\d{17}"), ([1e-6, 1e-6, 100], 5, r"157\d{12}")]
)
def test_a_cutoff_of_a_million_cells_is_refused_with_its_size(cell, cutoff, size):
    with pytest.raises(MemoryError, match=f"at least {size} neighbours"):
        neighbor_list(np.zeros((2, 3)), cutoff, cell=cell)
