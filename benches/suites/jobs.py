"""Whole jobs, with the build. Each contender has a fresh process, which shows its peak memory."""

import importlib.util
import os
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np

import job_contenders as contenders
import memory
import workloads
from answers import require
from bench import Bench, UnavailableError
from contender import Array
from job_contenders import Job
from machine import environment
from report import say
from results import Footprint, JobRace, duration
from timing import timed

HALO_POINTS = 500_000
SURVEY_POINTS = 100_000
SDSS, LIDAR = "sdss_dr17_ugriz.npy", "lidar_isprs_city2.npy"
GROUP_BYTES_PER_POINT = 24
# Corrfunc's pi bins have a width of 1, so the unit box is enlarged.
BOX_SIDE = 1000
DENSITY_QUERIES = 10_000
# A job is repeated until it has taken this long.
SECONDS_AT_MOST = 2.0
THREAD_VARIABLES = ("OMP", "OPENBLAS", "PARLAY", "RAYON")
MODULES = {"faiss-cpu": "faiss", "scikit-learn": "sklearn", "hdbscan-rs": "hdbscan_rs"}

Contender = Callable[[], Job]


@dataclass(frozen=True)
class Run:
    seconds: float
    processor_seconds: float
    peak_bytes: int
    answer: Any


@dataclass(frozen=True)
class Rival:
    """A peer, by its name on PyPI."""

    name: str
    settings: Mapping[str, Contender]
    # Whether our answer and its own agree.
    agree: Callable[[Any, Any], bool]


def measure_here(contender: Contender, threads: int, repeats: int) -> Run:
    # hdbscan-rs reads no variable, and starts a thread for each core that it may use.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-threads:])
    job = contender()
    before, start = memory.reset_peak(), time.process_time()
    seconds, answer = timed(job)
    processor, peak = time.process_time() - start, memory.status_bytes("VmHWM") - before
    for _ in range(min(repeats - 1, int(SECONDS_AT_MOST / seconds))):
        seconds = min(seconds, timed(job)[0])
    return Run(seconds, processor, peak, answer)


def measure(bench: Bench, contender: Contender, threads: int = 1) -> Run:
    if not memory.PEAK_RESET.exists():
        raise UnavailableError("measuring its memory needs Linux")
    with ExitStack() as stack:
        for library in THREAD_VARIABLES:
            stack.enter_context(environment(f"{library}_NUM_THREADS", str(threads)))
        return memory.in_fresh_process(measure_here, contender, threads, bench.options.repeats)


def race(bench: Bench, case: str, ours: Contender, *rivals: Rival) -> None:
    one, two = measure(bench, ours), measure(bench, ours, threads=2)
    require(np.array_equal(one.answer, two.answer), "two threads answer otherwise")
    say(f"  bufferkdtree: {duration(one.seconds)}; processor {duration(one.processor_seconds)}")
    for rival in rivals:
        if not importlib.util.find_spec(MODULES.get(rival.name, rival.name)):
            bench.skip(f"{case} against {rival.name}", "it is not installed")
            continue
        bench.results.conditions.setdefault(rival.name, version(rival.name))
        runs = {setting: measure(bench, job) for setting, job in rival.settings.items()}
        for setting, run in runs.items():
            times = f"{duration(run.seconds)}; processor {duration(run.processor_seconds)}"
            say(f"  {rival.name} ({setting}): {times}")
        best = min(runs.values(), key=lambda run: run.seconds)
        require(rival.agree(one.answer, best.answer), f"the check beside {rival.name} failed")
        peaks = one.peak_bytes, best.peak_bytes
        row = JobRace(case, one.seconds, rival.name, best.seconds, two.seconds, *peaks)
        bench.add("Whole jobs, one thread", row)


def halos(bench: Bench) -> Array:
    return workloads.halos(workloads.shrunk(HALO_POINTS, bench.options.scale), bench.options.seed)


def photometry(bench: Bench) -> Array:
    rows = workloads.shrunk(100_000, bench.options.scale)
    return workloads.photometry(rows, 10, bench.options.seed)


def real(file: str, bench: Bench) -> Array:
    path = bench.options.data / file
    if not path.exists():
        raise UnavailableError(f"{path} is absent")
    rows: Array = np.load(path)
    return rows[: workloads.shrunk(len(rows), bench.options.scale)]


TREE_WORKLOADS: dict[str, Callable[[Bench], Array]] = {
    "`halos`": halos,
    "SDSS": partial(real, SDSS),
    "photometry": photometry,
}


def same_groups(ours: Array, theirs: Array) -> bool:
    """A peer rounds distances otherwise, which may split or join one group in 100,000 points."""
    kinds = [len(np.unique(labels, axis=0)) for labels in (ours, theirs, np.c_[ours, theirs])]
    return 2 * kinds[2] - kinds[0] - kinds[1] <= len(ours) // 100_000


def groups(bench: Bench) -> None:
    case = "friends-of-friends, `halos`"
    with bench.case(case):
        points = halos(bench)
        r = 0.2 / len(points) ** (1 / 3)
        theirs = partial(contenders.kdcount_groups, points, r)
        settings = {f"leaf {leaf}": partial(theirs, leaf) for leaf in (10, 32)}
        ours = partial(contenders.our_groups, points, r)
        race(bench, case, ours, Rival("kdcount", settings, same_groups))
        used = measure(bench, partial(contenders.our_groups_after_the_build, points, r)).peak_bytes
        limit = GROUP_BYTES_PER_POINT * HALO_POINTS
        row = Footprint(case, {"search": used}, {"search": limit})
        bench.add_footprint("Memory beyond the index in MiB", row)


