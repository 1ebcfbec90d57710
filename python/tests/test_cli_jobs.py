"""Radii for each row, flat matches, the sizes and centres of groups, and `predict`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from astropy.table import Table
from cli_support import columns_of, command_fixture, numbers, pairs, tiny_batches  # noqa: F401
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors
from sklearn.preprocessing import StandardScaler


@pytest.mark.usefixtures("tiny_batches")
@pytest.mark.parametrize(
    ("options", "rows"),
    [
        ("--left-radius err", "0:0"),
        ("--right-radius size", "0:1"),
        ("--left-radius err --right-radius size --find all", "0:0 0:1 1:2"),
        ("--left-radius err --right-radius size --plot radii.svg", "0:0 1:2"),
        ("--left-radius err --right-radius size --find unique", "0:0 1:2"),
        ("--left-radius err_mas --missing -99", "1:2"),
    ],
)
def test_a_radius_for_each_row(options, rows, command):
    """The right rows are 1 and 2 arcseconds from left row 0, and 3 from rows 1 and 2."""
    Path("left.csv").write_text("ra,dec,err,err_mas\n0,0,1.1,-99\n90,0,2,3001\n90,0,,2999\n")
    columns = {"ra": [0, 0, 90], "dec": np.array([1, 2, 3]) / 3600, "size": [0, 1, 0.02]}
    Table(columns, units={"size": "arcmin"}).write("right.ecsv")
    assert pairs(command(f"match left.csv right.ecsv {options}")[0]) == rows


@pytest.mark.usefixtures("tiny_batches")
def test_a_match_in_a_flat_space(command):
    Table({"x": [0, 0.0095, 5], "y": [0, 0.1, 5], "r": [0.005, 0, 0]}, units=["km"] * 3).write(
        "left.ecsv"
    )
    Table({"Y": [4.0, 100], "X": [3, 0.25]}, units=["m", "m"]).write("right.ecsv")
    command("match left.ecsv right.ecsv --columns x,y --radius 5 -o out.fits")
    table = Table.read("out.fits")
    assert (list(table["separation"]), table["separation"].unit) == ([5], "m")
    found, messages = command("match left.ecsv right.ecsv --columns x,y --radius 1 --boxsize 10,0")
    assert (pairs(found), messages.endswith("1 pair, in a periodic box\n")) == ("1:1", True)
    assert pairs(command("match left.ecsv right.ecsv --columns x,y --left-radius r")[0]) == "0:0"
    np.save("left.npy", np.float32([[9, 9], [0, 0.5]]))
    np.save("right.npy", np.float32([[0, 0], [5, 5]]))
    found, _ = command("match left.npy right.npy --columns col1,col2 --radius 1 --join outer")
    assert (pairs(found), found["separation"]) == ("0: 1:0 :1", ["", "0.5", ""])


@pytest.mark.usefixtures("tiny_batches")
def test_small_groups_and_the_summary_across_a_wall(command):
    Path("in.csv").write_text("x,size\n5,0\n9.5,1\n0.25,1\n,1\n0.75,1.75\n3,8\n3,9\n")
    groups = "groups in.csv --radius 1 --boxsize 10,0 --summary groups.csv --min-size"
    found, messages = command(groups, 2)
    assert found["group"] == ["-1", "0", "0", "-1", "0", "1", "1"]
    assert "1 skipped; 2 groups, and 1 row in smaller ones" in messages
    summary = columns_of(Path("groups.csv").read_text())
    assert (summary["group"], summary["size"]) == (["0", "1"], ["3", "2"])
    np.testing.assert_allclose(numbers(summary["x"]), [0.5 / 3, 3])
    np.testing.assert_allclose(numbers(summary["size_1"]), [1.25, 8.5])
    assert set(command(groups, 4)[0]["group"]) == {"-1"}
    assert Path("groups.csv").read_text() == "group,size,x,size_1\n"


@pytest.fixture
def galaxies(command):
    """The colours of both tables, and the training table. Row 0 of each lacks a magnitude."""
    rng = np.random.default_rng(0)
    train, targets = (
        pd.DataFrame(rng.normal(20, (1, 1, 3), (rows, 3)), columns=list("ugr"))
        for rows in (300, 60)
    )
    targets.loc[1] = train.loc[1]
    train.loc[0, "g"] = targets.loc[0, "u"] = -9999
    train["z"] = np.r_[rng.random(299), -9999]
    train["kind"] = [*rng.choice(["star", "galaxy", "quasar"], 299), ""]
    Table.from_pandas(train).write("train.fits")
    targets.to_parquet("targets.parquet")
    train, targets = train[1:-1], targets[1:]
    return *(np.c_[t.u - t.g, t.g - t.r, t.r] for t in (train, targets)), train


PREDICT = "predict train.fits targets.parquet --columns u-g,g-r,r --missing -9999 -k 6"


@pytest.mark.usefixtures("tiny_batches")
@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_predict_a_number(weights, galaxies, command):
    points, queries, train = galaxies
    found, messages = command(f"{PREDICT} --target z --weights {weights}")
    assert list(found) == ["u", "g", "r", "prediction", "spread"]
    assert (
        "2 skipped; targets.parquet (u-g, g-r, r): 60 rows read, 1 skipped; 59 predictions"
        in messages
    )
    moments = KNeighborsRegressor(6, weights=weights).fit(points, np.c_[train.z, train.z**2])
    means, squares = moments.predict(queries).T
    np.testing.assert_allclose(numbers(found["prediction"]), [np.nan, *means])
    np.testing.assert_allclose(
        numbers(found["spread"]) ** 2, [np.nan, *squares - means**2], atol=1e-14
    )


@pytest.mark.usefixtures("tiny_batches")
@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_predict_a_class(weights, galaxies, command):
    points, queries, train = galaxies
    command(f"{PREDICT} --target kind --weights {weights} --standardize -o out.parquet")
    found, scaler = pq.read_table("out.parquet").to_pydict(), StandardScaler().fit(points)
    model = KNeighborsClassifier(6, weights=weights).fit(scaler.transform(points), list(train.kind))
    assert found["prediction"] == [None, *model.predict(scaler.transform(queries))]
    shares = model.predict_proba(scaler.transform(queries)).max(axis=1)
    np.testing.assert_allclose(found["share"][1:], shares)


def test_knn_standardizes_differences(galaxies, command):
    points, queries, _ = galaxies
    Table.read("train.fits")[:-1].write("points.fits")
    found, _ = command(
        "knn points.fits targets.parquet --columns u-g,g-r,r --missing -9999 --standardize"
    )
    scaler = StandardScaler().fit(points)
    distances, rows = (
        NearestNeighbors().fit(scaler.transform(points)).kneighbors(scaler.transform(queries), 1)
    )
    assert list(map(int, found["row_neighbor"])) == (rows[:, 0] + 1).tolist()
    np.testing.assert_allclose(numbers(found["distance"]), distances[:, 0], atol=1e-14)


def test_predict_each_row_from_the_others(command):
    Path("in.csv").write_text("x,y\n0,1\n1,2\n3,8\n4,\n")
    found, _ = command("predict in.csv --target y -k 2")
    assert (found["prediction"], found["spread"]) == (
        ["5", "4.5", "1.5", ""],
        ["3", "3.5", "0.5", ""],
    )


def test_predict_for_no_rows(command):
    Path("in.csv").write_text("x,y,kind\n0,1,a\n")
    Path("none.csv").write_text("x,note\n,nothing\n")
    for target in ("y", "kind"):
        assert command("predict in.csv none.csv --columns x -k 1 --target", target)[0][
            "prediction"
        ] == [""]


def test_an_existing_name_wins_over_a_difference(command):
    Path("points.csv").write_text("B,V,B-V,r,i,R-I\n5,5,1,3,1,0\n5,4,7,9,1,0\n")
    Path("queries.csv").write_text("B,V,r,i\n7,0,2,0\n")
    found, _ = command("knn points.csv queries.csv --columns B-V")
    assert (found["row_neighbor"], found["distance"]) == (["1"], ["0"])
    assert command("knn points.csv --columns r-i")[0]["distance"] == ["6", "6"]


def test_a_missing_number_is_compared_in_the_columns_own_type(command):
    np.save("in.npy", np.float32([0, -99.9, 1, 99]))
    assert command("knn in.npy --missing -99.9 --missing 99")[0]["row_query"] == ["0", "2"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (
            "match in.csv in.csv --columns x --left-radius r",
            "row 1 (counting from 0), column r: the radius is negative",
        ),
        (
            "match in.csv in.csv --columns x --radius 1 --left-radius r",
            "take the place of --radius",
        ),
        ("match in.csv in.csv --columns x --radius 1arcsec", "must be a plain number"),
        ("match ref.csv ref.csv --radius 1 --boxsize 1", "--boxsize needs --columns"),
        ("groups in.csv --columns x,r --radius 1arcsec", "not a longitude and a latitude"),
        ("groups ref.csv --radius 1 --summary a.csv -o a.csv", "is also the output"),
        ("groups ref.csv --radius 1 --summary ref.csv", "is the input"),
        (
            "predict in.csv --columns x --target z -k 1",
            "row 2 (counting from 0), column z: '0.3x' is not a number",
        ),
        ("predict in.csv --columns x-r --target r", "the target r is also among the --columns"),
        ("predict in.csv --columns x --target r", "-k is 10, but only 2"),
        ("knn ref.csv --columns=", "no column ''"),
        ("match ref.csv ref.csv --radius=", "--radius must be an angle"),
        ("knn in.csv --columns x-q", "no column 'x-q'"),
        ("knn in.csv --columns x --standardize --boxsize 1", "does not go with --boxsize"),
    ],
)
def test_bad_input(arguments, cause, command):
    Path("in.csv").write_text("x,r,z\n1,1,0.1\n2,-1,0.2\n3,1,0.3x\n")
    assert cause in command(arguments, status=2)[1]
    assert sorted(path.name for path in Path().iterdir()) == ["in.csv", "ref.csv"]
