"""What every suite works with: the options, the library, the data and the results."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass

import memory
import report
from answers import WrongAnswerError, check_ours, check_same_bits, compare_peer
from comparison import Comparison, answer_fair_sample, compare_queries
from contender import Array, Peer, Search
from library import Index, Library, LibraryError
from machine import RELEASE, processor, shared_library
from options import Options
from report import say
from results import Footprint, Race, Results, Row
from timing import final_times
from tuning import BuiltEntry, Entry, build_entries
from workloads import Workload

LIBRARY = shared_library(RELEASE, "bufferkdtree")


class UnavailableError(Exception):
    """This machine lacks something that a case needs."""


@dataclass(frozen=True)
class Problem:
    points: Array
    queries: Array
    k: int


class Bench:
    """One run."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.library = Library(LIBRARY, options.threads)
        self.results = Results(
            {
                "Processor": f"{processor()}, {self.library.instruction_set()}",
                "Threads": str(options.threads),
                "Data": f"seed {options.seed}, scale {options.scale:g}",
            }
        )

    @contextmanager
    def case(self, name: str) -> Iterator[None]:
        """A case that cannot run, or that fails, is noted and leaves the others to run."""
        say(f"\n## {name}")
        try:
            yield
        except UnavailableError as reason:
            self.skip(name, reason)
        except (LibraryError, WrongAnswerError) as error:
            self.fail(f"{name}: {error}")

    def skip(self, name: str, reason: object) -> None:
        self.results.skipped.append(f"{name}: {reason}")
        say(f"Skipped: {name}: {reason}")

    def fail(self, message: str) -> None:
        self.results.failures.append(message)
        say(f"FAILED: {message}")

    def add(self, table: str, row: Row) -> None:
        self.results.tables.setdefault(table, []).append(row)
        say(report.row_line(table, row))

    def load(self, workload: Workload, dtype: str = "float32") -> Problem:
        try:
            arrays = workload.load(self.options.seed, self.options.data, self.options.scale)
        except FileNotFoundError as absent:
            raise UnavailableError(f"{absent.filename} is absent") from None
        points, queries = (array.astype(dtype, order="C", copy=False) for array in arrays)
        shape = f"{len(points):,} points, {len(queries):,} queries, {points.shape[1]} columns"
        say(f"{shape}, {dtype}, k = {workload.k}")
        return Problem(points, queries, workload.k)

    def index(self, problem: Problem) -> Index:
        return Index(self.library, problem.points, problem.k)

    def time_fresh(self, problem: Problem) -> float:
        """A build and its first batch, which pays for any node codes."""
        jobs = [lambda: self.index(problem)(problem.queries)]
        return final_times(jobs, self.options.repeats)[0]

    def enter(self, peers: Sequence[Peer], problem: Problem) -> list[BuiltEntry]:
        """Builds the peers' indexes, and notes their versions."""
        for peer in peers:
            self.results.conditions.setdefault(peer.name, peer.version)
        return build_entries(peers, problem.points, problem.k)

    def compare(
        self,
        ours: Mapping[str, Search],
        entries: Sequence[Entry],
        problem: Problem,
        always_final: str | None = None,
    ) -> Comparison:
        """Checks and times a k-nearest search. The check is also our warm-up."""
        points, queries = problem.points, problem.queries
        first, *others = ours.values()
        answer = first(queries)
        check_ours(points, queries, answer, self.options.seed)
        for search in others:
            check_same_bits(search(queries), answer)
        comparison = compare_queries(ours, entries, queries, self.options.repeats, always_final)
        for trial in comparison.best.values():
            distances, _ = answer_fair_sample(trial, self.options.threads)
            disagreement = compare_peer(points, queries, answer, trial.timed_rows, distances)
            say(report.peer_line(trial, report.verdict(disagreement)))
        return comparison

    def race(self, case: str, peers: Sequence[Peer], problem: Problem) -> Race:
        """The CPU engine against the fastest of the peers."""
        comparison = self.compare({case: self.index(problem)}, self.enter(peers, problem), problem)
        return comparison.race(case, case)

    def add_memory(self, case: str, problem: Problem) -> None:
        terms = problem.points, problem.queries, problem.k, self.options.threads
        used = memory.measure(LIBRARY, *terms)
        if used is None:
            self.skip(f"the memory of {case}", "measuring it needs Linux")
            return
        footprint = Footprint(case, asdict(used), asdict(memory.limits(*terms)))
        self.add_footprint("Memory in MiB", footprint)

    def add_footprint(self, table: str, footprint: Footprint) -> None:
        self.add(table, footprint)
        for phase, size in footprint.used.items():
            if size > footprint.limits[phase]:
                self.fail(f"{footprint.case}: the {phase} is over its memory limit")
