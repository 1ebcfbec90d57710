"""The base.c interface through plain ctypes, without the package. Run `make` first."""

import sys
from contextlib import closing
from ctypes import CDLL, c_char_p, c_double, c_uint64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Rows = NDArray[np.int32]
Handle = c_uint64 * 7

CHOOSE = 0
CHOOSE_PLATFORM = -1
LONGEST_SIDE = 1

RELEASE = Path(__file__).resolve().parents[1] / "target" / "release"
library = CDLL(str(RELEASE / f"libbufferkdtree.{'dylib' if sys.platform == 'darwin' else 'so'}"))
library.bkd_last_error.restype = c_char_p


class SearchError(Exception):
    """A call failed. The library has already written the message to stderr."""


def call(function: str, *arguments: object) -> None:
    library[function](*arguments)
    if message := library.bkd_last_error():
        raise SearchError(message.decode())


def matrix(array: Floats | Rows) -> tuple[c_void_p, int, int]:
    """The pointer, rows and columns by which C receives a row-major array."""
    return c_void_p(array.ctypes.data), len(array), array.shape[1]


def parameters(k: int, verbosity: int) -> object:
    handle = Handle()
    depth = threads = chunks = device = CHOOSE
    fraction = c_double(CHOOSE)
    placement = chunks, CHOOSE_PLATFORM, device, fraction, fraction
    call("init_extern", k, depth, threads, *placement, LONGEST_SIDE, None, verbosity, handle)
    return handle


class Tree:
    """An index of row-major float32 or float64 points. Building prints the chosen engine."""

    def __init__(self, points: Floats) -> None:
        self.dtype = points.dtype
        self.suffix = "" if points.dtype == np.float32 else "_f64"
        self.record = Handle()
        self.params = parameters(k=1, verbosity=1)
        call(f"build_bufferkdtree{self.suffix}", *matrix(points), self.record, self.params)

    def query(self, queries: Floats, k: int) -> tuple[Floats, Rows]:
        """The distances and rows of each query's k nearest points, nearest first."""
        queries = np.ascontiguousarray(queries, self.dtype)
        distances = np.empty((len(queries), k), self.dtype)
        rows = np.empty((len(queries), k), np.int32)
        arrays = *matrix(queries), *matrix(distances), *matrix(rows)
        call(f"neighbors_extern{self.suffix}", *arrays, self.record, parameters(k, verbosity=0))
        return distances, rows

    def close(self) -> None:
        library.extern_free_resources(self.record, self.params)


if __name__ == "__main__":
    for dtype in (np.float32, np.float64):
        with closing(Tree(np.array([[0, 0], [3, 4], [1, 0]], dtype))) as tree:
            distances, rows = tree.query(np.array([[3, 0]], dtype), k=2)
        print(f"{distances.dtype}: rows {rows[0].tolist()} at {distances[0].tolist()}")
