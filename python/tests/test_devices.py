"""Listing, naming and lacking devices, and the outer product."""

import sys

import numpy as np
import pytest
from support import K, assert_same, cloud, run, run_script

import bufferkdtree
from bufferkdtree import DeviceError, KDTree, outer_product


@pytest.fixture
def no_platform(tmp_path):
    return {"OCL_ICD_VENDORS": tmp_path, "OCL_ICD_FILENAMES": ""}


def test_the_report_lists_the_devices():
    first = bufferkdtree.devices()[0]
    assert first.id == "opencl:0:0"
    assert first.memory > 2**20
    report = run(sys.executable, "-m", "bufferkdtree").stdout
    assert f"bufferkdtree {bufferkdtree.__version__}\ncpu: " in report
    assert f"opencl:0:0: {first.name}" in report


def test_without_a_platform_the_report_says_what_to_install(no_platform):
    assert "install" in run(sys.executable, "-m", "bufferkdtree", **no_platform).stdout


def test_without_a_platform_only_a_named_device_fails(no_platform):
    script = """
        assert bufferkdtree.devices() == []
        assert KDTree(points).query(points)[1].tolist() == list(range(len(points)))
        assert bufferkdtree.outer_product([2], [3, 4]).tolist() == [[6, 8]]
        bufferkdtree.NearestNeighbors(plat_dev_ids={0: [0]}).fit(points).kneighbors(points[:9])
        for device in ("gpu", "opencl:0:0"):
            try:
                KDTree(points, device=device).query(points)
            except bufferkdtree.DeviceError as error:
                print("OpenCL" in str(error))
    """
    assert run_script(script, **no_platform).split() == ["True", "True"]


def test_two_devices_share_a_batch():
    script = f"""
        expected = KDTree(points, device="cpu").query(points, {K})
        tree = KDTree(points, device=["opencl:0:0", "opencl:0:1"])
        model = bufferkdtree.NearestNeighbors({K}, plat_dev_ids={{0: [0, 1]}}).fit(points)
        for found in (tree.query(points, {K}), model.kneighbors(points)):
            np.testing.assert_equal(found, expected)
        print(tree.stats["workers"], model._index.stats["workers"])
    """
    assert run_script(script, POCL_DEVICES="pthread pthread", OMP_NUM_THREADS=1) == "2 2"


def test_wrong_devices():
    with pytest.raises(DeviceError, match="99"):
        KDTree(cloud(9), device="opencl:0:99").query(cloud(9))
    with pytest.raises(ValueError, match="opencl:P:D"):
        KDTree(cloud(9), device="cuda")
    with pytest.raises(TypeError, match="device"):
        KDTree(cloud(9), device=0)


def test_a_named_device_searches_within_a_radius():
    on_device, on_cpu = (KDTree(cloud(99), device=name) for name in ("opencl:0:0", "cpu"))
    assert_same(on_device.query_radius(cloud(9), 0.3), on_cpu.query_radius(cloud(9), 0.3))
    assert on_device.query_pairs(0.2) == on_cpu.query_pairs(0.2)
    assert on_device.stats["bytes_from_device"] > 0


def test_a_named_device_leaves_other_powers_to_the_cpu_and_says_so():
    tree, on_cpu = (KDTree(cloud(99), device=device) for device in ("opencl:0:0", "cpu"))
    assert_same(tree.query(cloud(9), K, p=3), on_cpu.query(cloud(9), K, p=3))
    assert "opencl:0:0 is not used" in str(tree.explain(cloud(9), K, p=3))
    assert tree.count_neighbors(tree, 0.3) == on_cpu.count_neighbors(on_cpu, 0.3)


@pytest.mark.parametrize("workers", [1, 3])
def test_large_results_arrive_in_parts(workers):
    on_device, on_cpu = (KDTree(cloud(99), device=name) for name in ("opencl:0:0", "cpu"))
    queries = cloud(200_001, seed=1)
    assert_same(on_device.query(queries, K, workers=workers), on_cpu.query(queries, K))
    found = on_device.query_radius(queries, 0.2, workers=workers)
    assert_same(found, on_cpu.query_radius(queries, 0.2))


@pytest.mark.parametrize("dtype", ["f4", ">f4", "f8", "i2"])
def test_the_outer_product_matches_numpy(dtype, device):
    a, b = (cloud(301)[:, 0] * 99).astype(dtype)[::-2], (cloud(70)[:, 1] * 99).astype(dtype)
    exact = np.float32 if "f4" in dtype else np.float64
    for left in (a, a[:0]):
        assert_same(
            [outer_product(left, b, device)], [np.outer(left.astype(exact), b.astype(exact))]
        )


def test_the_outer_product_takes_only_vectors():
    with pytest.raises(ValueError, match=r"b must be a vector, got shape \(9, 3\)"):
        outer_product([1], cloud(9))
    with pytest.raises(DeviceError, match="99"):
        outer_product([1], [2], device="opencl:0:99")
