"""A worker that dies or is cut off, in the middle of each kind of job, changes no answer."""

import gc
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from faults import CALL, Fault
from hosts import SCHEDULER, WORKER_TTL, Hosts, ip

import bufferkdtree
from bufferkdtree import KDTree
from bufferkdtree.dask import DistributedKDTree, match_sky

SECONDS_UNTIL_HUNG = 180
# The link's seconds of downtime. Only in the last does the scheduler drop the worker.
FAULTS = {"killed": None, "cut briefly": 3, "cut for long": 3 * WORKER_TTL}

random = np.random.default_rng(0)
POINTS, QUERIES = random.random((30_000, 3)), random.random((6000, 3))
WEIGHTS, R = random.integers(1, 9, len(POINTS)).astype(float), 0.025


def lazy(array):
    return da.from_array(array, (len(array) // 6, *array.shape[1:]))


def on_cluster(mode):
    options = {"shards": 12} if mode == "shard" else {"mode": mode}
    return DistributedKDTree(lazy(POINTS), boxsize=1, **options)


def listed(tree, x):
    found = tree.query_radius(x, R)
    return found.indices if isinstance(tree, KDTree) else found["index"].values


JOBS = {
    "query": lambda tree, x: tree.query(x, 5),
    "query_self": lambda tree, x: tree.query_self(3),
    "query_ball_point": lambda tree, x: tree.query_ball_point(x, R, return_length=True),
    "query_radius": listed,
    "sum_within": lambda tree, x: tree.sum_within(x, R, WEIGHTS),
    "pair_counts": lambda tree, x: tree.pair_counts([0, R, 2 * R], weights=WEIGHTS),
    "friends_of_friends": lambda tree, x: tree.friends_of_friends(R),
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    hosts = Hosts(tmp_path_factory.mktemp("hosts"))
    with closing(hosts), Client(SCHEDULER, timeout=60) as hosts.client:
        hosts.restore()
        DistributedKDTree([[0]])  # registers the handler that a fault wraps
        yield hosts


@pytest.fixture
def hosts(cluster):
    cluster.restore()
    return cluster


def in_time(job):
    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(job).result(SECONDS_UNTIL_HUNG)
    finally:
        pool.shutdown(wait=False)


@pytest.fixture(params=FAULTS)
def struck(request, hosts, tmp_path):
    """Runs a job under a fault. Afterwards nothing of the test may be left on the cluster."""
    marker, seconds = tmp_path / "victim", FAULTS[request.param]

    def run(step, job):
        hosts.client.register_plugin(Fault(marker, step, seconds))
        try:
            found = in_time(job)
        finally:
            hosts.client.unregister_worker_plugin(Fault.name)
        assert (marker.read_text() in hosts.workers()) == (request.param == "cut briefly")
        return found

    yield run
    gc.collect()
    hosts.wait_until_idle()


def assert_one_trees(job, found):
    np.testing.assert_equal(found, JOBS[job](KDTree(POINTS, boxsize=1), QUERIES))


def compute(job, tree):
    return dask.compute(JOBS[job](tree, lazy(QUERIES)))[0]


@pytest.mark.parametrize(
    ("mode", "step"), [("shard", "divided"), ("shard", CALL), ("replicate", "original")]
)
def test_a_build(struck, mode, step):
    assert_one_trees("query", compute("query", struck(step, lambda: on_cluster(mode))))


@pytest.mark.parametrize(
    ("mode", "job", "step"),
    [
        *(("shard", job, CALL) for job in JOBS),
        ("shard", "friends_of_friends", "labels"),
        ("replicate", "query", "search"),
        ("replicate", "sum_within", "sums"),
    ],
)
def test_a_job(struck, mode, job, step):
    tree = on_cluster(mode)
    assert_one_trees(job, struck(step, lambda: compute(job, tree)))


@pytest.mark.parametrize("step", [CALL, "transfer"])
def test_a_match(struck, step):
    left, right = (pd.DataFrame(x[:, :2] * 9, columns=["ra", "dec"]) for x in (QUERIES, POINTS))
    joined = match_sky(dd.from_pandas(left, 6), dd.from_pandas(right, 6), 100)
    found = struck(step, joined.compute).sort_values("row_1")
    expected = bufferkdtree.match_sky(left, right, 100)
    np.testing.assert_equal(
        tuple(found[["row_1", "row_2", "separation"]].T.values), tuple(expected)
    )
    np.testing.assert_equal(found["ra_2"].values, right["ra"].values[expected.right_rows])


def test_shards_follow_a_worker_that_is_retired(hosts):
    tree = on_cluster("shard")
    compute("query", tree)
    assert hosts.client.retire_workers([next(iter(hosts.client.nthreads()))])
    for job in "query", "pair_counts":
        assert_one_trees(job, in_time(lambda job=job: compute(job, tree)))


def test_workers_that_reach_the_scheduler_but_not_each_other_give_an_error(hosts):
    tree, ((_, host), (other, _), _) = on_cluster("shard"), hosts.workers().items()
    compute("query", tree)
    ip(f"route add blackhole {other}", host)
    try:
        with pytest.raises(ConnectionError, match="every worker must be able to reach every other"):
            in_time(lambda: compute("query", tree))
    finally:
        ip(f"route delete blackhole {other}", host)
    assert_one_trees("query", in_time(lambda: compute("query", tree)))
