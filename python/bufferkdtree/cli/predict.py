"""`bufferkdtree predict`: each row's mean or commonest target among its nearest points."""

from argparse import Namespace
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from .._input.arrays import Array
from .arrays import row_numbers
from .axes import named_axis
from .coordinates import Coordinates
from .join import joined_schema, progress_bar
from .messages import InputError, counted
from .nearest import NearestSearch, Neighbors
from .pairing import point_coordinates
from .readers import open_inputs
from .source import Source
from .targets import read_targets
from .writers import table_writer


def run(options: Namespace) -> str:
    paths = [path for path in (options.train, options.targets) if path]
    with (
        table_writer(options.output, paths, options.keep_formulas) as write,
        threadpool_limits(options.threads, "bufferkdtree"),
    ):
        train_file, *queries_file = open_inputs(paths, options)
        points, target = train_file.choose(partial(_training_columns, options))
        search = NearestSearch(points, queries_file, options)
        targets = read_targets(target)
        search.build(search.points.whole(), targets.is_known)
        schema = joined_schema({"_1": search.queries.source}, targets.fields)
        predictions = 0

        def batches() -> Iterator[pa.Table]:
            nonlocal predictions
            for found in search.batches():
                columns = targets.predict(found.indices, _weights(found, options.weights))
                # A skipped row gets empty cells.
                places = np.full(len(found.queries), -1)
                places[found.answered] = np.arange(len(found.answered))
                added = [column.take(row_numbers(places)) for column in columns]
                yield pa.Table.from_arrays([*found.queries.columns, *added], schema=schema)
                predictions += len(found.answered)
                bar.update(len(found.queries))

        with progress_bar(search.queries.source) as bar:
            write(schema, batches())
    return search.report(f"{counted(predictions, 'prediction')} of {target}")


def _training_columns(options: Namespace, source: Source) -> tuple[Coordinates, Coordinates]:
    """The coordinates and the target."""
    target = named_axis(source, options.target, "--target")
    points = point_coordinates(source, options.columns, options, [t.column for t in target.terms])
    used = {(term.column, term.element) for axis in points.axes for term in axis.terms}
    if all((term.column, term.element) in used for term in target.terms):
        raise InputError(f"{source.path}: the target {target.name} is also among the --columns")
    return points, Coordinates(source, [target], missing=options.missing)


def _weights(found: Neighbors, weighting: str) -> Array:
    """Relative to the nearest. Points that coincide with the query leave the others none."""
    distances = found.distances
    if weighting == "uniform":
        return np.broadcast_to(1.0, distances.shape)
    return np.asarray(
        np.divide(
            distances[:, :1],
            distances,
            out=np.ones(distances.shape),
            where=distances > 0,
            dtype=np.float64,
        )
    )
