"""`bufferkdtree knn`: a row for each query and each of its nearest points."""

from argparse import Namespace
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from .arrays import to_arrow
from .join import joined_rows, joined_schema, progress_bar
from .messages import counted
from .nearest import NearestSearch
from .pairing import point_coordinates
from .readers import open_inputs
from .source import column_field
from .writers import table_writer


def run(options: Namespace) -> str:
    paths, k = [path for path in (options.points, options.queries) if path], options.k
    with (
        table_writer(options.output, paths, options.keep_formulas) as write,
        threadpool_limits(options.threads, "bufferkdtree"),
    ):
        points_file, *queries_file = open_inputs(paths, options)
        points = points_file.choose(
            lambda source: point_coordinates(source, options.columns, options)
        )
        search = NearestSearch(points, queries_file, options)
        table = points.source.whole()
        search.build(search.points.of(table))
        added = [pa.field(name, pa.int64()) for name in ("row_query", "row_neighbor", "rank")]
        added.append(column_field("distance", pa.from_numpy_dtype(search.tree.dtype), search.unit))
        schema = joined_schema({"_query": search.queries.source, "_neighbor": points.source}, added)
        pairs = 0

        def batches() -> Iterator[pa.Table]:
            nonlocal pairs
            for found in search.batches():
                rows, partners = found.answered.repeat(k), found.indices.ravel()
                ranks = np.tile(np.arange(1, k + 1), len(found.answered))
                columns = rows + found.first_row, partners, ranks, found.distances.ravel()
                sides = (found.queries, rows), (table, partners)
                yield from joined_rows(schema, sides, list(map(to_arrow, columns)))
                pairs += len(rows)
                bar.update(len(found.queries))

        with progress_bar(search.queries.source) as bar:
            write(schema, batches())
    return search.report(counted(pairs, "pair"))
