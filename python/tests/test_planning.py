"""explain and estimate."""

import math

import numpy as np
import pytest

from bufferkdtree import CostSettings, KDTree, estimate
from bufferkdtree._native.abi import library
from bufferkdtree._native.handles import text_from

HOST = {"compute_rate": 1e11, "threads": 2}
GPU = HOST | {
    "device_compute_rate": 2e13,
    "device_read_bandwidth": 2e12,
    "network_bandwidth": 2e10,
    "device_setup": 0.5,
}
LARGE = {"points": 2_000_000, "queries": 10_000_000, "columns": 10, "k": 10}


def uniform(rows, columns):
    return np.random.default_rng(rows).random((rows, columns), np.float32)


def chosen(plan):
    (candidate,) = (candidate for candidate in plan.candidates if candidate.name == plan.choice)
    return candidate


def test_a_gpu_gets_the_large_job_and_the_cpu_the_small_one():
    settings = CostSettings(**GPU)
    assert estimate(**LARGE, settings=settings).choice.startswith("gpu")
    assert estimate(**LARGE | {"queries": 1000}, settings=settings).choice.startswith("cpu")


def test_a_gpu_does_not_get_a_scan_that_fills_four_of_its_multiprocessors():
    settings = CostSettings(**GPU | {"device_setup": 0})
    few = {"points": 1_000_000, "queries": 512, "columns": 32, "k": 10}
    assert estimate(**few, settings=settings).choice.startswith("cpu")
    assert estimate(**few | {"queries": 100_000}, settings=settings).choice.startswith("gpu, scan")


def test_points_go_in_chunks_when_device_memory_is_short():
    assert estimate(**LARGE, settings=CostSettings(**GPU)).choice.endswith(" 1 chunk")
    short = estimate(**LARGE, settings=CostSettings(**GPU, device_memory=1e8))
    assert short.choice.startswith("gpu, buffered")
    assert short.choice.endswith(" chunks")


def test_explain_weighs_an_imagined_gpu_too():
    tree, queries = KDTree(uniform(20_000, 10)), uniform(100, 10)
    many = np.broadcast_to(queries[0], (10**8, 10))
    assert tree.explain(many, 10, CostSettings(**GPU)).choice.startswith("gpu")
    assert tree.explain(queries, 10, CostSettings(**GPU)).choice.startswith("cpu")


def test_the_choice_is_the_fastest_and_the_parts_add_up():
    plan = estimate(**LARGE, settings=CostSettings(**GPU))
    assert plan.seconds == min(candidate.seconds for candidate in plan.candidates)
    for one in plan.candidates:
        parts = one.compute, one.read, one.input_transfer, one.output_transfer, one.inputs
        assert math.isclose(sum(parts), one.seconds)
        assert one.name in str(plan)
    assert chosen(plan).input_transfer > 0 < chosen(plan).output_transfer
    assert f"* {plan.choice}" in str(plan)
    assert "assuming" in str(plan)


def test_estimating_changes_nothing():
    tree, queries = KDTree(uniform(20_000, 5)), uniform(5000, 5)
    before = dict(tree.stats)
    assert tree.explain(queries, 3) == tree.explain(queries, 3)
    assert estimate(**LARGE) == estimate(**LARGE)
    assert dict(tree.stats) == before


@pytest.mark.parametrize(
    ("slower", "workers"),
    [
        ({"compute_rate": 1e9}, 1),
        ({"threads": 1}, 1),
        ({"read_bandwidth": 1e7}, 1),
        ({"bytes_per_cell": 64}, 1),
        ({"network_bandwidth": 1e6}, 4),
        ({"latency": 1}, 4),
        ({"device_compute_rate": 1e10}, 1),
        ({"device_read_bandwidth": 1e8}, 1),
        ({"device_setup": 5}, 1),
        ({"loop_trips": 1e6}, 1),
    ],
    ids=str,
)
def test_each_setting_takes_effect(slower, workers):
    def total(settings):
        plan = estimate(**LARGE, workers=workers, settings=CostSettings(**settings))
        return sum(candidate.seconds for candidate in plan.candidates)

    assert total(GPU | slower) > total(GPU)


