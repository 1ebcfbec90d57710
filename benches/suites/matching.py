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
from memory import MIB, PEAK_RESET
from report import say
from results import Race
from timing import final_times, timed
from workloads import FEWEST_ROWS

ROWS = 1_000_000
ARCSECONDS = 1.0
MICROARCSECOND = 1e-6
FUNCTION_TABLE = "`match_sky`, one thread"
COMMAND_TABLE = "`bufferkdtree match`, FITS to FITS"
# The command, which then prints the peak of its resident memory in KiB.
MEASURED = """
import atexit
from bufferkdtree.cli.main import run
atexit.register(lambda: print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]))
run()
"""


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


def load(bench: Bench, rows: int = ROWS) -> tuple[Array, Array]:
    return catalogues(max(int(rows * bench.options.scale), FEWEST_ROWS), bench.options.seed)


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
    """Start-up is included."""
    with bench.case("against STILTS"), tempfile.TemporaryDirectory() as folder:
        if not shutil.which("stilts"):
            raise UnavailableError("there is no stilts")
        save(folder, load(bench))
        for find, their_find in (("best", "best1"), ("all", "all")):
            ours = our_job(bench, folder, "-m", "bufferkdtree", find)
            theirs = job(
                folder,
                *("stilts", "tskymatch2", "in1=left.fits", "in2=right.fits", "out=theirs.fits"),
                *(f"error={ARCSECONDS}", f"find={their_find}", "join=1and2"),
            )
            seconds, peer_seconds = final_times([ours, theirs], bench.options.repeats)
            found, expected = (pairs_in(Path(folder, f"{who}.fits")) for who in ("ours", "theirs"))
            require_same(found, expected, "STILTS")
            bench.add(COMMAND_TABLE, Race(f"`{find}`", seconds, "STILTS", peer_seconds))


def growth(bench: Bench) -> None:
    """The command's time and memory at ten times the size."""
    with bench.case("growth"), tempfile.TemporaryDirectory() as folder:
        if not PEAK_RESET.exists():
            raise UnavailableError("only Linux tells the peak of memory")
        for rows in (ROWS, 10 * ROWS):
            save(folder, tables := load(bench, rows))
            ours = our_job(bench, folder, "-c", MEASURED, "best")
            peak = int(ours().stdout) * 1024 / MIB
            (seconds,) = final_times([ours], min(bench.options.repeats, 2))
            say(f"{len(tables[0]):,} rows a side: {seconds:.2f} s, {peak:,.0f} MiB")


def save(folder: str, tables: tuple[Array, Array]) -> None:
    for side, positions in zip(("left", "right"), tables, strict=True):
        columns = {"id": np.arange(len(positions)), "ra": positions[:, 0], "dec": positions[:, 1]}
        table = Table(columns, units={"ra": "deg", "dec": "deg"})
        table.write(Path(folder, f"{side}.fits"), overwrite=True)


def job(folder: str, *words: str) -> Callable[[], Any]:
    return partial(subprocess.run, words, cwd=folder, check=True, capture_output=True)


def our_job(bench: Bench, folder: str, flag: str, program: str, find: str) -> Callable[[], Any]:
    files = "left.fits", "right.fits", "--output=ours.fits"
    options = f"--radius={ARCSECONDS}", f"--find={find}", f"--threads={bench.options.threads}"
    return job(folder, sys.executable, flag, program, "match", *files, *options)


def pairs_in(path: Path) -> list[Array]:
    table = Table.read(path)
    return [np.array(table[name]) for name in ("id_1", "id_2", table.colnames[-1])]
