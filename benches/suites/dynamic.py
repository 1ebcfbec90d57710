"""A dynamic index beside nanoflann's and kiddo's, and beside our own rebuilds, on one thread.

Each library is driven through the same C functions. A map takes its points from one stream, and a
point's id is its row there:

    map_create(stream, setting), map_free(map)
    map_add(map, first, count), map_remove(map, first, count)
    map_query(map, queries, count, distances, ids)
    map_alternate(map, first, queries, count, distances, ids)    adds one, asks one, and so on
"""

import ctypes
import time
import weakref
from collections.abc import Callable
from ctypes import c_size_t, c_void_p
from dataclasses import dataclass
from functools import partial

import numpy as np
from bufferkdtree import DynamicKDTree, KDTree

from answers import require
from bench import Bench
from contender import Answer, Array
from kiddo_peer import compile_crate
from loops import NANOFLANN_LEAVES, CIndex, compiled_with_library, compiled_with_nanoflann
from results import Cost, Race
from timing import final_times, timed
from workloads import shrunk, uniform

TABLE, COSTS = "Updates, one thread", "Updates against our static index"
K, WINDOW, STEP, ROUNDS, SINGLES = 5, 500_000, 5_000, 100, 1_000_000
KIDDO_LEAVES = (32, 64, 128)
# The peers' settings are chosen on this part of a job.
TRIAL_PART = 5


class Map:
    def __init__(self, symbols: ctypes.CDLL, setting: int, stream: Array, first: int) -> None:
        symbols.map_create.restype = c_void_p
        self.symbols, self.stream = symbols, stream
        self.handle = c_void_p(symbols.map_create(c_void_p(stream.ctypes.data), c_size_t(setting)))
        weakref.finalize(self, symbols.map_free, self.handle)
        self.update("map_add", 0, first)

    def update(self, function: str, first: int, count: int) -> None:
        self.symbols[function](self.handle, c_size_t(first), c_size_t(count))

    def ask(self, function: str, queries: Array, *first: c_size_t) -> Answer:
        answer = np.empty((len(queries), K), np.float32), np.empty((len(queries), K), np.int64)
        start, *outputs = (c_void_p(array.ctypes.data) for array in (queries, *answer))
        self.symbols[function](self.handle, *first, start, c_size_t(len(queries)), *outputs)
        return answer


MakeMap = Callable[[Array, int], Map]


@dataclass(frozen=True)
class Outcome:
    seconds: float
    distances: Array
    longest_update: float = 0.0


def run(bench: Bench) -> None:
    scale = bench.options.scale
    with bench.case("a sliding window"):
        sliding_window(bench, shrunk(WINDOW, scale), shrunk(STEP, scale))
    with bench.case("single updates"):
        single_updates(bench, shrunk(SINGLES, scale))
    with bench.case("queries after a history"):
        after_a_history(bench, shrunk(WINDOW, scale), shrunk(STEP, scale))


def our_map() -> MakeMap:
    return partial(Map, compiled_with_library("updates.c"), 1)


def best(bench: Bench, job: Callable[[], Outcome]) -> Outcome:
    return min((job() for _ in range(bench.options.repeats)), key=lambda one: one.seconds)


def race(bench: Bench, case: str, ours: Outcome, job: Callable[[MakeMap, int], Outcome]) -> None:
    """`job(make_map, part)` runs that part of the case."""
    nanoflann = compiled_with_nanoflann("nanoflann_updates.cpp")
    kiddo = ctypes.CDLL(str(compile_crate("float32")))
    seconds = {}
    for peer, symbols, leaves in (
        ("nanoflann", nanoflann, NANOFLANN_LEAVES[1:]),
        ("kiddo", kiddo, KIDDO_LEAVES),
    ):
        settings = [partial(Map, symbols, leaf) for leaf in leaves]
        theirs = job(min(settings, key=lambda make: job(make, TRIAL_PART).seconds), 1)
        # A peer may lose a removal, as kiddo does for a point that lies on a split.
        agreed = np.isclose(theirs.distances, ours.distances, rtol=1e-5).mean()
        require(agreed > 0.99, f"{peer} answers otherwise")
        seconds[peer] = theirs.seconds
    fastest = min(seconds, key=seconds.__getitem__)
    bench.add(TABLE, Race(case, ours.seconds, fastest, seconds[fastest]))


