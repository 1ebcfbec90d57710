"""The `bufferkdtree` command: its joins, its formats, and what it does with bad input."""

import csv
import gzip
import re
import signal
import subprocess
import sys
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.io import fits
from astropy.table import MaskedColumn, Table
from cli_support import command_fixture, pairs, tiny_batches  # noqa: F401
from support import peak_bytes

import bufferkdtree
from bufferkdtree.cli.main import main
from bufferkdtree.cli.writers.parquet import KEEPS_EMPTY_VECTORS

# Left rows 0 and 3 both have right row 1 as their best, 0.72 and 0.36 arcseconds away.
LEFT = "id,RA,Dec\n007,359.9999,0\n008,#N/A,5\n009,50,-95\n010,0.0002,0\n011,80,80\n"
RIGHT = "id,RAJ2000,DEJ2000\n1234567890123456789,200,10\n,0.0001,0\n1234567890123456787,0,0.0002\n"
MATCH = "match", "left.csv", "right.csv", "--radius", "1"


@pytest.fixture(autouse=True)
def _two_tables(command):
    Path("left.csv").write_text(LEFT)
    Path("right.csv").write_text(RIGHT)


@pytest.mark.usefixtures("tiny_batches")
@pytest.mark.parametrize(
    ("find", "join", "rows"),
    [
        ("best", "inner", "0:1 3:1"),
        ("all", "inner", "0:1 0:2 3:1"),
        ("mutual", "inner", "3:1"),
        ("unique", "inner", "0:2 3:1"),
        ("all", "left", "0:1 0:2 1: 2: 3:1 4:"),
        ("mutual", "outer", "0: 1: 2: 3:1 4: :0 :2"),
    ],
)
def test_the_rows_of_a_join(find, join, rows, command):
    found, _ = command(*MATCH, "--find", find, "--join", join)
    assert pairs(found) == rows
    ids = ["007", "008", "009", "010", "011"]
    assert found["id_1"] == [row and ids[int(row)] for row in found["row_1"]]
    assert found["RAJ2000"] == [row and ["200", "0.0001", "0"][int(row)] for row in found["row_2"]]
    assert list(map(bool, found["separation"])) == [len(pair) == 3 for pair in rows.split()]


def test_the_columns_and_the_closing_line(command):
    found, messages = command(*MATCH, "--plot", "separations.png")
    assert ",".join(found) == "id_1,RA,Dec,id_2,RAJ2000,DEJ2000,row_1,row_2,separation"
    assert list(map(float, found["separation"])) == pytest.approx([0.72, 0.36])
    assert messages.splitlines() == [
        "bufferkdtree: left.csv: skipped 1 row with a declination beyond 90 degrees",
        "bufferkdtree: left.csv (RA, Dec): 5 rows read, 2 skipped, 2 matched; "
        "right.csv (RAJ2000, DEJ2000): 3 rows read, 0 skipped, 1 matched; 2 pairs",
    ]
    assert Path("separations.png").read_bytes().startswith(b"\x89PNG")
    found, _ = command(*MATCH, "--join", "unmatched")
    assert (found["id"], found["row_1"]) == (["008", "009", "011"], ["1", "2", "4"])


def test_names_that_clash_with_the_added_ones(command):
    Path("left.csv").write_text("ra,dec,separation,row,x,x\n0,0,1,2,3,4\n")
    Path("right.csv").write_text("RA,DEC,row\n0,0,5\n")
    names = "ra_1 dec_1 separation_1 row_1_1 x_1 x_1_1 RA_2 DEC_2 row_2_2 row_1 row_2 separation"
    assert list(command(*MATCH)[0]) == names.split()


