"""The plotting examples, on simulated data and on files."""

import re
import sys

import numpy as np
import pytest
from support import ROOT, real_data, run


@pytest.fixture
def example(tmp_path):
    def run_example(name, *arguments, status=0):
        script = ROOT / "examples" / f"{name}.py"
        result = run(sys.executable, script, *arguments, cwd=tmp_path, status=status)
        if status:
            return result.stderr
        assert result.stderr == ""
        assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        return result.stdout

    return run_example


@pytest.mark.parametrize(
    ("name", "result"),
    [
        ("photometric_redshifts", r"RMSE: 0\.0[0-3]"),
        ("sky_cross_match", "matched: 100,00. of 200,000"),
        ("surface_normals", "level: 5[01]%"),
        ("point_cloud_clusters", "clusters: 6,"),
        ("nbody_halos", r"halos: 35\d .* 4\d% .*\n.*1 at r = [34]\."),
    ],
)
def test_on_simulated_data(name, result, example):
    assert re.search(result, example(name))


def test_redshifts_of_a_survey(example):
    files = real_data("sdss_dr17_ugriz"), real_data("sdss_dr17_ugriz_redshift")
    assert "RMSE: 0.5451" in example("photometric_redshifts", *files)


def test_catalogues_in_text_files(example, tmp_path):
    (tmp_path / "a.csv").write_text("ra,dec\n359.9999,10\n180,-89\n")
    (tmp_path / "b.txt").write_text("# a survey\n0.0001 10\n90 0\nnan nan\n")
    assert "matched: 1 of 3" in example("sky_cross_match", "a.csv", "b.txt")


def test_a_cloud_in_a_file(example, tmp_path):
    np.save(tmp_path / "wall.npy", [(5, y, z) for y, z in np.ndindex(9, 9)])
    assert "level: 0% of 81" in example("surface_normals", "wall.npy")


def test_a_bad_row_gets_one_line(example, tmp_path):
    np.save(tmp_path / "cloud.npy", [(1, 2, 3), (4, 5, np.nan)])
    assert re.fullmatch(".*row 1 .*\n", example("surface_normals", "cloud.npy", status=1))
