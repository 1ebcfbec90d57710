"""Measures the OpenCL engine's schedules beside the CPU engine and other GPU libraries.

It needs only NumPy, the modules beside it and a built library. PyTorch and CuPy are optional.
"""

import argparse
import ctypes
import os
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from contender import Answer, Array, Build
from gpu_peers import importable_peers
from library import Index, Library, LibraryError
from machine import REPOSITORY, processor, shared_library, usable_cores
from options import positive
from workloads import WORKLOADS, Synthetic, photometry, uniform

JOBS = {
    "headline": Synthetic(photometry, 2_000_000, 10_000_000, 10),
    "uniform3-10m": Synthetic(uniform, 10_000_000, 10_000_000, 3, k=30),
} | {name: job for name, job in WORKLOADS.items() if isinstance(job, Synthetic)}
PUBLISHED = {
    "headline": "bufferkdtree 1.3 on SDSS data, four Titan Z devices: 11.1 s",
    "uniform3-10m": "jz-tree on an A100, build included, data on the device: about 0.12 s",
}
SCHEDULES = [("direct", 1), ("buffered", 1), ("buffered", 8), ("scan", 1)]
# Brute force gets as many queries as make this many cells, and its time is scaled up.
BRUTE_FORCE_CELLS = 4e12
WARM_UP_QUERIES = 100
SECONDS = {"s": 1.0, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}
TRANSFERS = ("broadcast", "transfer_to_device", "transfer_from_device")


class ChunkedLibrary(Library):
    chunks = 1

    def call(self, name: str, *arguments: object) -> None:
        if name == "init_extern":
            arguments = (*arguments[:3], self.chunks, *arguments[4:])
        super().call(name, *arguments)


@dataclass(frozen=True)
class Problem:
    points: Array
    queries: Array
    k: int
    repeats: int
    brute_force_queries: int


@dataclass(frozen=True)
class Row:
    name: str
    build: float
    query: float
    check: str
    kernels: float | None = None
    transfers: float | None = None
    # Of the queries, which were timed.
    share: float = 1.0

    def __str__(self) -> str:
        times = (self.query, self.kernels, self.transfers)
        cells = "".join(f"{'' if t is None else f'{t / self.share:.3f}':>11}" for t in times)
        scaled = f"; scaled up from {self.share:.2%} of the queries" if self.share < 1 else ""
        return f"  {self.name:<20}{self.build:>9.3f}{cells}  {self.check}{scaled}"


def with_report(search: Callable[[], Answer]) -> tuple[float, Answer, dict[str, float]]:
    """A search's seconds, its answer, and the times that the library printed meanwhile."""
    sys.stdout.flush()
    with tempfile.TemporaryFile() as report:
        stdout = os.dup(1)
        os.dup2(report.fileno(), 1)
        try:
            start = time.perf_counter()
            answer = search()
            seconds = time.perf_counter() - start
        finally:
            os.dup2(stdout, 1)
            os.close(stdout)
        report.seek(0)
        times = re.findall(r"(\w+) +([\d.]+)([nµm]?s)$", report.read().decode(), re.MULTILINE)
    return seconds, answer, {name: float(time) * SECONDS[unit] for name, time, unit in times}


def measure(name: str, build: Build, problem: Problem, count: int) -> tuple[Row, Answer]:
    """The best of the repeats on the first `count` queries, with kernels already compiled."""
    start = time.perf_counter()
    search = build(problem.points, problem.k)
    row = Row(name, time.perf_counter() - start, np.inf, "", share=count / len(problem.queries))
    with_report(lambda: search(problem.queries[:WARM_UP_QUERIES]))
    for _ in range(problem.repeats):
        seconds, answer, times = with_report(lambda: search(problem.queries[:count]))
        if seconds < row.query:
            transfers = sum(times.get(counter, 0) for counter in TRANSFERS) or None
            kernels = times["search"] if transfers else None
            row = replace(row, query=seconds, kernels=kernels, transfers=transfers)
    return row, answer


def engine(library: ChunkedLibrary, device: str, schedule: str = "auto", chunks: int = 1) -> Build:
    def build(points: Array, k: int) -> Callable[[Array], Answer]:
        os.environ.update(BUFFERKDTREE_DEVICE=device, BUFFERKDTREE_SCHEDULE=schedule)
        library.chunks = chunks
        index = Index(library, points, k)
        return lambda queries: index(queries, verbosity=2)

    return build


