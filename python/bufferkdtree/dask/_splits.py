"""Regroups points into compact shards of about equal size, by k-d splits of a sample."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._arrays import Array

SAMPLE_PER_SHARD = 1024
# A column's width ignores this fraction at each end, where fill values lie.
_OUTLYING = 0.05


@dataclass(frozen=True)
class Chunk:
    """Some points and their ascending rows in the whole array."""

    points: Array
    rows: Array

    def __sizeof__(self) -> int:
        return self.points.nbytes + self.rows.nbytes


@dataclass(frozen=True)
class Split:
    """Divides by (value, row), so that duplicates spread evenly too. A side of None is a shard."""

    column: int
    value: float
    row: int
    below: "Split | None"
    above: "Split | None"


def draw_sample(points: Array, first_row: int, size: int) -> Chunk:
    # Seeded, because a retried task must lead to the same shards.
    drawn = np.sort(np.random.default_rng(first_row).choice(len(points), size, replace=False))
    return Chunk(points[drawn], first_row + drawn)


def choose_splits(samples: list[Chunk], shards: int) -> Split | None:
    """Every shard gets some of the sample, which has at least `shards` points."""
    points = np.concatenate([sample.points for sample in samples])
    return _split(points, np.concatenate([sample.rows for sample in samples]), shards)


def _split(points: Array, rows: Array, shards: int) -> Split | None:
    if shards == 1:
        return None
    low, high = np.quantile(points, [_OUTLYING, 1 - _OUTLYING], axis=0, method="nearest")
    column = int(np.argmax(high / 2 - low / 2))  # halved, or it could overflow
    order = np.lexsort((rows, points[:, column]))
    below, above = np.split(order, [len(order) * (shards // 2) // shards])
    return Split(
        column,
        float(points[above[0], column]),
        int(rows[above[0]]),
        _split(points[below], rows[below], shards // 2),
        _split(points[above], rows[above], shards - shards // 2),
    )


def split_block(points: Array, first_row: int, splits: Split | None) -> list[Chunk]:
    """A block's points, divided into one chunk for each shard."""

    def divide(chosen: Array, split: Split | None) -> Iterator[Chunk]:
        if split is None:
            row_type = np.min_scalar_type(first_row + len(points))
            yield Chunk(points[chosen], (first_row + chosen).astype(row_type))
            return
        values = points[chosen, split.column]
        below = (values < split.value) | (values == split.value) & (first_row + chosen < split.row)
        yield from divide(chosen[below], split.below)
        yield from divide(chosen[~below], split.above)

    return list(divide(np.arange(len(points)), splits))
