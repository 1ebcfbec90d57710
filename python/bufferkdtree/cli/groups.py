"""`bufferkdtree groups`: the table, with each row's group."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from .._input.arrays import Array
from .._input.column_names import distinct_names
from .arrays import to_arrow
from .coordinates import Coordinates
from .join import joined_schema, progress_bar
from .messages import InputError, counted
from .pairing import in_one_space, point_coordinates, point_positions
from .readers import open_inputs
from .source import Source
from .spaces import Flat, Sphere, space_of
from .tally import Tally
from .units import is_plain, radius_in
from .writers import table_writer


def run(options: Namespace) -> str:
    paths = [options.points]
    if options.summary and options.output and options.summary.resolve() == options.output.resolve():
        raise InputError(f"{options.summary} is also the output: choose another --summary")
    with ExitStack() as outputs, threadpool_limits(options.threads, "bufferkdtree"):
        write = outputs.enter_context(table_writer(options.output, paths, options.keep_formulas))
        if options.summary:
            write_summary = outputs.enter_context(
                table_writer(options.summary, paths, options.keep_formulas)
            )
        (file,) = open_inputs(paths, options)
        (coordinates,) = in_one_space([file.choose(partial(_coordinates, options))], options.epoch)
        source, space = coordinates.source, space_of(coordinates, options.boxsize)
        radius, tally = space.radius(options.radius), Tally(coordinates)
        schema = joined_schema({"_1": source}, [pa.field("group", pa.int64())])

        def batches() -> Iterator[pa.Table]:
            for first, batch in source.batches():
                own = to_arrow(labels[first : first + len(batch)])
                yield pa.Table.from_arrays([*batch.columns, own], schema=schema)
                bar.update(len(batch))

        with progress_bar(source) as bar:
            points = tally.count(coordinates.whole())
            tree = space.tree(points, options.device)
            if not options.summary:
                del points
            if options.min_samples is None:
                found = tree.friends_of_friends(radius)
            else:
                found = tree.dbscan(radius, options.min_samples)
            labels = _without_small_groups(found, options.min_size) if options.min_size else found
            if options.summary:
                summary = _summary(space, points, labels)
                write_summary(summary.schema, [summary])
            write(schema, batches())
    parts = [counted(int(labels.max(initial=-1)) + 1, "group")]
    ungrouped = int(np.count_nonzero(found < 0))
    if options.min_samples:
        parts.append(f"and {counted(ungrouped - tally.skipped, 'row')} of noise")
    if options.min_size:
        parts.append(
            f"and {counted(int(np.count_nonzero(labels < 0)) - ungrouped, 'row')} in smaller ones"
        )
    return f"{tally.report()}; {', '.join(parts)}, {space}"


def _coordinates(options: Namespace, source: Source) -> Coordinates:
    if is_plain(options.radius) or options.boxsize:
        return point_coordinates(source, options.columns, options)
    radius_in(options.radius, "deg")  # refuses what is no angle either, before any column is sought
    return point_positions(source, options)


def _without_small_groups(labels: Array, least: int) -> Array:
    """The other groups keep their order, and are numbered anew."""
    is_kept = np.bincount(labels[labels >= 0]) >= least
    # The last entry serves the label -1.
    return np.asarray(np.append(np.where(is_kept, is_kept.cumsum() - 1, -1), -1)[labels])


def _summary(space: Flat | Sphere, points: Array, labels: Array) -> pa.Table:
    is_member = labels >= 0
    sizes = np.bincount(labels[is_member])
    centres = space.centres(points[is_member], labels[is_member])
    counts, fields = ["group", "size"], space.centre_fields()
    names = distinct_names({"_1": [field.name for field in fields]}, counts)
    renamed = (field.with_name(name) for field, name in zip(fields, names, strict=True))
    schema = pa.schema([*(pa.field(name, pa.int64()) for name in counts), *renamed])
    return pa.Table.from_arrays(
        list(map(to_arrow, (np.arange(len(sizes)), sizes, *centres.T))), schema=schema
    )
