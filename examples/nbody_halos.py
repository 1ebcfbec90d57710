"""Find the halos of a periodic N-body snapshot, and its two-point correlation function."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import plotting
import simulated

from bufferkdtree import KDTree
from bufferkdtree.cli.coordinates import read_points

DRAWN_POINTS = 50_000
FEWEST_MEMBERS = 20


def draw(arguments: argparse.Namespace, figure: Any) -> None:
    side, file = arguments.box, arguments.snapshot
    if not side > 0:
        raise ValueError(f"--box must be above 0, got {side}")
    if file is None:
        points = simulated.particles(100_000, side)
    else:
        (points,) = read_points([file], arguments, 3)
    # The second remainder is for a tiny negative coordinate, which the first rounds up to the side.
    points, count = points % side % side, len(points)
    tree = KDTree(points, boxsize=side)

    groups = tree.friends_of_friends(arguments.link * side / count ** (1 / 3))
    is_halo = np.bincount(groups) >= FEWEST_MEMBERS
    in_halo = is_halo[groups]
    print(f"halos: {is_halo.sum():,} with {in_halo.mean():.0%} of {count:,} particles")

    # In a periodic box the pairs that random points would give are known exactly.
    edges = side * np.geomspace(0.001, 0.1, 21)
    expected = count * (count - 1) / 2 * np.diff(4 / 3 * np.pi * (edges / side) ** 3)
    xi, r = tree.pair_counts(edges) / expected - 1, np.sqrt(edges[:-1] * edges[1:])
    print(f"correlation: last above 1 at r = {r[xi > 1].max(initial=0):.3g}")

    figure.set_size_inches(10, 4.8)
    halos, correlation = figure.subplots(1, 2)
    drawn = np.arange(count) % (count // DRAWN_POINTS + 1) == 0
    field, members = drawn & ~in_halo, drawn & in_halo
    halos.scatter(*points[field, :2].T, c="0.8", s=0.5, linewidths=0)
    halos.scatter(*points[members, :2].T, c=groups[members] % 10, cmap="tab10", s=1, linewidths=0)
    halos.set(title="halos", xlabel="x", ylabel="y", xlim=(0, side), ylim=(0, side), aspect=1)
    correlation.loglog(r, 1 + xi, "o-")
    correlation.set(title="correlation function", xlabel="r", ylabel=r"$1 + \xi(r)$")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("snapshot", nargs="?", type=Path, help="a table of x, y, z")
    parser.add_argument("--box", type=float, default=100, help="its side (default: 100)")
    parser.add_argument("--link", type=float, default=0.2, help="in mean spacings (default: 0.2)")
    plotting.run(parser, draw)
