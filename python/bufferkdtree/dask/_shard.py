"""An index on a worker, over some or all of the points."""

import threading
from collections import Counter
from dataclasses import dataclass

import numpy as np
from distributed import get_worker

from .._arrays import Array
from .._imports import register_at_fork
from .._index import Index, Placement
from .._nearest import NearestSearch
from .._search import SearchParameters
from .._table import Table
from ._counting import Counts, timing

# Calls take turns, and each uses all of the worker's threads. So one block keeps the worker busy,
# many blocks do not oversubscribe it, and an index's counters belong to one task.
_search_lock = threading.Lock()
# These describe a whole query, which one index cannot know.
_COUNTED_BY_THE_CLIENT = ("workers", "execution", "queries")


def _replace_lock() -> None:
    """A forked child would inherit the lock without the thread that holds it."""
    global _search_lock
    _search_lock = threading.Lock()


register_at_fork(after_in_child=_replace_lock)


@dataclass(frozen=True)
class Shard:
    index: Index
    # The points' rows in the whole array: the first one if they are consecutive, or else all.
    # They ascend, so this index breaks ties as one index of all points would.
    rows: int | Array
    build_counts: Counts

    def __sizeof__(self) -> int:
        """Dask plans transfers and spills by it."""
        return self.index.saved_bytes + np.asarray(self.rows).nbytes

    def describe(self) -> tuple[Array, Counts]:
        """The minimum and maximum corner of the points, and the build's counters."""
        return self.index.copy_box()[:2].astype(self.index.dtype), self.build_counts

    def search(
        self,
        queries: Array,
        k: int,
        first_row: int = 0,
        key_exponents: Array | None = None,
        key_bounds: Array | None = None,
    ) -> tuple[Array, Array, Counts]:
        """Distances, or keys if it is to fill `key_exponents`; rows of this index; and counters."""
        params = SearchParameters(self.index, workers=get_worker().state.nthreads)
        nearest = NearestSearch(params, k, key_bounds=key_bounds, key_exponents=key_exponents)
        nearest.return_keys = key_exponents is not None
        counts: Counts = Counter()
        with _search_lock, timing(counts, "worker_computing"):
            self.index.stats.reset()
            found, rows = nearest.find(Table("x", queries, first_row))
            counts.update(_counters(self.index))
        return found, rows, counts

    def global_rows(self, local_rows: Array, missing: int) -> Array:
        """Rows of this index as rows of the whole array. A padded slot gets `missing`."""
        if isinstance(self.rows, int):
            rows = local_rows + self.rows
        else:
            rows = self.rows.take(local_rows, mode="clip").astype(np.int64)
        rows[local_rows == self.index.points] = missing
        return rows


# Not a class method: cloudpickle would send that by value, and fail on the lock.
def build_shard(blocks: list[Array], rows: int | Array, placement: Placement) -> Shard:
    points = blocks[0] if len(blocks) == 1 else np.concatenate(blocks)
    with _search_lock:
        index = Index.build(points, placement, workers=get_worker().state.nthreads)
    return Shard(index, rows, _counters(index))


def _counters(index: Index) -> Counts:
    counted = index.stats.items()
    return Counter({name: n for name, n in counted if n and name not in _COUNTED_BY_THE_CLIENT})
