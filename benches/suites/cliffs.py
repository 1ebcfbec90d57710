"""Inputs on which a tree may stop pruning, or a call may take far too much memory."""

import os
import tracemalloc
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np
import scipy.spatial
from bufferkdtree import KDTree, KNeighborsClassifier
from threadpoolctl import threadpool_limits

from answers import require
from bench import Bench, UnavailableError
from memory import MIB, PEAK_RESET, QUERY_WORKSPACE, reset_peak, status_bytes
from results import Cost, Footprint
from timing import final_times

TABLE = "Hard cases, one thread"
POINTS, QUERIES = 300_000, 2_000
MEMORY_TABLE = "Hard cases, memory in MiB"
COPIES = 80_000
CLASSES, PREDICTIONS = 2_000, 30_000
RANKED_POINTS = 500_000
TINY = 1e-22
# The most that predicting one batch may take.
BATCH_BYTES = 96 * MIB


def run(bench: Bench) -> None:
    for size in (1, 10):
        for measure in MEASURES:
            with bench.case(f"{measure.__name__}, {size}x"):
                measure(bench, size * bench.options.scale)


def uniform(bench: Bench, *rows: float) -> list[np.ndarray]:
    random = np.random.default_rng(bench.options.seed)
    return [random.random((max(int(count), 100), 3)) for count in rows]


def race(bench: Bench, case: str, peer: str, *jobs: Callable[[], object]) -> None:
    ours, theirs = final_times(jobs, bench.options.repeats)
    bench.add(TABLE, Cost(case, ours, peer, theirs))


def distant_queries(bench: Bench, size: float) -> None:
    points, queries = uniform(bench, POINTS * size, QUERIES)
    trees = KDTree(points), scipy.spatial.KDTree(points)
    ours, theirs = (partial(tree.query, queries + 2, p=1.5, workers=1) for tree in trees)
    require(np.allclose(ours()[0], theirs()[0], rtol=1e-12), "SciPy answers otherwise")
    race(bench, f"p = 1.5 from afar, {len(points):,} points", "SciPy", ours, theirs)


def masked_region(bench: Bench, size: float) -> None:
    points, queries = uniform(bench, POINTS * size, QUERIES * size)
    hidden = points[:, 0] < 0.9
    ours, rest = partial(KDTree(points).query, queries, workers=1, mask=hidden), points[~hidden]

    def rebuilt() -> np.ndarray:
        with threadpool_limits(1):
            return np.asarray(KDTree(rest).query(queries, workers=1)[0])

    require(np.array_equal(ours()[0], rebuilt()), "a tree of the rest answers otherwise")
    case = f"a mask over x < 0.9, {len(points):,} points"
    race(bench, case, "our build and search of the rest", ours, rebuilt)


def hopeless_pairs(bench: Bench, size: float) -> None:
    copies = np.zeros((int(COPIES * size), 3))
    tree, rows = KDTree(copies), len(copies)
    if 4 * rows * rows < os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"):
        raise UnavailableError("the pairs fit in this machine's memory")

    def refuse() -> None:
        with suppress(MemoryError):
            tree.query_pairs(1, output_type="ndarray", workers=1)
            require(False, "so many pairs cannot have been stored")

    count = partial(tree.count_neighbors, tree, 1, workers=1)
    race(bench, f"refusing the pairs of {rows:,} copies", "our count of them", refuse, count)


def many_classes(bench: Bench, size: float) -> None:
    points, queries = uniform(bench, 5 * CLASSES, PREDICTIONS * size)
    model = KNeighborsClassifier(3).fit(points, np.arange(len(points)) % CLASSES)
    tracemalloc.start()
    labels = model.predict(queries)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    case = f"{CLASSES:,} classes, {len(queries):,} queries"
    footprint = Footprint(case, {"peak": peak}, {"peak": labels.nbytes + BATCH_BYTES})
    bench.add_footprint(MEMORY_TABLE, footprint)


def one_rank(bench: Bench, size: float) -> None:
    (points,) = uniform(bench, RANKED_POINTS * size)
    tree = KDTree(points)
    if not PEAK_RESET.exists():
        raise UnavailableError("this system keeps no peak of resident memory")
    before = reset_peak()
    distances, rows = tree.query_self([63])
    peak = status_bytes("VmHWM") - before
    limit = distances.nbytes + rows.nbytes + QUERY_WORKSPACE
    case = f"the 63rd neighbour of {len(points):,} points"
    bench.add_footprint(MEMORY_TABLE, Footprint(case, {"peak": peak}, {"peak": limit}))


def unrounded_queries(bench: Bench, size: float) -> None:
    points, queries = uniform(bench, POINTS * size, POINTS * size)
    narrow = points.astype(np.float32)
    trees = KDTree(narrow), KDTree(narrow.astype(np.float64))
    ours, wide = (partial(tree.query, queries, 10, workers=1) for tree in trees)
    require(np.array_equal(ours()[1], wide()[1]), "an f64 tree answers otherwise")
    race(bench, f"f64 queries of {len(points):,} f32 points", "our f64 tree", ours, wide)


def tiny_table(bench: Bench, size: float) -> None:
    (points,) = uniform(bench, POINTS * size)
    radius = 0.7 / len(points) ** (1 / 3)
    tiny, plain = (KDTree((points * scale).astype(np.float32)) for scale in (TINY, 1))
    case = f"{len(points):,} f32 points times {TINY}"
    nearest = (partial(tree.query_self, 10, workers=1) for tree in (tiny, plain))
    race(bench, f"{case}, k = 10", "unscaled", *nearest)
    tiny_groups = partial(tiny.friends_of_friends, radius * TINY, workers=1)
    plain_groups = partial(plain.friends_of_friends, radius, workers=1)
    race(bench, f"{case}, groups", "unscaled", tiny_groups, plain_groups)


MEASURES = (
    distant_queries,
    masked_region,
    hopeless_pairs,
    unrounded_queries,
    tiny_table,
    many_classes,
    one_rank,
)