@pytest.mark.parametrize(
    ("header", "row", "options"),
    [
        ("RA_ICRS,DE_ICRS,e_RA_ICRS", "200,10,1", ()),
        ("Declination,RA (hours)", "10,13.333333333333", ()),
        ("ra_rad,dec [arcmin]", "3.490658503989,600", ()),
        ("RA (J2000),Dec (J2000)", "200,10", ()),
        ("RA (hrs),Dec (deg)", "13.333333333333,10", ()),
        ("ra_hours,dec_degrees", "13.333333333333,10", ()),
        ("a_radians,b", "3.490658503989,10", ("--left-columns", "a_radians,b")),
        ("RA (J2000) [rad],Dec (ICRS deg)", "3.490658503989,10", ()),
        ("", "200 10", ()),
        ("ra,dec,a,b", "0,0,200,10", ("--left-columns", "A, b")),
    ],
)
def test_positions_by_name_and_unit(header, row, options, command):
    Path("left.csv").write_text(f"{header}\n{row}\n")
    found, messages = command(*MATCH[:-1], "1 mas", *options)
    assert found["row_2"] == ["0"]
    assert messages.count("\n") == 1


def test_an_unknown_unit_in_a_name_is_reported(command):
    Path("left.csv").write_text("RA (hhmmss),Dec\n132000,10\n")
    assert "RA (hhmmss) was read as degrees, since 'hhmmss'" in command(*MATCH)[1]


@pytest.mark.parametrize("unit", ["Angle[deg]", "decimal degrees"])
def test_the_archives_spellings_of_degrees(unit, command):
    columns = [fits.Column(n, "D", unit, array=[x]) for n, x in (("ra", 200), ("dec", 10))]
    fits.BinTableHDU.from_columns(columns).writeto("left.fits")
    assert command("match", "left.fits", *MATCH[2:])[0]["row_2"] == ["0"]


@pytest.mark.parametrize("name", ["ParticleIDs", "haloid", "TARGETID", "specObjID", "id_halo"])
def test_an_id_is_no_coordinate_by_default(name, command):
    Path("left.csv").write_text(f"centroid,GRID,{name}\n0,0,1\n")
    assert f"column {name} may be an id" in command("knn", "left.csv", status=2)[1]


def catalogue():
    return Table(
        {
            "name": ["007", "a, b", "c"],
            "id": MaskedColumn([1234567890123456789, 0, -(2**63)], mask=[0, 1, 0]),
            "ra": MaskedColumn(np.radians([200, 200, 0.0001]), mask=[0, 1, 0], unit="rad"),
            "dec": MaskedColumn([10.0, 10, 0], unit="deg"),
            "flux": MaskedColumn(np.float32([1.5, 2, 3]), unit="mJy"),
            "good": [True, False, True],
        }
    )


@pytest.mark.filterwarnings("ignore:Column 'good' contains NULL")
@pytest.mark.usefixtures("tiny_batches")
@pytest.mark.parametrize(
    ("given", "written"),
    [
        ("in.fits", "out.parquet"),
        ("in.fits.gz", "out.fits"),
        ("in.parquet", "out.fits"),
        ("in.ecsv", "out.parquet"),
        ("in.vot", "out.fits"),
        ("in.fits", "out.fits.gz"),
        ("in.parquet", "out.ecsv"),
        ("in.ecsv", "out.vot"),
    ],
)
def test_cells_and_units_pass_through(given, written, command):
    catalogue().write(given, **{"format": "votable"} if given == "in.vot" else {})
    command("match", given, "right.csv", "--radius", "1arcsec", "--join", "outer", "-o", written)
    table = Table.read(written)
    assert [str(table[name].unit) for name in ("ra", "flux", "separation")] == [
        "rad",
        "mJy",
        "arcsec",
    ]
    if written == "out.parquet":
        cells = pq.read_table(written).to_pydict()
    else:
        cells = {name: table[name].tolist() for name in table.colnames}
    assert cells["row_2"] == [0, None, 1, 2]
    assert cells["name"] == [
        "007",
        "a, b",
        "c",
        "" if "fits" in written or "vot" in written else None,
    ]
    assert cells["id_1"] == [1234567890123456789, None, -(2**63), None]
    assert cells["id_2"] == [1234567890123456789, None, None, 1234567890123456787]
    assert cells["flux"] == [1.5, 2, 3, None]
    assert cells["good"][:3] == [True, False, True]


