"""The parameters that every kind of search takes, and the running of its calls."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ._devices import warn_of_an_unusable_gpu
from ._index import Index
from ._input.arguments import one_of, real_number
from ._input.arrays import Array, address, advise
from ._input.containers import byte_mask
from ._input.small import SmallMatrix
from ._input.table import FLOAT64_HINT, Table
from ._native import abi, long_calls
from ._native.abi import library
from ._native.calls import copy_of, defaults
from ._native.handles import Progress
from ._native.long_calls import SHORT_WORK, Result
from ._native.threads import available_threads, thread_count

Options = TypeVar("Options", abi.QueryOptions, abi.RadiusOptions, abi.MatchOptions)
Queries = Table | SmallMatrix

# Costs in the steps of `long_calls`: raising one difference to the power p, and ranking a result.
_POWER_STEPS = 64
_RESULT_STEPS = 64
_PLAIN_NORMS = (2.0, 1.0, math.inf)
# A call within these sizes is brief. It gets one thread and no watch for Ctrl-C, because even to
# look up the limits on threads would take about as long as the search.
_BRIEF_ROWS = 32
_BRIEF_COLUMNS = 8
_BRIEF_WIDE_ROWS = 2
_BRIEF_WIDE_COLUMNS = 64
_BRIEF_RESULTS = 4096
_BRIEF_JOINED_POINTS = 1024

_NEAREST = defaults(abi.QueryOptions, library.bkd_query_options_init)
_NEAREST.padding = abi.PAD_LARGE_K
_WITHIN = defaults(abi.RadiusOptions, library.bkd_radius_options_init)
_NEAREST.threads = _WITHIN.threads = 1


def _finish(batches: Iterator[Any]) -> Any:
    deque(batches, 0)


class SearchParameters:
    """The checked parameters of a search in one index.

    Calls and threads may share them and the options that they give, so copy those to change them.
    """

    __slots__ = (
        "_brief_rows",
        "_nearest",
        "_within",
        "float64_hint",
        "index",
        "mask",
        "p",
        "pad",
        "progress",
        "workers",
    )

    def __init__(
        self,
        index: Index,
        p: float | None = None,
        workers: int | None = None,
        mask: ArrayLike | None = None,
        progress: bool = False,
        invalid: str = "raise",
        float64_hint: str = FLOAT64_HINT,
    ) -> None:
        self.index = index
        self.p = (index.norm or 2.0) if p is None else real_number("p", p)
        if index.norm and self.p != index.norm:
            raise ValueError(f"p must be {index.norm:g}, which the tree's metric fixes, got {p}")
        if workers is not None:
            thread_count(workers)  # refuses a bad one
        self.workers = workers
        self.mask: Array | None = None if mask is None else byte_mask(mask)
        self.progress = progress
        self.pad = invalid != "raise" and bool(one_of("invalid", invalid, ("raise", "pad")))
        self.float64_hint = float64_hint
        self._nearest: abi.QueryOptions | None = None
        self._within: dict[int, abi.RadiusOptions] = {}
        if progress or workers not in (None, 1, -1) or index.columns > _BRIEF_WIDE_COLUMNS:
            self._brief_rows = 0
        else:
            self._brief_rows = _BRIEF_ROWS if index.columns <= _BRIEF_COLUMNS else _BRIEF_WIDE_ROWS

    @property
    def threads(self) -> int:
        """Under the limits of the calling thread, at this moment."""
        # The library reads 0 as the thread count of the build, which may have been limited.
        return thread_count(self.workers) or (self.index.threads and available_threads())

    def nearest_options(self) -> abi.QueryOptions:
        if self._nearest is None:
            options = abi.QueryOptions.from_buffer_copy(_NEAREST)
            options.missing_index = self.index.missing
            self._fill(options)
            self._nearest = options
        return self._nearest

    def radius_options(self, listing: int = 0) -> abi.RadiusOptions:
        options = self._within.get(listing)
        if options is None:
            options = abi.RadiusOptions.from_buffer_copy(_WITHIN)
            options.listing = listing
            self._fill(options)
            self._within[listing] = options
        return options

    def _fill(self, options: abi.QueryOptions | abi.RadiusOptions) -> None:
        if self.p != 2:
            options.p = self.p
        if self.pad:
            options.padding |= abi.PAD_INVALID
        if self.index.rounds_queries:
            options.round_queries = True
        if self.mask is not None:
            options.mask = address(self.mask)
            options.mask_length = self.mask.size

    def run_on(
        self,
        queries: Queries,
        call: Callable[[Index, abi.Matrix, Options, Any], Result],
        options: Options,
        results: int | None,
        arguments: tuple[Any, ...],
        join: Callable[[Iterator[Result]], Result] = _finish,
        scratch_per_row: int = 0,
    ) -> Result:
        """Runs `call(index, matrix, options, arguments)` on the queries, in batches if need be.

        Each query has at most `results` results, or with None any number. An argument that is an
        array with axes has an equal part for each query, and is cut like them. `join` makes one
        result of those of the batches.
        """
        index = self.index
        if type(queries) is SmallMatrix:
            rows = queries.rows
            if results and self.mask is None:
                is_brief = rows * results <= _BRIEF_RESULTS
            else:
                # A mask or a large radius can make each query measure every point.
                is_alone = rows == 1 and self.mask is None
                is_brief = is_alone or self._work(rows, results or 0) <= SHORT_WORK
            if is_brief and rows <= self._brief_rows:
                try:
                    return call(index, queries, options, arguments)
                except ValueError as error:
                    advise(error, index.dtype, self.float64_hint)
                    raise
        table = as_table(queries)
        job = partial(self._in_batches, table, call, arguments, join, scratch_per_row)
        return self.run_watched(
            job, options, len(table), index.points if results is None else results
        )

    def _in_batches(
        self,
        table: Table,
        call: Callable[[Index, abi.Matrix, Options, Any], Result],
        arguments: tuple[Any, ...],
        join: Callable[[Iterator[Result]], Result],
        scratch_per_row: int,
        options: Options,
    ) -> Result:
        def batches() -> Iterator[Result]:
            for rows, part in table.parts(scratch_per_row):
                own = arguments
                if len(part) < len(table):
                    own = tuple(_part_of(argument, len(table), rows) for argument in arguments)
                options.first_row = part.first_row
                yield call(self.index, part.matrix(self.pad), options, own)

        return join(batches())

    def run(
        self, job: Callable[[Options], Result], options: Options, queries: int, results: int
    ) -> Result:
        """Runs `job(options)`, a search whose queries have at most `results` results each."""
        is_tiny = max(queries, self.index.points) <= _BRIEF_JOINED_POINTS
        if not is_tiny or self._brief_rows < _BRIEF_ROWS:
            return self.run_watched(job, options, queries, results)
        try:
            return job(options)
        except ValueError as error:
            advise(error, self.index.dtype, self.float64_hint)
            raise

    def run_watched(
        self, job: Callable[[Options], Result], options: Options, queries: int, results: int
    ) -> Result:
        """`run` with all its threads. The job gets a copy of the options, which it may change."""
        own = copy_of(options)
        own.threads = self.threads

        def watched(progress: Progress | None) -> Result:
            own.progress = progress
            return job(own)

        work = self._work(queries, results)
        try:
            result = long_calls.run(watched, work, queries if self.progress else None)
        except ValueError as error:
            advise(error, self.index.dtype, self.float64_hint)
            raise
        if work > SHORT_WORK and self.index.placement.device is None:
            warn_of_an_unusable_gpu()
        return result

    def _work(self, queries: int, results: int) -> int:
        """The steps of a search in which each query measures every point."""
        each = 1 if self.p in _PLAIN_NORMS else _POWER_STEPS
        scan = self.index.points * self.index.columns * each
        return queries * (scan + (results + 1) * _RESULT_STEPS)


def as_table(queries: Queries) -> Table:
    if isinstance(queries, Table):
        return queries
    return Table("x", queries.array.reshape(-1, queries.columns))


def _part_of(argument: Any, queries: int, rows: slice) -> Any:
    if not isinstance(argument, np.ndarray) or not argument.ndim:
        return argument
    return argument.reshape(queries, -1)[rows]
