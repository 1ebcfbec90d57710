"""Writes the answers of many searches to the file that is named, for comparing systems."""

import os
import sys
from pathlib import Path

import numpy as np

from bufferkdtree import DynamicKDTree, KDTree, match

SAMPLES = Path(__file__).resolve().parents[2] / "tests" / "saved"


def cloud(rows, columns, seed, dtype=np.float64):
    """From a generator's raw bits, which are the same in every release of NumPy."""
    bits = np.random.PCG64(seed).random_raw((rows, columns))
    return ((bits >> np.uint64(11)) / 2.0**53).astype(dtype)


def searches(tree, queries, p=2):
    for k in 1, 10, 40:
        yield f"k={k}", tree.query(queries, k, p=p)
    yield "single", tree.query(queries[0], 5, p=p)
    radius = tree.query(queries[0], 20, p=p)[0][-1]
    found = tree.query_radius(queries, radius, p=p)
    yield "radius", (found.offsets, found.indices, found.distances)


def analyses(tree, queries):
    yield "groups", [tree.friends_of_friends(0.08), tree.dbscan(0.12)]
    yield "spanning tree", tree.spanning_tree(3)
    yield "pair counts", [tree.pair_counts([0, 0.1, 0.2], mu_bins=[0, 0.5, 1.1])]
    yield "match", match(queries, tree.data, 0.1, find="unique")


def exact_cases(dtype):
    for columns, rows in (1, 1000), (3, 2000), (10, 2000), (33, 600), (200, 300):
        points, queries = cloud(rows, columns, 1, dtype), cloud(rows // 10, columns, 2, dtype)
        yield f"{columns} columns", searches(KDTree(points), queries)
    # So many queries in correlated columns repay node codes.
    points = cloud(9000, 3, 5, dtype).repeat(7, axis=1) + cloud(9000, 21, 6, dtype) / 2
    yield "node codes", [("own points", KDTree(points).query_self(5))]
    points, queries = cloud(600, 3, 3, dtype), cloud(60, 3, 4, dtype)
    yield "analysis", analyses(KDTree(points), queries)
    dynamic = DynamicKDTree(points)
    dynamic.add(queries[::2])
    dynamic.remove_box(0.25, 0.5)
    yield "dynamic", searches(dynamic, queries)
    yield "ties", searches(KDTree(np.floor(points * 8)), np.floor(queries * 8))
    yield "periodic", searches(KDTree(points, boxsize=1), queries)
    yield "cosine", searches(KDTree(points, metric="cosine"), queries)
    for p in 1, np.inf:
        yield f"p={p}", searches(KDTree(points), queries, p)
    exponent = np.finfo(dtype).maxexp * 3 // 4
    for name, power in ("huge", exponent), ("tiny", -exponent):
        yield name, searches(KDTree(np.ldexp(points, power)), np.ldexp(queries, power))


def cases():
    for dtype in np.float32, np.float64:
        yield from ((f"{dtype.__name__}, {name}", found) for name, found in exact_cases(dtype))
    for path in sorted(SAMPLES.glob("*.bkd")):
        tree = DynamicKDTree.load(path) if "dynamic" in path.name else KDTree.load(path, mmap=True)
        yield path.name, [("all", tree.query(cloud(20, tree.m, 5, tree.dtype), 300))]
    KDTree(cloud(3000, 3, 6)).save("saved")
    yield "a new file", [("bytes", [np.fromfile("saved", np.uint8)])]
    # These call the system's sin, asin and pow.
    points, queries = cloud(600, 2, 7), cloud(60, 2, 8)
    yield "libm, haversine", [("k=10", KDTree(points, metric="haversine").query(queries, 10))]
    yield "libm, p=2.5", [("k=10", KDTree(points).query(queries, 10, p=2.5))]


def main(output, *instruction_sets):
    answers = {}
    for instruction_set in instruction_sets:
        os.environ["BUFFERKDTREE_SIMD"] = instruction_set
        for case, found in cases():
            for search, arrays in found:
                for part, array in enumerate(arrays):
                    answers[f"{case}, {search}, {part}: {instruction_set}"] = array
    np.savez(output, **answers)


if __name__ == "__main__":
    main(*sys.argv[1:])
