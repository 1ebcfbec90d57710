"""The command reads catalogues as archives give them, and writes what other programs read."""

import gzip
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy import units
from astropy.io import fits, votable
from astropy.table import MaskedColumn, QTable, Table
from astropy.utils.masked import Masked
from cli_support import TABLES, columns_of, command_fixture, numbers, pairs, program, tiny_batches  # noqa: F401

RA, DEC = [10.5, 11.5], [20.5, -21.5]
MATCH = "match --radius 1"
DAOPHOT = """\
#K IRAF = NOAO/IRAFV2.10EXPORT version %-23s
#N ID    RA        DEC       \\
#U ##    degrees   degrees   \\
#F %-9d  %-10.3f   %-10.3f
#
1        10.500    20.500
2        11.500    -21.500
"""
CDS_HEADER = f"""\
Title: Two stars
{"=" * 80}
Byte-by-byte Description of file: stars.dat
{"-" * 80}
   Bytes Format Units  Label  Explanations
{"-" * 80}
   1-  2 I2     h      RAh    Right ascension (J2000)
   4-  5 I2     min    RAm    Right ascension (J2000)
   7- 10 F4.1   s      RAs    Right ascension (J2000)
      12 A1     ---    DE-    Declination sign (J2000)
  13- 14 I2     deg    DEd    Declination (J2000)
  16- 17 I2     arcmin DEm    Declination (J2000)
  19- 20 I2     arcsec DEs    Declination (J2000)
{"-" * 80}
"""
CDS_ROWS = "00 42 00.0 +20 30 00\n00 46 00.0 -21 30 00\n"
VIZIER_TABLE = """
#Table\t{name}:
#Name: {name}
#Column\t{first}\t(F8.4)\tRight ascension\t[ucd=pos.eq.ra;meta.main]
{first}\t{second}\tName
deg\tdeg\t
--------\t--------\t------
010.5000\t+20.5000\t  M31 
011.5000\t-21.5000\tNGC 1 
"""  # noqa: W291


def stars():
    table = Table({"name": [b"M31", b"M32"], "dec": DEC, "ra": np.radians(RA)})
    table["ra"].unit = "rad"
    table["name"].description = "What it's called,\n" + "at great length " * 9 + "Å"
    table["name"].meta["ucd"] = "meta.id;meta.main"
    return table


def with_cards(path, **cards):
    """Adds cards to the last header as bytes, because astropy would act on them."""
    content = Path(path).read_bytes()
    end = content.rindex(b"END" + b" " * 77)
    added = "".join(fits.Card(*card).image for card in cards.items()).encode()
    Path(path).write_bytes(
        content[:end] + added + b"END".ljust(80) + content[end + 80 + len(added) :]
    )


@pytest.mark.parametrize(
    ("given", "written"),
    [
        ("fits", "parquet"),
        ("parquet", "vot"),
        ("votable", "ecsv"),
        ("ascii.ecsv", "fits.gz"),
        ("hdf5", "fits"),
    ],
)
@pytest.mark.usefixtures("command")
def test_the_program_reads_each_format_and_its_own_output(given, written):
    settings = {"path": "stars", "serialize_meta": True} if given == "hdf5" else {}
    stars().write("download", format=given, **settings)
    program("match", "download", "ref.csv", "--radius=1", "-o", f"out.{written}")
    table = Table.read(f"out.{written}")
    assert (list(table["name"]), list(table["row_2"])) == (["M31", "M32"], [0, 1])
    assert table["name"].description.split() == stars()["name"].description.split()
    assert (table["name"].meta["ucd"], table["ra_1"].unit) == ("meta.id;meta.main", "rad")
    found, _ = program(
        "match", f"out.{written}", "ref.csv", "--radius=1", "--left-columns=ra_1,dec_1"
    )
    assert (found["name"], found["row_2"]) == (["M31", "M32"], ["0", "1"])


