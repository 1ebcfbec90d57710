"""The CPU engine's resident memory, measured in a fresh process, beside the documented limits."""

import multiprocessing
import re
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from contender import Array
from library import Index, Library

Outcome = TypeVar("Outcome")

MIB = 1 << 20
QUERY_WORKSPACE = 256 * MIB
CODED_COLUMNS = range(5, 65)
ROW_NUMBER_BYTES = 4
WARM_UP_POINTS = 1024
PEAK_RESET = Path("/proc/self/clear_refs")


@dataclass(frozen=True)
class Memory:
    """Bytes: the peak of a build, the index at rest, the peak of a query with its arrays."""

    build: int
    index: int
    query: int


def limits(points: Array, queries: Array, k: int, threads: int) -> Memory:
    size = points.nbytes + ROW_NUMBER_BYTES * len(points)
    index = int(1.5 * size) + 4 * MIB
    best_list = k * (points.itemsize + ROW_NUMBER_BYTES)
    query = queries.nbytes + (len(queries) + threads) * best_list + QUERY_WORKSPACE
    if points.shape[1] in CODED_COLUMNS:
        query += (
            2 * size
        )  # It may build node codes, which take the index from 1.5 to 3.5 times that.
    return Memory(build=2 * index, index=index, query=query)


def measure(library: Path, points: Array, queries: Array, k: int, threads: int) -> Memory | None:
    """None where the system keeps no resettable peak, which only Linux does."""
    if not PEAK_RESET.exists():
        return None
    with tempfile.TemporaryDirectory() as folder:
        # Unpickling the arrays would leave freed memory for the library to reuse unseen.
        points_file, queries_file = Path(folder, "points.npy"), Path(folder, "queries.npy")
        np.save(points_file, points)
        np.save(queries_file, queries)
        return in_fresh_process(measure_here, library, points_file, queries_file, k, threads)


def in_fresh_process(job: Callable[..., Outcome], *arguments: object) -> Outcome:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(job, *arguments).result()


def measure_here(path: Path, points_file: Path, queries_file: Path, k: int, threads: int) -> Memory:
    library = Library(path, threads)
    points = np.load(points_file)
    # Pages in the library's code, which is no part of an index.
    Index(library, points[:WARM_UP_POINTS], 1)(points[:WARM_UP_POINTS])

    before_build = reset_peak()
    index = Index(library, points, k)
    build_peak = status_bytes("VmHWM")
    at_rest = reset_peak()
    _answer = index(np.load(queries_file))
    return Memory(
        build=build_peak - before_build,
        index=at_rest - before_build,
        query=status_bytes("VmHWM") - at_rest,
    )


def reset_peak() -> int:
    """Lowers the recorded peak to the resident size, and returns that."""
    PEAK_RESET.write_text("5")
    return status_bytes("VmRSS")


def status_bytes(field: str) -> int:
    (kibibytes,) = re.findall(rf"{field}:\s+(\d+) kB", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024