@pytest.mark.parametrize("name", ["out.parquet", "out.fits"])
def test_the_types_of_a_text_table(name, command):
    columns = {
        "x": (["1.50", "2"], [1.5, 2.0]),
        "zeros": (["007", "8"], ["007", "8"]),
        "unsigned": (["18446744073709551615", "1"], [2**64 - 1, 1]),
        "long": (["123456789012345678901", "1"], ["123456789012345678901", "1"]),
        "mixed": (["1234567890123456789", "0.5"], ["1234567890123456789", "0.5"]),
        "code": (["1e999", "2e3"], ["1e999", "2e3"]),
        "formula": (["=1+1", "Åre"], ["=1+1", "Åre"]),
    }
    pd.DataFrame({key: text for key, (text, _) in columns.items()}).to_csv("in.csv")
    command("groups", "in.csv", "--columns", "x", "--radius", "1", "-o", name)
    table = Table.read(name)
    assert table.colnames == [*columns, "group"]
    assert [table[key].tolist() for key in columns] == [values for _, values in columns.values()]


def test_csv_keeps_digits_and_disarms_formulas(command):
    texts = ["=1+1", "@SUM(A1)", "-2+3", "-12:30:45", 'a "b"\nc']
    pd.DataFrame({"x": "1.50", "=y": texts}).to_csv("in.csv", index=False)
    groups = "groups", "in.csv", "--columns", "x", "--radius", "1"
    found, messages = command(*groups)
    assert found["x"] == ["1.50"] * 5
    assert found["'=y"] == ["'=1+1", "'@SUM(A1)", "'-2+3", *texts[3:]]
    assert "before 4 cells" in messages
    command(*groups, "--keep-formulas", "-o", "out.tsv.gz")
    with gzip.open("out.tsv.gz", "rt") as file:
        assert [row["=y"] for row in csv.DictReader(file, delimiter="\t")] == texts


def test_the_other_columns_of_fits(command):
    columns = [
        fits.Column("ra", "J", array=[200, 7]),
        fits.Column("dec", "D", array=[10, 7]),
        fits.Column("cube", "6E", dim="(3,2)", array=np.arange(12).reshape(2, 2, 3)),
        fits.Column("small", "I", bzero=2**15, array=np.uint16([65535, 0])),
        fits.Column("list", "PJ()", array=[[1, 2], [3]]),
        fits.Column("note", "PA()", array=["one", "three"]),
    ]
    fits.BinTableHDU.from_columns(columns).writeto("in.fits")
    for name in ("out.fits", "out.parquet"):
        command("match", "right.csv", "in.fits", "--radius", "1", "--join", "left", "-o", name)
    table, other = Table.read("out.fits"), pq.read_table("out.parquet")
    assert table["cube"].tolist()[:2] == [[[0, 1, 2], [3, 4, 5]], [[None] * 3] * 2]
    assert table[0]["small", "list", "note"].as_void().tolist() == (65535, b"[1, 2]", b"one")
    empty = None if KEEPS_EMPTY_VECTORS else [[None] * 3] * 2
    assert other["cube"].to_pylist() == [[[0, 1, 2], [3, 4, 5]], empty, empty]
    assert other["list"].to_pylist() == [[1, 2], None, None]


def test_the_other_columns_of_parquet(command):
    others = {
        "day": [date(2024, 2, 1)],
        "exposure": pa.array([timedelta(seconds=30)], pa.duration("s")),
        "price": [Decimal("1.10")],
        "kind": pa.array(["star"]).dictionary_encode(),
        "view": pa.array(["v"], pa.string_view() if pa.cpp_version_info.major >= 21 else None),
        "nested": [{"a": [1]}],
        "bytes": [b"\xff"],
        "nothing": [None],
    }
    pq.write_table(pa.table({"ra": ["200"], "dec": [Decimal(10)], **others}), "in.parquet")
    match = "match", "right.csv", "in.parquet", "--radius", "1"
    texts = ["2024-02-01", "30s", "1.10", "star", "v", '{"a": [1]}', "ff", ""]
    found, _ = command(*match)
    assert [found[name][0] for name in others] == texts
    for name in ("out.fits", "out.parquet"):
        command(*match, "-o", name)
    assert [fits.getdata("out.fits")[name][0] for name in others] == texts
    assert (
        pq.read_table("out.parquet", columns=list(others)).to_pylist()
        == pa.table(others).to_pylist()
    )


