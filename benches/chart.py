"""Draws the ratios in a file from `run.py --json` as an SVG bar chart."""

import argparse
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from results import Cost, Race, Results, times

# The background is clear, and these have enough contrast on both white and near-black.
INK = "#777f89"
BAR = "#3584d6"
WEAKEST_BAR = "#cc6d1f"
WIDTH_INCHES = 7.0
INCHES_PER_BAR = 0.26
STYLE: dict[Any, object] = {
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "font.size": 9,
    # Text stays text, and the same results give the same file.
    "svg.fonttype": "none",
    "svg.hashsalt": "bufferkdtree",
}


def races_by_table(results: Results) -> dict[str, list[Race]]:
    races = {
        title: [row for row in rows if isinstance(row, Race) and not isinstance(row, Cost)]
        for title, rows in results.tables.items()
    }
    return {title: rows for title, rows in races.items() if rows}


def bars(tables: dict[str, list[Race]], shown: str) -> list[tuple[str, Race]]:
    """One table's labelled races, strongest first, and last the weakest of the whole run."""
    ranked = sorted(tables[shown], key=lambda race: -race.ratio)
    labelled = [(race.case, race) for race in ranked]
    everything = ((title, race) for title, races in tables.items() for race in races)
    title, weakest = min(everything, key=lambda found: found[1].ratio)
    if title != shown:
        labelled.append((f"{title}:\n{weakest.case}", weakest))
    return labelled


def draw(labelled: list[tuple[str, Race]], caption: str) -> Figure:
    labels = [label.replace("`", "") for label, _ in labelled]
    ratios = [race.ratio for _, race in labelled]
    notes = [f"{times(race.ratio)} {race.peer}" for _, race in labelled]
    notes[-1] += ", the weakest of all cases"
    # The last label may have two lines.
    places = [*range(len(labels) - 1), len(labels) - 1 + labels[-1].count("\n") / 2]

    figure = Figure((WIDTH_INCHES, INCHES_PER_BAR * (len(labels) + 3)), layout="constrained")
    axes = figure.subplots()
    drawn = axes.barh(places, ratios, 0.7, color=[BAR] * (len(labels) - 1) + [WEAKEST_BAR])
    axes.bar_label(drawn, notes, padding=4, color=INK)
    axes.set_yticks(places, labels, color=INK)
    axes.set_xticks([])
    axes.set_xlim(0, max(1.25 * max(ratios), 2.2 * ratios[-1]))
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    figure.suptitle("Speed over the fastest other library", color=INK, fontweight="bold")
    figure.supxlabel(caption, color=INK, fontsize=8)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="the JSON file")
    parser.add_argument("chart", type=Path, help="the SVG file to write")
    parser.add_argument("--table", default="Queries", help="the title of the table to draw")
    options = parser.parse_args()
    results = Results.load(options.results)
    tables = races_by_table(results)
    if options.table not in tables:
        parser.error(f"the file has no table '{options.table}', only: {'; '.join(tables)}")
    caption = "{Processor}, {Threads} threads".format_map(results.conditions)
    with matplotlib.rc_context(STYLE):
        figure = draw(bars(tables, options.table), caption)
        figure.savefig(options.chart, format="svg", transparent=True, metadata={"Date": None})


if __name__ == "__main__":
    main()
