"""Each wheel, installed for its system's own Python."""

import csv
import sys
import zipfile

import numpy as np
import pytest
from harness import ROOT, run
from systems import HERE
from toolchain import LINUX_ARM, WINDOWS
from wheels import wheel_of


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    """The answers of the library that `make test` checks."""
    folder = tmp_path_factory.mktemp("expected")
    script = sys.executable, HERE / "answers.py", "answers.npz", "avx512"
    run(*script, cwd=folder, PYTHONPATH=ROOT / "python")
    return np.load(folder / "answers.npz")


def test_the_bits_are_those_of_x86_64_linux(system, expected, tmp_path):
    sets = "fallback", *(["neon"] if system.port == LINUX_ARM else ["avx2", "avx512"])
    system.python(HERE / "answers.py", "answers.npz", *sets, cwd=tmp_path)
    found = np.load(tmp_path / "answers.npz")
    assert len(found) == len(sets) * len(expected)
    different = []
    for name, ours in found.items():
        theirs = expected[name.rpartition(": ")[0] + ": avx512"]
        if name.startswith("libm"):
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-15, err_msg=name)
        elif ours.shape != theirs.shape or ours.tobytes() != theirs.tobytes():
            different.append(name)
    assert not different


def test_files_and_released_pickles(system, tmp_path):
    tests = (ROOT / "python/tests" / f"test_{name}.py" for name in ("saving", "released_pickles"))
    # These need an OpenCL device, or start another process of the system.
    chosen = "not opencl and not failed_save and not other_objects"
    if system.port == WINDOWS:
        # Wine refuses the first. In the second, NumPy 1 makes the fresh labels 32 bits wide.
        chosen += " and not mapped_file_may_be_replaced and not KNeighborsClassifier"
    options = "-p", "no:cacheprovider", f"--basetemp={tmp_path / 'files'}", "-k", chosen
    system.python("-m", "pytest", *options, *tests, cwd=tmp_path)


def test_the_package_describes_the_machine(system, tmp_path):
    printed = system.python("-m", "bufferkdtree", cwd=tmp_path).stdout
    assert ("neon" if system.port == LINUX_ARM else "avx") in printed


def test_the_library_is_stripped(system, tmp_path):
    with zipfile.ZipFile(wheel_of(system.port)) as wheel:
        library = wheel.extract("bufferkdtree/libbufferkdtree.so", tmp_path)
    assert "no symbols" in run("nm", library).stderr
    if system.port == WINDOWS:
        # MinGW's own DLLs are not on a user's machine.
        assert "DLL Name: lib" not in run("objdump", "--private-headers", library).stdout


def test_the_command(system, tmp_path):
    (tmp_path / "left.csv").write_text("ra,dec\n10,20\n30,40\n")
    (tmp_path / "星.csv").write_text("ra,dec\n30,40.0001\n")
    arguments = "match", "left.csv", "星.csv", "--radius", "1arcsec", "-o", "matched.csv"
    system.python("-m", "bufferkdtree", *arguments, cwd=tmp_path)
    (pair,) = csv.DictReader((tmp_path / "matched.csv").read_text().splitlines())
    assert (pair["row_1"], pair["row_2"]) == ("1", "0")
    assert float(pair["separation"]) == pytest.approx(0.36)
