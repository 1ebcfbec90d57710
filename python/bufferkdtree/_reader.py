"""Lets the library fetch converted queries itself, for a search that reads them twice."""

import threading
from collections.abc import Callable
from ctypes import memmove
from typing import TypeVar

import numpy as np

from . import _abi
from ._arrays import float_code, matrix
from ._batches import Batch, Batches

Result = TypeVar("Result")


class BatchReader:
    """`inspect` sees each batch that is read."""

    def __init__(self, batches: Batches, inspect: Callable[[Batch], object]) -> None:
        self._batches, self._inspect = batches, inspect
        # The library's threads take turns, so that only one batch is in memory.
        self._lock = threading.Lock()
        self._errors: dict[int, BaseException] = {}

    def feed(self, search: Callable[[_abi.Matrix], Result], options: _abi.RadiusOptions) -> Result:
        """Calls `search` with all the queries. It must pass `options` to the library."""
        batches = self._batches
        if len(batches) == 1:
            (batch,) = batches
            self._inspect(batch)
            return search(matrix(batch.queries))
        options.reader = _abi.RowReader(self._read)
        try:
            return search(_abi.Matrix(None, float_code(batches.dtype), *batches.shape, 0, 0))
        except RuntimeError:
            if self._errors:
                raise self._errors[min(self._errors)] from None
            raise

    def _read(self, _: None, first: int, count: int, into: int) -> int:
        try:
            with self._lock:
                for batch in self._batches.between(first, first + count):
                    self._inspect(batch)
                    queries = np.ascontiguousarray(batch.queries)
                    memmove(into, queries.ctypes.data, queries.nbytes)
                    into += queries.nbytes
        except BaseException as error:
            self._errors[first] = error
            return 1
        return 0
