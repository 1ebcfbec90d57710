"""Compiles the kiddo crate for this processor, and binds it."""

import ctypes
import os
import re
import subprocess
import weakref
from ctypes import c_bool, c_char_p, c_size_t, c_void_p
from functools import partial
from pathlib import Path

import numpy as np

from contender import Answer, Array, Build, Peer
from library import matrix_arguments
from machine import REPOSITORY, shared_library

CRATE = Path(__file__).parent / "kiddo"
LAYOUTS = ("VecOfArenas 32", "VecOfArenas 128", "FlatVec 64", "FlatVec 128")


class Tree:
    """A built tree. Calling it searches."""

    def __init__(
        self, symbols: ctypes.CDLL, layout: str, serial: bool, points: Array, k: int
    ) -> None:
        self.serial = serial
        self.symbols = symbols
        self.k = k
        self.handle = symbols.kiddo_build(*matrix_arguments(points), layout.encode())
        if not self.handle:
            raise ValueError(f"kiddo built no {layout} tree of {points.shape[1]} columns")
        weakref.finalize(self, symbols.kiddo_free, self.handle)

    def __call__(self, queries: Array, sort: bool = False) -> Answer:
        address, count, _ = matrix_arguments(queries)
        distances = np.empty((count, self.k), queries.dtype)
        rows = np.empty((count, self.k), np.uint32)
        self.symbols.kiddo_query(
            self.handle,
            address,
            count,
            self.k,
            self.serial,
            sort,
            distances.ctypes.data,
            rows.ctypes.data,
        )
        return distances, rows


def compile_crate(variant: str) -> Path:
    target = REPOSITORY / "target" / f"kiddo-{variant}"
    features = [] if variant == "float32" else ["--features", variant]
    subprocess.run(
        ["cargo", "build", "--release", "--locked", "--target-dir", str(target), *features],
        cwd=CRATE,
        env=os.environ | {"RUSTFLAGS": "-C target-cpu=native"},
        check=True,
    )
    return shared_library(target / "release", "kiddo_peer")


def kiddo(threads: int, variant: str, serial: bool = False) -> Peer:
    """`variant` is "float32" or a feature of the crate. `serial` queries on the calling thread."""
    os.environ["RAYON_NUM_THREADS"] = str(threads)
    symbols = ctypes.CDLL(str(compile_crate(variant)))
    symbols.kiddo_build.argtypes = [c_void_p, c_size_t, c_size_t, c_char_p]
    symbols.kiddo_build.restype = c_void_p
    symbols.kiddo_query.argtypes = [
        *[c_void_p] * 2,
        *[c_size_t] * 2,
        *[c_bool] * 2,
        *[c_void_p] * 2,
    ]
    symbols.kiddo_query.restype = None
    symbols.kiddo_free.argtypes = [c_void_p]
    symbols.kiddo_free.restype = None
    (version,) = re.findall(r'name = "kiddo"\nversion = "(.*)"', (CRATE / "Cargo.lock").read_text())
    settings: dict[str, Build] = {
        layout: partial(Tree, symbols, layout, serial) for layout in LAYOUTS
    }
    return Peer("kiddo", version, settings)
