"""A match with a radius for each row, against the same match with one radius."""

from functools import partial
from typing import Any

import numpy as np
from bufferkdtree import match

from answers import require
from bench import Bench, UnavailableError
from contender import Array
from memory import PEAK_RESET, QUERY_WORKSPACE, in_fresh_process, reset_peak, status_bytes
from results import Cost, Footprint
from timing import final_times
from workloads import FEWEST_ROWS

ROWS = 100_000
RADIUS = 0.05


def run(bench: Bench) -> None:
    for size in (1, 10):
        rows = max(int(ROWS * size * bench.options.scale), FEWEST_ROWS)
        for find in ("best", "mutual"):
            with bench.case(f"{find}, {size}x"):
                measure_times(bench, rows, find)
                measure_memory(bench, rows, find)


def tables(rows: int, seed: int) -> tuple[Array, Array]:
    left, right = np.random.default_rng(seed).random((2, rows, 2))
    return left, right


def cases(rows: int, seed: int) -> dict[str, tuple[Any, Any]]:
    equal = np.full(rows, RADIUS)
    varied = np.random.default_rng(seed + 1).uniform(0, RADIUS, (2, rows))
    # About the distance between neighbours.
    small = np.full(rows, 0.5 / np.sqrt(rows))
    one_huge = np.append(small[1:], 10)
    return {
        "left radii": (equal, 0),
        "right radii": (0, equal),
        "random radii on both sides": (varied[0], varied[1]),
        "zeros on both sides": (np.zeros(rows), np.zeros(rows)),
        "one huge radius among small ones": (one_huge, one_huge),
    }


def measure_times(bench: Bench, rows: int, find: Any) -> None:
    search = partial(match, *tables(rows, bench.options.seed), find=find, workers=1, device="cpu")
    radii = cases(rows, bench.options.seed)
    for case in ("left radii", "right radii"):
        is_same = all(map(np.array_equal, search(radii[case]), search(RADIUS)))
        require(is_same, f"equal {case} give other pairs than one radius")
    jobs = [partial(search, radius) for radius in (RADIUS, *radii.values())]
    shared, *times = final_times(jobs, bench.options.repeats)
    for case, seconds in zip(radii, times, strict=True):
        cost = Cost(f"`{find}`, {rows:,} rows, {case}", seconds, "one radius", shared)
        bench.add("`match` with a radius for each row, one thread", cost)


def measure_memory(bench: Bench, rows: int, find: str) -> None:
    if not PEAK_RESET.exists():
        raise UnavailableError("only Linux tells the peak of memory")
    used = {"match": in_fresh_process(added_bytes, rows, find, bench.options.seed)}
    footprint = Footprint(f"`{find}`, {rows:,} rows", used, {"match": QUERY_WORKSPACE})
    bench.add_footprint("The most memory of those matches, in MiB", footprint)


def added_bytes(rows: int, find: Any, seed: int) -> int:
    left, right = tables(rows, seed)
    radii = cases(rows, seed)
    before = reset_peak()
    for radius in radii.values():
        match(left, right, radius, find=find, workers=1, device="cpu")
    return status_bytes("VmHWM") - before
