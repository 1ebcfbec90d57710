"""What the library prints when nothing fails."""

import pytest
from device_search import reported
from harness import HERE, PLATFORMS, compile_with_support, engine, report, run


@pytest.fixture(params=PLATFORMS)
def printed(request):
    def lines(build, query):
        result = report((PLATFORMS[request.param], 0), verbosity=(build, query))
        assert result.stderr == ""
        _check, *lines = result.stdout.splitlines()
        assert all(line.startswith("bufferkdtree: ") for line in lines)
        return lines

    return lines


def test_level_0_is_silent(printed):
    assert printed(build=0, query=0) == []


def test_a_query_takes_its_verbosity_from_its_own_params(printed):
    of_build, of_query = printed(build=1, query=0), printed(build=0, query=1)
    assert of_build
    assert of_query
    assert len(printed(build=1, query=1)) == len(of_build) + len(of_query)


def test_level_2_says_more_than_level_1(printed):
    assert len(printed(build=2, query=2)) > len(printed(build=1, query=1))


@pytest.mark.parametrize("counter", ["search", "transfer_to_device", "transfer_from_device"])
def test_level_2_gives_a_devices_kernel_and_transfer_times(counter):
    time = reported(report((PLATFORMS["opencl"], 0), verbosity=(0, 2)), counter)
    assert float(time.rstrip("nµms")) > 0


def test_without_use_gpu_the_first_ids_prefer_the_cpu_engine():
    program = compile_with_support("-DUSE_GPU=0", HERE / "clients" / "report.c")
    assert engine(run(program, 0, 0, 1, 1, 0)) == "cpu"
    assert engine(run(program, 0, 0, 1, 1, 0, BUFFERKDTREE_DEVICE="opencl:0:0")) == "opencl"
