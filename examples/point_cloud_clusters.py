"""Split a point cloud into objects with DBSCAN."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import plotting
import simulated

from bufferkdtree import DBSCAN
from bufferkdtree.cli.coordinates import read_points

DRAWN_POINTS = 20_000


def draw(arguments: argparse.Namespace, figure: Any) -> None:
    if arguments.cloud is None:
        points = simulated.room(40_000)
    else:
        (points,) = read_points([arguments.cloud], arguments, 3)

    labels = DBSCAN(arguments.radius, min_samples=arguments.core).fit_predict(points)
    print(f"clusters: {labels.max() + 1}, and {np.sum(labels < 0):,} points of noise")

    drawn = np.flatnonzero(labels >= 0)[:: len(points) // DRAWN_POINTS + 1]
    axes = figure.add_subplot(projection="3d", title="clusters")
    axes.scatter(*points[drawn].T, c=labels[drawn] % 10, cmap="tab10", s=1, depthshade=False)
    axes.set_aspect("equal")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cloud", nargs="?", type=Path, help="a table of x, y, z")
    parser.add_argument("--radius", type=float, default=0.05, help="DBSCAN's eps (default: 0.05)")
    parser.add_argument("--core", type=int, default=10, help="its min_samples (default: 10)")
    plotting.run(parser, draw)