@pytest.mark.usefixtures("command")
def test_the_program_reads_the_other_formats():
    np.save("stars.npy", np.c_[RA, DEC])
    pd.DataFrame({"ra": RA, "dec": DEC, "field": "a"}).to_parquet("parts", partition_cols=["field"])
    Path("stars.mrt").write_text(CDS_HEADER + CDS_ROWS)
    Path("stars.nst").write_text(DAOPHOT)
    Path("stars.rdb").write_text("ra\tdec\nN\tN\n10.5\t20.5\n11.5\t-21.5\n")
    for left, right in (
        ("stars.npy", "parts"),
        ("stars.mrt", "stars.nst"),
        ("stars.rdb", TABLES / "first_row_lost.txt"),
        (TABLES / "ipac.tbl", TABLES / "sextractor.cat"),
    ):
        assert pairs(program("match", left, right, "--radius=1")[0]) == "0:0 1:1"


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        *((name, "0:0 1:1") for name in ("sextractor.cat", "comment_after_header.txt", "fk4.fits")),
        *((name, "0:0 1:1") for name in ("ipac.tbl", "vizier.tsv", "sexagesimal.csv", "ldac.fits")),
        ("first_row_lost.txt", "0:0 1:1 2:2"),
        ("units_comment.txt", "0:0 1:1 2:2"),
        ("mask.fits", "1:1"),
    ],
)
def test_the_pairs_of_a_sample(name, rows, command):
    assert pairs(command(MATCH, TABLES / name, "ref.csv")[0]) == rows


@pytest.mark.parametrize("name", ["plain.ecsv", "plain.vot", "astropy.parquet"])
def test_a_sample_matches_itself(name, command):
    assert pairs(command(MATCH, TABLES / name, TABLES / name)[0]) == "0:0 1:1"


@pytest.mark.parametrize(
    ("name", "column", "cells"),
    [
        ("ecsv_radians.csv", "plx", [None]),
        ("padded.csv", "RAJ2000", [10.5, 11.5]),
        ("tab.txt", "name", ["a\tb"]),
        ("first_row_lost.txt", "name", ["M31", "NGC 224", "NGC 598"]),
        ("latin1.fits", "n", ["Ca\\xf1on", "x"]),
        ("mask.fits", "n", [None]),
    ],
)
def test_the_cells_of_a_sample(name, column, cells, command):
    command(MATCH, TABLES / name, "ref.csv", "-o", "out.parquet")
    assert pq.read_table("out.parquet")[column].to_pylist() == cells


def test_a_header_without_names_is_not_taken_for_positions(command):
    Path("in.txt").write_text("# first the declination\n20.5 10.5\n")
    assert "--left-columns col1,col2" in command(MATCH, "in.txt", "ref.csv", status=2)[1]
    assert pairs(command(MATCH, "in.txt", "ref.csv", "--left-columns=col2,col1")[0]) == "0:0"


def test_null_is_empty_among_numbers_and_text_among_text(command):
    types = {"ra": "float64", "dec": "float64", "n": "int64", "ok": "bool", "word": "string"}
    header = "".join(f"# - {{name: {name}, datatype: {kind}}}\n" for name, kind in types.items())
    text = f"# %ECSV 1.0\n# ---\n# datatype:\n{header}{' '.join(types)}\n10.5 20.5 null null null\n"
    Path("gaia.csv.gz").write_bytes(gzip.compress(text.encode()))
    found, _ = command(MATCH, "gaia.csv.gz", "ref.csv")
    assert (found["n"], found["ok"], found["word"]) == ([""], [""], ["null"])


def test_a_table_from_cds_beside_its_readme(command):
    Path("ReadMe").write_text(CDS_HEADER)
    Path("stars.dat").write_text(CDS_ROWS + "00 00 00.0 -00 30 00\n")
    Path("south.csv").write_text("ra,dec\n0,0.5\n0,-0.5\n11.5,-21.5\n")
    assert pairs(command(MATCH, "stars.dat", "south.csv")[0]) == "1:2 2:1"
    Path("stars.mrt").write_text(CDS_HEADER + CDS_ROWS + "\n")
    assert "2 rows read" in command(MATCH, "stars.mrt", "ref.csv")[1]


def test_an_image_without_sources(command):
    Path("none.cat").write_text(
        "#   1 NUMBER Its number\n#   2 X_WORLD [deg]\n#   3 Y_WORLD [deg]\n"
    )
    assert command(MATCH, "none.cat", "ref.csv")[0]["X_WORLD"] == []


def test_a_named_format_goes_to_the_file_that_does_not_say_its_own(command):
    Table({"id": ["007", "8"], "ra": RA, "dec": DEC}).write("stars", format="ascii.latex")
    for formats in (["--format=ascii.latex"], ["--format=latex", "--format=auto"]):
        assert command(MATCH, "stars", "ref.csv", *formats)[0]["id"] == ["007", "8"]
    assert "one of fits, " in command(MATCH, "stars", "ref.csv", "--format=word", status=2)[1]
    sample = TABLES / "ipac.tbl"
    assert "ipac describes itself" in command(MATCH, sample, sample, "--skip-rows=1", status=2)[1]


