"""faiss's flat index: brute force through a matrix product."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.metadata import version

import numpy as np
import threadpoolctl

from contender import Answer, Array, Build, Peer, Search
from machine import cpuinfo


def faiss_flat(threads: int) -> Peer:
    name_openblas_kernel()
    import faiss  # Its OpenBLAS reads the kernel's name as it loads.

    threadpoolctl.threadpool_limits(threads)
    # Otherwise a small sample would be searched by another method than the whole batch.
    faiss.cvar.distance_compute_blas_threshold = 0
    # Serial searches of a share of the queries each can beat faiss's own threading.
    serial_workers = ThreadPoolExecutor(
        threads, initializer=faiss.omp_set_num_threads, initargs=(1,)
    )

    def build(shared_out: bool, blocks: tuple[int, int], points: Array, k: int) -> Search:
        index = faiss.IndexFlatL2(points.shape[1])
        index.add(points)

        def fill(queries: Array, distances: Array, rows: Array) -> None:
            index.search(queries, k, D=distances, I=rows)
            np.sqrt(distances, out=distances)

        def search(queries: Array) -> Answer:
            faiss.cvar.distance_compute_blas_query_bs = blocks[0]
            faiss.cvar.distance_compute_blas_database_bs = blocks[1]
            distances = np.empty((len(queries), k), np.float32)
            rows = np.empty((len(queries), k), np.int64)
            if shared_out:
                shares = (np.array_split(array, threads) for array in (queries, distances, rows))
                list(serial_workers.map(fill, *shares))
            else:
                fill(queries, distances, rows)
            return distances, rows

        return search

    settings: dict[str, Build] = {
        "blocks 512 x 128, queries shared out": partial(build, True, (512, 128)),
        "blocks 4096 x 1024, queries shared out": partial(build, True, (4096, 1024)),
        "blocks 4096 x 1024, own threads": partial(build, False, (4096, 1024)),
    }
    description = f"{version('faiss-cpu')} (BLAS kernel: {faiss_blas_kernel()})"
    return Peer("faiss", description, settings, builds_tree=False)


def name_openblas_kernel() -> None:
    """The old OpenBLAS in faiss's wheel picks slow kernels on processors newer than itself."""
    flags = set(cpuinfo("flags").split())
    if {"avx512f", "avx512dq", "avx512bw", "avx512vl"} <= flags:
        os.environ["OPENBLAS_CORETYPE"] = "SkylakeX"
    elif {"avx2", "fma"} <= flags:
        os.environ["OPENBLAS_CORETYPE"] = "Haswell"


def faiss_blas_kernel() -> str:
    for pool in threadpoolctl.threadpool_info():
        if pool["user_api"] == "blas" and "faiss" in pool["filepath"]:
            return str(pool.get("architecture"))
    return "the system's"
