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
from memory import MIB
from results import Cost, Footprint
from timing import final_times

TABLE = "Hard cases, one thread"
POINTS, QUERIES = 300_000, 2_000
COPIES = 80_000
CLASSES, PREDICTIONS = 2_000, 30_000
# The most that converting and searching one batch may take.
BATCH_BYTES = 96 * MIB


def run(bench: Bench) -> None:
    for size in (1, 10):
        for measure in (distant_queries, masked_region, hopeless_pairs, many_classes):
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
    footprint = Footprint(case, {"predict": peak}, {"predict": labels.nbytes + BATCH_BYTES})
    bench.add_footprint("A classifier's memory in MiB", footprint)
