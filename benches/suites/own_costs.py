"""What f64 and a periodic box cost, against our own search in f32 and in an open box."""

from collections.abc import Callable
from functools import partial

from bufferkdtree import KDTree

from bench import Bench
from results import Cost
from suites.methods import radius_for_hits
from timing import final_times
from workloads import WORKLOADS

TABLE = "The cost of f64 and of a periodic box"


def run(bench: Bench) -> None:
    threads = bench.options.threads
    for name in bench.options.workloads or WORKLOADS:
        with bench.case(f"{name} in both float types"):
            double, single = (
                bench.load(WORKLOADS[name], dtype) for dtype in ("float64", "float32")
            )
            jobs = (partial(bench.index(each), each.queries) for each in (double, single))
            compare(bench, f"`{name}` in f64", "f32", *jobs)
    with bench.case("a periodic box"):
        problem = bench.load(WORKLOADS["uniform3"])
        trees, queries = (
            [KDTree(problem.points, boxsize=side) for side in (1, None)],
            problem.queries,
        )
        jobs = (partial(tree.query, queries, problem.k, workers=threads) for tree in trees)
        compare(bench, "`uniform3`, periodic", "open", *jobs)
        radius = radius_for_hits(trees[1], queries)
        listings = (partial(tree.query_radius, queries, radius, workers=threads) for tree in trees)
        compare(bench, "`uniform3`, periodic, a radius", "open", *listings)


def compare(bench: Bench, case: str, baseline: str, *jobs: Callable[[], object]) -> None:
    ours, theirs = final_times(jobs, bench.options.repeats)
    bench.add(TABLE, Cost(case, ours, baseline, theirs))
