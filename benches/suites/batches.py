"""The nine workloads and their variants. Those in float32 share one build of the peers."""

from dataclasses import replace
from functools import partial
from typing import cast

import bufferkdtree
import numpy as np

from answers import require
from bench import Bench, Problem
from comparison import Comparison, compare_builds
from kiddo_peer import Tree as KiddoTree
from library import Index
from machine import environment
from peers import all_peers, scipy_tree
from results import Race, SortedRace
from timing import final_times
from workloads import MAIN_WORKLOADS, WORKLOADS, spatially_ordered

# For each suite, its table and its usual workloads.
VARIANTS = {
    "workloads": ("Queries", list(WORKLOADS)),
    "avx2": ("Capped to AVX2", list(WORKLOADS)),
    "ordered": ("Queries in spatial order", MAIN_WORKLOADS),
    "opencl": ("OpenCL over SciPy", MAIN_WORKLOADS),
}
DEVICE_BASELINE = "SciPy"
# With more than this for unsorted queries, kiddo is timed on a part of the sorted ones.
SORTED_SECONDS = 10

# A variable and its value, under which an index is built.
Setting = tuple[str, str]


def in_float32(bench: Bench) -> None:
    settings = runnable_variants(bench)
    for name in WORKLOADS:
        wanted = {
            variant: setting
            for variant, setting in settings.items()
            if name in (bench.options.workloads or VARIANTS[variant][1])
        }
        if wanted:
            with bench.case(name):
                run_variants(bench, f"`{name}`", bench.load(WORKLOADS[name]), wanted)


def in_float64(bench: Bench) -> None:
    peers = all_peers(bench.options.threads, "float64")
    for name in bench.options.workloads or WORKLOADS:
        with bench.case(f"{name} in f64"):
            problem = bench.load(WORKLOADS[name], "float64")
            bench.add("Queries in f64", bench.race(f"`{name}`", peers, problem))


def runnable_variants(bench: Bench) -> dict[str, Setting]:
    """Those that were asked for, less those that this machine cannot run."""
    chosen = bench.options.suites
    settings = {
        variant: ("BUFFERKDTREE_DEVICE", "cpu") for variant in VARIANTS if variant in chosen
    }
    if "avx2" in chosen:
        settings["avx2"] = "BUFFERKDTREE_SIMD", "avx2"
        if (uncapped := bench.library.instruction_set()) != "avx512":
            bench.skip("avx2", f"the engine runs on {uncapped} here, so the cap changes nothing")
            del settings["avx2"]
    if "opencl" in chosen:
        devices = [
            each for each in bufferkdtree.devices() if bench.options.device in (None, each.id)
        ]
        if devices:
            device = max(devices, key=lambda each: each.kind == "gpu")
            settings["opencl"] = "BUFFERKDTREE_DEVICE", device.id
            bench.results.conditions["OpenCL device"] = f"{device.name} ({device.platform})"
        else:
            missing = bench.options.device or "OpenCL device"
            bench.skip("opencl", f"there is no {missing}; 'python -m bufferkdtree' says more")
            del settings["opencl"]
    return settings


def run_variants(bench: Bench, case: str, problem: Problem, settings: dict[str, Setting]) -> None:
    threads = bench.options.threads
    peers = [scipy_tree(threads)] if list(settings) == ["opencl"] else all_peers(threads)
    entries = bench.enter(peers, problem)
    ours = {variant: index_under(setting, bench, problem) for variant, setting in settings.items()}
    for_ordered = ours.pop("ordered", None)

    if ours:
        baselines = {"opencl": DEVICE_BASELINE} if "opencl" in ours else {}
        comparison = bench.compare(ours, entries, problem, baselines.get("opencl"))
        for variant in ours:
            race = comparison.race(case, variant, baselines.get(variant))
            if variant == "workloads":
                race = with_sorted_kiddo(race, comparison, problem)
            bench.add(VARIANTS[variant][0], race)
    if for_ordered:
        ordered = replace(problem, queries=spatially_ordered(problem.queries))
        in_order = bench.compare({"ordered": for_ordered}, entries, ordered)
        bench.add(VARIANTS["ordered"][0], in_order.race(case, "ordered"))
    if "workloads" in ours:
        build = partial(bench.index, problem)
        built = compare_builds(case, build, entries, bench.options.repeats)
        bench.add("Builds", built)
        bench.add("Build and query", comparison.with_builds(case, bench.time_fresh(problem)))
        bench.add_memory(case, problem)


def with_sorted_kiddo(race: Race, comparison: Comparison, problem: Problem) -> Race:
    """A sample of the queries would share fewer leaves, so all are timed unless that takes long."""
    trial = comparison.best["kiddo"]
    share = min(SORTED_SECONDS / trial.seconds, 1)
    queries = problem.queries[: int(share * len(problem.queries))]
    search = partial(cast(KiddoTree, trial.entry.search), queries, sort=True)
    require(
        np.array_equal(search()[0][:500], trial.entry.search(queries[:500])[0]),
        "sorting changed kiddo's answers",
    )
    (seconds,) = final_times([search], 2)
    return SortedRace(
        race.case, race.seconds, race.peer, race.peer_seconds, seconds / share, spread=race.spread
    )


def index_under(setting: Setting, bench: Bench, problem: Problem) -> Index:
    with environment(*setting):
        return bench.index(problem)
