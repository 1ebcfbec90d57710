"""An index of the library: building, saving, loading and reading its properties."""

import os
from collections.abc import Callable
from ctypes import sizeof
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._attributes import cached
from ._input.arguments import one_of
from ._input.arrays import FLOAT32, FLOAT64, Array, address, advise, float_code, float_type, matrix
from ._input.containers import box_sides
from ._input.matrices import is_addressable
from ._input.metrics import MetricParams, keeps_rows, set_metric
from ._input.small import small_matrix
from ._input.table import Table, point_table
from ._input.units import PLAIN, Units
from ._native import abi, codes, long_calls
from ._native.abi import library
from ._native.calls import c_text, check, defaults
from ._native.handles import Handle, IndexHandle, Progress
from ._native.threads import thread_count
from ._stats import Stats

FilePath = str | bytes | os.PathLike[str] | os.PathLike[bytes]
_Kind = TypeVar("_Kind", bound="Index")

BUILD_STEPS_PER_COORDINATE = 256
# For each byte, on a slow disk.
_SAVE_STEPS = 64
_INFO_BYTES = sizeof(abi.IndexInfo)
_DEFAULTS = defaults(abi.IndexOptions, library.bkd_index_options_init)


@dataclass(frozen=True)
class Placement:
    """Where and how an index is searched. None and 0 leave the choice to the library."""

    device: str | None = None
    schedule: str | None = None
    tree_depth: int = 0
    chunks: int = 0
    point_memory: float = 0.0
    query_memory: float = 0.0
    low_memory: bool = False

    def options(self, workers: int | None = None) -> abi.IndexOptions:
        options = abi.IndexOptions.from_buffer_copy(_DEFAULTS)
        options.threads = thread_count(workers)
        for name, value in vars(self).items():
            if value or value == "":
                setattr(options, name, c_text(name, value) if isinstance(value, str) else value)
        return options


_ANYWHERE = Placement()


