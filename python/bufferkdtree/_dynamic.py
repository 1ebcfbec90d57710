"""`DynamicKDTree`: a tree that gains and loses points."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._dynamic_index import DynamicIndex
from ._index import FilePath, Placement, c_path
from ._input.arguments import Device, device_text, whole_number
from ._input.arrays import FLOAT32, INT64, Array, FloatType, packed
from ._input.containers import column_values, real_array, unwrap
from ._input.metrics import MetricParams
from ._input.table import Table, refuse_other_shapes, table_of
from ._input.units import Unit
from ._kdtree import LEAFSIZE, Invalid, KDTree, tree_over
from ._native.abi import library
from ._native.locks import fork_safe_lock
from ._nearest import Outputs
from ._within import RadiusNeighbors

_UNSAVED = ("_view", "_lock")


class DynamicKDTree:
    """An exact nearest-neighbour index to which points can be added, and from which removed.

    It takes `KDTree`'s arguments, and `data` may have no rows. Each point gets an id. Ids count up
    from 0 in order of arrival, and are never reused. An answer has the bits of a `KDTree` of the
    live points, with ids in place of rows. Searches run on the CPU: `device` is that of `freeze()`.

    Unless `dtype` is named, adding a point that float32 cannot hold widens the tree to float64.

    An update that fails leaves the tree as it was, and Ctrl-C leaves all or none of it. Calls from
    several threads take turns.
    """

    def __init__(
        self,
        data: ArrayLike,
        leafsize: int = LEAFSIZE,
        compact_nodes: bool = True,
        copy_data: bool = False,
        balanced_tree: bool = True,
        boxsize: ArrayLike | None = None,
        *,
        device: Device = "auto",
        dtype: DTypeLike | None = None,
        metric: str = "minkowski",
        metric_params: MetricParams = None,
        invalid: Literal["raise", "skip"] = "raise",
    ) -> None:
        leafsize = whole_number("leafsize", leafsize, 1)
        placement = Placement(device_text(device))
        index = DynamicIndex.build(
            data,
            placement,
            dtype=dtype,
            metric=metric,
            metric_params=metric_params,
            boxsize=boxsize,
            invalid=invalid,
        )
        self._start(index, leafsize)

    @classmethod
    def load(cls, path: FilePath, *, device: Device = "auto") -> "DynamicKDTree":
        """Opens a saved tree, with its ids."""
        read = partial(library.bkd_dynamic_load, c_path(path))
        tree = cls.__new__(cls)
        tree._start(DynamicIndex.open(read, Placement(device_text(device))), LEAFSIZE)
        return tree

    def save(self, path: FilePath) -> None:
        """Writes the tree to a file, which replaces the old one only when it is complete."""
        with self._lock:
            self._index.save(path)

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name not in _UNSAVED}
        with self._lock:
            return state | {"_saved": self._index.to_state()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start(DynamicIndex.from_state(*vars(self).pop("_saved")), state["_leafsize"])

    def _start(self, index: DynamicIndex, leafsize: int) -> None:
        self._leafsize = leafsize
        # It presents the searches, so that both classes take the same arguments.
        self._view = tree_over(index, leafsize)
        self._lock = fork_safe_lock()

    @property
    def _index(self) -> DynamicIndex:
        return cast(DynamicIndex, self._view._index)

    def __len__(self) -> int:
        """The number of live points."""
        with self._lock:
            return self._index.points

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self)} x {self.m} {self.dtype} points, {self.metric}>"

    @property
    def m(self) -> int:
        """The number of columns."""
        return self._index.columns

    @property
    def dtype(self) -> FloatType:
        """The float type of the points and of the distances."""
        return self._index.dtype

    @property
    def metric(self) -> str:
        """The metric that the tree was built with."""
        return self._index.metric

    @property
    def unit(self) -> Unit | None:
        """The astropy unit that the first points gave to distances, or None."""
        return self._index.units.of_distances

    @property
    def ids(self) -> Array:
        """A copy of the live points' ids, ascending."""
        with self._lock:
            return self._index.copy_ids()

    def points(self, ids: ArrayLike) -> Array:
        """A copy of the live points with these ids, in the shape of `ids` with one more axis.

        They are as `KDTree.data` gives them. Leave out the -1 of an empty slot, which is refused.
        """
        wanted = _id_array(ids)
        with self._lock:
            return self._index.points_of(wanted)

    def add(self, points: ArrayLike) -> Array:
        """Adds rows of points, or one point, and returns their ids.

        A row that `invalid="skip"` leaves out uses up its id, and gets -1.
        """
        table = self._rows(points)
        with self._lock:
            index = current = self._index
            if index.dtype == FLOAT32 and not index.rounds_queries and not table.fits_float32():
                index = index.in_float64()
            ids = index.add(table)
            # A wider copy takes the tree's place only now, so that a failure changes nothing.
            if index is not current:
                self._view = tree_over(index, self._leafsize)
            return ids

    def _rows(self, points: ArrayLike) -> Table:
        numbers, given = unwrap("points", points)
        columns = self.m
        if numbers.shape in ((columns,), (0,)):
            numbers = numbers.reshape(-1, columns)
        elif numbers.shape[1:] != (columns,):
            refuse_other_shapes("points", numbers)
            sizes = f"expected {columns}, received {numbers.shape[1]}"
            raise ValueError(f"points must have the tree's number of columns: {sizes}")
        return table_of("points", numbers, given, self._index.units)

    def remove(self, ids: ArrayLike) -> None:
        """Removes the live points with these ids. An id may be listed twice."""
        unwanted = _id_array(ids)
        with self._lock:
            self._index.remove(unwanted)

    def remove_box(self, low: ArrayLike, high: ArrayLike) -> Array:
        """Removes the points from `low` to `high`, faces included, and returns their ascending ids.

        Each is one number, or one for each column. They may be infinite, and are rounded like the
        points only if `dtype` was named. The box does not wrap round a periodic one. Cosine and
        haversine refuse it.
        """
        units = self._index.units
        least = column_values("low", low, self.m, units, "values")
        most = column_values("high", high, self.m, units, "values")
        with self._lock:
            return self._index.remove_box(least, most)

    def freeze(self) -> KDTree:
        """A `KDTree` of the live points, in the order of `ids`."""
        with self._lock:
            return tree_over(self._index.freeze(), self._leafsize)

    def query(
        self,
        x: ArrayLike,
        k: int | Sequence[int] | Array = 1,
        eps: float = 0.0,
        p: float | None = None,
        distance_upper_bound: ArrayLike = math.inf,
        workers: int | None = None,
        *,
        mask: ArrayLike | None = None,
        progress: bool = False,
        invalid: Invalid = "raise",
        out: Outputs | None = None,
        validate: int = 0,
    ) -> tuple[Any, Any]:
        """`KDTree.query`, with int64 ids for rows. `mask` is in the order of `ids`.

        A slot with no neighbour holds infinity and -1.
        """
        with self._lock:
            search = partial(self._view.query, x, k, eps, p, distance_upper_bound, workers)
            return search(mask=mask, progress=progress, invalid=invalid, out=out, validate=validate)

    def query_radius(
        self,
        x: ArrayLike,
        r: ArrayLike,
        *,
        p: float | None = None,
        workers: int | None = None,
        mask: ArrayLike | None = None,
        progress: bool = False,
        invalid: Invalid = "raise",
    ) -> RadiusNeighbors:
        """`KDTree.query_radius`, with ids for rows. `mask` is in the order of `ids`."""
        with self._lock:
            return self._view.query_radius(
                x, r, p=p, workers=workers, mask=mask, progress=progress, invalid=invalid
            )

    def query_ball_point(
        self,
        x: ArrayLike,
        r: ArrayLike,
        p: float | None = None,
        eps: float = 0.0,
        workers: int | None = None,
        return_sorted: bool | None = None,
        return_length: bool = False,
    ) -> Any:
        """`KDTree.query_ball_point`, with ids for rows."""
        with self._lock:
            return self._view.query_ball_point(x, r, p, eps, workers, return_sorted, return_length)


def _id_array(ids: ArrayLike) -> Array:
    given = real_array("ids", ids)
    if given.size and given.dtype.kind not in "iu":
        raise TypeError(f"ids must be 64-bit integers, got {given.dtype}")
    if given.size and given.max() > np.iinfo(INT64).max:
        raise ValueError(f"each id must be that of a live point, got {given.max()}")
    return packed(given, INT64)
