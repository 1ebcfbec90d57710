"""The oracle, seeded data, and running programs."""

import os
import subprocess
import sys
import textwrap
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT / os.environ.get("BUFFERKDTREE_DATA", "data")
SECONDS_UNTIL_HUNG = 300
# Each combination of columns, float type and k costs a device a compilation, so tests share one.
K = 4


def cloud(rows, columns=3, seed=0, dtype=np.float32):
    return np.random.default_rng(seed).random((rows, columns)).astype(dtype)


def lattice(rows, columns=3, seed=0, dtype=np.float32):
    """Small whole numbers: many ties, and keys that are exact in either float type."""
    return np.random.default_rng(seed).integers(0, 12, (rows, columns)).astype(dtype)


def keys(points, queries):
    """Subtract, then fused multiply-add, for float32 or for float64 whose squares are exact."""
    total = np.zeros((len(queries), len(points)), points.dtype)
    with np.errstate(over="ignore"):
        for ours, theirs in zip(queries.T, points.T, strict=True):
            difference = (ours[:, None] - theirs).astype(np.float64)
            total = (difference**2 + total).astype(points.dtype)
    return total


def oracle(points, queries, k):
    every = keys(points, queries)
    rows = np.argsort(every, axis=1, kind="stable")[:, :k]
    return np.sqrt(np.take_along_axis(every, rows, axis=1)), rows


def assert_same(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def lists(arrays):
    return tuple(array.tolist() for array in arrays)


def peak_bytes(job):
    """The most memory that Python and NumPy held for the job."""
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def real_data(name):
    path = DATA / f"{name}.npy"
    if not path.exists():
        pytest.skip(f"{path} is absent")
    return path


def run(*command, status=0, cwd=None, **variables):
    result = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in variables.items()},
        capture_output=True,
        text=True,
        timeout=SECONDS_UNTIL_HUNG,
    )
    assert result.returncode == status, f"{result.args}\n{result.stdout}\n{result.stderr}"
    return result


def run_script(script, under=(), **options):
    """Runs a script in a process of its own, with `np`, `KDTree` and seeded `points` at hand."""
    start = """
        import os, sys, numpy as np, bufferkdtree
        from bufferkdtree import KDTree
        points = np.random.default_rng(0).random((20_000, 3)).astype(np.float32)
    """
    source = textwrap.dedent(start) + textwrap.dedent(script)
    return run(*under, sys.executable, "-c", source, **options).stdout.strip()
