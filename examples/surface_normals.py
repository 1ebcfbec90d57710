"""Estimate the surface normal at each point of a cloud from the plane through its neighbours."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import plotting
import simulated

from bufferkdtree import KDTree
from bufferkdtree.cli.coordinates import read_points

DRAWN_POINTS = 20_000


def draw(arguments: argparse.Namespace, figure: Any) -> None:
    if arguments.cloud is None:
        points = simulated.room(40_000)
    else:
        (points,) = read_points([arguments.cloud], arguments, 3)

    _, rows = KDTree(points).query(points, k=range(1, min(arguments.k, len(points)) + 1))
    patches = points[rows].astype(np.float64)
    patches -= patches.mean(axis=1, keepdims=True)
    # The normal is the direction in which a patch spreads least.
    normals = np.linalg.eigh(patches.swapaxes(1, 2) @ patches)[1][:, :, 0]
    level = np.abs(normals[:, 2]) > np.cos(np.radians(10))
    print(f"level: {level.mean():.0%} of {len(points):,} points, to within 10 degrees")

    drawn = slice(None, None, len(points) // DRAWN_POINTS + 1)
    axes = figure.add_subplot(projection="3d", title="normals: x is red, y green and z blue")
    axes.scatter(*points[drawn].T, c=np.abs(normals[drawn]).clip(0, 1), s=1, depthshade=False)
    axes.set_aspect("equal")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cloud", nargs="?", type=Path, help="a table of x, y, z")
    parser.add_argument("-k", type=int, default=20, help="points in a patch (default: 20)")
    plotting.run(parser, draw)
