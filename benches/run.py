"""Measures bufferkdtree beside its peers. Fails on a wrong answer or on too much memory."""

import os
import sys
from dataclasses import asdict
from functools import partial

import memory
import report
from answers import WrongAnswerError, tolerance
from comparison import Comparison, compare
from contender import Array, Peer
from library import CPU_ENGINE, Library, LibraryError
from machine import processor
from options import Options, parse_options
from peers import all_peers
from workloads import WORKLOADS, spatially_ordered

# Flushed, to stay in order with what the library prints.
say = partial(print, flush=True)


def describe_run(options: Options, peers: list[Peer]) -> None:
    order = "in spatial order" if options.ordered else "in random order"
    say(f"Processor: {processor()}")
    say(f"Threads: {options.threads}; device: {options.device.name}; {options.dtype}")
    say(f"Queries {order}; seed {options.seed}; best of {options.repeats}")
    say(f"Peers: {', '.join(f'{peer.name} {peer.version}' for peer in peers)}")
    say("A time taken on a sample is scaled to all the queries. A ratio is their time over ours.")


def load(name: str, options: Options) -> tuple[Array, Array]:
    points, queries = WORKLOADS[name].load(options.seed, options.data)
    if options.ordered:
        queries = spatially_ordered(queries)
    return points.astype(options.dtype, order="C"), queries.astype(options.dtype, order="C")


def phases_over_limit(points: Array, queries: Array, k: int, options: Options) -> list[str]:
    used = memory.measure(options.library, points, queries, k, options.threads)
    limits = memory.limits(points, queries, k, options.threads)
    say(report.memory_use(used, limits))
    sizes = asdict(used) if used else {}
    return [phase for phase, size in sizes.items() if size > getattr(limits, phase)]


def main() -> None:
    options = parse_options()
    # The variable overrides the ids. Unlike ids (0, 0), it never falls back to the CPU.
    os.environ["BUFFERKDTREE_DEVICE"] = options.device.name
    library = Library(options.library, options.threads, options.device.ids)
    peers = all_peers(options.threads, options.dtype)
    baseline = None if options.device.ids == CPU_ENGINE else "SciPy"
    describe_run(options, peers)

    comparisons: dict[str, Comparison] = {}
    failures = []
    for name in options.workloads:
        k = WORKLOADS[name].k
        try:
            points, queries = load(name, options)
        except FileNotFoundError as absent:
            say(f"\n## {name}: skipped, since {absent.filename} is absent")
            continue
        shape = f"{len(points):,} points, {len(queries):,} queries, {points.shape[1]} columns"
        say(f"\n## {name}: {shape}, k = {k}")
        try:
            comparisons[name] = compare(
                library,
                peers,
                points,
                queries,
                k=k,
                seed=options.seed,
                repeats=options.repeats,
                always_final=baseline,
            )
        except (LibraryError, WrongAnswerError) as error:
            sys.exit(f"FAILED: {name}: {error}")
        say(report.details(comparisons[name]))
        say(f"Relative tolerance of the distances: {tolerance(points):.1e}")
        for phase in phases_over_limit(points, queries, k, options):
            failures.append(f"FAILED: {name}: the {phase} is over its memory limit")

    say(f"\n{report.summary(comparisons, baseline)}")
    if failures:
        sys.exit("\n".join(failures))


if __name__ == "__main__":
    main()