@pytest.mark.usefixtures("command")
def test_a_table_from_a_pipe():
    arguments = sys.executable, "-m", "bufferkdtree", *MATCH.split(), "/dev/stdin", "ref.csv"
    table = gzip.compress((TABLES / "ecsv_radians.csv").read_bytes())
    output = subprocess.run(arguments, input=table, stdout=subprocess.PIPE, check=True).stdout
    assert pairs(columns_of(output.decode())) == "0:0"


def several_tables(kind, tables):
    if kind == "fits":
        hdus = [fits.BinTableHDU(table, name=name) for name, table in tables.items()]
        fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto("many", overwrite=True)
    elif kind == "votable":
        document = votable.tree.VOTableFile()
        for name, table in tables.items():
            (resource,) = votable.from_table(table).resources
            resource.tables[0].name = name
            document.resources.append(resource)
        document.to_xml("many")
    else:
        with h5py.File("many", "w") as file:
            for name, table in tables.items():
                file[name] = table.as_array()


@pytest.mark.parametrize(("kind", "last"), [("fits", "3"), ("votable", "2"), ("hdf5", "2")])
def test_the_table_is_the_one_with_the_columns_or_the_one_that_is_named(kind, last, command):
    tables = {"A": Table({"flux": [1.0]}), "B": Table({"ra": RA, "dec": DEC})}
    several_tables(kind, tables)
    found, messages = command(MATCH, "many", "ref.csv")
    assert (pairs(found), "B] (ra, dec)" in messages) == ("0:0 1:1", True)
    assert command("groups many --radius 1 --columns flux")[0]["flux"] == ["1"]
    assert "none of its 2 tables" in command("knn many --columns u", status=2)[1]

    several_tables(kind, tables | {"C": tables["B"][::-1]})
    message = command(MATCH, "many", "ref.csv", status=2)[1]
    assert "2 of its 3 tables" in message
    assert message.replace("/", "").endswith(f"--table among {int(last) - 1} (B), {last} (C)\n")
    for name in ("C", last):
        assert pairs(command(MATCH, "many", "ref.csv", "--table", name)[0]) == "0:1 1:0"
    assert pairs(command(MATCH, "many", "many", "--table=C")[0]) == "0:0 1:1"
    assert pairs(command(MATCH, "many", "many", "--table=B", "--table=C")[0]) == "0:1 1:0"
    assert "has no table 'D'" in command(MATCH, "many", "ref.csv", "--table=D", status=2)[1]
    assert "has no table 'B'" in command(MATCH, "ref.csv", "ref.csv", "--table=B", status=2)[1]


def test_an_answer_of_vizier_as_text(command):
    first = VIZIER_TABLE.format(name="I/1", first="RAJ2000", second="DEJ2000")
    Path("answer.tsv").write_text(
        "#\n" + VIZIER_TABLE.format(name="I/0", first="a", second="b") + first
    )
    command(MATCH, "answer.tsv", "ref.csv", "-o", "out.ecsv")
    table = Table.read("out.ecsv")
    assert (list(table["Name"]), list(table["RAJ2000"])) == (["M31", "NGC 1"], RA)
    assert (table["RAJ2000"].unit, table["RAJ2000"].description) == ("deg", "Right ascension")
    Path("answer.tsv").write_text(first + first.replace("I/1", "I/2"))
    assert "--table among 0 (I/1), 1 (I/2)" in command(MATCH, "answer.tsv", "ref.csv", status=2)[1]


@pytest.mark.usefixtures("tiny_batches")
def test_a_folder_of_parquet_files(command):
    parts = {
        "band=g%20r/pixel=2/part.10.parquet": {"x": [2.5], "late": ["c"]},
        "band=g%20r/pixel=2/part.2.parquet": {"x": [0, 1]},
        "band=g%20r/pixel=10/data": {"x": [3.0]},
        "band=__HIVE_DEFAULT_PARTITION__/pixel=1/part.0.parquet": {"x": [-1.0]},
        "_temporary/part.0.parquet": {"x": [9.0]},
    }
    for name, columns in parts.items():
        Path("sky", name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), Path("sky", name))
    Path("sky/README").write_text("not a table")
    command("groups sky --columns x --radius 1 -o out.parquet")
    assert pq.read_table("out.parquet").to_pydict() == {
        "x": [-1, 0, 1, 2.5, 3],
        "late": [None, None, None, "c", None],
        "band": [None, *["g r"] * 4],
        "pixel": [1, 2, 2, 2, 10],
        "group": [0, 0, 0, 1, 1],
    }
    assert "a part of the input" in command("knn sky -o sky/out.parquet", status=2)[1]
    Table({"x": [1.0]}, units=["km"]).write("sky/other.parquet")
    assert "other.parquet: column x has the unit 'km'" in command("knn sky", status=2)[1]


