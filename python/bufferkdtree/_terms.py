"""The terms that every kind of search takes."""

import math

import numpy as np
from numpy.typing import ArrayLike

from . import _abi, _long_calls
from ._arguments import available_threads, one_of, real_number, thread_count
from ._arrays import Array, address, byte_mask
from ._index import Index
from ._long_calls import Job, Result

# In the steps of `_long_calls`: a power of one difference, and ranking one result.
_POWER_STEPS = 64
_RESULT_STEPS = 64


class Terms:
    """The checked terms of a search in one index."""

    __slots__ = ("first_row", "index", "mask", "p", "pad", "progress", "threads")

    def __init__(
        self,
        index: Index,
        p: float = 2.0,
        workers: int | None = None,
        mask: ArrayLike | None = None,
        progress: bool = False,
        invalid: str = "raise",
        first_row: int = 0,
    ) -> None:
        """`first_row` is added to the query rows that errors name."""
        self.index = index
        self.p = real_number("p", p)
        # To the library a query's 0 means as many threads as built the index.
        self.threads = thread_count(workers) or (index.threads and available_threads())
        self.mask: Array | None = None if mask is None else byte_mask(mask)
        self.progress = progress
        self.pad = bool(one_of("invalid", invalid, ("raise", "pad")))
        self.first_row = first_row
        if not index.points:
            if self.mask is not None and self.mask.size:
                raise ValueError(f"length of the mask: expected 0, received {self.mask.size}")
            self.mask = np.ones(1, bool)

    def fill(
        self, options: _abi.QueryOptions | _abi.RadiusOptions, start: int, progress: int | None
    ) -> None:
        """Sets the options for the queries from row `start` on."""
        options.threads, options.p = self.threads, self.p
        options.first_row, options.progress = self.first_row + start, progress
        if self.mask is not None:
            options.mask, options.mask_length = address(self.mask), self.mask.size

    def run(self, job: Job[Result], queries: int, results: int, passes: int = 1) -> Result:
        """Runs a search whose queries have at most `results` results each."""
        scan = self.index.points * self.index.columns
        if self.p not in (2.0, 1.0, math.inf):
            scan *= _POWER_STEPS
        work = queries * (scan + (results + 1) * _RESULT_STEPS)
        return _long_calls.run(job, work, queries if self.progress else None, passes)
