"""The tree that `knn` and `groups` search."""

from argparse import Namespace

import numpy as np

from .._arrays import Array
from .._kdtree import KDTree
from .._match_input import wrap_into_box
from .._warnings import warn
from .coordinates import Coordinates
from .messages import InputError, counted, listed


def tree_of(coordinates: Coordinates, points: Array, options: Namespace) -> KDTree:
    """Call it under `threadpool_limits`, through which `--threads` reaches the build."""
    path, sides, columns = coordinates.source.path, options.boxsize, points.shape[1]
    if sides:
        if len(sides) not in (1, columns):
            raise InputError(f"--boxsize has {len(sides)} sides for {counted(columns, 'column')}")
        points, outside = wrap_into_box(points, sides)
        if outside:
            warn(f"{path}: wrapped {counted(outside, 'row')} from outside the box into it")
    return KDTree(points, boxsize=sides, device=options.device, invalid="skip")


def count_missing(points: Array) -> int:
    return len(points) - int(np.count_nonzero(np.isfinite(points).all(axis=1)))


def rows_read(coordinates: Coordinates, skipped: int) -> str:
    """A table's part of the closing line."""
    source = coordinates.source
    table = f"{source.path.name} ({listed(coordinates.names)})"
    return f"{table}: {counted(source.rows, 'row')} read, {skipped:,} skipped"