def test_operations_are_printed_on_request(capfd):
    estimate(**LARGE)
    assert capfd.readouterr().out == ""
    estimate(**LARGE, settings=CostSettings(print_operations=True))
    assert "search: compute" in capfd.readouterr().out


def test_few_queries_are_buffered_only_if_they_crowd_one_region():
    if text_from(library.bkd_instruction_set) not in ("avx2", "avx512"):
        pytest.skip("only these instruction sets have packets")
    tree, queries = KDTree(uniform(200_000, 3), device="cpu"), uniform(600, 3)
    assert tree.explain(queries, 10, CostSettings(**HOST)).choice == "cpu, direct"
    assert tree.explain(queries / 8, 10, CostSettings(**HOST)).choice == "cpu, buffered"


def test_pruning_is_learned_from_the_real_queries():
    spread = uniform(50_000, 20)
    flat = spread * np.float32([1, 1] + [1e-4] * 18)
    hard, easy = (
        KDTree(points).explain(points, 10, CostSettings(**HOST)) for points in (spread, flat)
    )
    assert hard.seconds > 5 * easy.seconds
    assert "counted on" in str(easy)


def test_sparse_queries_go_alone_and_dense_ones_together():
    tree, queries = KDTree(uniform(500_000, 3)), uniform(500_000, 3)
    assert tree.explain(queries[:1000], 10).choice == "cpu, direct"
    assert tree.explain(queries, 10).choice == "cpu, buffered"


def test_a_named_device_or_schedule_leaves_only_its_own_candidates(monkeypatch):
    points = uniform(5000, 3)
    plan = KDTree(points, device="opencl:0:0").explain(points, 10)
    assert all(candidate.name.startswith("opencl:0:0") for candidate in plan.candidates)
    assert {"buffered", "direct", "scan"} == {one.name.split(", ")[1] for one in plan.candidates}
    monkeypatch.setenv("BUFFERKDTREE_SCHEDULE", "scan")
    assert [one.name for one in KDTree(points).explain(points, 10).candidates] == ["cpu, scan"]


def test_workers_replicate_what_fits_and_shard_the_rest():
    assert estimate(**LARGE, workers=4).choice == "replicate"
    tight = estimate(**LARGE | {"points": 10**8}, workers=16, settings=CostSettings(memory=4e9))
    assert tight.choice.startswith("shard")
    assert [candidate.fits for candidate in tight.candidates] == [False, True]
    huge = estimate(points=1e10, queries=1e10, columns=3, k=10, workers=100)
    assert huge.choice.startswith("shard")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"points": 0}, "points"),
        ({"points": 2**31}, "points"),
        ({"queries": -1}, "queries"),
        ({"columns": 4097}, "columns"),
        ({"k": 2_000_001}, "k = 2000001"),
        ({"workers": 0}, "workers"),
        ({"settings": CostSettings(memory=1000)}, "no candidate fits"),
        ({"settings": CostSettings(compute_rate=0)}, "compute_rate"),
        ({"settings": CostSettings(latency=math.nan)}, "latency"),
    ],
    ids=str,
)
def test_a_bad_question_is_refused(change, cause):
    with pytest.raises(ValueError, match=cause):
        estimate(**LARGE | change)


def test_no_queries_take_no_time():
    assert KDTree(uniform(10, 2)).explain(np.empty((0, 2)), 3).seconds == 0


def test_a_gpu_that_is_too_small_is_no_candidate():
    plan = estimate(**LARGE, settings=CostSettings(**GPU, device_memory=1e4))
    assert all(candidate.name.startswith("cpu") for candidate in plan.candidates)
