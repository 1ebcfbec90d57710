"""Radius search and the other metrics, from Python. All is float64, as in SciPy."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
import threadpoolctl
from bufferkdtree import KDTree

from answers import require
from bench import Bench, Problem
from comparison import answer_fair_sample, compare_queries
from contender import Answer, Array
from peers import scipy_trees
from report import peer_line, say
from tuning import Entry, Method
from workloads import Synthetic, uniform

ROWS = 200_000
HITS = 30
RADIUS_SAMPLE = 500
DISTANCE_TOLERANCE = 1e-9
SCIKIT_LEARN_TREES = (("kd_tree", 15), ("kd_tree", 40), ("kd_tree", 100), ("ball_tree", 40))

# Whether our answer, at these rows, is the peer's answer to those queries.
Agreement = Callable[[Any, Array, Any], bool]


def load_uniform(bench: Bench, columns: int, rows: int = ROWS) -> Problem:
    bench.results.conditions.setdefault("SciPy", version("scipy"))
    return bench.load(Synthetic(uniform, rows, rows, columns, k=HITS), "float64")


def radius_for_hits(tree: KDTree, queries: Array) -> float:
    """The radius within which a query finds HITS points on average."""
    sample = queries[:RADIUS_SAMPLE]
    distances = np.sort(tree.query(sample, 10 * HITS)[0], axis=None)
    # Midway between two distances, so that rounding decides no pair.
    return float(distances[HITS * len(sample) :][:2].mean())


def race(
    bench: Bench,
    table: str,
    case: str,
    contenders: tuple[Method, Sequence[Entry]],
    queries: Array,
    agree: Agreement,
) -> None:
    ours, entries = contenders
    with bench.case(case):
        comparison = compare_queries({case: ours}, entries, queries, bench.options.repeats)
        answer = ours(queries)
        for peer, trial in comparison.best.items():
            theirs = answer_fair_sample(trial, bench.options.threads)
            require(agree(answer, trial.timed_rows, theirs), f"{peer} answers otherwise")
            say(peer_line(trial, "agrees"))
        bench.add(table, comparison.race(case, case))


def scipy_entries(trees: dict[str, Any], method: str, **arguments: object) -> list[Entry]:
    return [
        Entry("SciPy", setting, partial(getattr(tree, method), **arguments))
        for setting, tree in trees.items()
    ]


def radius(bench: Bench) -> None:
    """For `query_radius` the peers return bare unordered rows, their fastest form."""
    table, threads = "Radius search", bench.options.threads
    for columns in (3, 10):
        problem = load_uniform(bench, columns)
        tree, theirs, queries = KDTree(problem.points), scipy_trees(problem.points), problem.queries
        r = radius_for_hits(tree, queries)
        terms: dict[str, Any] = {"r": r, "workers": threads}

        entries = scipy_entries(theirs, "query_ball_point", return_sorted=False, **terms)
        entries += scikit_learn_entries(bench, problem.points, r)
        contenders = partial(tree.query_radius, **terms), entries
        race(bench, table, f"`query_radius`, {columns} columns", contenders, queries, same_hits)

        if columns == 3:
            entries = scipy_entries(theirs, "query_ball_point", **terms)
            listers = partial(tree.query_ball_point, **terms), entries
            race(bench, table, "`query_ball_point`", listers, queries, same_lists)


def scikit_learn_entries(bench: Bench, points: Array, r: float) -> list[Entry]:
    from sklearn.neighbors import NearestNeighbors  # It takes a second, in each fresh process too.

    threads = bench.options.threads
    threadpoolctl.threadpool_limits(threads)
    bench.results.conditions["scikit-learn"] = version("scikit-learn")

    def entry(setting: str, **arguments: object) -> Entry:
        model = NearestNeighbors(radius=r, n_jobs=threads, **arguments).fit(points)
        search = partial(model.radius_neighbors, return_distance=False)
        return Entry("scikit-learn", setting, search, scans=setting == "brute")

    return [entry("brute", algorithm="brute")] + [
        entry(f"{kind}, leaf {leaf}", algorithm=kind, leaf_size=leaf)
        for kind, leaf in SCIKIT_LEARN_TREES
    ]


def metrics(bench: Bench) -> None:
    table = f"`query` under each metric, k = {HITS}"
    problem = load_uniform(bench, 3)
    points, queries = problem.points, problem.queries
    terms: dict[str, Any] = {"k": HITS, "workers": bench.options.threads}

    tree, theirs = KDTree(points), scipy_trees(points)
    for name, p in (("2", 2), ("1", 1), ("3", 3), ("infinity", math.inf)):
        contenders = partial(tree.query, p=p, **terms), scipy_entries(theirs, "query", p=p, **terms)
        race(bench, table, f"p = {name}", contenders, queries, same_distances)

    tree, theirs = KDTree(points, boxsize=1), scipy_trees(points, boxsize=1)
    contenders = partial(tree.query, **terms), scipy_entries(theirs, "query", **terms)
    race(bench, table, "periodic", contenders, queries, same_distances)

    sky = on_the_sphere(points)
    tree, theirs = KDTree(sky, metric="haversine"), scipy_trees(unit_vectors(sky))
    entries = [
        Entry(entry.peer, entry.setting, partial(through_unit_vectors, entry.search))
        for entry in scipy_entries(theirs, "query", **terms)
    ]
    contenders = partial(tree.query, **terms), entries
    race(bench, table, "haversine", contenders, on_the_sphere(queries), same_distances)


def on_the_sphere(cube: Array) -> Array:
    """Evenly spread latitudes and longitudes, from points in the unit cube."""
    return np.column_stack((np.arcsin(2 * cube[:, 0] - 1), np.pi * (2 * cube[:, 1] - 1)))


def unit_vectors(angles: Array) -> Array:
    latitude, longitude = angles.T
    ring = np.cos(latitude)
    return np.column_stack((ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)))


def through_unit_vectors(search: Method, angles: Array) -> Answer:
    """Haversine as SciPy's users do it: each chord becomes an angle, in place."""
    distances, rows = search(unit_vectors(angles))
    distances /= 2
    np.arcsin(distances, out=distances)
    distances *= 2
    return distances, rows


def same_distances(ours: Answer, sample: Array, theirs: Answer) -> bool:
    return np.allclose(ours[0][sample], theirs[0], rtol=DISTANCE_TOLERANCE, atol=0)


def same_lists(ours: Array, sample: Array, theirs: Array) -> bool:
    return list(ours[sample]) == list(theirs)


def same_hits(ours: Any, sample: Array, theirs: Array) -> bool:
    starts, ends = ours.offsets[sample], ours.offsets[sample + 1]
    return all(
        np.array_equal(np.sort(ours.indices[start:end]), np.sort(rows))
        for start, end, rows in zip(starts, ends, theirs, strict=True)
    )
