"""Memory maps: the anonymous memory of a query through them, and the calls of a mapped index."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from bufferkdtree import KDTree

from answers import check_ours
from bench import Bench, UnavailableError
from contender import Array
from machine import REPOSITORY
from memory import PEAK_RESET, QUERY_WORKSPACE, in_fresh_process, status_bytes
from results import Cost, Footprint
from timing import final_times
from workloads import Synthetic, uniform

WORKLOAD = Synthetic(uniform, 1_000_000, 20_000_000, 3)
POLL_SECONDS = 0.001
SINGLE_CALLS = Synthetic(uniform, 1_000_000, 20_000, 3)


def run(bench: Bench) -> None:
    # The system's temporary folder may be in memory.
    scratch = tempfile.TemporaryDirectory(dir=REPOSITORY / "target")
    with bench.case("memory maps"), scratch:
        if not PEAK_RESET.exists():
            raise UnavailableError("measuring memory needs Linux")
        folder, problem = Path(scratch.name), bench.load(WORKLOAD)
        np.save(folder / "points.npy", problem.points)
        np.save(folder / "queries.npy", problem.queries)
        added = in_fresh_process(query_files, folder, problem.k, bench.options.threads)
        distances, rows = (np.load(folder / name, "r") for name in ("distances.npy", "rows.npy"))
        check_ours(problem.points, problem.queries, (distances, rows), bench.options.seed)
        case = f"{len(problem.queries):,} queries, from and into memory maps"
        footprint = Footprint(case, {"query": added}, {"query": QUERY_WORKSPACE})
        bench.add_footprint("Anonymous memory in MiB", footprint)


def single_calls(bench: Bench) -> None:
    """Each call on a mapped index asks the system whether its file has changed."""
    with bench.case("a mapped index"), tempfile.TemporaryDirectory() as folder:
        problem = bench.load(SINGLE_CALLS)
        path = Path(folder, "index.bkd")
        KDTree(problem.points).save(path)
        trees = [KDTree.load(path, mmap=mmap) for mmap in (True, False)]
        jobs = [partial(one_by_one, tree, problem.queries, problem.k) for tree in trees]
        times = final_times(jobs, bench.options.repeats)
        mapped, read = (seconds / len(problem.queries) for seconds in times)
        bench.add("A mapped index", Cost("one query from Python", mapped, "not mapped", read))


def one_by_one(tree: KDTree, queries: Array, k: int) -> None:
    for query in queries:
        tree.query(query, k)


def query_files(folder: Path, k: int, threads: int) -> int:
    """The most anonymous bytes that the query added. Linux keeps no such peak, so it is polled."""
    tree = KDTree(np.load(folder / "points.npy", "r"))
    queries = np.load(folder / "queries.npy", "r")
    distances, rows = (
        np.lib.format.open_memmap(folder / name, "w+", dtype, (len(queries), k))
        for name, dtype in (("distances.npy", np.float32), ("rows.npy", np.int32))
    )
    before = peak = status_bytes("RssAnon")
    with ThreadPoolExecutor(1) as caller:
        call = caller.submit(tree.query, queries, k, workers=threads, out=(distances, rows))
        while not call.done():
            peak = max(peak, status_bytes("RssAnon"))
            time.sleep(POLL_SECONDS)
        call.result()
    return peak - before