def dbscan(bench: Bench) -> None:
    def rival(name: str, contender: Callable[..., Job], agree: Any, *terms: Any) -> Rival:
        return Rival(name, {"defaults": partial(contender, *terms)}, agree)

    # The labels of PyPI's package can be wrong, so we are not checked against them.
    for name, file, eps in (("lidar", LIDAR, 2.5), ("SDSS", SDSS, 0.2)):
        with bench.case(case := f"DBSCAN, {name}"):
            terms = real(file, bench), eps, 10
            race(
                bench,
                case,
                partial(contenders.our_dbscan, *terms),
                rival("scikit-learn", contenders.scikit_learn_dbscan, same_groups, *terms),
                rival("dbscan", contenders.pypi_dbscan, lambda *_: True, *terms),
            )
    with bench.case(case := "DBSCAN, `dense_blobs`"):
        # scikit-learn would store two billion neighbours. With this seed each blob is a cluster.
        blobs = workloads.dense_blobs(workloads.shrunk(15_000, bench.options.scale), seed=0)
        terms, truth = (blobs.reshape(-1, 2), 40, 10), np.indices(blobs.shape[:2])[0].ravel()
        peer = rival("dbscan", contenders.pypi_dbscan, lambda a, _: (a == truth).all(), *terms)
        race(bench, case, partial(contenders.our_dbscan, *terms), peer)


def spanning(bench: Bench) -> None:
    for name, load in TREE_WORKLOADS.items():
        with bench.case(case := f"spanning tree, {name}"):
            points = load(bench)
            theirs = partial(contenders.quitefastmst_spanning_tree, points)
            settings = {
                kind: partial(theirs, kind) for kind in ("single_kd_tree", "sesqui_kd_tree")
            }
            peer = Rival("quitefastmst", settings, partial(np.allclose, rtol=1e-6, atol=0))
            race(bench, case, partial(contenders.our_spanning_tree, points), peer)


def similar_clusters(ours: Array, theirs: Array) -> bool:
    """Mutual reachabilities often tie, and each library breaks the ties in its own way."""
    from sklearn.metrics import adjusted_rand_score

    score = adjusted_rand_score(ours, theirs)
    say(f"  adjusted Rand index {score:.4f}")
    return bool(score > 0.98)


def hdbscan(bench: Bench) -> None:
    for name, load in TREE_WORKLOADS.items():
        with bench.case(case := f"HDBSCAN, {name}"):
            terms = load(bench), 10
            settings = {"defaults": partial(contenders.rust_hdbscan, *terms)}
            peer = Rival("hdbscan-rs", settings, similar_clusters)
            race(bench, case, partial(contenders.our_hdbscan, *terms), peer)


def correlation(bench: Bench) -> None:
    points = halos(bench) * np.float32(BOX_SIDE) % np.float32(BOX_SIDE)
    weights = np.random.default_rng(bench.options.seed).uniform(0.5, 1.5, len(points))
    # In float32 a pair on an edge may fall on either side of it.
    nearly, closely = partial(np.allclose, rtol=1e-3, atol=5), partial(np.allclose, rtol=1e-9)
    for reach in (20, 80):
        bins = np.geomspace(reach / 100, reach, 21)
        for form, terms, agree in (
            ("f32", (points, BOX_SIDE, bins, None, None), nearly),
            ("weighted f64", (points.astype(np.float64), BOX_SIDE, bins, weights, None), closely),
            ("(rp, pi) f32", (points, BOX_SIDE, bins, None, reach), nearly),
        ):
            with bench.case(case := f"pair counts to {reach / BOX_SIDE}, {form}"):
                theirs = partial(contenders.corrfunc_pair_counts, *terms)
                settings = {isa: partial(theirs, isa) for isa in ("fastest", "avx")}
                ours = partial(contenders.our_pair_counts, *terms)
                race(bench, case, ours, Rival("Corrfunc", settings, agree))
    survey(bench)


def survey(bench: Bench) -> None:
    rows = workloads.shrunk(SURVEY_POINTS, bench.options.scale)
    points = workloads.survey(rows, bench.options.seed)
    weights = np.random.default_rng(bench.options.seed).uniform(0.5, 1.5, len(points))
    # Corrfunc takes angles, so a pair on an edge may fall on either side of it.
    agree = partial(np.allclose, rtol=1e-9, atol=5)
    for form, axis in (("(rp, pi)", "pi"), ("(s, mu)", "mu")):
        with bench.case(case := f"pair counts of `survey`, weighted {form}"):
            terms = points, np.geomspace(0.2, 20, 21), weights, axis, 20
            theirs = partial(contenders.corrfunc_survey_counts, *terms)
            settings = {isa: partial(theirs, isa) for isa in ("fastest", "avx")}
            ours = partial(contenders.our_survey_counts, *terms)
            race(bench, case, ours, Rival("Corrfunc", settings, agree))


def density(bench: Bench) -> None:
    with bench.case(case := "Gaussian density, SDSS"):
        rows = np.random.default_rng(bench.options.seed).permutation(real(SDSS, bench))
        count = min(DENSITY_QUERIES, len(rows) // 10)
        terms = rows[count:].astype(np.float64), rows[:count].astype(np.float64), 0.2, 1e-6
        theirs = partial(contenders.mlpack_density, *terms)
        settings = {kind: partial(theirs, kind) for kind in ("dual-tree", "single-tree")}
        # Each may be off by rtol, and mlpack's sums vanish far from the data.
        peer = Rival("mlpack", settings, partial(np.allclose, rtol=2e-6, atol=1e-300))
        race(bench, case, partial(contenders.our_density, *terms), peer)
