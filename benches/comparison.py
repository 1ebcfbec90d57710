"""Times us in alternation with the peers' best settings."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from contender import Array
from results import Race
from timing import final_times, sample_rows, spread_of, timed
from tuning import BuiltEntry, Entry, Method, Trial, leaders, seconds_of, try_entries

# A short trial is noisy, so runners-up within the margin are timed again too.
FINALISTS = 2
FINALIST_MARGIN = 1.5
FINAL_SECONDS = 1.0
# A peer that needs no more than this is timed on all the queries.
WHOLE_BATCH_SECONDS = 1.5
# pykdtree deals queries to its threads a hundred at a time.
FAIR_QUERIES_PER_THREAD = 100


@dataclass(frozen=True)
class Comparison:
    """The times for one batch."""

    # By the name of our variant.
    ours: dict[str, float]
    # By peer.
    best: dict[str, Trial]
    fastest: Trial
    trials: list[Trial]

    def race(self, case: str, variant: str, peer: str | None = None, calls: int = 1) -> Race:
        """Against the fastest peer, unless one is named. The times are divided by `calls`."""
        rival = self.best[peer] if peer else self.fastest
        ours = self.ours[variant]
        spread = spread_of(ours)
        return Race(case, ours / calls, rival.entry.peer, rival.seconds / calls, spread=spread)

    def with_builds(self, case: str, ours: float) -> Race:
        """Our time for a build and a batch, against the peer setting that is fastest at both."""
        totals = (
            (trial.seconds + trial.entry.build_seconds, trial.entry.peer)
            for trial in self.trials
            if isinstance(trial.entry, BuiltEntry)
        )
        seconds, peer = min(totals)
        return Race(case, ours, peer, seconds, spread=spread_of(ours))


def compare_queries(
    ours: Mapping[str, Method],
    entries: Sequence[Entry],
    queries: Array,
    repeats: int,
    always_final: str | None = None,
) -> Comparison:
    """We always answer all the queries. `always_final` names a peer to time well even if slow."""
    trials = try_entries(entries, queries)
    finalists = leaders(trials, FINALIST_MARGIN, FINALISTS)
    if always_final and all(trial.entry.peer != always_final for trial in finalists):
        own = [trial for trial in trials if trial.entry.peer == always_final]
        finalists += leaders(own, FINALIST_MARGIN, FINALISTS)

    samples = [final_rows(trial) for trial in finalists]
    jobs: list[Callable[[], object]] = [partial(search, queries) for search in ours.values()]
    times = final_times(jobs + list(map(Trial.job, finalists, samples)), repeats)
    for trial, rows, seconds in zip(finalists, samples, times[len(ours) :], strict=True):
        trial.record(rows, seconds)

    # A finalist's time is surer than a trial's, so it is preferred.
    finalists.sort(key=seconds_of)
    best: dict[str, Trial] = {}
    for trial in finalists + trials:
        best.setdefault(trial.entry.peer, trial)
    return Comparison(dict(zip(ours, times, strict=False)), best, finalists[0], trials)


def compare_builds(
    case: str, ours: Callable[[], object], entries: Sequence[BuiltEntry], repeats: int
) -> Race:
    trees = (entry for entry in entries if not entry.scans)
    rivals = sorted(trees, key=lambda entry: entry.build_seconds)[:FINALISTS]
    seconds, *theirs = final_times([ours, *(rival.rebuild for rival in rivals)], repeats)
    for again, rival in zip(theirs, rivals, strict=True):
        rival.build_seconds = min(again, rival.build_seconds)
    fastest = min(rivals, key=lambda entry: entry.build_seconds)
    return Race(case, seconds, fastest.peer, fastest.build_seconds)


def answer_fair_sample(trial: Trial, threads: int) -> Any:
    """The answer to the trial's sample, enlarged and timed again if it left threads idle."""
    fair_rows = sample_rows(len(trial.queries), FAIR_QUERIES_PER_THREAD * threads)
    rows = max(trial.timed_rows, fair_rows, key=len)
    seconds, answer = timed(trial.job(rows))
    if len(rows) > len(trial.timed_rows):
        trial.record(rows, seconds)
    return answer


def final_rows(trial: Trial) -> Array:
    total = len(trial.queries)
    if trial.seconds <= WHOLE_BATCH_SECONDS:
        return sample_rows(total, total)
    return sample_rows(total, int(total * FINAL_SECONDS / trial.seconds))
