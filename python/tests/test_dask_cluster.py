"""Where `DistributedKDTree` keeps its points, what it counts, and the loss of a worker."""

import gc
import os
import signal
import time

import dask
import dask.array as da
import numpy as np
import pytest
from cluster import (
    answers,
    blocks,
    each_layout,
    forget_transfers,
    of_unknown_length,
    one_index,
    received,
    running,
)
from distributed import Event, wait
from support import assert_same, cloud, lattice, peak_bytes

from bufferkdtree import CostSettings, KDTree, estimate
from bufferkdtree.dask import DistributedKDTree
from bufferkdtree.dask._workers import Workers


@pytest.fixture(scope="module", autouse=True)
def client():
    with running(threads=1) as client:
        yield client


def lazy_cloud(rows):
    """Made on the workers."""
    return da.random.default_rng(0).random((rows, 3), np.float32, chunks=(rows // 4, 3))


def index_bytes(client, tree):
    """For each worker, the sizes of the tree's shards that it holds."""
    own = [shard.key for shard in tree._layout._shards]

    def sizes(dask_worker):
        return [dask_worker.data[key].index.saved_bytes for key in own if key in dask_worker.data]

    return list(client.run(sizes).values())


def test_a_query_visits_few_of_sixteen_shards():
    points, queries = cloud(200_000), cloud(5000, seed=1)
    tree = DistributedKDTree(blocks(points, 100_000, 100_000), shards=16)
    assert_same(answers(tree, queries, 10), one_index(points, queries, 10))
    assert tree.stats["queries"] == 5000
    assert 5000 < tree.stats["shard_visits"] < 1.5 * 5000


def test_compact_blocks_prune_where_they_live(client):
    points, queries = np.sort(cloud(2000, 1), axis=0), cloud(1000, 1, seed=1)
    table = blocks(points, 500, 500, 500, 500).persist()
    wait(table)
    forget_transfers(client)
    tree = DistributedKDTree(table, mode="shard", partition=False)
    assert_same(answers(tree, queries, 3), one_index(points, queries, 3))
    assert tree.stats["shard_visits"] < 1.1 * 1000
    for prefix in table.name, "bufferkdtree_points", "bufferkdtree_index":
        assert not any(received(client, prefix).values())


def test_a_worker_holds_only_its_own_shards(client):
    forget_transfers(client)
    tree = DistributedKDTree(lazy_cloud(200_000), shards=4)
    # All the work falls to one worker, so the idle one would gladly take the shard too.
    answers(tree, da.from_array(cloud(60_000) / 100, (10_000, 3)), 30)
    whole = KDTree(cloud(200_000))._index.saved_bytes
    for sizes in index_bytes(client, tree):
        assert len(sizes) == 2
        assert 0.4 * whole < sum(sizes) < 0.6 * whole
    assert not any(received(client, "bufferkdtree_index").values())


def test_copies_of_one_point_spread_evenly(client):
    tree = DistributedKDTree(da.ones((100_000, 3), chunks=(50_000, 3)), mode="shard")
    [one], [other] = index_bytes(client, tree)
    assert 0.8 < one / other < 1.25
    assert answers(tree, [[1, 1, 1]], 3)[1].tolist() == [[0, 1, 2]]


def test_the_points_reach_neither_client_nor_scheduler():
    points = lazy_cloud(1_000_000)

    used = peak_bytes(lambda: answers(DistributedKDTree(points, mode="shard"), cloud(10), 1))
    assert used < points.nbytes / 4 < peak_bytes(points.blocks[0].compute)


def test_an_index_is_sent_once(client):
    forget_transfers(client)
    tree = DistributedKDTree(lazy_cloud(20_000), mode="replicate")
    for _ in range(2):
        client.amm.run_once()  # drops the copies of a key that no task is waiting for
        answers(tree, lazy_cloud(400), 2)
    assert sorted(map(len, received(client, "bufferkdtree_original").values())) == [0, 1]
    assert not any(received(client, "bufferkdtree_index").values())
    assert (tree.stats["workers"], tree.stats["queries"]) == (2, 800)


@pytest.mark.parametrize(
    ("mode", "counters"),
    [("replicate", ["broadcast"]), ("shard", ["partitioning", "communication", "merge"])],
)
def test_statistics(mode, counters):
    tree = DistributedKDTree(cloud(5000), mode=mode)
    stats = tree.stats
    assert stats.summary() == ""
    with stats.phase("weighting"):
        answers(tree, blocks(cloud(100), 50, 50), 2)
    shared = ["index_build", "task_submission", "execution", "worker_computing", "search"]
    assert [name for name in [*counters, *shared, "weighting"] if not stats[name]] == []
    assert stats["distances_computed"] >= 200
    assert stats.summary().startswith("sharded run")
    assert [line.split()[0] for line in stats.report().splitlines()] == list(stats)
    stats.reset()
    assert not any(stats.values())


def test_explain_tells_the_planner_of_the_cluster():
    tree, queries = DistributedKDTree(cloud(1000)), of_unknown_length(blocks(cloud(70), 30, 40))
    sizes = {"points": 1000, "queries": 70, "columns": 3, "k": 5, "workers": 2}
    known = {"bytes_per_cell": 4, "threads": 1, "memory": 2**31}
    given = {"compute_rate": 1e6, "read_bandwidth": 1e6}
    for override in given, given | {"threads": 4}:
        expected = estimate(**sizes, settings=CostSettings(**known | override))
        assert tree.explain(queries, 5, CostSettings(**override)) == expected
    assert tree.mode == "replicate"
    assert tree.explain(queries, 5).choice.startswith("replicate")


def test_points_that_no_worker_can_hold_are_sharded(client, monkeypatch):
    assert Workers.of(client) == Workers(2, 1, 2**31)
    points = cloud(100_000)
    monkeypatch.setattr(Workers, "of", lambda client: Workers(8, 1, 2 * points.nbytes))
    tree = DistributedKDTree(points)
    assert tree.mode == "shard"
    assert_same(answers(tree, points[:9], 2), one_index(points, points[:9], 2))


@pytest.mark.parametrize(("mode", "times"), [("replicate", 8), ("shard", 4)])
def test_only_workers_with_room_may_build_node_codes(monkeypatch, mode, times):
    points = cloud(1000)
    size = points.nbytes + 8 * len(points)
    for memory, is_forbidden in (times * size, False), (times * size // 2, True), (None, False):
        monkeypatch.setattr(Workers, "of", lambda client, memory=memory: Workers(2, 1, memory))
        tree = DistributedKDTree(points, mode=mode)
        assert tree._space.placement.low_memory == is_forbidden


@pytest.mark.parametrize(("count", "needs"), [(4, r"4 workers needs 0\.\d+ GB"), (1, "needs over")])
def test_points_that_fit_in_no_mode_are_refused_with_advice(monkeypatch, count, needs):
    monkeypatch.setattr(Workers, "of", lambda client: Workers(count, 1, 10**7))
    with pytest.raises(ValueError, match=needs) as refusal:
        DistributedKDTree(da.zeros((10**7, 3)))
    for advice in "0.010 GB", "dd workers", 'mode="shard"':
        assert advice in str(refusal.value)


def test_tasks_grow_with_blocks_plus_shards(client):
    def tasks_so_far():
        return client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)

    points, before = da.from_array(cloud(4000), (400, 3)), tasks_so_far()
    tree = DistributedKDTree(points, shards=40)
    built = tasks_so_far()
    answers(tree, points, 2)
    assert built - before <= 13 * 10 + 2 * 40 + 6
    assert tasks_so_far() - built <= 4 * 10 + 2


def test_a_block_is_searched_in_batches(client):
    def set_batch(queries):
        from bufferkdtree.dask import _nearest

        before, _nearest._BATCH_QUERIES = _nearest._BATCH_QUERIES, queries
        return before

    tree, queries = DistributedKDTree(lattice(500), shards=3), lattice(50, seed=1)
    [usual] = set(client.run(set_batch, 16).values())
    try:
        assert_same(answers(tree, queries, 4), one_index(lattice(500), queries, 4))
        queries[37] = np.nan
        with pytest.raises(ValueError, match="row 37 "):
            answers(tree, queries, 4)
    finally:
        client.run(set_batch, usual)


def test_spilled_shards_give_the_same_answers(client):
    def spill(dask_worker):
        while dask_worker.data.fast:
            dask_worker.data.evict()
        return sum("index" in key for key in dask_worker.data.slow)

    points = lattice(2000)
    tree = DistributedKDTree(points, shards=4)
    assert sum(client.run(spill).values()) >= 4
    assert_same(answers(tree, points, 3), one_index(points, points, 3))


def test_shards_last_until_the_searches_that_were_started_end(client):
    tree, release = DistributedKDTree(cloud(100), shards=2), Event()
    keys = [shard.key for shard in tree._layout._shards]
    late = blocks(cloud(9), 9).map_blocks(lambda x: release.wait() and x, meta=cloud(0))
    found = client.compute(tree.query(late, 2)[1])
    del tree
    gc.collect()
    release.set()
    assert_same([found.result()], one_index(cloud(100), cloud(9), 2)[1:])
    deadline = time.monotonic() + 60
    while any(client.run(lambda dask_worker: dask_worker.data.keys() & keys).values()):
        assert time.monotonic() < deadline


@each_layout
def test_a_dead_worker_changes_neither_answers_nor_counts(client, layout, tmp_path):
    points, queries = lattice(3000), lattice(400, seed=1)
    tree = DistributedKDTree(blocks(points, 1000, 1000, 1000), **layout)
    table, expected = blocks(queries, 100, 100, 100, 100), one_index(points, queries, 9)
    done = dask.persist(*tree.query(table, 9))
    wait(done)
    work = ["queries", "shard_visits", "distances_computed"]
    once = [tree.stats[name] for name in work]

    # The worker dies in the middle of a second query, and takes results of the first with it.
    victim = client.who_has(done[1])[done[1].name, 0, 0][0]
    process = client.run(os.getpid)[victim]

    def kill_once(block):
        if not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(process, signal.SIGKILL)
        return block

    fatal = table.blocks[3].map_blocks(kill_once, meta=table._meta)
    assert_same(answers(tree, da.concatenate([table[:300], fatal]), 9), expected)
    assert_same(dask.compute(*done), expected)
    assert victim not in client.nthreads()
    assert [tree.stats[name] for name in work] == [2 * count for count in once]
    client.wait_for_workers(2, timeout=120)
    assert_same(answers(tree, table, 9), expected)
