"""What a call costs: small batches from C, single queries from Python, and Python over C."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from bufferkdtree import KDTree

from answers import check_ours, check_same_bits
from bench import Bench, Problem
from contender import Answer, Array
from kiddo_peer import kiddo
from loops import CIndex, compiled_nanoflann
from peers import scipy_trees
from results import Overhead
from timing import final_times
from tuning import Entry
from workloads import WORKLOADS

TABLE = "Small calls on one thread, per query"
BATCH_SIZES = (1, 64)
QUERIES_FROM_C = 200_000
QUERIES_FROM_PYTHON = 20_000


def run(bench: Bench) -> None:
    problem = bench.load(WORKLOADS["uniform3"])
    tree = KDTree(problem.points)
    with bench.case("small batches from C"):
        small_batches(bench, replace(problem, queries=problem.queries[:QUERIES_FROM_C]))
    with bench.case("single queries from Python"):
        single_queries(bench, tree, replace(problem, queries=problem.queries[:QUERIES_FROM_PYTHON]))
    with bench.case("a large batch from Python and from C"):
        large_batch(bench, tree, problem)


def small_batches(bench: Bench, problem: Problem) -> None:
    """The peers take one query at a time, so one loop of theirs stands against both sizes."""
    peers = [compiled_nanoflann(), kiddo(bench.options.threads, "float32", serial=True)]
    index = CIndex(problem.points, problem.k, threads=1)
    ours = {f"batches of {size} from C": partial(index.in_batches, size) for size in BATCH_SIZES}
    comparison = bench.compare(ours, bench.enter(peers, problem), problem)
    for case in ours:
        bench.add(TABLE, comparison.race(case, case, calls=len(problem.queries)))


def single_queries(bench: Bench, tree: KDTree, problem: Problem) -> None:
    case = "one query from Python"
    entries = [
        Entry("SciPy", setting, partial(one_by_one, theirs, problem.k))
        for setting, theirs in scipy_trees(problem.points).items()
    ]
    comparison = bench.compare({case: partial(one_by_one, tree, problem.k)}, entries, problem)
    bench.add(TABLE, comparison.race(case, case, calls=len(problem.queries)))


def one_by_one(tree: Any, k: int, queries: Array) -> Answer:
    distances = np.empty((len(queries), k), queries.dtype)
    rows = np.empty(distances.shape, np.int64)
    for place, query in enumerate(queries):
        distances[place], rows[place] = tree.query(query, k)
    return distances, rows


def large_batch(bench: Bench, tree: KDTree, problem: Problem) -> None:
    queries, threads = problem.queries, bench.options.threads
    from_python = partial(tree.query, queries, problem.k, workers=threads)
    from_c = partial(CIndex(problem.points, problem.k, threads).in_batches, len(queries), queries)
    answer = from_c()
    check_ours(problem.points, queries, answer, bench.options.seed)
    check_same_bits(from_python(), answer)
    times = final_times([from_python, from_c], bench.options.repeats)
    bench.add("A large batch", Overhead("`uniform3`", *times))
