"""Counts a table's rows for the closing line."""

import numpy as np

from .._input.arrays import Array
from .._native.warnings import warn
from .coordinates import Coordinates
from .messages import counted
from .sky.positions import Positions


class Tally:
    def __init__(self, coordinates: Coordinates) -> None:
        self.coordinates = coordinates
        self.source = coordinates.source
        self.skipped = 0
        self.beyond_poles = 0

    def count(self, values: Array, is_usable: Array | None = None) -> Array:
        """Call it once for each row. A row that is skipped for any reason becomes NaN."""
        is_kept = np.ones(len(values), bool) if is_usable is None else is_usable.copy()
        for column in values.T:
            is_kept &= np.isfinite(column)
        if isinstance(self.coordinates, Positions):
            is_beyond = is_kept & (np.abs(values[:, 1]) > 90)
            self.beyond_poles += int(np.count_nonzero(is_beyond))
            is_kept &= ~is_beyond
        values[~is_kept] = np.nan
        self.skipped += len(values) - int(np.count_nonzero(is_kept))
        return values

    def report(self) -> str:
        """The table's part of the closing line."""
        source = self.source
        if self.beyond_poles:
            rows = counted(self.beyond_poles, "row")
            warn(f"{source.path}: skipped {rows} with a declination beyond 90 degrees")
        name = source.path.name or str(source.path)
        if source.table:
            name += f"[{source.table}]"
        counts = f"{counted(source.rows, 'row')} read, {self.skipped:,} skipped"
        return f"{name} ({self.coordinates}): {counts}"
