"""The parameters that every kind of search takes."""

import math

from numpy.typing import ArrayLike

from ._devices import warn_of_an_unusable_gpu
from ._index import Index
from ._input.arguments import one_of, real_number
from ._input.arrays import Array, address, advise
from ._input.containers import byte_mask
from ._input.table import FLOAT64_HINT
from ._native import abi, long_calls
from ._native.handles import Progress
from ._native.long_calls import Job, Result
from ._native.threads import available_threads, thread_count

# Costs in the steps of `_long_calls`: raising one difference to the power p, and ranking a result.
_POWER_STEPS = 64
_RESULT_STEPS = 64


def scan_steps(index: Index, p: float) -> int:
    """The steps in which one query measures every point."""
    return index.points * index.columns * (1 if p in (2.0, 1.0, math.inf) else _POWER_STEPS)


class SearchParameters:
    """The checked parameters of a search in one index."""

    __slots__ = ("float64_hint", "index", "mask", "p", "pad", "progress", "threads")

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
        # The library reads 0 as the thread count of the build, which may have been limited.
        self.threads = thread_count(workers) or (index.threads and available_threads())
        self.mask: Array | None = None if mask is None else byte_mask(mask)
        self.progress = progress
        self.pad = bool(one_of("invalid", invalid, ("raise", "pad")))
        self.float64_hint = float64_hint

    def fill(
        self,
        options: abi.QueryOptions | abi.RadiusOptions,
        first_row: int,
        progress: Progress | None,
    ) -> None:
        """`first_row` is added to the query rows that errors name."""
        options.threads, options.p = self.threads, self.p
        options.first_row, options.progress = first_row, progress
        options.padding = abi.PAD_INVALID if self.pad else 0
        options.round_queries = self.index.rounds_queries
        if self.mask is not None:
            options.mask, options.mask_length = address(self.mask), self.mask.size

    def run(self, job: Job[Result], queries: int, results: int) -> Result:
        """Runs a search whose queries have at most `results` results each."""
        work = queries * (scan_steps(self.index, self.p) + (results + 1) * _RESULT_STEPS)
        try:
            result = long_calls.run(job, work, queries if self.progress else None)
        except ValueError as error:
            advise(error, self.index.dtype, self.float64_hint)
            raise
        if work > long_calls.SHORT_WORK and self.index.placement.device is None:
            warn_of_an_unusable_gpu()
        return result
