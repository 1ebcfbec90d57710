"""A ctypes binding of bufferkdtree's base.c interface."""

import ctypes
import weakref
from ctypes import c_char_p, c_double, c_int, c_uint64, c_void_p
from pathlib import Path

import numpy as np

from contender import Answer, Array

CPU_ENGINE = (-2, 0)
CHOOSE = 0
SPLIT_LONGEST_SIDE = 1
SYMBOL_SUFFIX = {"float32": "", "float64": "_f64"}

Handle = c_uint64 * 7


class LibraryError(Exception):
    """The library refused a call."""


class Library:
    """The shared library, with the threads and the device that its indexes use."""

    def __init__(self, path: Path, threads: int, device: tuple[int, int] = CPU_ENGINE) -> None:
        self.threads = threads
        self.device = device
        self.symbols = ctypes.CDLL(str(path))
        self.symbols.bkd_last_error.restype = c_char_p
        matrix = [c_void_p, c_int, c_int]
        handles = [c_void_p, c_void_p]
        signatures = {
            "init_extern": [*[c_int] * 6, c_double, c_double, c_int, c_char_p, c_int, c_void_p],
            "extern_free_resources": handles,
        }
        for suffix in SYMBOL_SUFFIX.values():
            signatures[f"build_bufferkdtree{suffix}"] = matrix + handles
            signatures[f"neighbors_extern{suffix}"] = 3 * matrix + handles
        for name, arguments in signatures.items():
            function = getattr(self.symbols, name)
            function.argtypes, function.restype = arguments, None

    def call(self, name: str, *arguments: object) -> None:
        getattr(self.symbols, name)(*arguments)
        if error := self.symbols.bkd_last_error():
            raise LibraryError(error.decode())

    def instruction_set(self) -> str:
        """What the CPU engine of a new index would use."""
        text = c_char_p()
        self.call("bkd_instruction_set", ctypes.byref(text))
        name = (text.value or b"").decode()
        self.symbols.bkd_text_free(text)
        return name

    def parameters(self, k: int, verbosity: int = 0) -> ctypes.Array[c_uint64]:
        parameters = Handle()
        depth, chunks, point_memory, query_memory, kernels = CHOOSE, 1, CHOOSE, CHOOSE, None
        engine = (self.threads, chunks, *self.device, point_memory, query_memory)
        self.call(
            "init_extern", k, depth, *engine, SPLIT_LONGEST_SIDE, kernels, verbosity, parameters
        )
        return parameters


class Index:
    """A built index. Calling it searches."""

    def __init__(self, library: Library, points: Array, k: int) -> None:
        self.library = library
        self.k = k
        self.record = Handle()
        handles = (self.record, library.parameters(k))
        suffix = SYMBOL_SUFFIX[points.dtype.name]
        library.call(f"build_bufferkdtree{suffix}", *matrix_arguments(points), *handles)
        weakref.finalize(self, library.symbols.extern_free_resources, *handles)

    def __call__(self, queries: Array, verbosity: int = 0, into: Answer | None = None) -> Answer:
        shape = len(queries), self.k
        distances, rows = into or (np.empty(shape, queries.dtype), np.empty(shape, np.intc))
        self.library.call(
            f"neighbors_extern{SYMBOL_SUFFIX[queries.dtype.name]}",
            *matrix_arguments(queries),
            *matrix_arguments(distances),
            *matrix_arguments(rows),
            self.record,
            self.library.parameters(self.k, verbosity),
        )
        return distances, rows


def matrix_arguments(matrix: Array) -> tuple[int, int, int]:
    """The address, rows and columns of a row-major matrix."""
    if not matrix.flags.c_contiguous:
        raise ValueError("the matrix must be row-major and packed")
    return matrix.ctypes.data, matrix.shape[0], matrix.shape[1]
