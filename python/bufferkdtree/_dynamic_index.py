"""A dynamic index of the library: its updates, and its saved form."""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any, TypeVar

import numpy as np

from ._index import BUILD_STEPS_PER_COORDINATE, FilePath, Index, Placement, c_path
from ._input.arrays import FLOAT64, INT64, Array, address
from ._input.matrices import is_addressable
from ._input.table import Table
from ._native import long_calls
from ._native.abi import library
from ._native.calls import check
from ._native.handles import DynamicHandle, IdsHandle, IndexHandle, Progress
from ._native.results import result_array

Result = TypeVar("Result")

# Any update may rebuild everything. Few do, so this counts a build's real cost and no margin.
_REBUILD_STEPS_PER_COORDINATE = 16
# A larger update runs where Ctrl-C can cancel it, which costs the start of a thread.
_MAX_UNWATCHED_VALUES = 1024
# A box is taken to hold one point in this many.
_BOX_SHARE = 64


def _id_array(handle: IdsHandle) -> Array:
    return result_array(
        handle, library.bkd_ids_values(handle), library.bkd_ids_count(handle), INT64
    )


class DynamicIndex(Index):
    """Of an `Index`'s searches it has only those named here. Its caller lets threads take turns."""

    handle_type = DynamicHandle
    get_info = library.bkd_dynamic_get_info
    query = library.bkd_dynamic_query
    query_radius = library.bkd_dynamic_query_radius
    count_radius = library.bkd_dynamic_count_radius
    widen = library.bkd_dynamic_widen
    missing = -1

    @staticmethod
    def _build(*arguments: object) -> int:
        return int(library.bkd_dynamic_build(*arguments))

    def add(self, points: Table) -> Array:
        # The library adds only what it need not round.
        if self.rounds_queries or not is_addressable(points.values):
            points = Table(points.name, points.read_all(self.dtype, masked_as_nan=True))
        ids = np.empty(len(points), INT64)
        rows = points.matrix(masked_as_nan=True)

        def job(progress: Progress | None) -> None:
            check(library.bkd_dynamic_add(self.handle, rows, progress, address(ids)))

        self._update(job, ids.size * self.columns)
        return ids

    def remove(self, ids: Array) -> None:
        def job(progress: Progress | None) -> None:
            check(library.bkd_dynamic_remove(self.handle, address(ids), ids.size, progress))

        self._update(job, ids.size)

    def remove_box(self, low: Array, high: Array) -> Array:
        """The corners are float64."""
        if self.dtype != FLOAT64:
            low, high = self._rounded_box(low, high)

        def job(progress: Progress | None) -> IdsHandle:
            box = address(low), address(high), self.columns
            return IdsHandle(library.bkd_dynamic_remove_box, self.handle, *box, progress)

        return _id_array(self._update(job, self.points // _BOX_SHARE))

    def _rounded_box(self, low: Array, high: Array) -> tuple[Array, Array]:
        """Rounded like the points if queries are, or else inwards, which keeps the same points."""
        with np.errstate(over="ignore", under="ignore"):
            least: Array = low.astype(self.dtype)
            most: Array = high.astype(self.dtype)
            if not self.rounds_queries:
                np.nextafter(least, np.inf, out=least, where=least < low)
                np.nextafter(most, -np.inf, out=most, where=most > high)
        is_between_floats = (low <= high) & (least > most)
        least[is_between_floats] = most[is_between_floats] = np.inf
        return least, most

    def _update(self, job: Callable[[Progress | None], Result], values: int) -> Result:
        work = self.points * self.columns * _REBUILD_STEPS_PER_COORDINATE
        if values > _MAX_UNWATCHED_VALUES:
            work += long_calls.SHORT_WORK + 1
        # They are forgotten first, because Ctrl-C could skip anything that came after the call.
        for name in ("points", "saved_bytes"):
            vars(self).pop(name, None)
        return long_calls.run(job, work)

    def copy_ids(self) -> Array:
        return _id_array(IdsHandle(library.bkd_dynamic_get_ids, self.handle))

    def points_of(self, ids: Array) -> Array:
        points = np.empty((*ids.shape, self.columns), self.dtype)
        wanted = address(ids), ids.size
        check(library.bkd_dynamic_copy_points(self.handle, *wanted, address(points), points.size))
        return points

    def freeze(self) -> Index:
        job = partial(IndexHandle, library.bkd_dynamic_freeze, self.handle)
        return self.derived(Index, long_calls.run(job, self._build_steps()))

    def save(self, path: FilePath) -> None:
        save = partial(library.bkd_dynamic_save, self.handle, c_path(path))
        long_calls.run(lambda progress: check(save(progress)), 2 * self._build_steps())

    def _build_steps(self) -> int:
        return self.points * self.columns * BUILD_STEPS_PER_COORDINATE

    def to_state(self) -> tuple[Array, dict[str, Any], dict[str, Any]]:
        """What a pickle holds."""
        saved = np.empty(self.saved_bytes, np.uint8)
        check(library.bkd_dynamic_to_bytes(self.handle, address(saved), saved.size))
        return saved, asdict(self.placement), self.reading_state()

    @classmethod
    def from_state(
        cls, saved: Array, placement: dict[str, Any], reading: dict[str, Any] | None = None
    ) -> "DynamicIndex":
        read = partial(library.bkd_dynamic_from_bytes, address(saved), saved.size)
        index = cls.open(read, Placement(**placement))
        vars(index).update(reading or {})
        return index
