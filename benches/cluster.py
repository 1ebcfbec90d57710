"""Measures the Dask layer on two worker processes: replicated throughput, and shards visited."""

import time
from collections.abc import Callable

import dask
import dask.array as da
from bufferkdtree import KDTree
from bufferkdtree.dask import DistributedKDTree
from distributed import Client, LocalCluster, wait

from machine import processor
from workloads import photometry, uniform

WORKERS = 2
POINTS, QUERIES, K = 1_000_000, 5_000_000, 10
BLOCKS = 10
SHARDS = 16


def drawn_on_workers(draw: Callable[..., object], rows: int, columns: int, seed: int) -> da.Array:
    shape = rows // BLOCKS, columns
    blocks = [dask.delayed(draw)(*shape, seed * BLOCKS + block) for block in range(BLOCKS)]
    table = da.concatenate([da.from_delayed(block, shape, "float32") for block in blocks]).persist()
    wait(table)
    return table


def replicated_throughput() -> None:
    points = drawn_on_workers(photometry, POINTS, 10, 0)
    queries = drawn_on_workers(photometry, QUERIES, 10, 1)
    tree, local_tree = DistributedKDTree(points, mode="replicate"), KDTree(points.compute())
    local_queries = queries.compute()

    start = time.perf_counter()
    distances, indices = tree.query(queries, K)
    reduced = dask.compute(distances.max(), indices.sum())
    middle = time.perf_counter()
    distances, indices = local_tree.query(local_queries, K, workers=WORKERS)
    remote, local = QUERIES / (middle - start), QUERIES / (time.perf_counter() - middle)

    if reduced != (distances.max(), indices.sum()):
        raise RuntimeError("the cluster's answers differ from the local ones")
    print(f"photometry10, {QUERIES:,} queries, k = {K}")
    print(f"  {WORKERS} one-thread workers, replicated: {remote:,.0f} queries/s")
    print(f"  {WORKERS} local threads: {local:,.0f} queries/s")
    print(f"  ratio: {remote / local:.2f}")


def shards_visited() -> None:
    tree = DistributedKDTree(drawn_on_workers(uniform, POINTS, 3, 0), shards=SHARDS)
    tree.query(uniform(200_000, 3, BLOCKS), K)[1].sum().compute()
    visits = tree.stats["shard_visits"] / tree.stats["queries"]
    print(f"uniform3, {SHARDS} shards, k = {K}: {visits:.3f} shards visited a query")


if __name__ == "__main__":
    print(processor())
    cluster = LocalCluster(
        n_workers=WORKERS, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster):
        replicated_throughput()
        shards_visited()
