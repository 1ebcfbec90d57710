"""Find nearest neighbours in simulated photometry, or among the rows of a .npy file."""

import argparse
import hashlib
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
from base_interface import Floats, Rows, SearchError, Tree

SIMULATED_STARS = 1_000_000
CHECKED_QUERIES = 50
INT_MAX = 2**31 - 1


def simulate_photometry(stars: int, seed: int) -> Floats:
    """Magnitudes in five bands: a brightness, a colour, and noise that grows when faint."""
    random = np.random.default_rng(seed)
    brightness = 22 - random.gamma(2, 1, (stars, 1))
    redness = random.beta(2, 3, (stars, 1))
    band = np.arange(-2, 3)
    magnitudes = brightness - redness * band + 0.2 * redness**2 * band**2
    noise = np.minimum(0.02 + 0.1 * 10 ** (0.4 * (magnitudes - 22)), 1)
    return np.asarray(random.normal(magnitudes, noise), np.float32)


def load_points(path: Path) -> Floats:
    """The file's rows as native, row-major floats: float32 if they were, else float64."""
    try:
        with path.expanduser().open("rb") as file:
            array = np.lib.format.read_array(file)
    except Exception as error:  # NumPy raises many kinds for a damaged file
        sys.exit(f"{path}: cannot be read as a .npy file: {' '.join(str(error).split())}")
    if array.dtype.kind not in "biuf":
        sys.exit(f"{path}: expected real numbers, found {array.dtype}")
    if array.ndim not in (1, 2) or array.size == 0 or max(array.shape) > INT_MAX:
        sys.exit(f"{path}: expected 1 to {INT_MAX:,} points, one a row, found shape {array.shape}")
    dtype = np.float32 if array.dtype.type is np.float32 else np.float64
    return np.ascontiguousarray(array.reshape(len(array), -1), dtype)


def matches_brute_force(points: Floats, query: Floats, distances: Floats, rows: Rows) -> bool:
    """Whether the rows are distinct, lie at those distances, and no other point is nearer."""
    with np.errstate(over="ignore"):
        offsets = np.subtract(points, query, dtype=np.float64)
        exact = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
    k = len(rows)
    nearest = np.sort(np.partition(exact, k - 1)[:k])
    rounding = (points.shape[1] + 4) * float(np.finfo(points.dtype).eps)
    return len(set(rows)) == k and np.allclose([nearest, exact[rows]], distances, rounding, atol=0)


def search(points: Floats, queries: Floats, k: int) -> tuple[Floats, Rows]:
    started = time.perf_counter()
    with closing(Tree(points)) as tree:
        print(f"build:   {time.perf_counter() - started:.3f} s")
        tree.query(queries[:1], k)  # keeps a device's kernel compilation out of the timing
        started = time.perf_counter()
        answer = tree.query(queries, k)
        seconds = time.perf_counter() - started
    print(f"query:   {seconds:.3f} s, {len(queries) / seconds:,.0f} queries a second")
    return answer


def run(path: Path | None, k: int) -> None:
    if path is None:
        points, queries = (simulate_photometry(SIMULATED_STARS, seed) for seed in (1, 2))
        print("data:    simulated five-band photometry")
    else:
        points = queries = load_points(path)
        print(f"data:    {path}, each point against all, itself included")
    k = min(k, len(points))
    sizes = f"{len(points):,} x {points.shape[1]} {points.dtype} points, {len(queries):,} queries"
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
    parser.add_argument("data", nargs="?", type=Path, help="a .npy file with one point a row")
    parser.add_argument("-k", type=int, default=10, help="neighbours to find (default: 10)")
    arguments = parser.parse_args()
    if arguments.k < 1:
        sys.exit(f"k must be at least 1, not {arguments.k}")
    try:
        run(arguments.data, arguments.k)
    except SearchError:
        sys.exit(1)
    except MemoryError as error:
        sys.exit(f"out of memory: {error}")


if __name__ == "__main__":
    main()
