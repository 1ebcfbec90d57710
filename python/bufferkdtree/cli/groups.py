"""`bufferkdtree groups`: the table, with each row's group."""

from argparse import Namespace
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from .arrays import to_arrow
from .coordinates import chosen_coordinates
from .join import joined_schema, progress_bar
from .messages import counted
from .output import table_writer
from .readers import open_tables
from .trees import count_missing, rows_read, tree_of


def run(options: Namespace) -> str:
    paths = [options.points]
    with table_writer(options, paths) as write, threadpool_limits(options.threads, "bufferkdtree"):
        (source,) = open_tables(paths, options)
        coordinates = chosen_coordinates(source, options.columns)
        schema = joined_schema({"_1": source.schema}, [pa.field("group", pa.int64())])

        def batches() -> Iterator[pa.Table]:
            for first, batch in source.batches():
                own = to_arrow(labels[first : first + len(batch)])
                yield pa.Table.from_arrays([*batch.columns, own], schema=schema)
                bar.update(len(batch))

        with progress_bar(source) as bar:
            points = coordinates.whole()
            skipped, tree = count_missing(points), tree_of(coordinates, points, options)
            del points
            if options.min_samples is None:
                labels = tree.friends_of_friends(options.radius)
            else:
                labels = tree.dbscan(options.radius, options.min_samples)
            write(schema, batches())
    groups = counted(int(labels.max(initial=-1)) + 1, "group")
    noise = counted(int(np.count_nonzero(labels < 0)) - skipped, "row")
    summary = f"{rows_read(coordinates, skipped)}; {groups}"
    return summary if options.min_samples is None else f"{summary}, and {noise} of noise"
