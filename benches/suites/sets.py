"""Many small sets in one call beside SciPy, and neighbour lists of crystals beside vesin."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from importlib.metadata import version
from typing import Any

import numpy as np
import vesin
from bufferkdtree import knn_graph, neighbor_list
from scipy.spatial import KDTree

from answers import require
from bench import Bench, UnavailableError
from contender import Array
from memory import PEAK_RESET, in_fresh_process, reset_peak, status_bytes
from results import JobRace
from timing import final_times

K = 8
# Labels this far apart keep SciPy's neighbours within a set of the unit cube.
LABEL_GAP = 4
CUTOFF = 5.0
NEIGHBORS = 45
# A shorter call is timed in a loop.
LOOPED_POINTS = 20_000


@dataclass(frozen=True)
class Clouds:
    points: Array
    sets: Array

    def ours(self, workers: int) -> Any:
        return knn_graph(self.points, K, sets=self.sets, workers=workers)

    def peers(self) -> Any:
        """One tree, with the label as one more column."""
        labelled = np.column_stack([self.points, self.sets * LABEL_GAP])
        tree = KDTree(labelled, balanced_tree=False)
        distances, indices = tree.query(labelled, K + 1, distance_upper_bound=LABEL_GAP / 2)
        return distances[:, 1:], indices[:, 1:]

    def agree(self) -> bool:
        ours, theirs = self.ours(1), self.peers()
        return np.allclose(ours[0], theirs[0]) and np.array_equal(ours[1], theirs[1])


@cache
def calculator() -> Any:
    """vesin is fastest when one calculator keeps its arrays from call to call, and copies none."""
    return vesin.NeighborList(cutoff=CUTOFF, full_list=True, n_threads=1)


@dataclass(frozen=True)
class Crystal:
    points: Array
    cell: Array
    periodic: bool = True

    def ours(self, workers: int) -> Any:
        found = neighbor_list(
            self.points, CUTOFF, cell=self.cell, periodic=self.periodic, workers=workers
        )
        return found[:4]

    def peers(self) -> Any:
        return calculator().compute(self.points, self.cell, self.periodic, "ijSd", copy=False)

    def agree(self) -> bool:
        ours, theirs = self.ours(1), self.peers()
        if len(ours[0]) != len(theirs[0]):
            return False
        own, other = (np.lexsort([*found[2].T, found[1], found[0]]) for found in (ours, theirs))
        same = all(np.array_equal(ours[part][own], theirs[part][other]) for part in range(3))
        return same and np.allclose(ours[3][own], theirs[3][other])


def graphs(bench: Bench) -> None:
    random = np.random.default_rng(bench.options.seed)
    for count, least, most in [(4096, 18, 18), (40_960, 18, 18), (3000, 1, 60), (300, 1, 2000)]:
        sizes = random.integers(least, most + 1, max(int(count * bench.options.scale), 1))
        sets = np.repeat(np.arange(len(sizes)), sizes)
        name = f"{len(sizes):,} sets of {least}" + (f" to {most:,}" if most > least else "")
        with bench.case(name):
            row = race(bench, name, Clouds(random.random((len(sets), 3)), sets), "SciPy")
            bench.add(f"`knn_graph`, k = {K}, one thread", row)


def crystals(bench: Bench) -> None:
    large = max(int(100_000 * bench.options.scale), 1)
    cases = [(64, True), (3000, True), (large // 10 + 1, True), (large, True), (large, False)]
    for atoms, periodic in cases:
        name = f"{atoms:,} atoms, " + ("sheared cell" if periodic else "open space")
        with bench.case(name):
            bench.results.conditions.setdefault("vesin", version("vesin"))
            row = race(bench, name, crystal(atoms, periodic, bench.options.seed), "vesin")
            bench.add(f"`neighbor_list`, {NEIGHBORS} neighbours each, one thread", row)


def crystal(atoms: int, periodic: bool, seed: int) -> Crystal:
    volume = atoms * 4 / 3 * np.pi * CUTOFF**3 / NEIGHBORS
    cell = np.cbrt(volume) * np.array([[1, 0, 0], [0.3, 1, 0], [0.2, 0.4, 1]])
    return Crystal(np.random.default_rng(seed).random((atoms, 3)) @ cell, cell, periodic)


def race(bench: Bench, name: str, case: Clouds | Crystal, peer: str) -> JobRace:
    if not PEAK_RESET.exists():
        raise UnavailableError("only Linux tells the peak of memory")
    require(case.agree(), f"{peer} finds other neighbours")
    calls = max(LOOPED_POINTS // len(case.points), 1)
    jobs: list[Callable[[], object]] = [partial(case.ours, 1), partial(case.ours, 2), case.peers]
    times = final_times([partial(repeat, job, calls) for job in jobs], bench.options.repeats)
    one, two, theirs = (seconds / calls for seconds in times)
    peaks = (in_fresh_process(added_bytes, job) for job in (jobs[0], jobs[2]))
    return JobRace(name, one, peer, theirs, two, *peaks)


def repeat(job: Callable[[], object], calls: int) -> object:
    for _ in range(calls - 1):
        job()
    return job()


def added_bytes(job: Callable[[], object]) -> int:
    before = reset_peak()
    job()
    return status_bytes("VmHWM") - before
