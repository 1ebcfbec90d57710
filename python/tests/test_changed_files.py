"""A mapped file that is overwritten under its tree."""

import pickle
import shutil
import sys

import pytest
from support import assert_same, cloud

from bufferkdtree import KDTree

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows locks a mapped file")

POINTS = cloud(3000, 3)
CALLS = {
    "one query": lambda tree: tree.query(POINTS[0]),
    "a batch": lambda tree: tree.query(POINTS, 3),
    "one radius": lambda tree: tree.query_ball_point(POINTS[0], 0.1),
    "pairs": lambda tree: tree.query_pairs(0.01),
    "groups": lambda tree: tree.dbscan(0.01),
    "the other side": lambda tree: KDTree(POINTS).count_neighbors(tree, 0.1),
    "this side": lambda tree: tree.query_ball_tree(KDTree(POINTS), 0.01),
    "the points": lambda tree: tree.data,
    "a pickle": pickle.dumps,
}


@pytest.mark.parametrize("rows", [10, len(POINTS)])
@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_call_after_a_copy_over_the_file_fails(call, rows, tmp_path):
    KDTree(POINTS).save(tmp_path / "mapped")
    KDTree(POINTS[:rows] / 2).save(tmp_path / "other")
    tree = KDTree.load(tmp_path / "mapped", mmap=True)
    shutil.copyfile(tmp_path / "other", tmp_path / "mapped")
    with pytest.raises(OSError, match="mapped: the file was overwritten"):
        call(tree)


def test_a_save_over_the_file_leaves_the_old_answers(tmp_path):
    KDTree(POINTS).save(tmp_path / "mapped")
    tree = KDTree.load(tmp_path / "mapped", mmap=True)
    KDTree(POINTS[:10]).save(tmp_path / "mapped")
    assert_same(tree.query(POINTS, 3), KDTree(POINTS).query(POINTS, 3))