class Index:
    """Owns a handle, and caches the properties that every query needs."""

    # A dynamic index has other functions for these.
    handle_type: ClassVar[type[Handle]] = IndexHandle
    get_info = library.bkd_index_get_info
    query = library.bkd_index_query
    query_radius = library.bkd_index_query_radius
    count_radius = library.bkd_index_count_radius
    widen = library.bkd_index_widen

    def __init__(self, handle: Handle, placement: Placement, threads: int) -> None:
        self.handle = handle
        self.placement = placement
        self.threads = threads
        info = self.read_info()
        self.columns: int = info.columns
        self.dtype = FLOAT32 if info.float_type == abi.F32 else FLOAT64
        self.metric: str = codes.METRICS[info.metric]
        # The p that the metric fixes, or 0.
        self.norm: float = info.p
        # These two say how input is read. A pickle keeps them, and a file does not.
        self.units = PLAIN if self.metric == "minkowski" else Units.of_points(None, self.metric)
        # Whether the caller named the float type, and so wants queries rounded like the points.
        self.rounds_queries = False

    def read_info(self) -> abi.IndexInfo:
        info = abi.IndexInfo()
        if status := self.get_info(self.handle, info, _INFO_BYTES):
            check(status)
        return info

    @cached
    def points(self) -> int:
        return int(self.read_info().points)

    @cached
    def skipped(self) -> int:
        return int(self.read_info().skipped)

    @cached
    def metric_digest(self) -> int:
        """Equal for equal weights, variances or covariance, and 0 without any."""
        return int(self.read_info().metric_digest)

    @cached
    def saved_bytes(self) -> int:
        return int(self.read_info().saved_bytes)

    @cached
    def sides(self) -> Array:
        """Each column's periodic side as it was given, or 0."""
        return self.copy_box()[2, :]

    @property
    def missing(self) -> int:
        """The index of an empty slot."""
        return self.points

    @cached
    def stats(self) -> Stats:
        return Stats(self.handle)

    @staticmethod
    def _build(*arguments: object) -> int:
        return int(library.bkd_index_build(*arguments))

    @classmethod
    def build(
        cls: type[_Kind],
        data: ArrayLike | Table,
        placement: Placement,
        *,
        dtype: DTypeLike | None = None,
        metric: str = "minkowski",
        metric_params: MetricParams = None,
        like: "Index | None" = None,
        boxsize: ArrayLike | None = None,
        splitting: str = "longest",
        workers: int | None = None,
        invalid: str = "raise",
    ) -> _Kind:
        """`like` gives its metric and box, and all that it took from its own points."""
        options = placement.options(workers)
        options.skip_invalid = one_of("invalid", invalid, ("raise", "skip"))
        options.splitting = one_of("splitting_type", splitting, codes.SPLITTINGS)
        table = (
            data if isinstance(data, Table) else point_table(data, like.metric if like else metric)
        )
        rows, columns = table.shape
        arrays = set_metric(options, metric, metric_params, columns)
        is_named = dtype is not None
        kind = float_type(dtype, table.dtype if keeps_rows(metric, metric_params) else FLOAT64)
        options.float_type = float_code(kind)
        sides = None if boxsize is None else box_sides(boxsize, columns, table.units)
        if rows > codes.MAX_POINTS or columns > codes.MAX_COLUMNS:
            # The library refuses this shape, so converting the data would only waste memory.
            table = Table(table.name, np.broadcast_to(kind.type(0), table.shape))
        elif kind == FLOAT32 and table.dtype != FLOAT32:
            table.refuse_all_tiny()
        readable = table
        if not is_addressable(table.values):
            readable = Table(table.name, table.read_all(kind, invalid == "skip"))
        points = readable.matrix(masked_as_nan=invalid == "skip")

        def job(progress: Progress | None) -> Handle:
            options.box_sides = address(sides)
            options.progress = progress
            options.metric_of = None if like is None else like.handle
            return cls.handle_type(cls._build, points, options)

        try:
            handle = long_calls.run(job, rows * columns * BUILD_STEPS_PER_COORDINATE)
        except ValueError as error:
            advise(error, kind, table.float64_hint)
            raise
        del arrays  # the options pointed to them until now
        index = cls(handle, placement, options.threads)
        index.units = table.units
        index.rounds_queries = is_named
        return index

    @classmethod
    def build_small(cls, data: Any) -> "Index | None":
        """With the default options, if the points are too few for a second thread, and valid."""
        if type(data) is not np.ndarray or data.ndim != 2 or data.dtype.char not in "df":
            return None
        if (small := small_matrix(data, data.shape[1])) is None:
            return None
        try:
            return cls(IndexHandle(library.bkd_index_build, small[0], None), _ANYWHERE, 0)
        except ValueError:
            return None

    def in_float64(self: _Kind) -> _Kind:
        """This index, or else a copy of it with the same rows and the same numbers."""
        if self.dtype == FLOAT64:
            return self
        return self.derived(type(self), self.handle_type(self.widen, self.handle))

    def derived(self, kind: type[_Kind], handle: Handle) -> _Kind:
        """Another index that is placed, and reads its input, as this one does."""
        index = kind(handle, self.placement, self.threads)
        index.units = self.units
        index.rounds_queries = self.rounds_queries
        return index

    def reading_state(self) -> dict[str, Any]:
        """The attributes that a pickle holds beside the saved form."""
        return {"units": self.units, "rounds_queries": self.rounds_queries}

    @classmethod
    def build_sky(cls, positions: Array, placement: Placement, workers: int | None) -> "Index":
        """`positions` is float64 rows of (RA, Dec) in degrees."""
        options = placement.options(workers)

        def job(progress: Progress | None) -> Handle:
            options.progress = progress
            return IndexHandle(library.bkd_index_build_sky, matrix(positions), options)

        handle = long_calls.run(job, positions.size * BUILD_STEPS_PER_COORDINATE)
        return cls(handle, placement, options.threads)

    @classmethod
    def load(cls, path: FilePath, placement: Placement, mmap: bool) -> "Index":
        read = library.bkd_index_map if mmap else library.bkd_index_load
        return cls.open(partial(read, c_path(path)), placement)

    @classmethod
    def open(cls: type[_Kind], read: Callable[..., int], placement: Placement) -> _Kind:
        options = placement.options()

        def job(progress: Progress | None) -> Handle:
            options.progress = progress
            return cls.handle_type(read, options)

        return cls(long_calls.run(job, long_calls.SHORT_WORK + 1), placement, options.threads)

    def save(self, path: FilePath) -> None:
        save = partial(library.bkd_index_save_cancellable, self.handle, c_path(path))
        long_calls.run(lambda progress: check(save(progress)), self.saved_bytes * _SAVE_STEPS)

    def saved_form(self) -> Array:
        """An array, so that pickle's protocol 5 and joblib pass it on without a copy."""
        saved = np.empty(self.saved_bytes, np.uint8)
        check(library.bkd_index_to_bytes(self.handle, address(saved), saved.size))
        return saved

    @staticmethod
    def from_saved_form(saved: Array, placement: Placement) -> "Index":
        read = partial(library.bkd_index_from_bytes, address(saved), saved.size)
        return Index.open(read, placement)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.saved_form(), asdict(self.placement), False), self.reading_state()

    def copy_points(self) -> Array:
        points = np.empty((self.points, self.columns), self.dtype)
        check(library.bkd_index_copy_points(self.handle, address(points), points.size))
        return points

    def copy_box(self) -> Array:
        """Three rows: each column's minimum, maximum, and periodic side or 0."""
        box = np.empty((3, self.columns))
        check(library.bkd_index_copy_box(self.handle, address(box), self.columns))
        if self.points == self.skipped:
            box[:2] = 0
        return box


def _unpickle(saved: Array, placement: dict[str, Any], empty: bool) -> Index:
    """Existing pickles name this function: keep its place and its arguments."""
    index = Index.from_saved_form(saved, Placement(**placement))
    if not empty:
        return index
    # Release 0.1.0 pickled an empty index as one of a single, hidden point.
    sides = index.copy_box()[2]
    return Index.build(
        np.empty((0, index.columns), index.dtype),
        index.placement,
        metric=index.metric,
        boxsize=sides if sides.any() else None,
    )


def c_path(path: FilePath) -> bytes:
    return c_text("path", os.fsencode(path))
