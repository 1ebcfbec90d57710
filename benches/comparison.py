"""Runs one workload: chooses the peers' settings, checks the answers, times the finalists."""

from dataclasses import dataclass
from functools import partial

from answers import Disagreement, check_ours, compare_peer
from contender import Array, Peer
from library import Index, Library
from timing import best_in_alternation, sample_rows, timed
from tuning import Trial, try_settings

# A short trial is noisy, so runners-up within the margin are timed again too.
FINALISTS = 2
FINALIST_MARGIN = 1.5
FINAL_SECONDS = 1.0
# A peer that needs no more than this is timed on all the queries.
WHOLE_BATCH_SECONDS = 1.5
# pykdtree deals queries to its threads a hundred at a time.
FAIR_QUERIES_PER_THREAD = 100


@dataclass(frozen=True)
class Score:
    """What is kept of a trial, so that its index is freed before the next workload."""

    peer: Peer
    setting: str
    build_seconds: float
    query_seconds: float
    # None if all the queries were timed.
    sample_size: int | None


@dataclass(frozen=True)
class Comparison:
    """Our times, and each peer's at its best."""

    build_seconds: float
    query_seconds: float
    # By peer.
    best_build: dict[str, Score]
    best_query: dict[str, Score]
    disagreements: dict[str, Disagreement | None]
    # Only these were timed in alternation with us.
    fastest_build: Score
    fastest_query: Score


def compare(
    library: Library,
    peers: list[Peer],
    points: Array,
    queries: Array,
    *,
    k: int,
    seed: int,
    repeats: int,
    always_final: str | None,
) -> Comparison:
    """`always_final` names a peer to time in alternation with us even if it is slow."""
    index = Index(library, points, k)
    # Also the warm-up: it compiles a device's kernels, and prints the library's plan.
    answer = index(queries, verbosity=1)
    check_ours(points, queries, answer, seed)

    trials = {peer.name: try_settings(peer, points, queries, k) for peer in peers}
    every_trial = [trial for of_peer in trials.values() for trial in of_peer]

    builders = sorted((trial for trial in every_trial if trial.peer.builds_tree), key=build_time)
    builders = builders[:FINALISTS]
    build_seconds = time_builds(library, points, k, builders, repeats)

    searchers = query_finalists(every_trial)
    if always_final and all(trial.peer.name != always_final for trial in searchers):
        searchers.append(min(trials[always_final], key=query_time))
    query_seconds = time_queries(index, queries, searchers, repeats)

    best_query = {name: best_of(of_peer, searchers) for name, of_peer in trials.items()}
    disagreements = {}
    for name, trial in best_query.items():
        distances = answer_fair_sample(trial, library.threads)
        disagreements[name] = compare_peer(points, queries, answer, trial.timed_rows, distances)

    return Comparison(
        build_seconds=build_seconds,
        query_seconds=query_seconds,
        best_build={name: score(min(of_peer, key=build_time)) for name, of_peer in trials.items()},
        best_query={name: score(trial) for name, trial in best_query.items()},
        disagreements=disagreements,
        fastest_build=score(min(builders, key=build_time)),
        fastest_query=score(min(searchers, key=query_time)),
    )


def score(trial: Trial) -> Score:
    sample_size = len(trial.timed_rows) if len(trial.timed_rows) < len(trial.queries) else None
    return Score(trial.peer, trial.setting, trial.build_seconds, trial.query_seconds, sample_size)


def build_time(trial: Trial) -> float:
    return trial.build_seconds


def query_time(trial: Trial) -> float:
    return trial.query_seconds


def best_of(trials: list[Trial], finalists: list[Trial]) -> Trial:
    """A finalist's time is surer than a trial's, so it is preferred."""
    return min([trial for trial in trials if trial in finalists] or trials, key=query_time)


def query_finalists(trials: list[Trial]) -> list[Trial]:
    """The fastest settings, and the best of any other peer that comes close."""
    ranked = sorted(trials, key=query_time)
    close = [
        trial for trial in ranked if query_time(trial) <= FINALIST_MARGIN * query_time(ranked[0])
    ]
    finalists = close[:FINALISTS]
    for trial in close:
        if all(trial.peer is not finalist.peer for finalist in finalists):
            finalists.append(trial)
    return finalists


def time_builds(
    library: Library, points: Array, k: int, rivals: list[Trial], repeats: int
) -> float:
    """Returns our time, and updates the rivals'."""
    jobs = [partial(rival.peer.settings[rival.setting], rival.points, k) for rival in rivals]
    ours, *theirs = best_in_alternation([partial(Index, library, points, k), *jobs], repeats)
    for rival, seconds in zip(rivals, theirs, strict=True):
        rival.build_seconds = min(rival.build_seconds, seconds)
    return ours


def time_queries(index: Index, queries: Array, rivals: list[Trial], repeats: int) -> float:
    """Returns our time, always on all the queries, and updates the rivals'."""
    samples = [final_rows(rival) for rival in rivals]
    jobs = [
        partial(rival.search, rival.queries[rows])
        for rival, rows in zip(rivals, samples, strict=True)
    ]
    ours, *theirs = best_in_alternation([partial(index, queries), *jobs], repeats)
    for rival, rows, seconds in zip(rivals, samples, theirs, strict=True):
        rival.record_query(rows, seconds)
    return ours


def answer_fair_sample(trial: Trial, threads: int) -> Array:
    """The distances for the trial's sample, enlarged and timed again if it left threads idle."""
    fair_rows = sample_rows(len(trial.queries), FAIR_QUERIES_PER_THREAD * threads)
    rows = max(trial.timed_rows, fair_rows, key=len)
    seconds, (distances, _) = timed(partial(trial.search, trial.queries[rows]))
    if len(rows) > len(trial.timed_rows):
        trial.record_query(rows, seconds)
    return distances


def final_rows(trial: Trial) -> Array:
    total = len(trial.queries)
    if trial.query_seconds <= WHOLE_BATCH_SECONDS:
        return sample_rows(total, total)
    return sample_rows(total, int(total * FINAL_SECONDS / trial.query_seconds))
