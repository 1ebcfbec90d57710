"""Compares every kernel and schedule of a device with the CPU engine, bit for bit."""

import math
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from bufferkdtree import KDTree

from contender import Array

POINTS = 20_000
QUERIES = 200
SCHEDULES = ["direct", "buffered"]


@dataclass(frozen=True)
class Case:
    dtype: str
    columns: int
    k: int
    p: float = 2
    is_periodic: bool = False
    # Keys stay normal at 3e-18, but their partial sums do not.
    scale: float = 1

    def __str__(self) -> str:
        words = f"{self.dtype}, {self.columns} columns, k = {self.k}, p = {self.p}"
        return words + ", periodic" * self.is_periodic + ", tiny" * (self.scale < 1)

    def arrays(self) -> tuple[Array, Array, Array]:
        """Points, of which a tenth are copies; queries; and a mask."""
        rng = np.random.default_rng(self.k)
        rows = (rng.random((POINTS + QUERIES, self.columns)) * 0.999).astype(self.dtype)
        rows[: POINTS // 10] = rows[POINTS // 10 : POINTS // 5]
        rows *= self.scale
        return rows[:POINTS], rows[POINTS:], rng.random(POINTS) < 0.1

    def tree(self, points: Array, device: str) -> KDTree:
        return KDTree(points, boxsize=1.0 if self.is_periodic else None, device=device)


# f64 comes last, because a device that lacks it ends the step there.
NEAREST = [
    Case("float32", 10, 10),
    Case("float32", 10, 10, scale=3e-18),
    Case("float32", 3, 30),
    Case("float32", 3, 1, p=1, is_periodic=True),
    Case("float32", 20, 128, p=math.inf),
    Case("float64", 3, 50, is_periodic=True),
]
RADIUS = [Case("float32", 3, 30), Case("float64", 20, 30, p=1, is_periodic=True)]


def nearest(tree: KDTree, case: Case, queries: Array, mask: Array, bound: float) -> list[Any]:
    bounded = tree.query(queries, case.k, p=case.p, distance_upper_bound=bound, mask=mask)
    return [*tree.query(queries, case.k, p=case.p), *bounded]


def within(tree: KDTree, case: Case, queries: Array, mask: Array, radius: float) -> list[Any]:
    counts = tree.query_ball_point(queries, radius, case.p, return_length=True)
    return [counts, *tree.query_radius(queries, radius, p=case.p, mask=mask)]


Search = Callable[[KDTree, Case, Array, Array, float], list[Any]]


def check(
    search: Search, cases: list[Case], kernel: str, schedules: list[str], device: str
) -> None:
    os.environ["BUFFERKDTREE_KERNEL"], differing = kernel, 0
    for case in cases:
        points, queries, mask = case.arrays()
        on_cpu = case.tree(points, "cpu")
        radius = float(np.median(on_cpu.query(queries, [case.k], p=case.p)[0]))
        expected, verdicts = search(on_cpu, case, queries, mask, radius), []
        for schedule in schedules:
            os.environ["BUFFERKDTREE_SCHEDULE"] = schedule
            found = search(case.tree(points, device), case, queries, mask, radius)
            is_same = all(map(np.array_equal, found, expected))
            differing += not is_same
            verdicts.append(f"{schedule} {'same bits' if is_same else 'DIFFERS'}")
        print(f"{case}: {', '.join(verdicts)}")
    if differing:
        sys.exit(f"{differing} answers differ from the CPU engine's")


CHECKS: dict[str, Callable[[str], None]] = {
    **{
        f"{kernel} kernel": partial(check, nearest, NEAREST, kernel, SCHEDULES)
        for kernel in ("work-item", "sub-group", "work-group")
    },
    "scan": partial(check, nearest, NEAREST, "auto", ["scan"]),
    "radius": partial(check, within, RADIUS, "auto", [*SCHEDULES, "scan"]),
}
