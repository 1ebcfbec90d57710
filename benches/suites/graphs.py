"""Graphs of wide data: our exact one against the approximate one of pynndescent."""

from functools import partial
from importlib.metadata import version

import numpy as np
from bufferkdtree import KDTree

from answers import check_ours
from bench import Bench
from contender import Answer, Array
from results import Race
from timing import final_times
from workloads import FEWEST_ROWS, cells, embeddings, shrunk

K = 15
TABLES = (
    (cells, 100_000, 50),
    (cells, 200_000, 50),
    (embeddings, 100_000, 128),
    (embeddings, 50_000, 512),
)


def run(bench: Bench) -> None:
    """Both times include the build. pynndescent's leaves out its compilation."""
    options = bench.options
    bench.results.conditions.setdefault("pynndescent", version("pynndescent"))
    for draw, rows, columns in TABLES:
        case = f"`{draw.__name__}`, {rows:,} x {columns}, k = {K}"
        with bench.case(case):
            points = draw(shrunk(rows, options.scale), columns, options.seed)
            approximate_graph(points[:FEWEST_ROWS], options.threads)
            exact = exact_graph(points, options.threads)
            check_ours(points, points, with_own_rows(exact), options.seed)
            found = approximate_graph(points, options.threads)
            recall = (exact[1][:, :, None] == found[:, None, :]).any(axis=2).mean()
            jobs = [
                partial(job, points, options.threads) for job in (exact_graph, approximate_graph)
            ]
            ours, theirs = final_times(jobs, options.repeats)
            peer = f"pynndescent, recall {recall:.2f}"
            bench.add("Graphs of wide data, with the build", Race(case, ours, peer, theirs))


def exact_graph(points: Array, threads: int) -> Answer:
    distances, rows = KDTree(points).query_self(K, workers=threads)
    return distances, rows


def approximate_graph(points: Array, threads: int) -> Array:
    """With its defaults. It counts a point among its own neighbours."""
    from pynndescent import NNDescent  # Importing it takes seconds.

    index = NNDescent(points, n_neighbors=K + 1, n_jobs=threads, random_state=0)
    rows: Array = index.neighbor_graph[0]
    return rows


def with_own_rows(graph: Answer) -> Answer:
    distances, rows = graph
    return np.insert(distances, 0, 0, axis=1), np.insert(rows, 0, np.arange(len(rows)), axis=1)
