"""The search of `knn` and `predict`: each query's nearest points, a batch at a time."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .._input.arrays import Array
from .coordinates import Coordinates
from .messages import InputError
from .pairing import in_one_space, query_coordinates
from .readers import Input
from .sky.positions import Positions
from .source import batch_rows, slices
from .spaces import space_of
from .tally import Tally

_BYTES_PER_NEIGHBOR = 48


class Neighbors(NamedTuple):
    first_row: int
    queries: pa.Table
    # The queries that were not skipped, counting from `first_row`. Each has k of the next two.
    answered: Array
    distances: Array
    indices: Array


class NearestSearch:
    """Without a file of queries, each point is one and leaves out its own row."""

    def __init__(self, points: Coordinates, queries: Sequence[Input], options: Namespace) -> None:
        if options.standardize and (options.boxsize or isinstance(points, Positions)):
            cause = (
                "--boxsize" if options.boxsize else f"{points}, which are searched on the sphere"
            )
            raise InputError(f"--standardize does not go with {cause}")
        find_columns = partial(query_coordinates, points, options.columns)
        tables = in_one_space(
            [points, *(file.choose(find_columns) for file in queries)], options.epoch
        )
        self.tallies = list(map(Tally, tables))
        self.points = tables[0]
        self.queries = tables[-1]
        self.space = space_of(self.points, options.boxsize)
        self.unit = "" if options.standardize else self.points.unit
        self._options = options
        self._scale: tuple[Array, Array] | None = None

    def build(self, values: Array, is_usable: Array | None = None) -> None:
        """`values` are the coordinates of all points."""
        tally, k = self.tallies[0], self._options.k
        values = tally.count(values, is_usable)
        usable = max(len(values) - tally.skipped - (self.queries is self.points), 0)
        if k > usable:
            raise InputError(
                f"{tally.source.path}: -k is {k}, but only {usable:,} rows can be neighbours"
            )
        if self._options.standardize:
            kept = values[~np.isnan(values[:, 0])].astype(np.float64)
            is_constant = kept.min(axis=0) == kept.max(axis=0)
            self._scale = kept.mean(axis=0), np.where(is_constant, 1, kept.std(axis=0))
        self.tree = self.space.tree(self._scaled(values), self._options.device)

    def _scaled(self, values: Array) -> Array:
        if self._scale is None:
            return values.astype(np.result_type(self.points.dtype, self.queries.dtype), copy=False)
        means, deviations = self._scale
        return np.asarray((values - means) / deviations)

    def batches(self) -> Iterator[Neighbors]:
        k, is_among_itself = self._options.k, self.queries is self.points
        if is_among_itself:
            every = self.tree.query_self(k)
        for first, batch in self.queries.source.batches():
            if not is_among_itself:
                values = self._scaled(self.tallies[-1].count(self.queries.of(batch, first)))
            for part in slices(len(batch), batch_rows(k * _BYTES_PER_NEIGHBOR)):
                if is_among_itself:
                    found = tuple(array[first + part.start : first + part.stop] for array in every)
                else:
                    found = self.tree.query(self.space.queries(values[part]), k, invalid="pad")
                distances, indices = (array.reshape(-1, k) for array in found)
                answered = np.flatnonzero(indices[:, 0] < self.tree.n)
                if len(answered) < len(indices):
                    distances, indices = distances[answered], indices[answered]
                distances = self.space.distances(distances)
                yield Neighbors(first + part.start, batch[part], answered, distances, indices)

    def report(self, result: str) -> str:
        space = f"{self.space}, standardized" if self._scale else self.space
        return "; ".join([*(tally.report() for tally in self.tallies), f"{result}, {space}"])
