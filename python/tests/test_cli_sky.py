"""The sky is a sphere in every subcommand, with its frames and epochs. astropy is the oracle."""

from pathlib import Path

import numpy as np
import pytest
from astropy import units as u
from astropy.coordinates import SkyCoord
from astropy.io import fits, votable
from astropy.table import MaskedColumn, Table
from astropy.time import Time
from cli_support import TABLES, command_fixture, numbers, pairs, tiny_batches  # noqa: F401
from scipy.sparse.csgraph import connected_components

REFERENCE = SkyCoord([10.5, 11.5, 12.5], [20.5, -21.5, 22.5], unit="deg")
ALL = "0:0 1:1 2:2"
MATCH = "match --radius 1mas"


def save(name, **columns):
    Table(columns).write(name, overwrite=True)


@pytest.fixture
def field():
    """Positions around RA = 0 in the far south, and their separations in degrees."""
    rng = np.random.default_rng(0)
    stars = SkyCoord(rng.uniform(-1, 1, 200) % 360, rng.uniform(-74.5, -74, 200), unit="deg")
    return stars, stars[:, None].separation(stars).deg


@pytest.mark.parametrize(
    "header",
    [
        "TARGET_RA,TARGET_DEC",
        "ALPHAWIN_J2000,DELTAWIN_J2000",
        "X_WORLD,Y_WORLD",
        "ra_1,dec_1",
        "RA,DEC,TARGET_RA,TARGET_DEC",
        "ALPHA_J2000,DELTA_J2000,X_WORLD,Y_WORLD",
    ],
)
def test_more_usual_names(header, command):
    Path("in.csv").write_text(f"{header}\n10.5,20.5{',0' * (header.count(',') - 1)}\n")
    assert pairs(command(MATCH, "in.csv", "ref.csv")[0]) == "0:0"


def test_ucds_name_the_positions_and_choose_among_them(command):
    for names in ("abcd", ("RAJ2000", "DEJ2000", "RA_ICRS", "DE_ICRS")):
        table = Table([[0.0], [0.0], [10.5], [20.5]], names=list(names))
        for name, ucd in zip(names, ("ra", "dec", "ra;meta.main", "dec;meta.main"), strict=True):
            table[name].meta["ucd"] = f"pos.eq.{ucd}"
        table.write("in.vot", format="votable", overwrite=True)
        assert pairs(command(MATCH, "in.vot", "ref.csv")[0]) == "0:0"


@pytest.mark.parametrize(
    "text",
    [
        "ra,dec\n00:42:09.0,-00:30:18\n,\t1:0\n",
        "ra,dec\n00 42 09,-00 30 18.0\n",
        "ra dec\n0h42m09s -0d30m18s\n",
        "ra;dec\n00:42,15;\N{MINUS SIGN}00°30'18\"\n".replace('18"', "18''"),
        "ra,dec\n10d32m15s,-0:30.3\n",
        "ra,dec\ndeg,deg\n10:32:15,-0:30:18\n",
        'ra\tdec\n"h:m:s"\t"d:m:s"\n00 42 09\t-00 30 18\n',
        "00:42:09 -00:30:18\n",
        "ra          dec        name\n00 42 09.0  -00 30 18  M 1\n",
        "RAh RAm RAs DEd DEm DEs\n00 42 09 -00 30 18\n",
    ],
)
def test_sexagesimal_positions(text, command):
    Path("in.txt").write_text(text)
    Path("ref.csv").write_text("ra,dec\n10.5375,0.505\n10.5375,-0.505\n")
    assert pairs(command(MATCH, "in.txt", "ref.csv")[0]) == "0:1"


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("25:00:00", "out of range for hours"),
        ("01:61:00", "out of range"),
        ("12", "not sexagesimal"),
    ],
)
def test_a_bad_sexagesimal_cell(cell, cause, command):
    Path("in.csv").write_text(f"ra,dec\n01:00:00,0\n{cell},0\n")
    message = command(MATCH, "in.csv", "ref.csv", status=2)[1]
    assert f"row 1 (counting from 0), column ra: '{cell}' is {cause}" in message


@pytest.mark.usefixtures("tiny_batches")
@pytest.mark.parametrize(("unit", "columns"), [("deg", ""), ("rad", "--columns dec,ra")])
def test_knn_and_groups_use_great_circles(unit, columns, field, command):
    stars, separations = field
    save("in.fits", ra=stars.ra.to(unit), dec=stars.dec.to(unit))
    _, messages = command(f"knn in.fits -k 2 -o out.fits {columns}")
    table = Table.read("out.fits")
    assert table["row_neighbor"].tolist() == separations.argsort()[:, 1:3].ravel().tolist()
    assert (table["distance"].unit, messages.endswith("on the sphere\n")) == (unit, True)
    nearest = np.sort(separations)[:, 1:3].ravel()
    np.testing.assert_allclose(table["distance"].quantity.to_value("deg"), nearest)
    _, labels = connected_components(separations <= 0.025)
    for radius in ("1.5arcmin", (0.025 * u.deg).to_value(unit)):
        found, _ = command(f"groups in.fits --radius {radius} {columns}")
        assert list(map(int, found["group"])) == labels.tolist()


