"""Compiles and binds the query loops beside this file. Python enters each once for a timing."""

import ctypes
import os
import shlex
import subprocess
import weakref
from ctypes import c_char_p, c_double, c_size_t, c_void_p
from functools import cache, partial
from pathlib import Path

import numpy as np

from bench import UnavailableError
from contender import Answer, Array, Build, Peer
from library import LibraryError, matrix_arguments
from machine import RELEASE, REPOSITORY, shared_library

FLAGS = ["-O3", "-march=native", "-fno-math-errno", "-DNDEBUG", "-shared", "-fPIC"]
# Lets calls within a shared library be inlined, as they are in a program.
FLAGS += ["-fno-semantic-interposition"]
NANOFLANN_LEAVES = (10, 16, 32, 64)


def compiled(source: str, compiler: str, needs: str, *arguments: str, tag: str = "") -> ctypes.CDLL:
    path = Path(__file__).with_name(source)
    output = shared_library(REPOSITORY / "target" / "loops", path.stem + tag)
    output.parent.mkdir(exist_ok=True)
    try:
        subprocess.run([*shlex.split(compiler), *FLAGS, path, "-o", output, *arguments], check=True)
    except (FileNotFoundError, subprocess.CalledProcessError):
        raise UnavailableError(f"{source} did not compile; on Debian, install {needs}") from None
    return ctypes.CDLL(str(output))


def compiled_with_library(source: str) -> ctypes.CDLL:
    linking = f"-I{REPOSITORY / 'include'}", f"-L{RELEASE}", f"-Wl,-rpath,{RELEASE}"
    return compiled(source, os.environ.get("CC", "cc"), "gcc", *linking, "-lbufferkdtree")


def compiled_with_nanoflann(source: str, real: str = "float") -> ctypes.CDLL:
    return compiled(
        source,
        os.environ.get("CXX", "c++"),
        "g++ and libnanoflann-dev",
        "-fopenmp",
        f"-DREAL={real}",
        tag=real,
    )


def with_build(symbols: ctypes.CDLL) -> ctypes.CDLL:
    symbols.loop_build.argtypes = [c_void_p, *[c_size_t] * 3]
    symbols.loop_build.restype = c_void_p
    symbols.loop_within.argtypes = [c_void_p, c_void_p, c_size_t, c_double]
    symbols.loop_within.restype = c_size_t
    return symbols


@cache
def our_loop() -> ctypes.CDLL:
    symbols = with_build(compiled_with_library("batches.c"))
    symbols.loop_query.argtypes = [*[c_void_p] * 2, *[c_size_t] * 4, *[c_void_p] * 2]
    symbols.bkd_index_free.argtypes = [c_void_p]
    symbols.bkd_last_error.restype = c_char_p
    return symbols


class CIndex:
    """Our index, built and queried by C code."""

    def __init__(self, points: Array, k: int, threads: int) -> None:
        self.symbols = our_loop()
        self.k = k
        self.handle = self.symbols.loop_build(*matrix_arguments(points), threads)
        if not self.handle:
            raise LibraryError(self.symbols.bkd_last_error().decode())
        weakref.finalize(self, self.symbols.bkd_index_free, self.handle)

    def in_batches(self, batch: int, queries: Array) -> Answer:
        distances = np.empty((len(queries), self.k), np.float32)
        rows = np.empty(distances.shape, np.int64)
        outputs = distances.ctypes.data, rows.ctypes.data
        if self.symbols.loop_query(
            self.handle, *matrix_arguments(queries), self.k, batch, *outputs
        ):
            raise LibraryError(self.symbols.bkd_last_error().decode())
        return distances, rows


class NanoflannTree:
    """A built tree. Calling it searches."""

    def __init__(
        self, symbols: ctypes.CDLL, leaf_size: int, threads: int, points: Array, k: int
    ) -> None:
        self.symbols, self.borrowed, self.k, self.threads = symbols, points, k, threads
        self.handle = symbols.loop_build(*matrix_arguments(points), leaf_size)
        if not self.handle:
            raise ValueError(f"nanoflann is not compiled for {points.shape[1]} columns")
        weakref.finalize(self, symbols.loop_free, self.handle)

    def __call__(self, queries: Array) -> Answer:
        address, count, _ = matrix_arguments(queries)
        answer = np.empty((count, self.k), queries.dtype), np.empty((count, self.k), np.uint32)
        outputs = (part.ctypes.data for part in answer)
        self.symbols.loop_query(self.handle, address, count, self.k, self.threads, *outputs)
        return answer


def list_one_by_one(tree: CIndex | NanoflannTree, queries: Array, radius: float) -> int:
    """Returns the number of all neighbours."""
    return int(tree.symbols.loop_within(tree.handle, *matrix_arguments(queries)[:2], radius))


@cache
def nanoflann_loop(real: str) -> ctypes.CDLL:
    symbols = with_build(compiled_with_nanoflann("nanoflann.cpp", real))
    symbols.loop_query.argtypes = [*[c_void_p] * 2, *[c_size_t] * 3, *[c_void_p] * 2]
    symbols.loop_free.argtypes = [c_void_p]
    return symbols


def nanoflann(threads: int, dtype: str = "float32") -> Peer:
    symbols = nanoflann_loop("double" if dtype == "float64" else "float")
    settings: dict[str, Build] = {
        f"leaf {leaf}": partial(NanoflannTree, symbols, leaf, threads) for leaf in NANOFLANN_LEAVES
    }
    return Peer("nanoflann", ".".join(f"{symbols.loop_version():x}"), settings)
