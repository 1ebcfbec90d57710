"""Which shards a query must visit, judged by their bounding boxes."""

from collections.abc import Iterator

import numpy as np

from .._arrays import Array


class Boxes:
    """The boxes of consecutive shards, as a binary tree so that a query tests few of them."""

    def __init__(self, corners: Array, first_shard: int = 0) -> None:
        """`corners` has each shard's minimum and maximum corner, in the index's float type."""
        self.shards = range(first_shard, first_shard + len(corners))
        self._low, self._high = corners[:, 0].min(axis=0), corners[:, 1].max(axis=0)
        self._halves: tuple[Boxes, ...] = ()
        if half := len(corners) // 2:
            upper = Boxes(corners[half:], first_shard + half)
            self._halves = Boxes(corners[:half], first_shard), upper

    def nearest(self, queries: Array) -> Array:
        """The shard with the lowest box key, for each query."""
        homes, keys = np.empty(len(queries), np.int32), np.empty(len(queries), queries.dtype)
        for shard, chosen, found in self._descend(queries, np.arange(len(queries))):
            homes[chosen], keys[chosen] = shard, found
        # The nearer half need not hold the nearest box, so search again unless the key is 0.
        for shard, chosen, found in self.within(queries, keys.copy(), np.flatnonzero(keys)):
            nearer = found < keys[chosen]
            homes[chosen[nearer]], keys[chosen[nearer]] = shard, found[nearer]
        return homes

    def within(
        self, queries: Array, bounds: Array, chosen: Array
    ) -> Iterator[tuple[int, Array, Array]]:
        """Each shard, the chosen queries whose box key is at most their bound, and those keys."""
        keys = self._keys(_columns(queries, chosen))
        reached = keys <= bounds[chosen]
        chosen = chosen.compress(reached)
        if not self._halves:
            yield self.shards.start, chosen, keys.compress(reached)
        for half in self._halves:
            yield from half.within(queries, bounds, chosen)

    def _descend(self, queries: Array, chosen: Array) -> Iterator[tuple[int, Array, Array]]:
        own = _columns(queries, chosen)
        if not self._halves:
            yield self.shards.start, chosen, self._keys(own)
            return
        lower, upper = self._halves
        goes_lower = lower._keys(own) <= upper._keys(own)
        del own
        yield from lower._descend(queries, chosen.compress(goes_lower))
        yield from upper._descend(queries, chosen.compress(~goes_lower))

    def _keys(self, columns: Array) -> Array:
        """For each query, a key that is no higher than that of any point in the box.

        The differences equal the library's, but NumPy has no fused multiply-add and sums in its
        own order. Either sum is within columns x eps / 2 of the true one, unless it overflows or
        underflows, so the result is lowered by more than both errors.
        """
        limits = np.finfo(columns.dtype)
        with np.errstate(over="ignore", under="ignore"):
            gaps = np.maximum(columns, self._low[:, None])
            np.minimum(gaps, self._high[:, None], out=gaps)
            gaps -= columns
            keys = np.minimum(np.einsum("ij,ij->j", gaps, gaps), limits.max)
            keys *= 1 - 2 * (len(self._low) + 2) * float(limits.eps)
            return np.asarray(np.maximum(keys - limits.smallest_normal, 0))


def _columns(queries: Array, chosen: Array) -> Array:
    """The chosen queries, transposed: NumPy is slow along an axis of a few elements."""
    return np.ascontiguousarray(queries.take(chosen, axis=0).T)
