"""Runs the listings of docs/guide.md, and draws their variables into docs/guide/."""

import io
import re
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from PIL import Image

DOCS = Path(__file__).resolve().parents[1] / "docs"
GREY, BLUE, ORANGE = "#b4b4b4", "#0072b2", "#d55e00"


def nearest(figure: Any, task: SimpleNamespace) -> None:
    figure.set_size_inches(4.6, 3.8)
    axes = figure.subplots()
    shading = axes.scatter(*task.stations.T, c=task.temperatures, s=12, cmap="cividis")
    for place, rows in zip(task.places, task.rows, strict=True):
        lines = [[place, station] for station in task.stations[rows]]
        axes.add_collection(LineCollection(lines, colors=ORANGE, linewidths=1))
    axes.scatter(*task.places.T, c=ORANGE, marker="s", s=18)
    axes.set(aspect="equal", xlabel="x (km)", ylabel="y (km)")
    figure.colorbar(shading, label="a station's temperature")


def groups(figure: Any, task: SimpleNamespace) -> None:
    left, right = figure.subplots(1, 2, sharey=True)
    shading = left.scatter(*task.points.T, c=task.counts, s=5, cmap="viridis_r")
    figure.colorbar(shading, ax=left, shrink=0.8)
    left.set(aspect="equal", title="counts")
    right.scatter(*task.points.T, c=GREY, s=5)
    for label in np.flatnonzero(task.sizes >= 50):
        right.scatter(*task.points[task.labels == label].T, s=5)
    right.set(aspect="equal", title="labels of the large groups")


def matches(figure: Any, task: SimpleNamespace) -> None:
    axes = figure.subplots()
    axes.hist(task.generous, np.geomspace(0.02, 60, 50), color=BLUE)
    axes.axvline(1.5, color=ORANGE)
    for x, text in ((0.04, "the same star"), (1.6, "radius"), (12, "chance pairs")):
        axes.text(x, 0.8, text, transform=axes.get_xaxis_transform())
    axes.set(xscale="log", xlabel="separation (arcseconds)", ylabel="pairs")


def moving_map(figure: Any, task: SimpleNamespace) -> None:
    axes = figure.subplots()
    axes.scatter(*task.world.points(task.world.ids).T, c=GREY, s=8, label="the map")
    axes.scatter(*task.scan[task.is_known].T, c=BLUE, s=4, label="last scan: known")
    axes.scatter(*task.scan[~task.is_known].T, c=ORANGE, s=8, label="last scan: added")
    axes.axvspan(40, task.position - 40, color="#eeeeee")
    axes.text(45, 0, "removed")
    axes.set(xlim=(40, 120), xlabel="x (m)", ylabel="y (m)")
    figure.legend(loc="outside upper center", ncols=3, frameon=False)


def main() -> None:
    listings = re.findall(r"(?ms)^```python\n(.*?)^```", (DOCS / "guide.md").read_text())
    pictures = {"nearest": nearest, "groups": groups, "matches": matches, "map": moving_map}
    for listing, (name, draw) in zip(listings, pictures.items(), strict=True):
        variables: dict[str, Any] = {}
        exec(listing, variables)
        figure = Figure(figsize=(7, 3.4), layout="constrained")
        draw(figure, SimpleNamespace(**variables))
        drawn = io.BytesIO()
        figure.savefig(drawn, dpi=100)
        # A palette makes the file a third of the size.
        paletted = Image.open(drawn).convert("RGB").quantize(255)
        paletted.save(DOCS / "guide" / f"{name}.png", optimize=True)


if __name__ == "__main__":
    main()