@pytest.mark.usefixtures("tiny_batches")
def test_the_arrays_and_groups_of_hdf5(command):
    points = np.array([[0, 0, 0], [0, 0, 1], [5, 5, 5]], ">f4")
    with h5py.File("snapshot.hdf5", "w") as file:
        file["PartType1/Coordinates"] = points
        file["PartType1/Coordinates"].attrs["units"] = "kpc"
        file["PartType1/Names"] = ["a", "é", "c"]
        file["PartType1/Limits"] = [0, 10]
        file["centres"] = points[::-1]
        file["Header/BoxSize"] = 10.0
    found, _ = command("groups snapshot.hdf5 --radius 1 --columns Coordinates")
    assert (found["Names"], found["group"]) == (["a", "é", "c"], list("001"))
    for chosen in ("--table=/centres", "--columns=centres", "--columns=centres[2]"):
        assert command("groups snapshot.hdf5 --radius 1", chosen)[0]["group"] == list("011")
    command("knn snapshot.hdf5 --table PartType1/Coordinates -o out.fits")
    assert Table.read("out.fits")["distance"].unit == "kpc"


@pytest.mark.usefixtures("tiny_batches")
def test_vectors(command):
    found, _ = command("groups --columns pos --radius 6", TABLES / "vector.fits")
    assert found["group"] == list("000")
    lists = [None, [0.0, 0], [3.0, 4], [9.0, 1]]
    pq.write_table(pa.table({"v": lists, "w": [[1], [1, 2], [], [1, 5]]}), "in.parquet")
    assert command("knn in.parquet --columns v")[0]["distance"][:2] == ["5", "5"]
    assert command("knn in.parquet --columns v[1]")[0]["row_neighbor"] == list("331")
    assert command("knn in.parquet --columns w[1]-v[0]")[0]["distance"] == ["6", "6"]
    assert (
        "row 1 (counting from 0), column w: the list has the length 2"
        in command("knn in.parquet --columns w", status=2)[1]
    )
    for name, cause in (("pos[3]", "elements 0 to 2"), ("x[0]", "x is no vector")):
        assert cause in command("knn --columns", name, TABLES / "vector.fits", status=2)[1]


@pytest.mark.parametrize("suffix", ["fits", "parquet"])
def test_astropys_masks_of_vectors(suffix, command):
    table = Table({"mag": MaskedColumn([[1, 2], [3, 4], [5, 7]], mask=[[0, 0], [0, 1], [0, 0]])})
    table.write(f"in.{suffix}", **{"serialize_method": "data_mask"} if suffix == "fits" else {})
    found, _ = command(f"groups in.{suffix} --columns mag[1] --radius 5")
    assert found == {"mag": ["[1, 2]", "[3, null]", "[5, 7]"], "group": ["0", "-1", "0"]}


def test_a_column_is_a_mask_only_if_the_file_says_so(command):
    Table({"x": [1.0], "x.mask": [True]}).write("in.ecsv")
    command("groups in.ecsv --columns x --radius 1 -o out.parquet")
    found, _ = command("groups out.parquet --columns x --radius 1")
    assert (found["x"], found["x.mask"]) == (["1"], ["true"])


@pytest.mark.parametrize("suffix", ["ecsv", "parquet", "hdf5"])
def test_a_masked_quantity(suffix, command):
    table = QTable({"x": Masked([1.0, 2, 3] * units.km, [0, 1, 0])})
    table.write(f"in.{suffix}", **{"path": "t", "serialize_meta": True} if suffix == "hdf5" else {})
    assert command(f"knn in.{suffix}")[0]["distance"] == ["2", "2"]


def test_an_accented_byte_in_a_header_of_fits(command):
    Table({"ra": RA, "dec": DEC, "canon": [1, 2]}).write("in.fits")
    Path("in.fits").write_bytes(Path("in.fits").read_bytes().replace(b"canon", b"ca\xf1on"))
    assert command(MATCH, "in.fits", "ref.csv")[0]["ca?on"] == ["1", "2"]


