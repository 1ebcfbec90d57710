"""The outer product: the call, and the example."""

import ctypes
import re
from ctypes import c_char_p, c_int32, c_size_t, c_void_p

import numpy as np
import pytest
from device_search import OCLGRIND, POCL, TWO_POCL_DEVICES
from harness import ROOT, SHARED_LIBRARY, compile_program, run

FLOAT_TYPES = {np.float32: 1, np.float64: 2}
OK, BAD_ARGUMENT, BAD_DEVICE = 0, 1, 4


def multiply(a, b, product, device, float_type=None):
    """The call's status and the last error."""
    library = ctypes.CDLL(str(SHARED_LIBRARY))
    vector = [c_void_p, c_size_t]
    library.bkd_outer_product.argtypes = [*vector, *vector, c_int32, c_char_p, *vector]
    library.bkd_last_error.restype = c_char_p
    vectors = a.ctypes.data, a.size, b.ctypes.data, b.size
    float_type = float_type or FLOAT_TYPES[a.dtype.type]
    output = product.ctypes.data, product.size
    status = library.bkd_outer_product(*vectors, float_type, device.encode(), *output)
    return status, library.bkd_last_error().decode()


@pytest.mark.parametrize("device", ["cpu", "auto", "opencl:0:0"])
@pytest.mark.parametrize("dtype", FLOAT_TYPES)
@pytest.mark.parametrize("lengths", [(1, 1), (129, 31), (0, 5), (5, 0)], ids=str)
def test_the_product_has_numpys_bits_and_leaves_spare_room_alone(device, dtype, lengths):
    a, b = (np.random.default_rng(n).normal(size=n).astype(dtype) for n in lengths)
    product = np.full(a.size * b.size + 1, 7, dtype)
    assert multiply(a, b, product, device) == (OK, "")
    assert product.tobytes() == np.append(np.outer(a, b), dtype(7)).tobytes()


def test_bad_arguments_are_refused():
    a, product = np.ones(3), np.ones(9)
    for (status, message), expected, cause in [
        (multiply(a, a, product[:8], "cpu"), BAD_ARGUMENT, "expected 9, received 8"),
        (multiply(a, product[6:], product, "cpu"), BAD_ARGUMENT, "b and product overlap"),
        (multiply(a, a, product, "cpu", float_type=3), BAD_ARGUMENT, "float type"),
        (multiply(a, a, product, "abacus"), BAD_ARGUMENT, "abacus"),
        (multiply(a, a, product, "opencl:0:99"), BAD_DEVICE, "99"),
    ]:
        assert status == expected
        assert cause in message


def example(*arguments, **options):
    return run(compile_program(ROOT / "examples" / "outer_product.c"), *arguments, **options)


@pytest.mark.parametrize(
    "machine",
    [
        POCL | {"POCL_DEVICES": "none"},
        POCL,
        TWO_POCL_DEVICES | {"BUFFERKDTREE_DEVICE": "opencl:0:0,opencl:0:1"},
        OCLGRIND | {"BUFFERKDTREE_DEVICE": "opencl:0:0", "OCLGRIND_GLOBAL_MEM_SIZE": 8192},
    ],
    ids=["no device", "one device", "two devices", "in bands"],
)
def test_the_example_prints_corners_and_times(machine):
    result = example(42, 51, **machine)
    assert result.stderr == ""
    shown = {name: np.float32(x) for name, x in re.findall(r"(\S+) = (\S+)", result.stdout)}
    places = (0, 1, 49, 50)
    vectors = {shown.pop(f"{name}[{i}]"): None for name in "ab" for i in places}
    a, b = np.reshape(list(vectors), (2, 4))
    assert max(map(abs, vectors)) <= 10
    assert list(shown) == [f"c[{i}][{j}]" for i in places for j in places]
    assert list(shown.values()) == list(np.outer(a, b).flat)
    assert re.findall(r"ms (\w+) the kernel", result.stdout) == ["before", "for", "after"]


@pytest.mark.parametrize("arguments", [(), (1,), (1, 1), ("x", 5), (1, -5), (1, 2**40), (1, 5, 5)])
def test_the_example_answers_bad_arguments_with_its_usage(arguments):
    assert example(*arguments, status=2).stderr.startswith("Usage: outer_product SEED N")


def test_the_example_reports_a_missing_device():
    assert "99" in example(1, 5, status=1, BUFFERKDTREE_DEVICE="opencl:0:99").stderr
