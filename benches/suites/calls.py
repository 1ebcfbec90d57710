"""What a call costs: small batches from C, small calls from Python, and Python over C."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np
from bufferkdtree import KDTree
from scipy.spatial import cKDTree

from answers import check_ours, check_same_bits, require
from bench import Bench, Problem, UnavailableError
from contender import Array
from kiddo_peer import kiddo
from loops import CIndex, NanoflannTree, list_one_by_one, nanoflann
from peers import SCIPY_SETTINGS, scipy_trees
from results import Overhead, Race
from suites.methods import RADIUS_SAMPLE, radius_for_hits
from timing import final_times, spread_of
from tuning import Method
from workloads import WORKLOADS

TABLE = "Small calls on one thread"
BATCH_SIZES = (1, 64)
QUERIES_FROM_C = 200_000
ROWS_FROM_PYTHON = (1, 2, 16)
CALLS_FROM_PYTHON = 1000


def run(bench: Bench) -> None:
    problem = bench.load(WORKLOADS["uniform3"])
    tree = KDTree(problem.points)
    with bench.case("small batches from C"):
        small_batches(bench, replace(problem, queries=problem.queries[:QUERIES_FROM_C]))
    with bench.case("single queries from C"):
        lidar_in_scan_order(bench)
    with bench.case("small calls from Python"):
        from_python(bench, tree, problem)
        tiny_trees(bench, problem)
    with bench.case("a large batch from Python and from C"):
        large_batch(bench, tree, problem)


def small_batches(bench: Bench, problem: Problem) -> None:
    """The peers take one query at a time, so one loop of theirs stands against both sizes."""
    peers = [nanoflann(1), kiddo(bench.options.threads, "float32", serial=True)]
    index = CIndex(problem.points, problem.k, threads=1)
    ours = {
        f"a query in batches of {size} from C": partial(index.in_batches, size)
        for size in BATCH_SIZES
    }
    comparison = bench.compare(ours, bench.enter(peers, problem), problem)
    for case in ours:
        bench.add(TABLE, comparison.race(case, case, calls=len(problem.queries)))


def lidar_in_scan_order(bench: Bench) -> None:
    """Successive queries are neighbours, as in a registration loop, so nobody waits for memory."""
    try:
        scan = np.load(bench.options.data / "lidar_isprs_city2.npy").astype(np.float32)
    except FileNotFoundError as absent:
        raise UnavailableError(f"{absent.filename} is absent") from None
    problem = Problem(scan[::2].copy(), scan[1::2].copy(), 1)
    index, queries = CIndex(problem.points, 1, threads=1), problem.queries
    entries, case = bench.enter([nanoflann(1)], problem), "lidar in scan order from C, k = 1"
    comparison = bench.compare({case: partial(index.in_batches, 1)}, entries, problem)
    bench.add(TABLE, comparison.race(case, case, calls=len(queries)))

    radius = radius_for_hits(KDTree(problem.points), queries[:: len(queries) // RADIUS_SAMPLE])
    trees: list[CIndex | NanoflannTree] = [index]
    trees += [cast(NanoflannTree, entry.search) for entry in entries]
    jobs = [partial(list_one_by_one, tree, queries, radius) for tree in trees]
    require(np.isclose(jobs[0](), jobs[1](), rtol=1e-4), "nanoflann answers otherwise")
    add_per_call(bench, "lidar in scan order from C, a radius", "nanoflann", jobs, len(queries))


def from_python(bench: Bench, tree: KDTree, problem: Problem) -> None:
    """SciPy has no mask, so it gets a tree of the other points, whose build is not timed.

    Its lists of rows stand against `query_radius`, which also sorts them and gives their distances.
    """
    points, k = problem.points, problem.k
    hidden, radius = np.arange(len(points)) % 10 == 0, radius_for_hits(tree, problem.queries)
    theirs, rest = scipy_trees(points).values(), scipy_trees(points[~hidden]).values()
    for rows in ROWS_FROM_PYTHON:
        batches = problem.queries[: CALLS_FROM_PYTHON * rows].reshape(-1, rows, 3).squeeze()
        calls: dict[str, tuple[Method, list[Method]]] = {
            "`query`": (partial(tree.query, k=k), [partial(each.query, k=k) for each in theirs]),
            "`query` with a bound": (
                partial(tree.query, k=k, distance_upper_bound=radius / 2),
                [partial(each.query, k=k, distance_upper_bound=radius / 2) for each in theirs],
            ),
            "`query` with a mask": (
                partial(tree.query, k=k, mask=hidden),
                [partial(each.query, k=k) for each in rest],
            ),
            "`query_ball_point`": (
                partial(tree.query_ball_point, r=radius),
                [partial(each.query_ball_point, r=radius) for each in theirs],
            ),
            "`query_ball_point` with `return_length`": (
                partial(tree.query_ball_point, r=radius, return_length=True),
                [partial(each.query_ball_point, r=radius, return_length=True) for each in theirs],
            ),
            "`query_radius`": (
                partial(tree.query_radius, r=radius),
                [partial(each.query_ball_point, r=radius) for each in theirs],
            ),
        }
        for name, (ours, peers) in calls.items():
            race_scipy(bench, f"{name}, {rows} a call", [ours, *peers], batches)


def tiny_trees(bench: Bench, problem: Problem) -> None:
    points = problem.points.astype(np.float64)
    for rows in (20, 64):
        tables = points[: len(points) // rows * rows].reshape(-1, rows, 3)[:CALLS_FROM_PYTHON]
        builds = [partial(cKDTree, **setting) for setting in SCIPY_SETTINGS.values()]
        race_scipy(bench, f"building {rows} points", [KDTree, *builds], tables)
    trees = [KDTree(points[:300]), *scipy_trees(points[:300]).values()]
    pairs = [partial(tree.query_pairs, output_type="ndarray") for tree in trees]
    require(len(pairs[0](0.1)) == len(pairs[1](0.1)), "SciPy answers otherwise")
    race_scipy(bench, "`query_pairs` on 300 points", pairs, np.full(CALLS_FROM_PYTHON // 4, 0.1))
    for rows in (20, 300):
        own_neighbors(bench, points[:rows], problem.k)


def own_neighbors(bench: Bench, points: Array, k: int) -> None:
    """SciPy finds one neighbour more, which is the point itself."""
    ours = KDTree(points).query_self
    theirs = [
        lambda k, tree=tree: tree.query(points, k + 1) for tree in scipy_trees(points).values()
    ]
    require(np.array_equal(ours(k)[1], theirs[0](k)[1][:, 1:]), "SciPy answers otherwise")
    calls = np.full(CALLS_FROM_PYTHON // 4, k, object)
    race_scipy(bench, f"`query_self` on {len(points)} points", [ours, *theirs], calls)


def race_scipy(bench: Bench, case: str, methods: Sequence[Method], inputs: Array) -> None:
    """Ours is the first method, and the others are SciPy's settings."""
    items = list(inputs)
    jobs = [lambda method=method: deque(map(method, items), 0) for method in methods]
    add_per_call(bench, case, "SciPy", jobs, len(items))


def add_per_call(
    bench: Bench, case: str, peer: str, jobs: Sequence[Callable[[], object]], calls: int
) -> None:
    ours, *theirs = final_times(jobs, bench.options.repeats)
    bench.add(TABLE, Race(case, ours / calls, peer, min(theirs) / calls, spread=spread_of(ours)))


def large_batch(bench: Bench, tree: KDTree, problem: Problem) -> None:
    queries, threads = problem.queries, bench.options.threads
    in_python = partial(tree.query, queries, problem.k, workers=threads)
    from_c = partial(CIndex(problem.points, problem.k, threads).in_batches, len(queries), queries)
    answer = from_c()
    check_ours(problem.points, queries, answer, bench.options.seed)
    check_same_bits(in_python(), answer)
    times = final_times([in_python, from_c], bench.options.repeats)
    bench.add("A large batch", Overhead("`uniform3`", *times))
