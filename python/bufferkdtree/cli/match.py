"""`bufferkdtree match`: joins two catalogues by position."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack

import numpy as np
import pyarrow as pa

from .._index import Index, Placement
from .._input.arguments import device_text
from .._input.arrays import Array
from .._matching import Matches, match_with
from .arrays import row_numbers, to_arrow
from .join import joined_rows, joined_schema, progress_bar
from .match_sides import Side, open_sides
from .messages import InputError, counted
from .plot import SeparationPlot, plot_format
from .readers import open_inputs
from .source import column_field
from .spaces import Flat, space_of
from .writers import new_file, table_writer


def run(options: Namespace) -> str:
    _check_options(options)
    paths = [options.left, options.right]
    with ExitStack() as outputs:
        if options.plot:
            picture_format = plot_format(options.plot)
            picture = outputs.enter_context(new_file(options.plot, paths))
        write = outputs.enter_context(table_writer(options.output, paths, options.keep_formulas))
        left, right = open_sides(open_inputs(paths, options), options)
        with progress_bar(left.source) as bar:
            join, plot = _Join(left, right, options), None
            if options.plot:
                plot = SeparationPlot(left.largest_radius() + right.largest_radius(), join.unit)

            def batches() -> Iterator[pa.Table]:
                for first, batch, pairs in join.pairs_by_batch():
                    if plot:
                        plot.add(pairs.separations)
                    yield from join.rows_of(first, batch, pairs)
                    bar.update(len(batch))
                yield from join.unmatched_right_rows()

            write(join.schema, batches())
        if plot:
            plot.save(picture, picture_format)
    summary = f"{left.report()}; {right.report()}; {counted(join.pairs, 'pair')}"
    return summary if options.columns is None else f"{summary}, {join.space}"


def _check_options(options: Namespace) -> None:
    has_own_radii = options.left_radius is not None or options.right_radius is not None
    if options.radius is None and not has_own_radii:
        raise InputError("one of these is required: --radius, --left-radius or --right-radius")
    if options.radius is not None and has_own_radii:
        raise InputError("--left-radius and --right-radius take the place of --radius")
    if options.boxsize and options.columns is None:
        raise InputError("--boxsize needs --columns")


class _Join:
    def __init__(self, left: Side, right: Side, options: Namespace) -> None:
        self.left, self.right = left, right
        self.find, self.kind, self.threads = options.find, options.join, options.threads
        self.space = space_of(right.coordinates, options.boxsize)
        self.right_table = right.source.whole()
        positions, self.right_radii = right.read(self.right_table)
        placement = Placement(device_text(options.device))
        if isinstance(self.space, Flat):
            self.unit = right.coordinates.unit
            dtype = np.result_type(left.coordinates.dtype, positions.dtype)
            self.index = Index.build(
                self.space.wrapped(positions.astype(dtype, copy=False)),
                placement,
                boxsize=options.boxsize,
                workers=self.threads,
                invalid="skip",
            )
        else:
            self.unit = "arcsec"
            self.index = Index.build_sky(positions, placement, self.threads)
        self.is_right_matched = np.zeros(len(positions), bool)
        self.pairs = 0
        added = [pa.field(name, pa.int64()) for name in ("row_1", "row_2")]
        added.append(column_field("separation", pa.from_numpy_dtype(self.index.dtype), self.unit))
        if self.kind == "unmatched":
            self.schema = joined_schema({"_1": left.source}, added[:1])
        else:
            self.schema = joined_schema({"_1": left.source, "_2": right.source}, added)

    def pairs_by_batch(self) -> Iterator[tuple[int, pa.Table, Matches]]:
        """Each batch's first row, its table, and its pairs, whose left rows count from there."""
        left = self.left
        if self.find in ("best", "all"):
            for first, batch in left.source.batches():
                yield first, batch, self._match(*left.read(batch, first))
            return
        # Left rows compete for right ones, so all of their positions are needed at once.
        rows, partners, separations = self._match(*left.read_whole())
        for first, batch in left.source.batches():
            own = slice(*np.searchsorted(rows, (first, first + len(batch))))
            yield first, batch, Matches(rows[own] - first, partners[own], separations[own])

    def _match(self, positions: Array, radii: Array) -> Matches:
        queries = positions.astype(self.index.dtype, copy=False)
        pairs = match_with(self.index, queries, (radii, self.right_radii), self.find, self.threads)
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
            pairs = Matches(none, alone, np.full(len(alone), np.nan, self.index.dtype))
            yield from self._rows(self.left.source.schema.empty_table(), pairs, none)

    def _rows(self, batch: pa.Table, pairs: Matches, left_numbers: Array) -> Iterator[pa.Table]:
        separations = to_arrow(pairs.separations, np.isnan(pairs.separations))
        return joined_rows(
            self.schema,
            [(batch, pairs.left_rows), (self.right_table, pairs.right_rows)],
            [row_numbers(left_numbers), row_numbers(pairs.right_rows), separations],
        )
