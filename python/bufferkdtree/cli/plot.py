"""The histogram of `--plot`, which shows whether the radius suits the errors."""

from pathlib import Path
from typing import IO

import numpy as np

from .._arrays import Array
from .messages import InputError

_FORMATS = ("png", "pdf", "svg")
_BINS = 60
_HALF_TURN_ARCSECONDS = 180 * 3600


class SeparationPlot:
    def __init__(self, path: Path, radius: float) -> None:
        from matplotlib.figure import Figure

        self.format = path.suffix.lower().removeprefix(".")
        if self.format not in _FORMATS:
            raise InputError(f"{path}: the plot's name must end in .png, .pdf or .svg")
        self.figure = Figure(figsize=(7, 5), layout="constrained")
        self.edges = np.linspace(0, min(radius, _HALF_TURN_ARCSECONDS) or 1, _BINS + 1)
        self.counts = np.zeros(_BINS, np.int64)

    def add(self, separations: Array) -> None:
        self.counts += np.histogram(separations, self.edges)[0]

    def save(self, file: IO[bytes]) -> None:
        axes = self.figure.add_subplot(xlabel="separation (arcseconds)", ylabel="pairs")
        axes.stairs(self.counts, self.edges, fill=True)
        axes.set_title(f"{self.counts.sum():,} pairs")
        self.figure.savefig(file, format=self.format, dpi=150)