def compare(library: ChunkedLibrary, device: str, problem: Problem) -> Iterator[Row]:
    everything = len(problem.queries)
    row, expected = measure("CPU engine", engine(library, "cpu"), problem, everything)
    yield row
    for schedule, chunks in SCHEDULES:
        name = schedule if chunks == 1 else f"{schedule}, {chunks} chunks"
        count = problem.brute_force_queries if schedule == "scan" else everything
        row, answer = measure(name, engine(library, device, schedule, chunks), problem, count)
        if not all(np.array_equal(a, e[:count]) for a, e in zip(answer, expected, strict=True)):
            sys.exit(f"{name}: the answer differs from the CPU engine's")
        yield replace(row, check="same bits")
    for peer in importable_peers():
        count = everything if peer.builds_tree else problem.brute_force_queries
        for name, build in peer.settings.items():
            try:
                row, (distances, _) = measure(name, build, problem, count)
            except (MemoryError, RuntimeError) as error:
                print(f"  {name} failed: {error}")
                continue
            error_at_most = np.abs(distances - expected[0][:count]).max()
            yield replace(row, check=f"{peer.version}, distances off by {error_at_most:.1e}")


def self_test(library: Library, device: str) -> None:
    a, b = uniform(2, 1000, 0)
    product = np.empty((a.size, b.size), np.float32)
    vectors = [(ctypes.c_void_p(x.ctypes.data), ctypes.c_size_t(x.size)) for x in (a, b, product)]
    float32 = 1
    library.call(
        "bkd_outer_product", *vectors[0], *vectors[1], float32, device.encode(), *vectors[2]
    )
    if not np.array_equal(product, np.outer(a, b)):
        sys.exit(f"{device} failed the self-test: its outer product differs from NumPy's")
    print(f"self-test of {device}: passed")


def device_list(library: Library) -> str:
    text = ctypes.c_char_p()
    library.call("bkd_devices", ctypes.byref(text))
    devices = (text.value or b"").decode()
    library.call("bkd_text_free", text)
    return devices


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--device", default="gpu", help="gpu (default), opencl:P:D or a comma list of those")
    add("--jobs", nargs="+", choices=JOBS, default=list(JOBS), help="default: all")
    add("--size", type=float, default=1.0, help="the fraction of the points and queries to take")
    add("--repeats", type=positive, default=3, help="of each timing (default: 3)")
    add("--threads", type=positive, default=usable_cores(), help="default: all")
    release = shared_library(REPOSITORY / "target" / "release", "bufferkdtree")
    add("--library", type=Path, default=release, help="default: the release build")
    options = parser.parse_args()
    if not options.library.is_file():
        parser.error(f"{options.library} is missing: run 'cargo build --release'")
    if not 0 < options.size <= 1:
        parser.error("the size must be above 0 and at most 1")
    if options.device.strip().lower() in ("cpu", "auto"):
        parser.error("name an OpenCL device")
    return options


def main() -> None:
    options = parse_options()
    library = ChunkedLibrary(options.library.resolve(), options.threads)
    print(f"{device_list(library)}host: {processor()}, {options.threads} threads")
    self_test(library, options.device)
    for name in options.jobs:
        job = JOBS[name]
        points = max(round(job.points * options.size), job.k)
        queries = max(round(job.queries * options.size), 1)
        print(
            f"\n{name}: {points:,} points, {queries:,} queries, {job.columns} columns, k = {job.k}"
        )
        if name in PUBLISHED:
            print(f"  published at full size: {PUBLISHED[name]}")
        print(f"  {'seconds':<20}{'build':>9}{'query':>11}{'kernels':>11}{'transfers':>11}")
        arrays = replace(job, points=points, queries=queries).load(0, Path())
        affordable = int(BRUTE_FORCE_CELLS * options.size**2 / (points * job.columns))
        problem = Problem(*arrays, job.k, options.repeats, min(max(affordable, 1), queries))
        for row in compare(library, options.device, problem):
            print(row, flush=True)


if __name__ == "__main__":
    try:
        main()
    except LibraryError as error:
        sys.exit(str(error))