def sliding_window(bench: Bench, window: int, step: int) -> None:
    stream = uniform(10 * window + ROUNDS * step, 3, bench.options.seed)
    queries = uniform(ROUNDS * step, 3, bench.options.seed + 1).reshape(ROUNDS, step, 3)

    def slide(size: int, make: MakeMap, part: int = 1) -> Outcome:
        tree, longest = make(stream, size), 0.0
        start = time.perf_counter()
        for number, asked in enumerate(queries[: ROUNDS // part]):
            for function, first in (("map_add", size), ("map_remove", 0)):
                before = time.perf_counter()
                tree.update(function, first + number * step, step)
                longest = max(longest, time.perf_counter() - before)
            distances, _ = tree.ask("map_query", asked)
        return Outcome(time.perf_counter() - start, distances, longest)

    def rebuild(size: int, number: int) -> Array:
        index = CIndex(stream[(number + 1) * step :][:size], K, threads=1)
        return index.in_batches(step, queries[number])[0]

    make = our_map()
    ours, larger = (best(bench, partial(slide, size, make)) for size in (window, 10 * window))
    rebuilding, answers = timed(lambda: [rebuild(window, number) for number in range(ROUNDS)])
    require(np.array_equal(ours.distances, answers[-1]), "a fresh tree answers otherwise")
    case = f"a window of {window:,}"
    race(bench, case, ours, partial(slide, window))
    bench.add(COSTS, Cost(case, ours.seconds, "a rebuild each round", rebuilding))
    bench.add(COSTS, Cost(f"a window of {10 * window:,}", larger.seconds, case, ours.seconds))
    for size, outcome in ((window, ours), (10 * window, larger)):
        once, _ = timed(partial(CIndex, stream[:size], K, threads=1))
        bench.add(COSTS, Cost(f"longest update, {size:,}", outcome.longest_update, "a build", once))


def single_updates(bench: Bench, count: int) -> None:
    stream, queries = (uniform(count + K, 3, bench.options.seed + which) for which in (0, 1))

    def alternate(make: MakeMap, part: int = 1) -> Outcome:
        ask = partial(make(stream, K).ask, "map_alternate", queries[: count // part], c_size_t(K))
        seconds, (distances, _) = timed(ask)
        return Outcome(seconds, distances)

    ours = best(bench, partial(alternate, our_map()))
    race(bench, f"add one and ask one, {count:,} times from C", ours, alternate)


def after_a_history(bench: Bench, window: int, step: int) -> None:
    """A bad moment: three further trees, and as many removed points as are ever kept."""
    random, seed = np.random.default_rng(bench.options.seed), bench.options.seed
    tree = DynamicKDTree(uniform(window, 3, seed))
    for number, count in enumerate((window // 10, window // 100, 500), 1):
        tree.add(uniform(count, 3, seed + number))
    tree.remove(random.permutation(window)[: window // 4])
    trees: list[DynamicKDTree | KDTree] = [tree, tree.freeze()]
    for count in (step, 10 * step, 100 * step):
        queries = uniform(count, 3, seed + 4)
        jobs = [partial(each.query, queries, K, workers=1) for each in trees]
        require(np.array_equal(jobs[0]()[0], jobs[1]()[0]), "a fresh tree answers otherwise")
        ours, static = final_times(jobs, bench.options.repeats)
        bench.add(COSTS, Cost(f"{count:,} queries after a history", ours, "a static tree", static))
