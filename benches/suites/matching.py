"""Matching catalogues: `match_sky` against astropy, and the command against STILTS."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from astropy import units
from astropy.coordinates import SkyCoord
from astropy.table import Table
from bufferkdtree import match_sky

from answers import require
from bench import Bench, UnavailableError
from contender import Array
from results import Race
from timing import final_times, timed
from workloads import FEWEST_ROWS

ROWS = 1_000_000
ARCSECONDS = 1.0
MICROARCSECOND = 1e-6
FUNCTION_TABLE = "`match_sky`, one thread"


def catalogues(rows: int, seed: int) -> tuple[Array, Array]:
    """(RA, Dec) in 1,000 square degrees across RA = 0. 70% have a counterpart, about 0.4" away."""
    rng = np.random.default_rng(seed)
    left, right = (
        np.c_[rng.uniform(-25, 25, rows), np.degrees(np.arcsin(rng.uniform(0, 0.349, rows)))]
        for _ in range(2)
    )
    shared = rows * 7 // 10
    right[:shared] = left[:shared] + rng.normal(0, 0.3 / 3600, (shared, 2))
    left[:, 0] %= 360
    right[:, 0] %= 360
    return left, rng.permutation(right)


def load(bench: Bench) -> tuple[Array, Array]:
    return catalogues(max(int(ROWS * bench.options.scale), FEWEST_ROWS), bench.options.seed)


def function(bench: Bench) -> None:
    left, right = load(bench)
    finds: tuple[Any, ...] = "best", "all", "mutual", "unique"
    ours = {
        find: partial(match_sky, left, right, ARCSECONDS, find=find, workers=1) for find in finds
    }
    for find, name, peer in (
        ("best", "match_to_catalog_sky", nearest),
        ("all", "search_around_sky", around),
    ):
        with bench.case(name):
            job = partial(peer, SkyCoord(left, unit="deg"), SkyCoord(right, unit="deg"))
            bench.add(FUNCTION_TABLE, race(bench, f"`{find}`", ours[find], f"`{name}`", job))
    best, *others = final_times(list(ours.values()), bench.options.repeats)
    for find, seconds in zip(finds[1:], others, strict=True):
        bench.add(FUNCTION_TABLE, Race(f"`{find}`", seconds, "our `best`", best))


def race(
    bench: Bench, case: str, ours: Callable[[], Any], peer: str, theirs: Callable[[], Any]
) -> Race:
    first, expected = timed(theirs)
    require_same(ours(), expected, peer)
    seconds, again = final_times([ours, theirs], bench.options.repeats)
    return Race(case, seconds, peer, min(first, again))


def nearest(left: Any, right: Any) -> tuple[Array, Array, Array]:
    # A copy, because astropy keeps the tree of a catalogue for the next call.
    partners, angles, _ = left.copy().match_to_catalog_sky(right.copy())
    rows = np.flatnonzero(angles.arcsec <= ARCSECONDS)
    return rows, partners[rows], angles.arcsec[rows]


def around(left: Any, right: Any) -> tuple[Array, Array, Array]:
    rows, partners, angles, _ = right.copy().search_around_sky(
        left.copy(), ARCSECONDS * units.arcsec
    )
    return rows, partners, angles.arcsec


def require_same(ours: Any, theirs: Any, peer: str) -> None:
    rows, partners, separations = map(np.asarray, theirs)
    order = np.lexsort((partners, separations, rows))
    same_pairs = np.array_equal(ours[0], rows[order]) and np.array_equal(ours[1], partners[order])
    require(same_pairs, f"{peer} finds other pairs")
    close = np.allclose(ours[2], separations[order], rtol=0, atol=MICROARCSECOND)
    require(close, f"{peer} finds other separations")


def command(bench: Bench) -> None:
    """From FITS to FITS, start-up included."""
    with bench.case("the command"), tempfile.TemporaryDirectory() as name:
        if not shutil.which("stilts"):
            raise UnavailableError("there is no stilts")
        for side, positions in zip(("left", "right"), load(bench), strict=True):
            columns = {
                "id": np.arange(len(positions)),
                "ra": positions[:, 0],
                "dec": positions[:, 1],
            }
            Table(columns, units={"ra": "deg", "dec": "deg"}).write(Path(name, f"{side}.fits"))

        def job(*words: str) -> Callable[[], object]:
            return partial(subprocess.run, words, cwd=name, check=True, capture_output=True)

        ours = job(
            *(sys.executable, "-m", "bufferkdtree", "match", "left.fits", "right.fits"),
            *(f"--radius={ARCSECONDS}", f"--threads={bench.options.threads}", "--output=ours.fits"),
        )
        theirs = job(
            *("stilts", "tskymatch2", "in1=left.fits", "in2=right.fits", "out=theirs.fits"),
            *(f"error={ARCSECONDS}", "find=best1", "join=1and2"),
        )
        seconds, peer_seconds = final_times([ours, theirs], bench.options.repeats)
        require_same(
            pairs_in(Path(name, "ours.fits")), pairs_in(Path(name, "theirs.fits")), "STILTS"
        )
        bench.add("`bufferkdtree match`", Race("FITS to FITS", seconds, "STILTS", peer_seconds))


def pairs_in(path: Path) -> list[Array]:
    table = Table.read(path)
    return [np.array(table[name]) for name in ("id_1", "id_2", table.colnames[-1])]