def test_which_space_is_searched(command):
    Path("in.csv").write_text("ra,dec,mag\n359.9999,0,1\n0.0001,0,1\n5,95,1\n")
    np.save("bare.npy", [[359.9999, 0], [0.0001, 0]])
    for arguments, groups, space in (
        ("in.csv --radius 1arcsec", "0 0 -1", "on the sphere"),
        ("in.csv --radius 0.1 --columns RA,Dec", "0 0 -1", "on the sphere"),
        ("in.csv --radius 0.1", "0 1 2", "in a flat space"),
        ("in.csv --radius 0.1 --columns ra,dec --boxsize 0", "0 1 2", "in a flat space"),
        ("in.csv --radius 0.1 --columns ra,dec --boxsize 360", "0 0 1", "in a periodic box"),
        ("bare.npy --radius 0.1", "0 1", "in a flat space"),
        ("bare.npy --radius 1arcsec", "0 0", "on the sphere"),
    ):
        found, messages = command(f"groups {arguments}")
        assert (found["group"], messages.endswith(f"{space}\n")) == (groups.split(), True)
    found, _ = command("groups --radius 1arcsec", TABLES / "sky_groups.csv")
    assert found["group"] == list("0011")


def test_the_queries_of_knn_on_the_sky(command):
    save("points.fits", dec=REFERENCE.dec.to("rad"), ra=REFERENCE.ra.to("rad"))
    np.save("bare.npy", np.c_[REFERENCE.dec.rad, REFERENCE.ra.rad])
    for queries in ("ref.csv", "bare.npy", TABLES / "fk4.fits", TABLES / "sexagesimal.csv"):
        found, _ = command("knn points.fits", queries)
        assert found["row_neighbor"] == found["row_query"] != []
        assert numbers(found["distance"]).max() < 1e-12


def test_a_summary_across_ra_0(command):
    command("groups --radius 1arcsec --summary groups.ecsv", TABLES / "sky_groups.csv")
    table = Table.read("groups.ecsv")
    assert (table.colnames, list(table["size"])) == (["group", "size", "ra", "dec"], [2, 2])
    centres = SkyCoord(table["ra"], table["dec"])
    assert centres.separation(SkyCoord([0, 100.0005], [0, 80], unit="deg")).arcsec.max() < 1e-4


@pytest.mark.parametrize(
    ("frame", "suffix"),
    [
        ({"frame": "fk4"}, "ecsv"),
        ({"frame": "fk5", "equinox": "J1975"}, "parquet"),
        ({"frame": "galactic"}, "fits"),
    ],
)
def test_the_frame_of_a_skycoord_is_converted_and_passed_on(frame, suffix, command):
    save(f"in.{suffix}", pos=REFERENCE.transform_to(SkyCoord(0, 0, unit="deg", **frame).frame))
    found, messages = command(MATCH, f"in.{suffix}", "ref.csv")
    assert (pairs(found), "converted from" in messages) == (ALL, True)
    assert "converted" not in command(MATCH, f"in.{suffix}", f"in.{suffix}")[1]
    for name in ("out.fits", "out.parquet", "out.ecsv", "out.vot"):
        command(f"groups in.{suffix} --radius 1arcsec -o", name)
        assert pairs(command(MATCH, "ref.csv", name)[0]) == ALL


def test_frames_in_names_keywords_and_coosys(command):
    old, galactic = REFERENCE.fk4, REFERENCE.galactic
    save("names.csv", RAB1950=old.ra, DEB1950=old.dec)
    save("galactic.csv", GLON=galactic.l, GLAT=galactic.b)
    table = Table({"ra": old.ra.deg, "dec": old.dec.deg})
    document = votable.from_table(table)
    system = votable.tree.CooSys(ID="old", system="eq_FK4", equinox="B1950")
    document.resources[0].coordinate_systems.append(system)
    document.to_xml("shared.vot")
    for field in document.get_first_table().fields:
        field.ref = "old"
    document.to_xml("own.vot")
    for name, cards in (("system.fits", {"RADESYS": "FK4"}), ("equinox.fits", {"EQUINOX": 1950.0})):
        fits.BinTableHDU(table, fits.Header(cards)).writeto(name)
    modern = Table({"RAJ2000": REFERENCE.ra.deg, "DEJ2000": REFERENCE.dec.deg})
    fits.BinTableHDU(modern, fits.Header({"EQUINOX": 1950.0})).writeto("modern.fits")
    table["ra"].description = "Right ascension (B1950)"
    table.write("described.ecsv")
    command("groups system.fits --radius 1 -o passed.parquet")
    for path in Path().iterdir():
        assert pairs(command(MATCH, path, "ref.csv")[0]) == ALL, path


