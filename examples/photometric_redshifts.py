"""Estimate redshifts from five-band photometry: even rows train, odd rows are predicted."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import plotting
import simulated

from bufferkdtree import KNeighborsRegressor
from bufferkdtree.cli.coordinates import read_points


def draw(arguments: argparse.Namespace, figure: Any) -> None:
    if arguments.magnitudes is None:
        magnitudes, redshifts = simulated.galaxies(100_000)
    elif arguments.redshifts is None:
        (table,) = read_points([arguments.magnitudes], arguments, 6)
        magnitudes, redshifts = table[:, :5], table[:, 5]
    else:
        files = [arguments.magnitudes, arguments.redshifts]
        magnitudes, second = read_points(files, arguments, 5, 1)
        redshifts = second[:, 0]

    colours = magnitudes[:, :-1] - magnitudes[:, 1:]
    features = np.column_stack((colours, magnitudes[:, 2]))
    model = KNeighborsRegressor(arguments.k).fit(features[::2], redshifts[::2])
    predicted, measured = model.predict(features[1::2]), redshifts[1::2]
    error = np.sqrt(np.mean((predicted - measured) ** 2))
    print(f"RMSE: {error:.4f} over {len(measured):,} objects")

    axes = figure.add_subplot(xlabel="spectroscopic redshift", ylabel="photometric redshift")
    figure.colorbar(axes.hexbin(measured, predicted, bins="log", mincnt=1), label="objects")
    axes.axline((0, 0), slope=1, color="red", linewidth=1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("magnitudes", nargs="?", type=Path, help="a table of u, g, r, i, z")
    parser.add_argument("redshifts", nargs="?", type=Path, help="default: that table's next column")
    parser.add_argument("-k", type=int, default=10, help="neighbours to average (default: 10)")
    plotting.run(parser, draw)
