"""Times one job on the CPU engine, on each kernel and schedule of a device, and on the peers.

The first step leaves the job's data and the CPU engine's answer in a folder, for the others.
"""

import argparse
import math
import os
import pickle
import re
import sys
import tempfile
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import bufferkdtree
import numpy as np

from contender import Answer, Array, Peer, Search
from gpu_peers import PEERS
from library import Index, Library
from workloads import WORKLOADS, Synthetic, photometry, uniform

# The kernel, the schedule and the chunks.
Setting = tuple[str, str, int]
PLANNED: Setting = ("auto", "auto", 1)
EVERY_SETTING = (
    PLANNED,
    ("work-item", "direct", 1),
    ("work-item", "buffered", 1),
    ("sub-group", "direct", 1),
    ("work-group", "direct", 1),
    ("work-item", "buffered", 8),
    ("sub-group", "auto", 8),
    ("auto", "scan", 1),
)


@dataclass(frozen=True)
class Description:
    sizes: Synthetic
    published: str | None = None
    settings: tuple[Setting, ...] = EVERY_SETTING
    dtype: str = "float32"
    # Whether it lists the points within the radius that holds k of them on average, in a unit cube.
    is_radius: bool = False
    times_build: bool = False
    times_threads: bool = False


MILLION = Synthetic(uniform, 1_000_000, 1_000_000, 3, k=16)
DEFAULT_JOBS = {
    "headline": Description(
        Synthetic(photometry, 2_000_000, 10_000_000, 10),
        "bufferkdtree 1.3 on SDSS data, four Titan Z devices: 11.1 s",
        times_threads=True,
    ),
    "uniform3-10m": Description(
        Synthetic(uniform, 10_000_000, 10_000_000, 3, k=30),
        "jz-tree on an A100, build included, data on the device: about 0.12 s",
    ),
    "uniform3-k16": Description(
        MILLION,
        "gpu-kdtree on an RTX 4060: 0.022 s, and 0.008 s for the build",
        settings=(PLANNED,),
        times_build=True,
        times_threads=True,
    ),
    "uniform3-f64": Description(MILLION, settings=(PLANNED,), dtype="float64"),
    "uniform3-radius": Description(
        replace(MILLION, k=32),
        "gpu-kdtree on an RTX 4060: 0.032 s",
        settings=(PLANNED,),
        is_radius=True,
    ),
}
JOBS = DEFAULT_JOBS | {
    name: Description(job) for name, job in WORKLOADS.items() if isinstance(job, Synthetic)
}
# The steps that need no device. The first must run before any other of its job.
REFERENCE_STEP = "CPU engine"
THREADS_STEP = "CPU threads"
THREAD_COUNTS = 1, 2, 4, 8, 16
# One thread would take too long on more.
THREADS_STEP_QUERIES = 1_000_000
# Brute force gets as many queries as make this many coordinates, and its time is scaled up.
BRUTE_FORCE_COORDINATES = 2e12
# A search that takes longer is not repeated.
LONG_SECONDS = 3
SECONDS = {"s": 1.0, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}
TRANSFERS = ("broadcast", "transfer_to_device", "transfer_from_device")


class ChunkedLibrary(Library):
    def __init__(self, threads: int, chunks: int) -> None:
        super().__init__(Path(bufferkdtree.__file__).with_name("libbufferkdtree.so"), threads)
        self.chunks = chunks

    def call(self, name: str, *arguments: object) -> None:
        if name == "init_extern":
            arguments = (*arguments[:3], self.chunks, *arguments[4:])
        super().call(name, *arguments)


@dataclass(frozen=True)
class Reference:
    """The CPU engine's time, its answer's checksum, and its answer for the brute-force queries."""

    seconds: float
    checksum: list[int]
    start: Answer


