"""Times the host's side of a search on a device, beside a plain copy of its input and output.

It runs on PoCL behind the tests' stand-in loader, which OPENCL_DYLIB_PATH must name. No kernel runs
while the clock does. PoCL's transfers are copies on the host's own cores, and count as its time.
"""

import argparse
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from contender import Array
from gpu_times import JOBS, ChunkedLibrary
from library import Index
from machine import processor, usable_cores
from options import positive

Job = Callable[[], object]


def best_seconds(job: Job, repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        _result = job()
        times.append(time.perf_counter() - start)
        del _result
    return min(times)


def report(title: str, search: Job, copy: Job, repeats: int) -> None:
    ours, plain = best_seconds(search, repeats), best_seconds(copy, repeats)
    print(f"{title}: {ours:.3f} s, a copy {plain:.3f} s: {ours / plain:.2f}x")


def compare(index: Index, queries: Array, repeats: int) -> None:
    sources = [queries, *index(queries)]

    def copy_to_new() -> list[Array]:
        return [source.copy() for source in sources]

    report("new arrays", lambda: index(queries), copy_to_new, repeats)
    targets = copy_to_new()

    def copy_to_used() -> None:
        for target, source in zip(targets, sources, strict=True):
            np.copyto(target, source)

    outputs = targets[1], targets[2]
    report("reused arrays", lambda: index(queries, into=outputs), copy_to_used, repeats)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--size", type=float, default=1.0, help="the fraction of the points and queries to take")
    add("--repeats", type=positive, default=3, help="of each timing (default: 3)")
    add("--threads", type=positive, default=usable_cores(), help="default: all")
    options = parser.parse_args()
    if "stand_in" not in os.environ.get("OPENCL_DYLIB_PATH", ""):
        sys.exit("OPENCL_DYLIB_PATH must name the stand-in loader: run `make bench-host`")

    sizes = JOBS["uniform3-10m"].sizes
    points, queries = sizes.load(0, Path(), options.size)
    os.environ.update(BUFFERKDTREE_DEVICE="opencl:0:0", BUFFERKDTREE_SCHEDULE="direct")
    index = Index(ChunkedLibrary(options.threads, chunks=1), points, sizes.k)
    # The self-test needs real kernels.
    index(queries[:1])
    os.environ["STAND_IN_STUB"] = "1"
    print(f"{processor()}, {options.threads} threads; {len(queries):,} queries, k = {sizes.k}")
    compare(index, queries, options.repeats)


if __name__ == "__main__":
    main()
