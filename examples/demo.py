"""Find nearest neighbours in simulated photometry, or among the rows of a file."""

import argparse
import hashlib
import sys
import time
from pathlib import Path

import numpy as np
import simulated
from simulated import Array

from bufferkdtree import DeviceError, KDTree
from bufferkdtree.cli.options import add_table_options

SIMULATED_STARS = 1_000_000
CHECKED_QUERIES = 50


def matches_brute_force(points: Array, query: Array, distances: Array, rows: Array) -> bool:
    """Whether the rows are distinct, lie at those distances, and no other point is nearer."""
    with np.errstate(over="ignore"):
        offsets = np.subtract(points, query, dtype=np.float64)
        exact = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
    k = len(rows)
    nearest = np.sort(np.partition(exact, k - 1)[:k])
    rounding = (points.shape[1] + 4) * float(np.finfo(distances.dtype).eps)
    return len(set(rows)) == k and np.allclose([nearest, exact[rows]], distances, rounding, atol=0)


def search(points: Array, queries: Array, k: int) -> tuple[Array, Array]:
    started = time.perf_counter()
    tree = KDTree(points)
    print(f"build:   {time.perf_counter() - started:.3f} s, in {tree.dtype}")
    tree.query(queries[:1], k)  # keeps a named device's kernel compilation out of the timing
    started = time.perf_counter()
    distances, rows = tree.query(queries, k)
    seconds = time.perf_counter() - started
    print(f"query:   {seconds:.3f} s, {len(queries) / seconds:,.0f} queries a second")
    print(f"engine:  {'opencl' if tree.stats['bytes_from_device'] else 'cpu'}")
    return distances.reshape(-1, k), rows.reshape(-1, k)


def run(arguments: argparse.Namespace) -> None:
    path = arguments.data
    if path is None:
        points, queries = (simulated.stars(SIMULATED_STARS, seed) for seed in (1, 2))
        print("data:    simulated five-band photometry")
    else:
        # Only a file needs the readers' libraries.
        from bufferkdtree.cli.coordinates import read_points

        points = queries = read_points([path], arguments)[0]
        print(f"data:    {path}, each point against all, itself included")
    k = min(arguments.k, len(points))
    sizes = f"{len(points):,} x {points.shape[1]} points, {len(queries):,} queries"
    print(f"search:  {sizes}, k = {k}", flush=True)

    distances, rows = search(points, queries, k)
    print(f"query 0: rows {rows[0].tolist()}")
    print(f"         at   [{', '.join(f'{distance:.3g}' for distance in distances[0])}]")

    sample = np.linspace(0, len(queries) - 1, min(CHECKED_QUERIES, len(queries)), dtype=int)
    for row in sample:
        if not matches_brute_force(points, queries[row], distances[row], rows[row]):
            sys.exit(f"query {row} differs from brute force")
    print(f"check:   {len(sample)} sampled queries match brute force")

    digest = hashlib.sha256(distances.data)
    digest.update(rows.data)
    print(f"digest:  {digest.hexdigest()[:16]} (of the result's bits; the same on every engine)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, help="a table with one point a row")
    parser.add_argument("-k", type=int, default=10, help="neighbours to find (default: 10)")
    add_table_options(parser)
    arguments = parser.parse_args()
    if arguments.k < 1:
        sys.exit(f"k must be at least 1, not {arguments.k}")
    try:
        run(arguments)
    except (ValueError, DeviceError, MemoryError) as error:
        sys.exit(str(error))
    except ModuleNotFoundError as error:
        sys.exit(f"reading a file needs {error.name}: pip install {error.name}")


if __name__ == "__main__":
    main()