@dataclass(frozen=True)
class Run:
    seconds: float
    # What the library printed meanwhile.
    report: str

    def counter(self, name: str) -> float:
        found = re.search(rf"{name} +([\d.]+)([nµm]?s)$", self.report, re.MULTILINE)
        return float(found[1]) * SECONDS[found[2]] if found else 0

    def details(self) -> str:
        plan = "".join(re.findall(r"plan: (.*)", self.report))
        kernels, transfers = self.counter("search"), sum(map(self.counter, TRANSFERS))
        host = self.counter("aggregation")
        times = f"kernels {kernels:.3f} s, transfers {transfers:.3f} s, results {host:.3f} s"
        return f"{plan}; {times}" if transfers else plan


def checksum(answer: Answer) -> list[int]:
    return [zlib.crc32(array.data) for array in answer]


def timed(search: Search, queries: Array) -> tuple[Run, Answer]:
    with tempfile.TemporaryFile() as report:
        stdout = os.dup(1)
        os.dup2(report.fileno(), 1)
        try:
            start = time.perf_counter()
            answer = search(queries)
            seconds = time.perf_counter() - start
        finally:
            os.dup2(stdout, 1)
            os.close(stdout)
        report.seek(0)
        return Run(seconds, report.read().decode()), answer


class Job:
    def __init__(self, name: str, options: argparse.Namespace) -> None:
        self.description = JOBS[name]
        full = self.description.sizes
        points = max(round(full.points * options.size), full.k)
        queries = max(round(full.queries * options.size), 1)
        self.name, self.options = name, options
        self.sizes = replace(full, points=points, queries=queries)
        affordable = BRUTE_FORCE_COORDINATES * options.size**2 / (points * full.columns)
        self.brute_force_queries = min(max(int(affordable), 1), queries)

    def prepare(self) -> None:
        sizes = self.sizes
        shape = f"{sizes.points:,} points, {sizes.queries:,} queries, {sizes.columns} columns"
        description = self.description
        wanted = f"about {sizes.k} in each radius" if description.is_radius else f"k = {sizes.k}"
        print(f"{shape}, {description.dtype}, {wanted}")
        if description.published:
            print(f"published at full size: {description.published}")
        points, queries = (rows.astype(description.dtype) for rows in sizes.load(0, Path()))
        start = time.perf_counter()
        search = self.engine(points, "cpu")
        print(f"build {time.perf_counter() - start:.3f} s")
        best, answer = self.measure(search, queries, None)
        self.time_with_build(points, queries, "cpu")
        count = self.brute_force_queries
        reference = Reference(
            best.seconds, checksum(answer), (answer[0][:count], answer[1][:count])
        )
        with (self.options.folder / self.name).open("wb") as file:
            pickle.dump((points, queries, reference), file, pickle.HIGHEST_PROTOCOL)

    def load(self) -> tuple[Array, Array, Reference]:
        path = self.options.folder / self.name
        if not path.exists():
            sys.exit(f'this needs the step "{self.name}: {REFERENCE_STEP}", which failed')
        with path.open("rb") as file:
            points, queries, reference = pickle.load(file)
        return points, queries, reference

    def engine(self, points: Array, device: str, chunks: int = 1) -> Search:
        os.environ["BUFFERKDTREE_DEVICE"] = device
        if self.description.is_radius:
            return self.radius_search(points)
        index = Index(ChunkedLibrary(self.options.threads, chunks), points, self.sizes.k)
        return partial(index, verbosity=2)

    def radius_search(self, points: Array) -> Search:
        tree = bufferkdtree.KDTree(points)
        radius = (3 * self.sizes.k / (4 * math.pi * len(points))) ** (1 / 3)

        def search(queries: Array) -> Answer:
            found = tree.query_radius(queries, radius, workers=self.options.threads)
            return found.distances, found.indices

        return search

    def time_with_build(self, points: Array, queries: Array, device: str) -> None:
        """A new index each time, in a process that has compiled its programs."""

        def build_and_search(queries: Array) -> Answer:
            return self.engine(points, device)(queries)

        if self.description.times_build:
            runs = (timed(build_and_search, queries)[0] for _ in range(self.options.repeats))
            print(f"with the build {min(run.seconds for run in runs):.3f} s")

    def time_threads(self) -> None:
        points, queries, _ = self.load()
        queries = queries[:THREADS_STEP_QUERIES]
        print(f"{len(queries):,} queries")
        os.environ["BUFFERKDTREE_DEVICE"] = "cpu"
        times = []
        for threads in (count for count in THREAD_COUNTS if count <= self.options.threads):
            start = time.perf_counter()
            index = Index(ChunkedLibrary(threads, chunks=1), points, self.sizes.k)
            build = time.perf_counter() - start
            search = self.repeat(index, queries)[0].seconds
            times.append((build, search))
            builds = f"build {build:.3f} s, {times[0][0] / build:.1f}x"
            print(f"on {threads}: {builds}; search {search:.3f} s, {times[0][1] / search:.1f}x")

    def repeat(self, search: Search, queries: Array) -> tuple[Run, Answer]:
        """The best of several runs, and the answer."""
        best, answer = timed(search, queries)
        for _ in range(self.options.repeats - 1 if best.seconds <= LONG_SECONDS else 0):
            del answer
            run, answer = timed(search, queries)
            best = min(best, run, key=lambda run: run.seconds)
        return best, answer

    def measure(
        self, search: Search, queries: Array, reference: Reference | None
    ) -> tuple[Run, Answer]:
        """Prints the first call, which compiles and sends the points, and the best later one."""
        first = timed(search, queries)[0]
        print(f"first call {first.seconds:.3f} s: {first.details()}".removesuffix(": "))
        best, answer = self.repeat(search, queries)
        print(f"later call {best.seconds:.3f} s: {best.details()}".removesuffix(": "))
        if reference:
            share = min(len(queries) / self.sizes.queries, 1)
            scaled = f", scaled up from {share:.2%} of the queries" * (share < 1)
            print(f"{reference.seconds * share / best.seconds:.3g}x the CPU engine{scaled}")
        return best, answer

    def time_device(self, device: str, kernel: str, schedule: str, chunks: int) -> None:
        points, queries, reference = self.load()
        os.environ.update(BUFFERKDTREE_KERNEL=kernel, BUFFERKDTREE_SCHEDULE=schedule)
        expected = reference.checksum
        if schedule == "scan":
            queries, expected = queries[: self.brute_force_queries], checksum(reference.start)
        _, answer = self.measure(self.engine(points, device, chunks), queries, reference)
        if checksum(answer) != expected:
            sys.exit("the answer differs from the CPU engine's")
        print("same bits")
        self.time_with_build(points, queries, device)

    def time_peer(self, make: Callable[[], Peer]) -> None:
        try:
            peer = make()
        # A PyTorch without CUDA asserts, and an old CuPy has no KDTree.
        except (ImportError, AssertionError, AttributeError, RuntimeError) as error:
            print(f"left out: {error}")
            return
        points, queries, reference = self.load()
        count = self.brute_force_queries
        for name, build in peer.settings.items():
            start = time.perf_counter()
            search = build(points, self.sizes.k)
            print(f"{name}, {peer.version}: build {time.perf_counter() - start:.3f} s")
            asked = queries if peer.builds_tree else queries[:count]
            _, (distances, _) = self.measure(search, asked, reference)
            print(f"distances off by {np.abs(distances[:count] - reference.start[0]).max():.1e}")


def steps(name: str, options: argparse.Namespace) -> dict[str, Callable[[], None]]:
    job = Job(name, options)
    description = job.description
    found: dict[str, Callable[[], None]] = {REFERENCE_STEP: job.prepare}
    if description.times_threads:
        found[THREADS_STEP] = job.time_threads
    # Only a named device runs a radius search.
    if not description.is_radius:
        found["auto device"] = partial(job.time_device, "auto", *PLANNED)
    for kernel, schedule, chunks in description.settings:
        title = f"{kernel} kernel, {schedule} schedule" + f", {chunks} chunks" * (chunks > 1)
        found[title] = partial(job.time_device, options.device, kernel, schedule, chunks)
    if not description.is_radius:
        found |= {peer: partial(job.time_peer, make) for peer, make in PEERS.items()}
    return found
