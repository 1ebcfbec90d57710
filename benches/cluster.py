"""Measures the Dask layer on two worker processes. Name some of its parts, or none for all."""

import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import dask
import dask.array as da
from bufferkdtree import KDTree
from bufferkdtree.dask import DistributedKDTree
from distributed import Client, LocalCluster, get_client, wait

from machine import processor
from workloads import photometry, uniform

WORKERS = 2
POINTS, QUERIES, K = 1_000_000, 5_000_000, 10
BLOCKS = 10
SHARDS = 16
MANY_POINTS, MANY_POINTS_QUERIES, MANY_BLOCKS = 24_000_000, 2_000_000, 24


def drawn(
    draw: Callable[..., object], rows: int, columns: int, seed: int, count: int = BLOCKS
) -> da.Array:
    shape = rows // count, columns
    blocks = [dask.delayed(draw)(*shape, seed * 1000 + block) for block in range(count)]
    return da.concatenate([da.from_delayed(block, shape, "float32") for block in blocks])


def drawn_on_workers(
    draw: Callable[..., object], rows: int, columns: int, seed: int, count: int = BLOCKS
) -> da.Array:
    table = drawn(draw, rows, columns, seed, count).persist()
    wait(table)
    return table


@dataclass
class Cost:
    """Seconds of processor time in all processes, those of the scheduler alone, and its tasks."""

    seconds: float = 0
    scheduler: float = 0
    tasks: int = 0
    elapsed: float = 0


@contextmanager
def measured() -> Iterator[Cost]:
    client, cost = get_client(), Cost()

    def add(sign: int) -> None:
        # The scheduler is a thread of this process.
        cost.seconds += sign * (time.process_time() + sum(client.run(time.process_time).values()))
        cost.elapsed += sign * time.perf_counter()
        cost.scheduler += sign * client.run_on_scheduler(time.thread_time)
        cost.tasks += sign * client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)

    add(-1)
    yield cost
    add(1)


def peak_bytes() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def reduced_answer(tree: DistributedKDTree, queries: da.Array) -> tuple[object, ...]:
    distances, indices = tree.query(queries, K)
    return tuple(dask.compute(distances.max(), indices.sum()))


def cost() -> None:
    """The workers draw the points during the build, which counts against them."""
    client, points = get_client(), drawn(uniform, MANY_POINTS, 3, 0, MANY_BLOCKS)
    reduced_answer(DistributedKDTree(uniform(100, 3, 0), shards=WORKERS), uniform(100, 3, 0))
    idle, share = max(client.run(peak_bytes).values()), points.nbytes / WORKERS
    print(f"uniform3, {MANY_POINTS:,} points, {MANY_POINTS_QUERIES:,} queries, k = {K}, sharded")
    print(f"  a worker's share is {share / 1e6:.0f} MB, and an idle one has {idle / 1e6:.0f} MB")

    def report(name: str, ours: Cost, local: float) -> None:
        peak = max(client.run(peak_bytes).values())
        seconds = f"{ours.seconds:.2f} s against {local:.2f} s, {ours.seconds / local:.2f}x"
        memory = f"{peak / 1e6:.0f} MB, {(peak - idle) / share:.2f} shares above idle"
        print(f"  {name}: {seconds}; peak so far {memory}")

    with measured() as building:
        tree = DistributedKDTree(points, mode="shard")
    local_points, start = points.compute(scheduler="sync"), time.process_time()
    local_tree = KDTree(local_points)
    report("build", building, time.process_time() - start)
    for blocks in BLOCKS, WORKERS:
        queries = drawn_on_workers(uniform, MANY_POINTS_QUERIES, 3, 1, blocks)
        with measured() as querying:
            reduced = reduced_answer(tree, queries)
        local_queries, start = queries.compute(), time.process_time()
        distances, indices = local_tree.query(local_queries, K)
        report(f"query in {blocks} blocks", querying, time.process_time() - start)
        if reduced != (distances.max(), indices.sum()):
            raise RuntimeError("the cluster's answers differ from the local ones")


def scheduling() -> None:
    """Small shards and blocks, so that nearly all of the cost is overhead."""
    reduced_answer(DistributedKDTree(uniform(100, 3, 0), shards=WORKERS), uniform(100, 3, 0))
    with measured() as idle:
        time.sleep(2)
    print(
        f"idle, the scheduler takes {idle.scheduler / idle.elapsed:.1%} of a core, left out below"
    )

    def summary(cost: Cost) -> str:
        scheduler = cost.scheduler - idle.scheduler / idle.elapsed * cost.elapsed
        return f"{cost.tasks} tasks, scheduler {scheduler:.2f} s, all {cost.seconds:.2f} s"

    for shards, blocks in (16, 256), (16, 64), (64, 64), (256, 64):
        points = drawn_on_workers(uniform, 1000 * shards, 3, 0, blocks)
        queries = drawn_on_workers(uniform, 2000 * blocks, 3, 1, blocks)
        with measured() as building:
            tree = DistributedKDTree(points, shards=shards)
        with measured() as querying:
            answers = dask.persist(*tree.query(queries, K))
            wait(answers)
        print(f"{shards} shards, {blocks} blocks")
        print(f"  build: {summary(building)}\n  query: {summary(querying)}")
        del tree, answers
        time.sleep(0.5)  # or forgetting their tasks would count for the next


def replicated_throughput() -> None:
    points = drawn_on_workers(photometry, POINTS, 10, 0)
    queries = drawn_on_workers(photometry, QUERIES, 10, 1)
    tree, local_tree = DistributedKDTree(points, mode="replicate"), KDTree(points.compute())
    local_queries = queries.compute()

    start = time.perf_counter()
    reduced = reduced_answer(tree, queries)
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


PARTS = {part.__name__: part for part in (cost, scheduling, replicated_throughput, shards_visited)}

if __name__ == "__main__":
    print(processor())
    for name in sys.argv[1:] or PARTS:
        cluster = LocalCluster(
            n_workers=WORKERS, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        )
        # By its address, so that the client does not share the scheduler's thread.
        with cluster, Client(cluster.scheduler_address):
            PARTS[name]()