def test_a_last_column_with_fewer_elements_than_room(command):
    vectors = fits.Column("v", "6E", array=np.arange(18).reshape(3, 6))
    fits.BinTableHDU.from_columns([fits.Column("x", "D", array=[1, 1, 1]), vectors]).writeto(
        "in.fits"
    )
    with_cards("in.fits", TDIM2="(2,2)")
    found, _ = command("groups in.fits --columns x,v[1][0] --radius 6")
    assert (found["x"], found["v"][2]) == (list("111"), "[[12.0, 13.0], [14.0, 15.0]]")
    assert found["group"] == list("000")


@pytest.mark.parametrize(
    ("cards", "lists"),
    [
        ({"TSCAL2": 0.5, "TZERO2": 10}, [[10.5, 11], [11.5], []]),
        ({"TZERO2": 2**31, "TNULL2": 2}, [[2**31 + 1, None], [2**31 + 3], []]),
    ],
)
def test_scaled_lists_of_varying_length(cards, lists, command):
    columns = [
        fits.Column("x", "D", array=[1, 2, 3]),
        fits.Column("v", "PJ()", array=[[1, 2], [3], []]),
    ]
    fits.BinTableHDU.from_columns(columns).writeto("in.fits")
    with_cards("in.fits", **cards)
    command("groups in.fits --columns x --radius 1 -o out.parquet")
    assert pq.read_table("out.parquet")["v"].to_pylist() == lists


def test_descriptions_and_ucds_in_the_cards_of_fits(command):
    Table({"x": [1.0]}).write("in.fits")
    with_cards("in.fits", TCOMM1="A length", TUCD1="phys.size")
    command("groups in.fits --radius 1 -o out.fits")
    header = fits.getheader("out.fits", 1)
    assert (header["TCOMM1"], header["TUCD1"]) == ("A length", "phys.size")


def test_bytes_that_are_not_text_stay_bytes_in_our_parquet(command):
    pq.write_table(pa.table({"x": [1.0], "blob": [b"M31"]}), "in.parquet")
    command("groups in.parquet --columns x --radius 1 -o out.parquet")
    assert command("groups out.parquet --columns x --radius 1")[0]["blob"] == ["4d3331"]


@pytest.mark.parametrize("name", ["out.ecsv", "out.vot"])
def test_the_cells_of_ecsv_and_votable(name, command):
    columns = {
        "x": [1 / 3, 1e-300, None],
        "text, <too>": ["#007", 'a & "b"\n<c>', "=Å"],
        "edge": pa.array([np.inf, -np.inf, 0.5], pa.float32()),
        "ok": [True, None, False],
        "n": pa.array([2**32 - 1, None, 0], pa.uint32()),
        "pair": pa.array([[1, None], [3, 4], [5, 6]], pa.list_(pa.int16(), 2)),
    }
    pq.write_table(pa.table(columns), "in.parquet")
    command("groups in.parquet --columns x --radius 1 -o", name)
    table = Table.read(name, **{"use_names_over_ids": True} if name == "out.vot" else {})
    assert {key: table[key].tolist() for key in columns} == pa.table(columns).to_pydict()
    np.testing.assert_array_equal(
        numbers(command("groups --columns x --radius 1", name)[0]["x"]), [1 / 3, 1e-300, np.nan]
    )


@pytest.mark.parametrize("name", ["out.ecsv", "out.vot", "out.fits", "out.parquet"])
def test_the_unmatched_rows_of_vectors_and_lists(name, command):
    columns = {
        "ra": [10.5],
        "dec": [20.5],
        "list": [[1, 2]],
        "cube": pa.array([[[1.0, 2], [3, 4]]], pa.list_(pa.list_(pa.float32(), 2), 2)),
    }
    pq.write_table(pa.table(columns), "in.parquet")
    command(MATCH, "ref.csv", "in.parquet", "--join=left", "-o", name)
    found, _ = command("groups --columns cube[1][0] --radius 1 --summary s.csv", name)
    assert (found["group"], found["list"][0]) == (["0", "-1", "-1"], "[1, 2]")
    assert Path("s.csv").read_text().endswith("\n0,1,3\n")


def test_a_votable_cannot_hold_a_control_character(command):
    Path("in.csv").write_text("x,note\n1,a\x07b\n")
    message = command("groups in.csv --columns x --radius 1 -o out.vot", status=2)[1]
    assert "column note holds a control character" in message
    assert not Path("out.vot").exists()
