"""An index on a worker, over some or all of the points."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._index import Index
from .._input.arrays import Array
from .._native.imports import register_at_fork
from .._search import SearchParameters
from ._counting import Counts, timing
from ._internals import thread_count
from ._remote import this_worker
from ._space import Space, bounds

# Calls take turns, and each uses all of the worker's threads. So one block keeps the worker busy,
# many blocks do not oversubscribe it, and an index's counters belong to one task. Its holder never
# waits for another worker.
_search_lock = threading.Lock()
# These describe a whole query, which one index cannot know.
_COUNTED_BY_THE_CLIENT = ("workers", "execution", "queries")


def _replace_lock() -> None:
    """A forked child would inherit the lock without the thread that holds it."""
    global _search_lock
    _search_lock = threading.Lock()


register_at_fork(after_in_child=_replace_lock)


class Description(NamedTuple):
    box: Array
    build_counts: Counts


@dataclass(frozen=True)
class Shard:
    index: Index
    # The points' rows in the whole array: the first one if they are consecutive, or else all.
    # They ascend, so this index breaks ties as one index of all points would.
    rows: int | Array
    build_counts: Counts
    # The input, under the metrics whose index does not give it back bit for bit.
    given: Array | None = None
    # A number for each point, such as its weight. A job sets it on a copy, which shares the rest.
    values: Array | None = None

    def __sizeof__(self) -> int:
        """Dask plans transfers and spills by it."""
        if self.values is not None:
            return self.values.nbytes
        return self.index.saved_bytes + sum(np.asarray(x).nbytes for x in (self.rows, self.given))

    def describe(self) -> Description:
        return Description(bounds(self.index), self.build_counts)

    def points(self) -> Array:
        """In the order of their rows. A skipped one is still invalid."""
        return self.index.copy_points() if self.given is None else self.given

    def global_rows(self, local_rows: Array | None = None) -> Array:
        """Rows of this index, by default all, as rows of the whole array."""
        if local_rows is None:
            local_rows = np.arange(self.index.points)
        if isinstance(self.rows, int):
            return local_rows + self.rows
        return self.rows.take(local_rows, mode="clip")


@contextmanager
def searching(
    index: Index, p: float, counts: Counts, invalid: str = "raise"
) -> Iterator[SearchParameters]:
    """A turn on this worker's threads. It adds what the index did to `counts`."""
    params = SearchParameters(index, p, thread_count(this_worker()), invalid=invalid)
    with _search_lock, timing(counts, "worker_computing"):
        index.stats.reset()
        yield params
        counts.update(_counters(index))


def build_index(space: Space, points: Array) -> Index:
    with _search_lock:
        return space.build(points, thread_count(this_worker()))


# Not a class method: cloudpickle would send that by value, and fail on the lock.
def build_shard(space: Space, points: Array, rows: int | Array) -> Shard:
    index = build_index(space, points)
    return Shard(index, rows, _counters(index), points if space.keeps_input else None)


def _counters(index: Index) -> Counts:
    counted = index.stats.items()
    return Counter({name: n for name, n in counted if n and name not in _COUNTED_BY_THE_CLIENT})
