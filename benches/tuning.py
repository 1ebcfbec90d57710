"""Tries every setting of a peer on a sample of the queries."""

from dataclasses import dataclass
from functools import partial

from contender import Array, Peer, Search
from timing import best_in_alternation, sample_rows, timed

TRIAL_SECONDS = 0.1
TRIAL_REPEATS = 2
SMALLEST_TREE_SAMPLE = 16
# A scan shares each pass over the points among many queries.
SMALLEST_SCAN_SAMPLE = 256


@dataclass(eq=False)
class Trial:
    """One setting of one peer, with its best times so far."""

    peer: Peer
    setting: str
    points: Array
    queries: Array
    search: Search
    build_seconds: float
    # For all the queries, scaled up from those in `timed_rows`.
    query_seconds: float
    timed_rows: Array

    def record_query(self, rows: Array, seconds: float) -> None:
        self.timed_rows = rows
        self.query_seconds = seconds * len(self.queries) / len(rows)


def try_settings(peer: Peer, points: Array, queries: Array, k: int) -> list[Trial]:
    dtype = peer.only_dtype or points.dtype
    points, queries = points.astype(dtype, copy=False), queries.astype(dtype, copy=False)
    builds = [timed(partial(build, points, k)) for build in peer.settings.values()]
    searches = [search for _, search in builds]
    smallest = SMALLEST_TREE_SAMPLE if peer.builds_tree else SMALLEST_SCAN_SAMPLE
    rows = trial_rows(searches[0], queries, smallest)
    sample = queries[rows]
    times = best_in_alternation([partial(search, sample) for search in searches], TRIAL_REPEATS)
    scale = len(queries) / len(rows)
    return [
        Trial(peer, setting, points, queries, search, build_seconds, seconds * scale, rows)
        for setting, (build_seconds, search), seconds in zip(
            peer.settings, builds, times, strict=True
        )
    ]


def trial_rows(search: Search, queries: Array, smallest: int) -> Array:
    """A sample that keeps the search busy for about TRIAL_SECONDS."""
    wanted = smallest
    while True:
        rows = sample_rows(len(queries), wanted)
        seconds, _ = timed(partial(search, queries[rows]))
        if seconds > 0.7 * TRIAL_SECONDS or len(rows) == len(queries):
            return rows
        wanted = int(wanted * TRIAL_SECONDS / seconds)
