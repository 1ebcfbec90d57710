"""Match each source of one catalogue with the nearest of another, on the sphere."""

import argparse
from pathlib import Path
from typing import Any

import plotting
import simulated

from bufferkdtree import match_sky
from bufferkdtree.cli.coordinates import read_points


def draw(arguments: argparse.Namespace, figure: Any) -> None:
    if arguments.reference is None:
        reference, sources = simulated.catalogues(200_000)
    elif arguments.sources is None:
        raise ValueError("name two catalogues, or none")
    else:
        reference, sources = read_points([arguments.reference, arguments.sources], arguments, 2, 2)

    matched, _, separations = match_sky(sources, reference, arguments.radius)
    print(f"matched: {len(matched):,} of {len(sources):,} within {arguments.radius:g} arcseconds")

    axes = figure.add_subplot(xlabel="separation (arcseconds)", ylabel="matches")
    axes.hist(separations, bins=60)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    columns = "a table of right ascension and declination, in degrees"
    parser.add_argument("reference", nargs="?", type=Path, help=columns)
    parser.add_argument("sources", nargs="?", type=Path, help="another such table")
    parser.add_argument("--radius", type=float, default=2, help="in arcseconds (default: 2)")
    plotting.run(parser, draw)
