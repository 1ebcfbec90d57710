"""The metrics that scale or mix columns, and the inner product: on one thread, with the build."""

from functools import partial
from itertools import product
from typing import Any

import numpy as np
from bufferkdtree import KDTree

import job_contenders as contenders
from answers import require
from bench import Bench
from contender import Answer, Array
from machine import environment
from results import Cost
from suites.jobs import Rival, race
from suites.shapes import WIDE_COLUMNS
from timing import final_times
from workloads import Synthetic, Workload, embeddings, photometry, uniform, with_lengths

TRANSFORMED: dict[str, Workload] = {
    "`uniform3`": Synthetic(uniform, 500_000, 500_000, 3),
    "`photometry10`": Synthetic(photometry, 100_000, 20_000, 10),
    "`embeddings`, 64 columns": Synthetic(embeddings, 50_000, 5_000, 64),
}
# Of the logarithm of the lengths. The smaller one lets a search skip almost no point.
LENGTH_SPREADS = (0.5, 0.1)
FAISS_BLOCKS = ((512, 128), (4096, 1024))


def search(points: Array, queries: Array, k: int, **metric: Any) -> Answer:
    return KDTree(points, **metric).query(queries, k, workers=1)


def by_hand(points: Array) -> dict[str, tuple[dict[str, Any], Array]]:
    """For each metric its arguments, and the matrix by which a user would multiply the rows."""
    weights = np.linspace(0.5, 2, points.shape[1])
    whitening = np.linalg.inv(np.linalg.cholesky(np.cov(points.T))).T
    return {
        "weights": ({"metric_params": {"w": weights}}, np.diag(np.sqrt(weights))),
        "seuclidean": ({"metric": "seuclidean"}, np.diag(1 / points.std(axis=0, ddof=1))),
        "mahalanobis": ({"metric": "mahalanobis"}, whitening),
    }


def transforms(bench: Bench) -> None:
    for name, workload in TRANSFORMED.items():
        with bench.case(f"{name}, transformed"), environment("OMP_NUM_THREADS", "1"):
            problem = bench.load(workload, "float64")
            points, queries, k = problem.points, problem.queries, problem.k
            for metric, (arguments, matrix) in by_hand(points).items():
                ours = partial(search, points, queries, k, **arguments)
                plain = partial(search, points @ matrix, queries @ matrix, k)
                require(np.allclose(ours()[0], plain()[0], 1e-7, 0), f"{metric} differs")
                seconds, baseline = final_times([ours, plain], bench.options.repeats)
                row = Cost(f"{name}, {metric}", seconds, "transformed beforehand", baseline)
                bench.add("The cost of a transform, with the build", row)


def inner_product(bench: Bench) -> None:
    for spread, columns in product(LENGTH_SPREADS, WIDE_COLUMNS):
        with bench.case(case := f"inner product, {columns} columns, log lengths ± {spread}"):
            draw = partial(with_lengths, spread)
            problem = bench.load(Synthetic(draw, 100_000, 5_000, columns))
            terms = problem.points, problem.queries, problem.k
            settings = {
                f"blocks {blocks}": partial(contenders.faiss_products, *terms, blocks)
                for blocks in FAISS_BLOCKS
            }
            peer = Rival("faiss-cpu", settings, partial(np.allclose, rtol=1e-4, atol=0))
            race(bench, case, partial(contenders.our_products, *terms), peer)
