"""Measures the planner: its choice against each forced schedule, and its predicted time."""

import argparse
import os
from functools import partial
from pathlib import Path
from timeit import timeit

from bufferkdtree import KDTree

from contender import Array
from machine import DATA, processor
from report import markdown
from results import duration
from timing import best_in_alternation
from workloads import WORKLOADS, Synthetic, uniform

SCHEDULES = ("auto", "buffered", "direct", "scan")
CASES = WORKLOADS | {"uniform40": Synthetic(uniform, 200_000, 10_000, 40)}
# A schedule this far behind on a small batch is not run on a larger one.
HOPELESS = 5
SHORTEST_TIMING = 0.05
REPEATS = 5


def tree_with(schedule: str, points: Array) -> KDTree:
    os.environ["BUFFERKDTREE_SCHEDULE"] = schedule
    return KDTree(points, device="auto")


def search(tree: KDTree, batches: list[Array], k: int) -> None:
    for batch in batches:
        tree.query(batch, k)


def rows_of(name: str, points: Array, queries: Array, k: int) -> list[dict[str, str]]:
    trees = {schedule: tree_with(schedule, points) for schedule in SCHEDULES}
    rows = []
    for size in (1, 1000, len(queries)):
        # Short calls are timed many at once, each on other queries.
        search(trees["auto"], [queries[:size]], k)
        seconds = timeit(partial(search, trees["auto"], [queries[-size:]], k), number=1)
        calls = min(int(SHORTEST_TIMING / seconds) + 1, len(queries) // size)
        batches = [queries[call * size : (call + 1) * size] for call in range(calls)]
        jobs = [partial(search, tree, batches, k) for tree in trees.values()]
        times = dict(zip(trees, best_in_alternation(jobs, REPEATS), strict=True))
        automatic = times.pop("auto")
        best = min(times, key=times.__getitem__)
        plan = trees["auto"].explain(batches[0], k)
        row = {"Workload": f"`{name}`", "Queries": f"{size:,}", "Choice": plan.choice}
        row |= {"Time": duration(automatic / calls), "Predicted": duration(plan.seconds)}
        rows.append(row | {"Best forced": best, "Over it": f"{automatic / times[best]:.2f}x"})
        for schedule in [slow for slow in times if size > 1 and times[slow] > HOPELESS * automatic]:
            del trees[schedule]
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--workloads", nargs="+", choices=CASES, default=list(CASES))
    arguments = parser.parse_args()
    rows = []
    for name in arguments.workloads:
        try:
            points, queries = CASES[name].load(0, arguments.data)
        except FileNotFoundError as absent:
            print(f"{name}: skipped, since {absent.filename} is absent")
            continue
        points, queries = points.astype("float32"), queries.astype("float32")
        rows += rows_of(name, points, queries, CASES[name].k)
    print(f"Processor: {processor()}\n{markdown(rows)}")


if __name__ == "__main__":
    main()
