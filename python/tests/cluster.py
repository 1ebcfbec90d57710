"""A cluster of worker processes, and ways to look into it."""

import os
from contextlib import contextmanager
from unittest import mock

import dask
import dask.array as da
import pytest
from distributed import Client, LocalCluster

from bufferkdtree import KDTree

LAYOUTS = {
    "replicate": {"mode": "replicate"},
    "shard": {"shards": 3},
    "unpartitioned": {"mode": "shard", "partition": False},
}
SETTINGS = {
    # Or a killed worker that is slow to restart is given up.
    "distributed.deploy.lost-worker-timeout": "1h",
    "distributed.worker.profile.enabled": False,
}
each_layout = pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)


@contextmanager
def running(threads, workers=2):
    # Dask sets variables for its workers in this process, where other tests would meet them.
    with (
        mock.patch.dict(os.environ),
        dask.config.set(SETTINGS),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=threads,
            memory_limit="2GiB",
            host="127.0.0.1",
            dashboard_address=None,
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def blocks(array, *lengths):
    return da.from_array(array, (lengths, -1))


def of_unknown_length(table):
    return table[table[:, 0] != -1]


def answers(tree, queries, k):
    return dask.compute(*tree.query(queries, k))


def one_index(points, queries, k):
    return tuple(found.reshape(-1, k) for found in KDTree(points).query(queries, k))


def received(client, prefix):
    """For each worker, the keys with that prefix that others have sent it, repeats included."""

    def keys(dask_worker):
        sent = [key for entry in dask_worker.transfer_incoming_log for key in entry["keys"]]
        return [key for key in sent if prefix in str(key)]

    return client.run(keys)


def forget_transfers(client):
    client.run(lambda dask_worker: dask_worker.transfer_incoming_log.clear())
