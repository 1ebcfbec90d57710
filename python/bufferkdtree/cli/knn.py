"""`bufferkdtree knn`: a row for each query and each of its nearest points."""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from .._arrays import Array
from .._kdtree import KDTree
from .arrays import to_arrow
from .coordinates import Coordinates, chosen_coordinates, named_columns, unlabelled_columns
from .join import joined_rows, joined_schema, progress_bar
from .messages import InputError, counted
from .output import table_writer
from .readers import open_tables
from .source import Source, batch_rows, column_field, slices, unit_of
from .trees import count_missing, rows_read, tree_of

# A batch's first row, its table, and its distances and neighbours.
Found = tuple[int, pa.Table, Array, Array]

_BYTES_PER_NEIGHBOR = 48


def run(options: Namespace) -> str:
    paths = [path for path in (options.points, options.queries) if path]
    with table_writer(options, paths) as write, threadpool_limits(options.threads, "bufferkdtree"):
        sources = open_tables(paths, options)
        points = chosen_coordinates(sources[0], options.columns)
        queries = _alike(points, sources[1], options.columns) if options.queries else points
        table = points.source.whole()
        values = points.of(table).astype(np.result_type(points.dtype, queries.dtype), copy=False)
        skipped, k = count_missing(values), options.k
        if k > (usable := max(len(values) - skipped - (queries is points), 0)):
            raise InputError(f"{paths[0]}: -k is {k}, but only {usable:,} rows can be neighbours")
        tree = tree_of(points, values, options)
        del values
        added = [pa.field(name, pa.int64()) for name in ("row_query", "row_neighbor", "rank")]
        schema = joined_schema(
            {"_query": queries.source.schema, "_neighbor": table.schema},
            [*added, _distance_field(points, tree)],
        )
        pairs = 0

        def batches() -> Iterator[pa.Table]:
            nonlocal pairs
            found = _among_itself(tree, points.source, k) if queries is points else None
            for first, batch, distances, neighbors in found or _nearest(tree, queries, k):
                is_found = neighbors < tree.n
                (rows, ranks), partners = np.nonzero(is_found), neighbors[is_found]
                columns = rows + first, partners, ranks + 1, distances[is_found]
                sides = (batch, rows), (table, partners)
                yield from joined_rows(schema, sides, list(map(to_arrow, columns)))
                pairs += len(rows)
                bar.update(len(batch))

        with progress_bar(queries.source) as bar:
            write(schema, batches())
    parts = [rows_read(points, skipped)]
    if queries is not points:
        parts.append(rows_read(queries, queries.source.rows - pairs // k))
    return "; ".join([*parts, counted(pairs, "pair")])


def _alike(points: Coordinates, source: Source, names: str | None) -> Coordinates:
    """The queries' columns for those of the points, in the points' units."""
    if names is None and not (source.has_names and points.source.has_names):
        columns = unlabelled_columns(source)
        if len(columns) != len(points.columns):
            sizes = f"{counted(len(columns), 'column')} and {points.source.path} has"
            raise InputError(f"{source.path} has {sizes} {len(points.columns)}; see --columns")
    else:
        columns = named_columns(source, points.names)
    queries, factors = Coordinates(source, columns, advice=points.advice), []
    for ours, theirs in zip(queries.fields, points.fields, strict=True):
        given, wanted = unit_of(ours), unit_of(theirs)
        try:
            factors.append(_ratio(given, wanted) if given and wanted and given != wanted else 1)
        except ValueError:
            cause = f"is in {given}, which cannot be converted to the points' {wanted}"
            raise InputError(f"{source.path}: column {ours.name} {cause}") from None
    return queries if set(factors) == {1} else replace(queries, factors=factors)


def _ratio(given: str, wanted: str) -> float:
    from astropy.units import Unit

    return float(Unit(given).to(wanted))


def _distance_field(points: Coordinates, tree: KDTree) -> pa.Field:
    units = set(map(unit_of, points.fields))
    unit = units.pop() if len(units) == 1 else None
    return column_field("distance", pa.from_numpy_dtype(tree.dtype), unit)


def _nearest(tree: KDTree, queries: Coordinates, k: int) -> Iterator[Found]:
    for first, batch in queries.source.batches():
        values = queries.of(batch, first)
        for part in slices(len(batch), batch_rows(k * _BYTES_PER_NEIGHBOR)):
            distances, neighbors = tree.query(values[part], k, invalid="pad")
            yield (
                first + part.start,
                batch[part],
                distances.reshape(-1, k),
                neighbors.reshape(-1, k),
            )


def _among_itself(tree: KDTree, source: Source, k: int) -> Iterator[Found]:
    distances, neighbors = tree.query_self(k)
    for first, batch in source.batches():
        rows = slice(first, first + len(batch))
        yield first, batch, distances[rows], neighbors[rows]
