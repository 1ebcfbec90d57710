"""Match each source of one catalogue with the nearest of another, on the sphere."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import plotting
import simulated
from tables import Array, load_table

from bufferkdtree import KDTree

ARCSECOND = np.radians(1 / 3600)


def latitude_longitude(catalogue: Array) -> Array:
    return np.asarray(np.radians(catalogue[:, [1, 0]], dtype=np.float64))


def draw(arguments: argparse.Namespace, figure: Any) -> None:
    if arguments.reference is None:
        reference, sources = simulated.catalogues(200_000)
    elif arguments.sources is None:
        raise ValueError("name two catalogues, or none")
    else:
        reference, sources = (load_table(arguments.reference, 2), load_table(arguments.sources, 2))

    tree = KDTree(latitude_longitude(reference), metric="haversine")
    bound = arguments.radius * ARCSECOND
    angles, rows = tree.query(
        latitude_longitude(sources), distance_upper_bound=bound, invalid="pad"
    )
    matched = rows < tree.n
    print(f"matched: {matched.sum():,} of {len(sources):,} within {arguments.radius:g} arcseconds")

    axes = figure.add_subplot(xlabel="separation (arcseconds)", ylabel="matches")
    axes.hist(angles[matched] / ARCSECOND, bins=60)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    columns = "a table of right ascension and declination, in degrees"
    parser.add_argument("reference", nargs="?", type=Path, help=columns)
    parser.add_argument("sources", nargs="?", type=Path, help="another such table")
    parser.add_argument("--radius", type=float, default=2, help="in arcseconds (default: 2)")
    plotting.run(parser, draw)
