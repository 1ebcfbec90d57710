"""How each library does a whole job.

A contender imports its library and converts the points, off the clock. It returns the job, which
includes the build.
"""

from collections.abc import Callable
from typing import Any

import bufferkdtree
import numpy as np

from contender import Array
from faiss_peer import name_openblas_kernel

Job = Callable[[], Any]


def our_groups(points: Array, r: float) -> Job:
    return lambda: bufferkdtree.KDTree(points, boxsize=1).friends_of_friends(r)


def our_groups_after_the_build(points: Array, r: float) -> Job:
    tree = bufferkdtree.KDTree(points, boxsize=1)
    return lambda: tree.friends_of_friends(r)


def kdcount_groups(points: Array, r: float, thresh: int) -> Job:
    from kdcount import KDTree

    return lambda: KDTree(points, boxsize=1.0, thresh=thresh).root.fof(r)


def our_products(points: Array, queries: Array, k: int) -> Job:
    return lambda: -bufferkdtree.KDTree(points, metric="inner_product").query(queries, k)[0]


def faiss_products(points: Array, queries: Array, k: int, blocks: tuple[int, int]) -> Job:
    name_openblas_kernel()
    import faiss

    faiss.cvar.distance_compute_blas_query_bs = blocks[0]
    faiss.cvar.distance_compute_blas_database_bs = blocks[1]

    def job() -> Any:
        index = faiss.IndexFlatIP(points.shape[1])
        index.add(points)
        return index.search(queries, k)[0]

    return job


def our_dbscan(points: Array, eps: float, min_samples: int) -> Job:
    return lambda: bufferkdtree.KDTree(points).dbscan(eps, min_samples)


def scikit_learn_dbscan(points: Array, eps: float, min_samples: int) -> Job:
    from sklearn.cluster import DBSCAN

    return lambda: DBSCAN(eps, min_samples=min_samples).fit_predict(points)


def pypi_dbscan(points: Array, eps: float, min_samples: int) -> Job:
    from dbscan import DBSCAN

    doubles = points.astype(np.float64)
    return lambda: DBSCAN(doubles, eps, min_samples)[0]


def our_spanning_tree(points: Array) -> Job:
    return lambda: bufferkdtree.KDTree(points).spanning_tree()[1]


def quitefastmst_spanning_tree(points: Array, algorithm: str) -> Job:
    from quitefastmst import mst_euclid

    return lambda: mst_euclid(points, algorithm=algorithm)[0]


def our_hdbscan(points: Array, size: int) -> Job:
    model = bufferkdtree.HDBSCAN(size)
    return lambda: model.fit_predict(points)


def rust_hdbscan(points: Array, size: int) -> Job:
    from hdbscan_rs import HDBSCAN

    doubles = points.astype(np.float64)
    return lambda: HDBSCAN(size).fit_predict(doubles)


def our_pair_counts(
    points: Array, side: float, bins: Array, weights: Array | None, pi_max: int | None
) -> Job:
    pi_bins = None if pi_max is None else np.arange(pi_max + 1)
    return lambda: bufferkdtree.KDTree(points, boxsize=side).pair_counts(
        bins, weights=weights, pi_bins=pi_bins
    )


def corrfunc_pair_counts(
    points: Array, side: float, bins: Array, weights: Array | None, pi_max: int | None, isa: str
) -> Job:
    from Corrfunc.theory import DD, DDrppi

    columns = np.ascontiguousarray(points.T)
    terms: dict[str, Any] = {"boxsize": side, "isa": isa}
    if weights is not None:
        terms |= {"weights1": weights, "weight_type": "pair_product"}

    def job() -> Any:
        # It counts each pair twice, and its pi bins have a width of 1.
        if pi_max is not None:
            return DDrppi(1, 1, pi_max, bins, *columns, **terms)["npairs"].reshape(-1, pi_max) / 2
        found = DD(1, 1, bins, *columns, **terms)
        return found["npairs"] / 2 * (1 if weights is None else found["weightavg"])

    return job


def our_survey_counts(points: Array, bins: Array, weights: Array, axis: str, count: int) -> Job:
    """By (rp, pi) in `count` bins of width 1, or by (s, mu) in `count` bins up to 1."""
    edges = np.linspace(0, count if axis == "pi" else 1, count + 1)
    second: dict[str, Any] = {f"{axis}_bins": edges}
    return lambda: bufferkdtree.KDTree(points).pair_counts(
        bins, weights=weights, line_of_sight="midpoint", **second
    )


def corrfunc_survey_counts(
    points: Array, bins: Array, weights: Array, axis: str, count: int, isa: str
) -> Job:
    from Corrfunc.mocks import DDrppi_mocks, DDsmu_mocks

    x, y, z = points.T
    distances = np.linalg.norm(points, axis=1)
    sky = np.degrees(np.arctan2(y, x)), np.degrees(np.arcsin(z / distances)), distances
    terms = {"weights1": weights, "weight_type": "pair_product", "is_comoving_dist": True}

    def job() -> Any:
        if axis == "pi":
            found = DDrppi_mocks(1, 1, 1, count, bins, *sky, isa=isa, **terms)
        else:
            found = DDsmu_mocks(1, 1, 1, 1.0, count, bins, *sky, isa=isa, **terms)
        return (found["npairs"] / 2 * found["weightavg"]).reshape(-1, count)

    return job


def our_density(points: Array, queries: Array, bandwidth: float, rtol: float) -> Job:
    model = bufferkdtree.KernelDensity(bandwidth=bandwidth, rtol=rtol)
    return lambda: np.exp(model.fit(points).score_samples(queries))


def mlpack_density(
    points: Array, queries: Array, bandwidth: float, rtol: float, algorithm: str
) -> Job:
    from mlpack import kde

    terms = {"bandwidth": bandwidth, "rel_error": rtol, "algorithm": algorithm}
    # Without the copies it reorders the caller's arrays.
    return lambda: kde(reference=points, query=queries, copy_all_inputs=True, **terms)[
        "predictions"
    ]
