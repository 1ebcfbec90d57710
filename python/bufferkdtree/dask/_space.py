"""What all shards of a tree share, and the library's functions that divide and route by it."""

from ctypes import POINTER
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from .._index import Index, Placement
from .._input.arrays import FLOAT64, INT64, Array, FloatType, address, advise, matrix, packed
from .._input.metrics import keeps_rows
from .._input.table import FLOAT64_HINT
from .._native import abi
from .._native.abi import library
from .._native.calls import check
from .._native.handles import NeighborsHandle
from .._native.results import result_array

# For each shard that gets any rows of the input, their ascending positions.
Routes = dict[int, Array]


@dataclass(frozen=True)
class Space:
    columns: int
    dtype: FloatType
    metric: str
    boxsize: tuple[float, ...] | None
    skips_invalid: bool
    placement: Placement
    # Whether the caller named the float type.
    rounds_queries: bool = False
    # The saved form of an empty index, if its metric has parameters.
    model: bytes | None = None

    @property
    def keeps_input(self) -> bool:
        """Whether a shard needs its input, which its index does not give back bit for bit."""
        return not keeps_rows(self.metric, None) or bool(self.empty_index.metric_digest)

    @property
    def empty_index(self) -> Index:
        """It stands for the metric in the library's calls."""
        return _empty_index(self.columns, self.dtype, self.metric, self.boxsize, self.model)

    def build(self, points: Array, workers: int) -> Index:
        index = Index.build(
            points,
            self.placement,
            dtype=self.dtype,
            like=self.empty_index,
            workers=workers,
            invalid="skip" if self.skips_invalid else "raise",
        )
        index.rounds_queries = self.rounds_queries
        return index

    def choose_splits(self, sample: Array, rows: Array, shards: int) -> Array:
        splits = np.zeros(shards - 1, abi.Split)
        sample = self._read(sample)
        rows = packed(rows, INT64)
        arguments = self._sharding(shards), matrix(sample), address(rows), _as_splits(splits)
        check(library.bkd_sharding_choose_splits(*arguments))
        return splits

    def divide(self, points: Array, first_row: int, splits: Array | None = None) -> Routes:
        """Each shard's points. It refuses or skips invalid ones, which is all it does unsplit."""
        splits = np.zeros(0, abi.Split) if splits is None else packed(splits, np.dtype(abi.Split))
        sharding = self._sharding(len(splits) + 1, 2, first_row, self.skips_invalid)
        points = self._read(points)
        found = NeighborsHandle(
            library.bkd_sharding_divide, sharding, matrix(points), _as_splits(splits)
        )
        return self._routes(found, sharding.shards)

    def route(
        self,
        queries: Array,
        boxes: Array,
        radii: Array | float | None,
        *,
        p: float,
        first_row: int = 0,
        pads: bool = True,
    ) -> Routes:
        """The queries for each of the `boxes`. Without radii, a query goes to the nearest."""
        queries = self._read(queries)
        boxes = packed(boxes, self.dtype)
        each = packed(np.asarray(() if radii is None else radii), FLOAT64)
        inputs = matrix(queries), address(boxes), address(each), each.size
        sharding = self._sharding(len(boxes), p, first_row, pads)
        return self._routes(
            NeighborsHandle(library.bkd_sharding_route, sharding, *inputs), len(boxes)
        )

    def finish(self, nearest: abi.KeyedNeighbors, missing: int, p: float, first_row: int) -> None:
        """Turns keys into distances, in place."""
        try:
            check(library.bkd_sharding_finish(self._sharding(1, p, first_row), nearest, missing))
        except ValueError as error:
            advise(error, self.dtype, FLOAT64_HINT)
            raise

    def _read(self, rows: Array) -> Array:
        """As the library's metric takes them. What came over the network may be misaligned."""
        return packed(rows, np.promote_types(rows.dtype, self.dtype))

    def _sharding(
        self, shards: int, p: float = 2, first_row: int = 0, skips: bool = False
    ) -> abi.Sharding:
        like = self.empty_index
        sharding = abi.Sharding(like.handle, shards, p, first_row, abi.PAD_INVALID * skips)
        sharding.owner = like  # the cache may drop it during the call
        return sharding

    def _routes(self, found: NeighborsHandle, shards: int) -> Routes:
        offsets = result_array(found, library.bkd_neighbors_offsets(found), shards + 1, INT64)
        positions = result_array(
            found, library.bkd_neighbors_indices(found), int(offsets[-1]), INT64
        )
        ends = enumerate(pairwise(offsets.tolist()))
        return {shard: positions[start:stop] for shard, (start, stop) in ends if start < stop}


def bounds(index: Index) -> Array:
    """The least and the greatest value of each coordinate, as routing takes them."""
    box = np.empty((index.columns + (index.metric == "haversine"), 2), index.dtype)
    check(library.bkd_index_copy_bounds(index.handle, address(box), box.size))
    return box


@lru_cache(maxsize=16)
def _empty_index(
    columns: int,
    dtype: FloatType,
    metric: str,
    boxsize: tuple[float, ...] | None,
    model: bytes | None,
) -> Index:
    no_points = np.empty((0, columns), dtype)
    if model is not None:
        like = Index.from_saved_form(np.frombuffer(model, np.uint8), Placement("cpu"))
        return Index.build(no_points, like.placement, dtype=dtype, like=like)
    return Index.build(no_points, Placement("cpu"), dtype=dtype, metric=metric, boxsize=boxsize)


def _as_splits(splits: Array) -> Any:
    return splits.ctypes.data_as(POINTER(abi.Split))
