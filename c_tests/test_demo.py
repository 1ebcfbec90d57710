"""examples/demo.py and examples/base_interface.py, as a user runs them."""

import importlib
import os
import re
import sys

import numpy as np
import pytest
from harness import ROOT, run

SURVEY = ROOT / os.environ.get("BUFFERKDTREE_DATA", "data") / "sdss_dr17_ugriz.npy"
# Small integers, which every type below holds exactly.
POINTS = np.random.default_rng(1).integers(0, 100, (500, 3))


def demo(*arguments, **options):
    return run(sys.executable, ROOT / "examples" / "demo.py", *arguments, **options)


def digest(result):
    assert result.stderr == ""
    assert "match brute force" in result.stdout
    assert "queries a second" in result.stdout
    return re.search(r"digest: +(\w+)", result.stdout)[1]


@pytest.fixture
def saved(tmp_path):
    def save(array):
        path = tmp_path / "my points.npy"
        np.save(path, array)
        return path

    return save


def expect_equal_bits_on_both_engines(*arguments):
    cpu = demo(*arguments, BUFFERKDTREE_DEVICE="cpu")
    opencl = demo(*arguments, BUFFERKDTREE_DEVICE="opencl:0:0")
    assert "engine:  cpu" in cpu.stdout
    assert "engine:  opencl" in opencl.stdout
    assert digest(cpu) == digest(opencl)


def test_simulated_photometry_on_both_engines():
    expect_equal_bits_on_both_engines()


@pytest.mark.skipif(not SURVEY.exists(), reason=f"{SURVEY} is absent")
def test_survey_data_on_both_engines():
    expect_equal_bits_on_both_engines(SURVEY)


@pytest.mark.parametrize(
    ("dtype", "order", "searched_as"),
    [
        ("<f4", "F", "float32"),
        (">f4", "C", "float32"),
        (">f8", "F", "float64"),
        ("<f2", "C", "float64"),
        (">i4", "C", "float64"),
        ("u1", "F", "float64"),
    ],
)
def test_any_layout_gives_the_answer_of_a_packed_copy(dtype, order, searched_as, saved):
    result = demo(saved(POINTS.astype(dtype, order)))
    assert f"in {searched_as}" in result.stdout
    assert digest(result) == digest(demo(saved(POINTS.astype(searched_as))))


def test_a_text_file_gives_the_answer_of_its_numbers(saved, tmp_path):
    text = tmp_path / "points.csv"
    np.savetxt(text, POINTS, delimiter=", ", header="x, y, z", comments="", newline="\r\n")
    assert digest(demo(text)) == digest(demo(saved(POINTS)))


def test_the_plain_ctypes_example():
    lines = run(sys.executable, ROOT / "examples" / "base_interface.py").stdout.splitlines()
    assert "float32: rows [2, 0] at [2.0, 3.0]" in lines
    assert "float64: rows [2, 0] at [2.0, 3.0]" in lines


def test_the_digest_follows_the_answer(saved):
    arrays = POINTS, POINTS * 2, POINTS[::-1]
    assert len({digest(demo(saved(array))) for array in arrays}) == 3


def test_a_short_vector_is_one_column_with_fewer_neighbours(saved):
    assert "rows [0, 2, 1]" in demo(saved([0.0, 5.0, 1.0])).stdout


def expect_one_line(cause, *arguments):
    assert re.fullmatch(f".*{cause}.*\n", demo(*arguments, status=1).stderr)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros((0, 3)), r"shape \(0, 3\)"),
        (np.zeros((3, 0)), r"shape \(3, 0\)"),
        (np.zeros((2, 2, 2)), r"shape \(2, 2, 2\)"),
        (np.float32(1), r"shape \(\)"),
        (np.zeros((2, 4097)), "4,?096"),
        (np.array([[1, 2], [np.nan, 4]]), "row 1"),
        (np.array([3e38, -3e38], np.float32), "f64"),
        (np.array([1j]), "complex"),
        (np.array(["text"]), "real numbers"),
        (np.zeros(3, "f4,2f4"), "real numbers"),
        (np.array([None]), "cannot be read"),
    ],
)
def test_a_bad_array_gets_one_line(array, cause, saved):
    expect_one_line(cause, saved(array))


def test_a_bad_file_gets_one_line(saved, tmp_path):
    expect_one_line("No such file", tmp_path / "absent.npy")
    expect_one_line("folder without Parquet", tmp_path)
    path = saved(POINTS)
    for content in (path.read_bytes()[:-1], b"1,2,3\n4,5,6\n", b""):
        path.write_bytes(content)
        expect_one_line("cannot be read", path)


@pytest.mark.parametrize(
    ("rows", "distances", "right"),
    [
        ([0, 1, 2], [0, 1, 1], True),
        ([0, 1, 3], [0, 1, 5], False),
        ([0, 1, 3], [0, 1, 1], False),
        ([0, 1, 1], [0, 1, 1], False),
        ([0, 1, 2], [0, 1, 1.001], False),
    ],
)
def test_the_brute_force_check_catches_wrong_answers(rows, distances, right, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    check = importlib.import_module("demo").matches_brute_force
    points = np.array([[0], [1], [-1], [5]], np.float32)
    assert check(points, points[0], np.float32(distances), np.int32(rows)) == right