@pytest.mark.parametrize("name", ["out.csv", "out.fits", "out.parquet", "out.ecsv", "out.vot"])
def test_an_empty_result_has_its_columns(name, command):
    Path("left.csv").write_text("ra,dec\n")
    command(*MATCH, "-o", name)
    found, _ = command(
        "match", name, name, "--radius=1", "--left-columns=ra,dec", "--right-columns=ra,dec"
    )
    assert found["separation_2"] == []


@pytest.mark.parametrize("suffix", ["npy", "fits", "parquet", "hdf5"])
def test_the_left_table_is_read_in_batches(suffix, command, monkeypatch):
    monkeypatch.setattr("bufferkdtree.cli.source.BATCH_BYTES", 1 << 19)
    rows = np.zeros(8000, [("ra", "f8"), ("dec", "f8"), ("spectrum", "f8", 125)])
    rows["ra"], rows["dec"], rows["spectrum"] = 200, 10, np.arange(1e6).reshape(8000, -1)
    if suffix == "npy":
        np.save("in.npy", rows)
    else:
        Table(rows).write(f"in.{suffix}", **{"path": "rows"} if suffix == "hdf5" else {})
    match = "match", f"in.{suffix}", "right.csv", "--radius", "1", "-o", "out.fits"
    command(*MATCH, "-o", "out.fits")  # imports everything

    default, pool = pa.default_memory_pool(), pa.proxy_memory_pool(pa.default_memory_pool())
    # Arrow may free a buffer later, so the pool must outlive this test.
    POOLS.append(pool)
    pa.set_memory_pool(pool)
    try:
        assert peak_bytes(lambda: command(*match)) + pool.max_memory() < rows.nbytes
    finally:
        pa.set_memory_pool(default)
    np.testing.assert_array_equal(fits.getdata("out.fits")["spectrum"], rows["spectrum"])


POOLS = []


@pytest.mark.usefixtures("tiny_batches")
def test_knn(command):
    pd.DataFrame(
        {"u": [0, 3, np.nan, 1], "g": [0, 4, 0, 0], "z": list("abcd")}, [9, 8, 7, 5]
    ).to_parquet("train.parquet")
    Path("targets.csv").write_text("g;U\n0;3\n;1\n4;3,5\n")
    found, messages = command("knn", "train.parquet", "targets.csv", "--columns", "u,g", "-k", "2")
    assert (found["row_query"], found["rank"]) == (list("0022"), list("1212"))
    assert (found["row_neighbor"], found["z"]) == (list("3013"), list("dabd"))
    assert (found["U_query"], found["distance"][:3]) == (
        ["3", "3", "3.5", "3.5"],
        ["2", "3", "0.5"],
    )
    assert messages.count("1 skipped") == 2
    found, _ = command("knn", "train.parquet", "--columns", "u,g", "--threads", "1")
    assert (found["row_query"], found["row_neighbor"]) == (list("013"), list("330"))


def test_knn_converts_the_units_of_the_queries(command):
    Table({"x": [0.0, 1000]}, units=["m"]).write("points.ecsv")
    Table({"x": [0.75]}, units=["km"]).write("queries.ecsv")
    assert command("knn", "points.ecsv", "queries.ecsv")[0]["distance"] == ["250"]


