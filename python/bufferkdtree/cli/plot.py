"""The histogram of `--plot`, which shows whether the radius suits the errors."""

from pathlib import Path
from typing import IO

import numpy as np

from .._input.arrays import Array
from .messages import InputError

_FORMATS = ("png", "pdf", "svg")
_BINS = 60
_HALF_TURN_ARCSECONDS = 180 * 3600


def plot_format(path: Path) -> str:
    name = path.suffix.lower().removeprefix(".")
    if name not in _FORMATS:
        raise InputError(f"{path}: the plot's name must end in .png, .pdf or .svg")
    return name


class SeparationPlot:
    def __init__(self, radius: float, unit: str) -> None:
        from matplotlib.figure import Figure

        if unit == "arcsec":
            radius = min(radius, _HALF_TURN_ARCSECONDS)
        if not np.isfinite(radius):
            raise InputError("--plot needs a finite radius")
        self.label = f"separation ({unit})" if unit else "separation"
        self.figure = Figure(figsize=(7, 5), layout="constrained")
        self.edges = np.linspace(0, radius or 1, _BINS + 1)
        self.counts = np.zeros(_BINS, np.int64)

    def add(self, separations: Array) -> None:
        self.counts += np.histogram(separations, self.edges)[0]

    def save(self, file: IO[bytes], file_format: str) -> None:
        axes = self.figure.add_subplot(ylabel="pairs")
        axes.set_xlabel(self.label, parse_math=False)
        axes.stairs(self.counts, self.edges, fill=True)
        axes.set_title(f"{self.counts.sum():,} pairs")
        self.figure.savefig(file, format=file_format, dpi=150)
