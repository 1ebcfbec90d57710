"""Builds every setting of the peers, and tries each on a sample of the queries."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from contender import Array, Peer
from timing import sample_rows, timed

TRIAL_SECONDS = 0.1
# A setting that is this many times slower than the best so far gets no second trial.
FAR_BEHIND = 4
SMALLEST_TREE_SAMPLE = 16
# A scan shares each pass over the points among many queries.
SMALLEST_SCAN_SAMPLE = 256

Method = Callable[[Array], Any]


@dataclass(eq=False)
class Entry:
    """One setting of one peer, ready to be queried."""

    peer: str
    setting: str
    search: Method
    dtype: str = "float64"
    scans: bool = False


@dataclass(eq=False)
class BuiltEntry(Entry):
    """An entry whose build is timed too."""

    build_seconds: float = 0
    rebuild: Callable[[], object] = object


@dataclass(eq=False)
class Trial:
    """An entry's time on one batch."""

    entry: Entry
    queries: Array
    timed_rows: Array
    # For all the queries, scaled up from those in `timed_rows`.
    seconds: float = float("inf")

    def job(self, rows: Array) -> Callable[[], Any]:
        return partial(self.entry.search, self.queries[rows])

    def record(self, rows: Array, seconds: float) -> None:
        self.timed_rows = rows
        self.seconds = seconds * len(self.queries) / len(rows)

    def attempt(self) -> None:
        before = self.seconds
        self.record(self.timed_rows, timed(self.job(self.timed_rows))[0])
        self.seconds = min(self.seconds, before)


def build_entries(peers: Sequence[Peer], points: Array, k: int) -> list[BuiltEntry]:
    entries = []
    for peer in peers:
        own = points.astype(peer.only_dtype or points.dtype, copy=False)
        for setting, build in peer.settings.items():
            job = partial(build, own, k)
            seconds, search = timed(job)
            facts = peer.name, setting, search, own.dtype.name, not peer.builds_tree
            entries.append(BuiltEntry(*facts, seconds, job))
    return entries


def try_entries(entries: Sequence[Entry], queries: Array) -> list[Trial]:
    """The trials, fastest first."""
    copies = {dtype: queries.astype(dtype, copy=False) for dtype in {e.dtype for e in entries}}
    samples: dict[tuple[str, bool], Array] = {}
    trials = []
    for entry in entries:
        kind = entry.peer, entry.scans
        if kind not in samples:
            samples[kind] = trial_rows(entry, copies[entry.dtype])
        trials.append(Trial(entry, copies[entry.dtype], samples[kind]))
        trials[-1].attempt()
    best = min(map(seconds_of, trials))
    for trial in trials:
        if trial.seconds < FAR_BEHIND * best:
            trial.attempt()
    return sorted(trials, key=seconds_of)


def seconds_of(trial: Trial) -> float:
    return trial.seconds


def trial_rows(entry: Entry, queries: Array) -> Array:
    """A sample that keeps the search busy for about TRIAL_SECONDS."""
    wanted = SMALLEST_SCAN_SAMPLE if entry.scans else SMALLEST_TREE_SAMPLE
    while True:
        rows = sample_rows(len(queries), wanted)
        seconds, _ = timed(partial(entry.search, queries[rows]))
        if seconds > 0.7 * TRIAL_SECONDS or len(rows) == len(queries):
            return rows
        wanted = int(wanted * TRIAL_SECONDS / seconds)


def leaders(ranked: list[Trial], margin: float, settings: int) -> list[Trial]:
    """Within the margin of the fastest: the first few settings, and each other peer's best."""
    close = [trial for trial in ranked if trial.seconds <= margin * ranked[0].seconds]
    chosen = close[:settings]
    for trial in close:
        if all(trial.entry.peer != other.entry.peer for other in chosen):
            chosen.append(trial)
    return chosen
