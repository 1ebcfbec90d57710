"""An index on a worker, over some or all of the points."""

import threading
from collections import Counter
from dataclasses import dataclass

import numpy as np
from distributed import get_worker

from .._arrays import Array
from .._index import Index, Placement
from .._nearest import Nearest
from .._terms import Terms
from ._counting import Tally, timing

# One call at a time takes all of a worker's threads. A lone block then keeps the worker busy, many
# do not oversubscribe it, and an index's counters belong to one task.
_TURN = threading.Lock()
# These describe a whole query, which one index cannot know.
_COUNTED_BY_THE_CLIENT = ("workers", "execution", "queries")


@dataclass(frozen=True)
class Shard:
    index: Index
    # The points' rows in the whole array: the first of a run, or else each. They ascend, so the
    # index breaks ties as the whole would.
    rows: int | Array
    build_tally: Tally

    def __sizeof__(self) -> int:
        """Dask plans transfers and spills by it."""
        return self.index.saved_bytes + np.asarray(self.rows).nbytes

    def describe(self) -> tuple[Array, Tally]:
        """The least and the greatest corner of the points, and what building counted."""
        return self.index.copy_box()[:2].astype(self.index.dtype), self.build_tally

    def search(
        self,
        queries: Array,
        k: int,
        first_row: int = 0,
        return_keys: bool = False,
        key_bounds: Array | None = None,
    ) -> tuple[Array, Array, Tally]:
        """What `Nearest` finds, with rows of this index, and what that counted."""
        terms = Terms(self.index, workers=get_worker().state.nthreads, first_row=first_row)
        nearest = Nearest(terms, k, return_keys=return_keys, key_bounds=key_bounds)
        tally: Tally = Counter()
        with _TURN, timing(tally, "worker_computing"):
            self.index.stats.reset()
            found, rows = nearest.find(queries)
            tally.update(_counters(self.index))
        return found, rows, tally

    def whole_rows(self, own_rows: Array, missing: int) -> Array:
        """Rows of this index as rows of the whole array. An empty place gets `missing`."""
        if isinstance(self.rows, int):
            rows = own_rows + self.rows
        else:
            rows = self.rows.take(own_rows, mode="clip").astype(np.int64)
        rows[own_rows == self.index.points] = missing
        return rows


# Not a class method, which cloudpickle would send by value, with the lock.
def build_shard(blocks: list[Array], rows: int | Array, placement: Placement) -> Shard:
    points = blocks[0] if len(blocks) == 1 else np.concatenate(blocks)
    with _TURN:
        index = Index.build(points, placement, workers=get_worker().state.nthreads)
    return Shard(index, rows, _counters(index))


def _counters(index: Index) -> Tally:
    counted = index.stats.items()
    return Counter({name: n for name, n in counted if n and name not in _COUNTED_BY_THE_CLIENT})
