"""Data on which neighbour searches go wrong, on each engine."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import K, assert_same, cloud, lattice, lists, oracle

from bufferkdtree import KDTree


def expect_oracle(points, queries, device, k=K):
    distances, rows = KDTree(points, device=device).query(queries, k)
    assert_same((distances.reshape(-1, k), rows.reshape(-1, k)), oracle(points, queries, k))


def rows_and_work(points, queries, device):
    tree = KDTree(points, device=device)
    rows = tree.query(queries, K)[1]
    return rows, tree.stats["boxes_tested"] + tree.stats["distances_computed"]


def on_x_axis(values):
    return np.outer(values, [1, 0, 0]).astype(np.float32)


def test_a_million_copies_of_one_point(device):
    copies, spread = np.ones((1_000_000, 3), np.float32), cloud(1_000_000)
    rows, work = rows_and_work(copies, copies, device)
    assert (rows == np.arange(K)).all()
    assert 0 < work <= 5 * 10 * rows_and_work(spread, spread[:100_000], device)[1]


def test_five_distinct_values_in_one_column(device):
    spread = cloud(300_000, 1)
    values = np.floor(spread * 5)
    rows, work = rows_and_work(values, values, device)
    lowest = np.array([np.flatnonzero(values == value)[:K] for value in range(5)])
    assert (rows == lowest[values[:, 0].astype(int)]).all()
    assert 0 < work <= 5 * rows_and_work(spread, spread, device)[1]


RAMP = cloud(3000)[np.argsort(cloud(3000)[:, 0])]
SHAPES = {
    "line": cloud(3000, 1) * np.float32([1, 2, 3]),
    "lattice": lattice(3000),
    "constant column": cloud(3000) * np.float32([1, 0, 1]),
    "ascending": RAMP,
    "descending": RAMP[::-1],
    "organ pipe": np.vstack((RAMP[::2], RAMP[::-2])),
    "raster": np.float32(list(np.ndindex(14, 14, 14))),
    "rows of -9999": np.vstack((cloud(3000), np.full((5, 3), -9999, np.float32))),
    "fill values": np.vstack((np.full((5, 3), 9.97e36, np.float32), cloud(3000))),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_degenerate_shapes(shape, device):
    expect_oracle(SHAPES[shape], np.vstack((cloud(100, seed=1), lattice(100, seed=2))), device)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("row", [0, 500, 999])
def test_a_row_that_is_not_finite_is_named(row, value, device):
    good, bad = cloud(1000), cloud(1000)
    bad[row, 2] = value
    with pytest.raises(ValueError, match=f"points must be finite: row {row} "):
        KDTree(bad, device=device)
    tree = KDTree(good, device=device)
    for queries, named in (bad, row), (bad[row], 0):
        with pytest.raises(ValueError, match=f"queries must be finite: row {named} "):
            tree.query(queries, K)
    assert_same(tree.query(good[:9], K), oracle(good, good[:9], K))


@pytest.mark.parametrize("copies", [1, 50_000])
def test_a_large_offset(copies, device):
    tree = KDTree(on_x_axis(range(4)) + 100_000, device=device)
    distances, rows = tree.query(on_x_axis([2.25] * copies) + 100_000, 4)
    assert (rows == [2, 3, 1, 0]).all()
    assert (distances == [0.25, 0.75, 1.25, 2.25]).all()


@pytest.mark.parametrize("scale", [1e20, 1e-30])
def test_squares_beyond_float32_are_answered(scale, device):
    points = on_x_axis(np.array([4, 1, 2]) * scale)
    distances, rows = KDTree(points, device=device).query([0, 0, 0], 3)
    assert (rows.tolist(), distances.tolist()) == ([1, 2, 0], points[[1, 2, 0], 0].tolist())


def test_a_distance_beyond_float32_advises_float64():
    with pytest.raises(ValueError, match=r'row 0.*f64.*dtype="float64"'):
        KDTree(np.float32([[3e38]])).query(np.float32([-3e38]))


def test_squares_beyond_float64_are_answered():
    assert lists(KDTree([[1, 1e-170], [1, 0]]).query([1, 0], 2)) == ([0, 1e-170], [1, 0])


def test_rounding_at_the_edge_of_a_domain_is_accepted():
    poles = np.radians(np.float32([[90, 0], [-90, 0]]))
    assert lists(KDTree(poles, metric="haversine").query(poles[0], 2)) == ([0, np.pi], [0, 1])
    assert KDTree(np.float32([[0.1], [0.7]]), boxsize=0.7).query(np.float32([0])) == (0, 1)
    assert KDTree([[99.999999]], boxsize=100, dtype="float32").query([1]) == (1, 0)


def test_sizes_beyond_32_bits(device):
    for cell in (np.float32(0), np.int8(0)):
        with pytest.raises(ValueError, match=f"2147483647 points, got {2**32 + 5}"):
            KDTree(np.broadcast_to(cell, (2**32 + 5, 3)), device=device)
    with pytest.raises(ValueError, match="4096 columns, got 4097"):
        KDTree(np.zeros((2, 4097)), device=device)
    queries = np.broadcast_to(np.float32(0), (2**50, 3))
    with pytest.raises(MemoryError):
        KDTree(cloud(9), device=device).query(queries, K)


def test_ties_go_to_the_lowest_rows(device):
    grid = np.float32([(x, y, 0) for x, y in np.ndindex(5, 5)])
    assert KDTree(grid, device=device).query([1.5, 1.5, 0], 2)[1].tolist() == [6, 7]
    shuffled = np.random.default_rng(0).permutation(SHAPES["raster"])
    expect_oracle(shuffled, lattice(200) + 0.5, device)


def test_the_batch_changes_no_bit(device):
    points, queries = cloud(5000), cloud(600, seed=1)
    tree, expected = KDTree(points, device=device), oracle(points, queries, K)
    for size in (1, 19, 257, 600):
        parts = [tree.query(queries[start : start + size], K) for start in range(0, 600, size)]
        assert_same(map(np.vstack, zip(*parts, strict=True)), expected)
    order = np.random.default_rng(0).permutation(600)
    assert_same(tree.query(queries[order], K), [array[order] for array in expected])


def test_every_small_size(device):
    around_blocks = [size + step for size in (512, 1024, 4096) for step in (-1, 0, 1)]
    for n in [*range(1, 301), *around_blocks]:
        points, queries = lattice(n, seed=n), lattice(3, seed=1)
        tree, expected = KDTree(points, device=device), oracle(points, queries, n)
        for k in {1, max(n - 1, 1), n}:
            assert_same(tree.query(queries, range(1, k + 1)), [part[:, :k] for part in expected])


@pytest.mark.parametrize("k", [0, -1])
def test_k_below_one_is_refused_before_x(k, device):
    with pytest.raises(ValueError, match=f"k = {k} with n = 9"):
        KDTree(cloud(9), device=device).query("no queries", k)


def test_k_beyond_n_is_padded_except_in_a_self_query(device):
    tree = KDTree(on_x_axis([0, 1, 2, 3]), device=device)
    assert lists(tree.query([0, 0, 0], 5)) == ([0, 1, 2, 3, np.inf], [0, 1, 2, 3, 4])
    with pytest.raises(ValueError, match="k = 4 with n = 4"):
        tree.query_self(4)


@pytest.mark.parametrize("k", [17, 101, 1025, 6000])
def test_large_k(k, device):
    expect_oracle(cloud(6000), cloud(5, seed=1), device, k)


def test_no_queries_no_points_no_columns(device):
    none = np.empty((0, 3), np.float32)
    expect_oracle(cloud(9), none, device)
    empty = KDTree(none, device=device)
    assert lists(empty.query([[1, 2, 3]], 2)) == ([[np.inf, np.inf]], [[0, 0]])
    with pytest.raises(ValueError, match="must be finite"):
        empty.query([1, 2, np.nan])
    with pytest.raises(ValueError, match="columns, got 0"):
        KDTree(np.empty((5, 0)), device=device)


def test_a_self_query_leaves_out_the_row_and_not_the_position(device):
    distances, rows = KDTree(on_x_axis([1] * 5 + [9]), device=device).query_self(2)
    assert rows[[0, 4, 5]].tolist() == [[1, 2], [0, 1], [0, 1]]
    assert distances[:, 1].tolist() == [0] * 5 + [8]


@pytest.mark.parametrize("columns", [1, 33, 128, 257, 300])
def test_only_the_last_column_differs(columns, device):
    points = np.ones((320, columns), np.float32)
    points[:, -1:] = cloud(320, 1)
    expect_oracle(points[:300], points[300:], device)


def test_the_points_are_copied(device):
    points = cloud(1000)
    tree = KDTree(points, device=device)
    points[:] = np.nan
    del points
    gc.collect()
    assert_same(tree.query(cloud(50, seed=1), K), oracle(cloud(1000), cloud(50, seed=1), K))


def test_eight_threads_with_different_k(device):
    points, queries = cloud(3000), cloud(300, seed=1)
    tree, expected = KDTree(points, device=device), oracle(points, queries, 17)
    counts = [2, 3, K, 17] * 8
    with ThreadPoolExecutor(8) as pool:
        for k, found in zip(
            counts, pool.map(lambda k: tree.query(queries, k), counts), strict=True
        ):
            assert_same(found, [part[:, :k] for part in expected])
    assert tree.stats["queries"] == 300 * len(counts)


@pytest.mark.parametrize("queries", [cloud(200) + 1e6, np.full((200, 3), 0.5, np.float32)])
def test_queries_far_away_or_at_one_spot(queries, device):
    points = cloud(4096)
    tree = KDTree(points, device=device)
    assert_same(tree.query(queries, K), oracle(points, queries, K))
    assert 0 < tree.stats["distances_computed"] <= len(points) * len(queries)


@pytest.mark.parametrize(
    ("bound", "expected"),
    [(0.25, ([0, 0.125, np.inf], [1, 2, 4])), (0.125, ([0, np.inf, np.inf], [1, 4, 4]))],
)
def test_the_bound_is_strict(bound, expected, device):
    tree = KDTree(on_x_axis([0, 1, 1.125, 5]), device=device)
    assert lists(tree.query([1, 0, 0], 3, distance_upper_bound=bound)) == expected
    distances, rows = tree.query([[1, 0, 0]] * 2, 3, distance_upper_bound=bound)
    assert lists((distances[1], rows[1])) == expected


def test_haversine_across_the_date_line(device):
    tree = KDTree([(0, 0), (0, np.pi), (0, -3.1)], metric="haversine", device=device)
    distances, rows = tree.query([0, np.pi], 3)
    assert rows.tolist() == [1, 2, 0]
    np.testing.assert_allclose(distances, [0, 0.0415927, np.pi], atol=1e-7)
    with pytest.raises(ValueError, match="row 1 has a latitude"):
        tree.query([(0, 0), (2, 0)])


def test_cosine(device):
    tree = KDTree(np.float32([(2, 0, 0), (0, 3, 0), (-4, 0, 0)]), metric="cosine", device=device)
    assert tree.dtype == np.float64
    assert lists(tree.query([9, 0, 0], 3)) == ([0, 1, 2], [0, 1, 2])
    with pytest.raises(ValueError, match="row 0 is zero"):
        tree.query([0, 0, 0])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_kth_distance_is_within_its_own_radius(dtype):
    points, queries = cloud(2000, dtype=dtype), cloud(500, seed=1, dtype=dtype)
    tree = KDTree(points)
    distances, rows = tree.query(queries, K)
    found = tree.query_radius(queries, distances[:, -1])
    assert_same(found, (np.arange(501) * K, rows.ravel(), distances.ravel()))
    assert KDTree(points[[0, 1, 0]]).query_ball_point(points[0], 0) == [0, 2]


def test_high_powers():
    assert len(KDTree(list(np.ndindex(30, 30))).query_ball_point([0, 0], 9.9, p=15)) == 100
    assert KDTree([(3, 4)]).query([0, 0], p=1000)[0] == 4


@pytest.mark.parametrize("output_type", ["dok_matrix", "coo_matrix", "dok_array", "coo_array"])
def test_a_sparse_matrix_stores_its_zeros(output_type):
    tree = KDTree([[0], [0], [1], [5]])
    matrix = tree.sparse_distance_matrix(tree, 1, output_type=output_type)
    assert type(matrix).__name__ == output_type
    assert sorted(matrix.tocoo().data) == [0] * 6 + [1] * 4


def test_periodic_queries_are_wrapped_and_points_are_not():
    points = [[0.5], [5], [9.75]]
    found = KDTree(points, boxsize=10).query([[-1e-20], [10], [20]], 2)
    assert lists(found) == ([[0.25, 0.5]] * 3, [[2, 0]] * 3)
    with pytest.raises(ValueError, match="row 3 lies outside"):
        KDTree([*points, [10.001]], boxsize=10)


def test_values_that_vanish_in_float32_are_refused():
    with pytest.raises(ValueError, match="float64"):
        KDTree([[4e-50], [1e-50], [2e-50]], dtype="float32")
    with pytest.raises(ValueError, match="periodic box"):
        KDTree(np.zeros((2, 1), np.float32), boxsize=1e-50)
    assert KDTree([[4.0], [1e-50]], dtype="float32").query([1.0]) == (1.0, 1)


def test_copies_take_little_work_under_any_power():
    tree = KDTree(np.full((50_000, 2), 0.5, np.float32), device="cpu")
    _, indices = tree.query(np.random.default_rng(0).random((100, 2), np.float32), 3, p=3)
    assert (indices == [0, 1, 2]).all()
    assert tree.stats["distances_computed"] < 100 * 1000
