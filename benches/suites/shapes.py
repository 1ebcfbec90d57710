"""Tables that are wider, smaller or larger than the nine workloads."""

from dataclasses import replace
from functools import partial
from itertools import product

from bench import Bench, Problem
from comparison import compare_builds
from contender import Peer
from faiss_peer import faiss_flat
from peers import all_peers
from tuning import leaders, try_entries
from workloads import Real, Synthetic, Workload, clusters, embeddings, photometry, uniform

WIDE_COLUMNS = (128, 384, 768)
SMALL: dict[str, Workload] = {
    "10,000 x 2, clusters": Synthetic(clusters, 10_000, 10_000, 2),
    "120,000 x 2, clusters": Synthetic(clusters, 120_000, 120_000, 2),
    "20,000 x 4, photometry": Synthetic(photometry, 20_000, 20_000, 4),
    "50,000 x 4, SDSS": Real("sdss_dr17_ugriz.npy", first_columns=4),
    "25,000 x 8, Covertype": Real("covertype_50k.npy", first_columns=8),
    "25,000 x 16, Covertype": Real("covertype_50k.npy", first_columns=16),
    "60,000 x 8, photometry": Synthetic(photometry, 60_000, 60_000, 8),
    "10,000 x 16, photometry": Synthetic(photometry, 10_000, 10_000, 16),
    "120,000 x 16, photometry": Synthetic(photometry, 120_000, 120_000, 16),
}
LARGE = {
    "uniform3": Synthetic(uniform, 10_000_000, 10_000_000, 3),
    "photometry10": Synthetic(photometry, 10_000_000, 10_000_000, 10),
}
# The peers qualify on a tenth of a large table. The margin is wide, as ranks shift with size.
QUALIFYING_PART = 10
QUALIFYING_MARGIN = 2.0
QUALIFYING_SETTINGS = 4


def wide(bench: Bench) -> None:
    """Both sides' times include their builds. For faiss that is a copy."""
    peers = [faiss_flat(bench.options.threads)]
    for columns, k in product(WIDE_COLUMNS, (10, 100)):
        case = f"`embeddings`, {columns} columns, k = {k}"
        with bench.case(case):
            problem = bench.load(Synthetic(embeddings, 200_000, 10_000, columns, k))
            comparison = bench.compare(
                {case: bench.index(problem)}, bench.enter(peers, problem), problem
            )
            bench.add(
                "Wide data, with the build", comparison.with_builds(case, bench.time_fresh(problem))
            )


def small(bench: Bench) -> None:
    peers = all_peers(bench.options.threads, "small-tables")
    for case, workload in SMALL.items():
        with bench.case(case):
            problem = bench.load(workload)
            entries, build = bench.enter(peers, problem), partial(bench.index, problem)
            comparison = bench.compare({case: build()}, entries, problem)
            bench.add("Small tables", comparison.race(case, case))
            bench.add(
                "Builds of small tables",
                compare_builds(case, build, entries, bench.options.repeats),
            )


def large(bench: Bench) -> None:
    for name, workload in LARGE.items():
        case = f"`{name}`, 10 M"
        with bench.case(case):
            problem = bench.load(workload)
            bench.add("Large tables", bench.race(case, qualifiers(bench, problem), problem))
            bench.add_memory(case, problem)


def qualifiers(bench: Bench, problem: Problem) -> list[Peer]:
    """The peers, with only the settings that are worth building at full size."""
    points, queries = (
        rows[: len(rows) // QUALIFYING_PART] for rows in (problem.points, problem.queries)
    )
    peers = all_peers(bench.options.threads)
    trials = try_entries(bench.enter(peers, Problem(points, queries, problem.k)), queries)
    kept: dict[str, list[str]] = {}
    for trial in leaders(trials, QUALIFYING_MARGIN, QUALIFYING_SETTINGS):
        kept.setdefault(trial.entry.peer, []).append(trial.entry.setting)
    return [
        replace(peer, settings={setting: peer.settings[setting] for setting in kept[peer.name]})
        for peer in peers
        if peer.name in kept
    ]