@pytest.mark.usefixtures("tiny_batches")
def test_groups(command):
    np.save("points.npy", np.float32([[0.25], [9.75], [np.nan], [5], [-1]]))
    groups = "groups", "points.npy", "--radius", "1"
    assert command(*groups)[0]["group"] == ["0", "1", "-1", "2", "3"]
    found, messages = command(*groups, "--boxsize", "10", "--min-samples", "3")
    assert (found["col1"][4], found["group"]) == ("-1", ["0", "0", "-1", "-1", "0"])
    assert re.search("wrapped 1 row.*\n.*1 skipped; 1 group, and 1 row of noise", messages)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("match absent.fits right.csv --radius 1", "absent.fits: .*No such file"),
        ("match junk.fits right.csv --radius 1", "junk.fits: cannot be read"),
        ("match junk.parquet right.csv --radius 1", "junk.parquet: cannot be read"),
        ("match cut.fits right.csv --radius 1", "cut.fits: .*ends before"),
        ("match both.csv right.csv --radius 1", "both.csv: .* ra, RAJ2000, dec; .*--left-columns"),
        ("match left.csv bad.csv --radius 1", r"bad.csv: row 1 .* column dec: '12:30' is not a"),
        ("match codes.csv right.csv --radius 1", r"no RA among \\x1b\[2Jx, a\\nb"),
        ("match left.csv metres.ecsv --radius 1", "metres.ecsv: column ra .* 'm'"),
        (
            "match left.csv right.csv --radius 1 --right-columns a,b",
            "no column 'a': it has id, RAJ",
        ),
        ("match left.csv right.csv --radius 1pc", "--radius must be an angle"),
        ("match left.csv right.csv --radius=-1", "--radius must be an angle"),
        ("match left.csv right.csv", "required: --radius"),
        ("match left.csv right.csv --radius 1 --device opencl:9:9", "no OpenCL platform 9"),
        ("match left.csv right.csv --radius 1 --plot a.txt", "a.txt: .*png"),
        ("match left.csv right.csv --radius 1 -o link.csv", "link.csv is the input right.csv"),
        ("match left.csv right.csv --radius 1 -o out.xlsx", "out.xlsx: .*must end in"),
        ("match left.csv right.csv --radius 1 -o no/out.csv", "no/out.csv: cannot be written"),
        ("knn metres.ecsv --decimal ,", "--decimal is given 1 time for 0 text tables"),
        ("knn right.csv", "column id may be an id; .*--columns"),
        ("knn both.csv -k 3", "-k is 3, but only 0"),
        ("groups both.csv --radius 1 --boxsize 1,2", "2 sides for 3 columns"),
    ],
)
def test_bad_input_gets_one_line_and_changes_no_file(arguments, cause, command):
    for name in ("junk.fits", "junk.parquet", "out.csv"):
        Path(name).write_text("junk")
    Path("both.csv").write_text("ra,dec,RAJ2000\n1,2,3\n")
    Path("bad.csv").write_text("ra,dec\n1,2\n3,12:30\n")
    Path("codes.csv").write_text('\x1b[2Jx,"a\nb"\n1,2\n')
    Path("link.csv").hardlink_to("right.csv")
    if "metres" in arguments:
        Table({"ra": [1], "dec": [1]}, units=["m", "m"]).write("metres.ecsv")
    if "cut" in arguments:
        catalogue().write("cut.fits")
        Path("cut.fits").write_bytes(Path("cut.fits").read_bytes()[:-2870])
    before = {path: path.read_bytes() for path in Path().iterdir()}
    name, *others = arguments.split()
    _, message = command(name, "-o", "out.csv", *others, status=2)
    assert re.fullmatch(f"bufferkdtree: .*{cause}.*\n", message)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(("ending", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_leaves_no_output(ending, status, command):
    arguments = "match", "pipe.csv", "right.csv", "--radius", "1", "-o", "out.csv"
    subprocess.run(("mkfifo", "pipe.csv"), check=True)
    with (
        subprocess.Popen(
            (sys.executable, "-m", "bufferkdtree", *arguments),
            stderr=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(ending, signal.SIG_DFL),
        ) as process,
        # This waits until the command reads the pipe, by when it has begun its output.
        Path("pipe.csv").open("w"),
    ):
        assert list(Path().glob(".*.part"))
        process.send_signal(ending)
        assert b"Traceback" not in process.communicate()[1]
    assert process.returncode == status
    assert sorted(path.name for path in Path().iterdir()) == [
        "left.csv",
        "pipe.csv",
        "ref.csv",
        "right.csv",
    ]


def test_the_version_and_the_help(capsys):
    for arguments, text in (
        (["--version"], bufferkdtree.__version__),
        (["match", "--help"], "bufferkdtree match gaia.fits"),
    ):
        with pytest.raises(SystemExit, match="0"):
            main(arguments)
        assert text in capsys.readouterr().out
