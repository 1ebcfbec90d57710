"""A cluster that has workers only while it has work."""

from cluster import answers, one_index, running
from support import assert_same, cloud

from bufferkdtree.dask import DistributedKDTree


def test_a_build_starts_the_first_worker():
    points = cloud(500)
    with running(threads=1, workers=0) as client:
        client.cluster.adapt(minimum=0, maximum=1, interval="50ms", wait_count=1)
        for mode in ("shard", "replicate"):
            tree = DistributedKDTree(points, mode=mode)
            assert_same(answers(tree, points, 3), one_index(points, points, 3))