def gaia(name, year=2016.0, **changes):
    """REFERENCE at the epoch 2000, as seen at another. The last star has no motion."""
    motion = {
        "pm_ra_cosdec": [900.0, -300, 0] * u.mas / u.yr,
        "pm_dec": [100.0, 800, 0] * u.mas / u.yr,
    }
    stars = SkyCoord(REFERENCE.ra, REFERENCE.dec, 1e4 * u.pc / 100, obstime="J2000", **motion)
    stars = stars.apply_space_motion(Time(year, format="jyear", scale="tt"))
    columns = {
        "ra": stars.ra.deg,
        "dec": stars.dec.deg,
        "pmra": MaskedColumn(stars.pm_ra_cosdec.value, mask=[0, 0, 1]),
        "pmdec": stars.pm_dec.to("arcsec/yr"),
        "ref_epoch": [year] * 3,
    }
    save(name, **{key: cells for key, cells in (columns | changes).items() if cells is not None})


@pytest.mark.usefixtures("tiny_batches")
def test_epoch_moves_a_table_by_its_proper_motions(command):
    gaia("gaia.ecsv")
    assert pairs(command(MATCH, "gaia.ecsv", "ref.csv")[0]) == "2:2"
    for arguments in (
        "gaia.ecsv ref.csv --epoch 2000",
        "ref.csv gaia.ecsv --epoch J2000 --find unique",
        "gaia.ecsv ref.csv --right-epoch 2000",
    ):
        found, messages = command(f"{MATCH} {arguments}")
        assert (pairs(found), "(ra, dec, moved to 2000)" in messages) == (ALL, True)
    found, _ = command("knn gaia.ecsv ref.csv --columns ra,dec --epoch 2000")
    assert numbers(found["distance"]).max() < 1 / 3.6e6

    gaia("bare.ecsv", ref_epoch=None)
    assert (
        pairs(command(MATCH, "bare.ecsv", "ref.csv", "--epoch=2000", "--left-epoch=2016")[0]) == ALL
    )


def test_two_declared_epochs_are_brought_together(command):
    gaia("gaia.ecsv")
    gaia("hipparcos.ecsv", 1991.25)
    gaia("still.ecsv", 2005.0, pmra=None, pmdec=None)
    gaia("earlier.ecsv", 2004.0, pmra=None, pmdec=None)
    found, messages = command(MATCH, "hipparcos.ecsv", "gaia.ecsv")
    assert (pairs(found), "gaia.ecsv (ra, dec, moved to 1991.25)" in messages) == (ALL, True)
    assert pairs(command(MATCH, "hipparcos.ecsv", "still.ecsv")[0]) == ALL
    assert "neither has proper motions" in command(MATCH, "earlier.ecsv", "still.ecsv")[1]
    document = votable.from_table(Table.read("ref.csv"))
    system = votable.tree.CooSys(ID="now", system="ICRS", epoch="J2000.0")
    document.resources[0].coordinate_systems.append(system)
    document.to_xml("ref.vot")
    assert pairs(command(MATCH, "ref.vot", "gaia.ecsv")[0]) == ALL


def test_each_row_moves_from_its_own_epoch(command):
    gaia("late.ecsv")
    gaia("early.ecsv", 1990.0)
    table = Table.read("late.ecsv")
    table[1] = Table.read("early.ecsv")[1]
    table["ref_epoch"][2] = 0
    table.write("mixed.ecsv")
    assert pairs(command(MATCH, "mixed.ecsv", "ref.csv", "--epoch=2000")[0]) == ALL


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (f"{MATCH} ref.csv ref.csv --epoch 2000", "--epoch can move nothing"),
        (f"{MATCH} moving.csv ref.csv --epoch 2000", "no epoch: give it with --left-epoch"),
        (f"{MATCH} moving.csv ref.csv --left-epoch 2016", "--left-epoch needs --epoch"),
        (f"{MATCH} dated.csv ref.csv --epoch 2000 --left-epoch 2000", "declares the epoch 2016"),
        (f"{MATCH} ref.csv ref.csv --epoch 57388", "expected a year"),
        ("knn dated.csv --columns ra,dec,pmra --epoch 2000", "--epoch needs positions on the sky"),
        ("knn ref.csv --standardize", "searched on the sphere"),
        ("groups dated.csv --radius 1arcsec --columns ra,dec,pmra", "not a longitude and a lat"),
        ("groups ref.csv --radius 1arcsec --boxsize 360", "--radius must be a plain number"),
        ("groups ref.csv --radius 1kg", "--radius must be an angle"),
    ],
)
def test_an_option_that_cannot_apply_is_refused(arguments, cause, command):
    Path("moving.csv").write_text("ra,dec,pmra,pmdec\n1,2,3,4\n")
    Path("dated.csv").write_text("ra,dec,pmra,pmdec,ref_epoch\n1,2,3,4,2016\n")
    assert cause in command(arguments, status=2)[1]
