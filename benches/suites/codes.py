"""What node codes save, against our own search of an index that may not build them."""

from functools import partial

from bufferkdtree import KDTree

from bench import Bench, Problem
from results import Cost
from timing import final_times
from workloads import WORKLOADS, Synthetic, photometry

TABLE = "The time with node codes"
CASES = {
    "`photometry10`": (WORKLOADS["photometry10"], "float32"),
    "`photometry10` in f64": (WORKLOADS["photometry10"], "float64"),
    "`uniform10`": (WORKLOADS["uniform10"], "float32"),
    "photometry, 2 M x 10, 10 M queries": (
        Synthetic(photometry, 2_000_000, 10_000_000, 10),
        "float32",
    ),
    "photometry, 300,000 x 25, as many queries": (
        Synthetic(photometry, 300_000, 300_000, 25),
        "float32",
    ),
}
# Enough for the batches of every case to add up to a build.
WARM_UP_BATCHES = 4


def run(bench: Bench) -> None:
    for case, (workload, dtype) in CASES.items():
        with bench.case(case):
            compare(bench, case, bench.load(workload, dtype))


def compare(bench: Bench, case: str, problem: Problem) -> None:
    def build(low_memory: bool) -> KDTree:
        return KDTree(problem.points, device="cpu", low_memory=low_memory)

    def search(tree: KDTree) -> object:
        return tree.query(problem.queries, problem.k, workers=bench.options.threads)

    coded, plain = build(False), build(True)
    for _ in range(WARM_UP_BATCHES):
        search(coded)
    later = [partial(search, coded), partial(search, plain)]
    first = [lambda: search(build(False)), lambda: search(build(True))]
    for name, jobs in (case, later), ("the same, with the builds", first):
        ours, theirs = final_times(jobs, bench.options.repeats)
        bench.add(TABLE, Cost(name, ours, "`low_memory`", theirs))
