"""Files, pickles and copies."""

import copy
import pickle

import joblib
import numpy as np
import pytest
from support import ROOT, K, assert_same, cloud, run_script

from bufferkdtree import KDTree, NearestNeighbors

SPACES = {
    "float32": (3, {}),
    "float64": (3, {"dtype": "float64"}),
    "periodic": (3, {"boxsize": [1, 0, 2]}),
    "cosine": (3, {"metric": "cosine"}),
    "haversine": (2, {"metric": "haversine"}),
}


def copies(tree, folder, device="auto"):
    path = folder / "índex 1.bkd"
    tree.save(path)
    yield KDTree.load(str(path), device=device)
    yield KDTree.load(path, mmap=True, device=device)
    yield from (pickle.loads(pickle.dumps(tree, protocol)) for protocol in (2, 5))
    yield copy.deepcopy(tree)
    joblib.dump(tree, folder / "tree.joblib")
    yield joblib.load(folder / "tree.joblib", mmap_mode="r")


@pytest.mark.parametrize(("columns", "options"), SPACES.values(), ids=SPACES)
def test_a_copy_has_the_same_facts_and_answers(columns, options, tmp_path):
    tree, queries = KDTree(cloud(1000, columns), **options), cloud(50, columns, seed=1)
    tree.query(queries[0])
    for other in copies(tree, tmp_path):
        assert_same(other.query(queries, K), tree.query(queries, K))
        for name in ("n", "m", "dtype", "metric", "boxsize", "mins", "maxes", "data"):
            np.testing.assert_equal(getattr(other, name), getattr(tree, name))


@pytest.mark.parametrize("name", ["f32", "f64", "f64-cosine", "f64-periodic"])
def test_the_librarys_own_files_are_read_and_written_alike(name, tmp_path):
    path = ROOT / "tests" / "saved" / f"version1-{name}.bkd"
    tree = KDTree.load(path)
    assert tree.dtype == f"float{name[1:3]}"
    assert (tree.metric == "cosine", tree.boxsize is not None) == (
        "cosine" in name,
        "periodic" in name,
    )
    tree.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == path.read_bytes()


def test_a_copy_keeps_its_device(device, tmp_path):
    tree = KDTree(cloud(1000), device=device)
    for other in copies(tree, tmp_path, device):
        assert_same(other.query(cloud(50), K), tree.query(cloud(50), K))
        assert (other.stats["bytes_from_device"] > 0) == (device != "cpu")
    model = NearestNeighbors(K, device=device).fit(cloud(1000))
    assert_same(pickle.loads(pickle.dumps(model)).kneighbors(cloud(50)), tree.query(cloud(50), K))


@pytest.mark.parametrize("points", [np.empty((0, 2)), [[np.nan, 0]], [[np.nan, 0], [3, 4]]])
def test_trees_that_are_empty_or_skip_rows_are_saved_whole(points, tmp_path):
    tree = KDTree(points, invalid="skip")
    tree.save(tmp_path / "index")
    for back in pickle.loads(pickle.dumps(tree)), KDTree.load(tmp_path / "index", mmap=True):
        assert back.query([0, 0]) == ((5, 1) if len(points) == 2 else (np.inf, len(points)))
        assert back.n == len(points)
        np.testing.assert_array_equal(back.data, tree.data)


def test_a_damaged_file_is_refused(tmp_path):
    path = tmp_path / "index"
    KDTree(cloud(1000)).save(path)
    whole = path.read_bytes()
    altered = whole[:5000] + bytes([whole[5000] ^ 1]) + whole[5001:]
    for content, cause in (whole[:-1], "truncated"), (altered, "altered"), (b"", "saved index"):
        path.write_bytes(content)
        for mmap in (False, True):
            with pytest.raises(ValueError, match=cause):
                KDTree.load(path, mmap=mmap)


@pytest.mark.parametrize(
    "name", ["星 表 \N{MILKY WAY}.bkd", "a'b & %c%;", ".hidden", 250 * "n"], ids=len
)
def test_any_name_is_kept(name, tmp_path):
    for points in 9, 10:
        KDTree(cloud(points)).save(tmp_path / name)
        assert KDTree.load(tmp_path / name).n == points
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_wrong_path_raises_the_systems_error(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        KDTree.load(tmp_path / "absent")
    with pytest.raises(FileNotFoundError, match="absent"):
        KDTree(cloud(9)).save(tmp_path / "absent" / "index")
    with pytest.raises(IsADirectoryError):
        KDTree(cloud(9)).save(tmp_path)
    with pytest.raises(ValueError, match="null"):
        KDTree(cloud(9)).save(tmp_path / "a\0b")


def test_the_old_file_survives_a_failed_save(tmp_path):
    script = """
        import resource
        KDTree(points[:10]).save("index")
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
        try:
            KDTree(points).save("index")
        except OSError:
            print(KDTree.load("index").n, os.listdir())
    """
    assert run_script(script, cwd=tmp_path) == "10 ['index']"


def test_a_mapped_file_may_be_replaced(tmp_path):
    tree = KDTree(cloud(1000))
    tree.save(tmp_path / "index")
    mapped = KDTree.load(tmp_path / "index", mmap=True)
    KDTree(cloud(9)).save(tmp_path / "index")
    assert_same(mapped.query(cloud(50), K), tree.query(cloud(50), K))
