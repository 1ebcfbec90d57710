"""SciPy's methods on whole trees. They have no `workers`, so we get one thread too."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from bufferkdtree import KDTree

from answers import require
from bench import Bench, Problem
from contender import Array
from peers import scipy_trees
from report import say
from results import Race, duration
from suites.methods import DISTANCE_TOLERANCE, ROWS, load_uniform, radius_for_hits
from timing import final_times, timed

TABLE = "Pairs of trees, one thread"
RADII = 20
SMALL_BOXES = 1000, 5000
# Sets and dictionaries of millions of pairs take long to make, for everyone.
ROWS_FOR_CONTAINERS = ROWS // 10


@dataclass(frozen=True)
class Call:
    """A method that both libraries take the same arguments for."""

    method: str
    form: str
    arguments: dict[str, object]
    agree: Callable[[Any, Any], bool]

    def on(self, tree: Any, other: Any, **more: object) -> Callable[[], Any]:
        partner = () if self.method == "query_pairs" else (other,)
        return partial(getattr(tree, self.method), *partner, **self.arguments, **more)


def run(bench: Bench) -> None:
    for rows, calls in ((ROWS, array_calls), (ROWS_FOR_CONTAINERS, container_calls)):
        problem = load_uniform(bench, 3, rows)
        ours = KDTree(problem.points), KDTree(problem.queries)
        trees, others = scipy_trees(problem.points), scipy_trees(problem.queries)
        for call in calls(problem, radius_for_hits(ours[0], problem.queries)):
            case = f"`{call.method}`, {call.form}"
            with bench.case(case):
                theirs = {setting: call.on(trees[setting], others[setting]) for setting in trees}
                job = call.on(*ours, workers=1)
                bench.add(TABLE, race(bench, case, job, theirs, call))
    for rows in SMALL_BOXES:
        small_box(bench, rows)


def small_box(bench: Bench, rows: int) -> None:
    """A step of a particle simulation, in which many points lie near a wall."""
    case = f"`query_pairs`, periodic, {rows:,} points"
    with bench.case(case):
        problem = load_uniform(bench, 3, rows)
        periodic = KDTree(problem.points, boxsize=1)
        arguments = {"r": radius_for_hits(periodic, problem.queries), "output_type": "ndarray"}
        call = Call("query_pairs", "array", arguments, same_pairs)
        trees = scipy_trees(problem.points, boxsize=1)
        theirs = {setting: call.on(tree, None) for setting, tree in trees.items()}
        job = call.on(periodic, None, workers=1)
        bench.add(TABLE, race(bench, case, job, theirs, call))
        in_open_space = call.on(KDTree(problem.points), None, workers=1)
        seconds, open_seconds = final_times([job, in_open_space], bench.options.repeats)
        bench.add(TABLE, Race(case, seconds, "our open search", open_seconds))


def array_calls(problem: Problem, r: float) -> Iterator[Call]:
    radii = np.linspace(r / RADII, r, RADII)
    weights = 1 + problem.points[:, 0], 1 + problem.queries[:, 0]
    yield Call("query_ball_tree", "lists", {"r": r}, same_lists)
    yield Call("query_pairs", "array", {"r": r, "output_type": "ndarray"}, same_pairs)
    yield Call("count_neighbors", f"{RADII} radii", {"r": radii}, np.array_equal)
    yield Call(
        "count_neighbors", f"{RADII} radii, weighted", {"r": radii, "weights": weights}, close
    )
    as_coo = {"max_distance": r, "output_type": "coo_matrix"}
    yield Call("sparse_distance_matrix", "COO", as_coo, same_matrix)


def container_calls(problem: Problem, r: float) -> Iterator[Call]:
    size = f"{len(problem.points):,} points"
    yield Call("query_pairs", f"set, {size}", {"r": r}, operator.eq)
    as_dok = {"max_distance": r, "output_type": "dok_matrix"}
    yield Call("sparse_distance_matrix", f"DOK, {size}", as_dok, same_matrix)


def race(
    bench: Bench,
    case: str,
    ours: Callable[[], Any],
    theirs: dict[str, Callable[[], Any]],
    call: Call,
) -> Race:
    trials = {setting: timed(job)[0] for setting, job in theirs.items()}
    best = min(trials, key=trials.__getitem__)
    seconds, again = final_times([ours, theirs[best]], bench.options.repeats)
    require(call.agree(ours(), theirs[best]()), "SciPy answers otherwise")
    peer_seconds = min(again, trials[best])
    say(f"  SciPy ({best}): {duration(peer_seconds)}; agrees")
    return Race(case, seconds, "SciPy", peer_seconds)


def close(ours: Array, theirs: Array) -> bool:
    return np.allclose(ours, theirs, rtol=DISTANCE_TOLERANCE, atol=0)


def same_lists(ours: list[list[int]], theirs: list[list[int]]) -> bool:
    return ours == list(map(sorted, theirs))


def same_pairs(ours: Array, theirs: Array) -> bool:
    codes = [np.sort(pairs[:, 0] << 32 | pairs[:, 1]) for pairs in (ours, theirs)]
    return np.array_equal(codes[0], codes[1])


def same_matrix(ours: Any, theirs: Any) -> bool:
    ours, theirs = (matrix.tocsr().sorted_indices() for matrix in (ours, theirs))
    return (
        np.array_equal(ours.indptr, theirs.indptr)
        and np.array_equal(ours.indices, theirs.indices)
        and close(ours.data, theirs.data)
    )
