"""`bufferkdtree match`: joins two catalogues by position."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack

import numpy as np
import pyarrow as pa

from .._arguments import device_text
from .._arrays import Array
from .._index import Index, Placement
from .._match_input import count_beyond_poles
from .._matching import Matches, match_with
from .._warnings import warn
from .arrays import row_numbers, to_arrow
from .coordinates import Coordinates
from .join import joined_rows, joined_schema, progress_bar
from .messages import counted
from .output import new_file, table_writer
from .plot import SeparationPlot
from .readers import open_tables
from .sky import arcseconds, sky_coordinates
from .source import column_field
from .trees import rows_read

_ADDED = [
    column_field("row_1", pa.int64()),
    column_field("row_2", pa.int64()),
    column_field("separation", pa.float64(), "arcsec"),
]


def run(options: Namespace) -> str:
    paths, radius = [options.left, options.right], arcseconds(options.radius)
    plot = SeparationPlot(options.plot, radius) if options.plot else None
    with ExitStack() as outputs:
        if plot:
            picture = outputs.enter_context(new_file(options.plot, paths))
        write = outputs.enter_context(table_writer(options, paths))
        left, right = open_tables(paths, options)
        sides = (
            _Side(sky_coordinates(left, options.left_columns, "--left-columns")),
            _Side(sky_coordinates(right, options.right_columns, "--right-columns")),
        )
        with progress_bar(left) as bar:
            join = _Join(*sides, radius, options)

            def batches() -> Iterator[pa.Table]:
                for first, batch, pairs in join.pairs_by_batch():
                    if plot:
                        plot.add(pairs.separations)
                    yield from join.rows_of(first, batch, pairs)
                    bar.update(len(batch))
                yield from join.unmatched_right_rows()

            write(join.schema, batches())
        if plot:
            plot.save(picture)
    for side in sides:
        if side.beyond_poles:
            rows = counted(side.beyond_poles, "row")
            warn(f"{side.source.path}: skipped {rows} with a declination beyond 90 degrees")
    return f"{sides[0]}; {sides[1]}; {counted(join.pairs, 'pair')}"


class _Side:
    """One table's positions, and the counts of the closing line."""

    def __init__(self, coordinates: Coordinates) -> None:
        self.coordinates, self.source = coordinates, coordinates.source
        self.skipped = self.beyond_poles = self.matched = 0

    def count(self, positions: Array) -> Array:
        beyond_poles = count_beyond_poles(positions)
        is_finite = np.isfinite(positions[:, 0]) & np.isfinite(positions[:, 1])
        self.beyond_poles += beyond_poles
        self.skipped += len(positions) - int(np.count_nonzero(is_finite)) + beyond_poles
        return positions

    def __str__(self) -> str:
        return f"{rows_read(self.coordinates, self.skipped)}, {self.matched:,} matched"


class _Join:
    def __init__(self, left: _Side, right: _Side, radius: float, options: Namespace) -> None:
        self.left, self.right, self.radii = left, right, (np.array(radius), np.array(0.0))
        self.find, self.kind, self.threads = options.find, options.join, options.threads
        self.right_table = right.source.whole()
        positions = right.count(right.coordinates.of(self.right_table))
        self.index = Index.build_sky(
            positions, Placement(device_text(options.device)), self.threads
        )
        self.is_right_matched = np.zeros(len(positions), bool)
        self.pairs = 0
        if self.kind == "unmatched":
            self.schema = joined_schema({"_1": left.source.schema}, _ADDED[:1])
        else:
            tables = {"_1": left.source.schema, "_2": right.source.schema}
            self.schema = joined_schema(tables, _ADDED)

    def pairs_by_batch(self) -> Iterator[tuple[int, pa.Table, Matches]]:
        """Each batch's first row, its table, and its pairs, whose left rows count from there."""
        left = self.left
        if self.find in ("best", "all"):
            for first, batch in left.source.batches():
                yield first, batch, self._match(left.coordinates.of(batch, first))
            return
        # Left rows compete for right ones, so all of their positions are needed at once.
        rows, partners, separations = self._match(left.coordinates.whole())
        for first, batch in left.source.batches():
            own = slice(*np.searchsorted(rows, (first, first + len(batch))))
            yield first, batch, Matches(rows[own] - first, partners[own], separations[own])

    def _match(self, positions: Array) -> Matches:
        self.left.count(positions)
        pairs = match_with(self.index, positions, self.radii, self.find, self.threads)
        self.is_right_matched[pairs.right_rows] = True
        self.pairs += len(pairs.left_rows)
        self.left.matched += int(np.count_nonzero(np.diff(pairs.left_rows, prepend=-1)))
        self.right.matched = int(np.count_nonzero(self.is_right_matched))
        return pairs

    def rows_of(self, first: int, batch: pa.Table, pairs: Matches) -> Iterator[pa.Table]:
        if self.kind != "inner":
            alone = np.flatnonzero(np.bincount(pairs.left_rows, minlength=len(batch)) == 0)
            if self.kind == "unmatched":
                return joined_rows(self.schema, [(batch, alone)], [to_arrow(alone + first)])
            places = np.searchsorted(pairs.left_rows, alone)
            pairs = Matches(
                np.insert(pairs.left_rows, places, alone),
                np.insert(pairs.right_rows, places, -1),
                np.insert(pairs.separations, places, np.nan),
            )
        return self._rows(batch, pairs, pairs.left_rows + first)

    def unmatched_right_rows(self) -> Iterator[pa.Table]:
        if self.kind == "outer":
            alone = np.flatnonzero(~self.is_right_matched)
            none = np.full(len(alone), -1)
            pairs = Matches(none, alone, np.full(len(alone), np.nan))
            yield from self._rows(self.left.source.schema.empty_table(), pairs, none)

    def _rows(self, batch: pa.Table, pairs: Matches, left_numbers: Array) -> Iterator[pa.Table]:
        separations = to_arrow(pairs.separations, np.isnan(pairs.separations))
        return joined_rows(
            self.schema,
            [(batch, pairs.left_rows), (self.right_table, pairs.right_rows)],
            [row_numbers(left_numbers), row_numbers(pairs.right_rows), separations],
        )
