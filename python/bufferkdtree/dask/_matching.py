"""`match_sky`: shards of the right catalogue find the pairs, and Dask's shuffle joins the rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import dask
import numpy as np
from distributed import Client, get_client, warn

from .._index import Index, Placement
from .._input.arguments import Device, device_text, one_of
from .._input.arrays import FLOAT64, INT64, Array, address, matrix, packed
from .._input.column_names import distinct_names
from .._input.positions import count_beyond_poles, radii_of
from .._input.table import point_table
from .._matching import Matches, match_with
from .._native.abi import library
from .._native.calls import check
from .._native.imports import import_module
from ._building import Builder
from ._counting import ClusterStats, Counts
from ._graph import Graph
from ._internals import empty_partition
from ._layouts import Sharded
from ._nearest import Keyed, without
from ._query import Block, Call, Search
from ._rows import spans
from ._shard import Shard, searching
from ._space import Routes, Space
from ._tables import block_lengths, partitions
from ._workers import prepared

_ADDED = ("row_1", "row_2", "separation")
_RADIANS_PER_ARCSECOND = math.pi / 648_000


@dataclass(frozen=True)
class _Sky(Space):
    """Its rows are (RA, Dec) in degrees."""

    keeps_input = False

    def build(self, points: Array, workers: int) -> Index:
        return Index.build_sky(packed(points, FLOAT64), self.placement, workers)

    def _read(self, rows: Array) -> Array:
        angles = np.empty((len(rows), 2))
        positions = matrix(packed(rows, FLOAT64))
        check(library.bkd_sky_to_radians(positions, address(angles), angles.size))
        return angles


def match_sky(
    left: Any,
    right: Any,
    radius: Any,
    *,
    find: Literal["best", "all"] = "best",
    left_on: Sequence[str] = ("ra", "dec"),
    right_on: Sequence[str] = ("ra", "dec"),
    client: Client | None = None,
    device: Device = "auto",
) -> Any:
    """The pairs of `bufferkdtree.match_sky` as a lazy DataFrame of joined rows, in no set order.

    It has the columns of both sides, with `_1` and `_2` where their names clash, and then `row_1`,
    `row_2` and `separation`. The right side is persisted and indexed before the call returns.

    Parameters
    ----------
    left, right
        Dask or pandas DataFrames. A named index becomes a column.
    radius
        In arcseconds, or an astropy angle.
    find
        "best" for each left row's nearest, or "all".
    left_on, right_on
        The columns of right ascension and declination, in degrees.
    """
    one_of("find", find, ("best", "all"))
    if np.ndim(radius):
        raise ValueError(f"radius must be one number, got shape {np.shape(radius)}")
    reach = float(radii_of(radius, (0, 0), "arcsec")[0])
    client = client or get_client()
    space = _Sky(2, FLOAT64, "haversine", None, True, Placement(device_text(device)))
    left, right = _as_frame("left", left, left_on), _as_frame("right", right, right_on)
    names = distinct_names(
        {"_1": [*map(str, left.columns)], "_2": [*map(str, right.columns)]}, _ADDED
    )
    left_names, right_names = names[: len(left.columns)], names[len(left.columns) :]
    no_rows = np.empty(0, INT64)
    left_meta = _paired(
        left_names, empty_partition(left), Matches(no_rows, no_rows, np.empty(0)), 0
    )
    right_meta = _numbered(right_names, empty_partition(right), 0)

    graph = Graph()
    # It is read for its positions and again for its rows, which must be in the same order.
    right_parts = partitions(client.persist(right.optimize()))
    lengths = block_lengths(client, right_parts)
    right_blocks = graph.blocks(right_parts)
    if not (points := sum(lengths)):
        return _as_dask(left_meta.merge(right_meta, on="row_2")[[*names, *_ADDED]])
    numbered = []
    for n, (block, (first_row, _)) in enumerate(zip(right_blocks, spans(lengths), strict=True)):
        graph.add("positions", (n, 0), _positions, "right", list(right_on), block)
        numbered.append(graph.add("numbered", (n,), _numbered, right_names, block, first_row))
    builder = Builder(client, graph.array("positions", lengths, (2,), FLOAT64), lengths, space)
    stats = ClusterStats(client)
    with prepared(client) as workers:
        layout = Sharded(builder, stats, workers.shard_count(points, space))
    right_rows = graph.frame("numbered", numbered, right_meta)

    graph = Graph()
    left_parts = partitions(left)
    left_blocks = graph.blocks(left_parts)
    positions = [
        graph.add("positions", (n,), _positions, "left", list(left_on), block)
        for n, block in enumerate(left_blocks)
    ]
    call = Call(stats._name, graph.token, space, points, 2, True)
    search = Search(graph, call, layout.searched(graph), positions, left_parts.chunks[0])
    paired = search.add("paired", 1, partial(_match, find, reach, left_names), left_blocks)
    return graph.frame("paired", paired, left_meta).merge(right_rows, on="row_2")[[*names, *_ADDED]]


def _as_dask(frame: Any) -> Any:
    return import_module("dask.dataframe").from_pandas(frame, sort=False, chunksize=2**20)


def _as_frame(name: str, frame: Any, columns: Sequence[str]) -> Any:
    if not hasattr(type(frame), "columns") or not hasattr(type(frame), "reset_index"):
        raise TypeError(f"{name} must be a DataFrame, got {type(frame).__name__}")
    frame = frame.reset_index(drop=frame.index.name is None)
    if isinstance(columns, str) or len(columns) != 2 or not set(columns) <= set(frame.columns):
        expected = f"two of the columns {list(frame.columns)}, for RA and Dec"
        raise ValueError(f"{name}_on must be {expected}, got {columns!r}")
    return frame if dask.is_dask_collection(frame) else _as_dask(frame)


def _positions(name: str, columns: list[str], partition: Any) -> Array:
    positions = point_table(partition[columns], "minkowski", name).read_all(
        FLOAT64, masked_as_nan=True
    )
    if count := count_beyond_poles(positions):
        rows = f"{count:,} of a partition's {len(positions):,} rows"
        warn(f"{name}: {rows} have a declination beyond 90 degrees, and match nothing")
    return positions


def _numbered(names: list[str], partition: Any, first_row: int) -> Any:
    rows = np.arange(first_row, first_row + len(partition), dtype=INT64)
    return partition.set_axis(names, axis=1).assign(row_2=rows)


def _paired(names: list[str], partition: Any, pairs: Matches, first_row: int) -> Any:
    added = first_row + pairs.left_rows, pairs.right_rows, pairs.separations
    rows = partition.iloc[pairs.left_rows].set_axis(names, axis=1).reset_index(drop=True)
    return rows.assign(**dict(zip(_ADDED, added, strict=True)))


def _match(find: str, radius: float, names: list[str], block: Block, partition: Any) -> Any:
    pairs = _best(block, radius) if find == "best" else _all(block, radius)
    return _paired(names, partition, pairs, block.first_row)


def _route(block: Block, arcseconds: Array) -> Routes:
    """With a margin, because routing rounds its angles apart from the match."""
    return block.route(np.asarray(arcseconds * _RADIANS_PER_ARCSECOND * (1 + 1e-6) + 1e-12))


def _all(block: Block, radius: float) -> Matches:
    replies = block.visit(partial(_search, "all", radius), _route(block, np.array(radius)))
    parts = [found._replace(left_rows=chosen[found.left_rows]) for chosen, found in replies]
    nothing = Matches(np.empty(0, INT64), np.empty(0, INT64), np.empty(0))
    return Matches(*map(np.concatenate, zip(nothing, *parts, strict=True)))


def _best(block: Block, radius: float) -> Matches:
    """The nearest shard comes first, so that even an infinite radius visits few others."""
    count = len(block.queries)
    missing = block.call.points
    separations = np.full(count, radius)
    partners = np.full(count, missing, INT64)
    best = Keyed.of(separations[:, None], partners[:, None])

    def improve(routes: Routes) -> None:
        for chosen, found in block.visit(partial(_search, "best", radius), routes):
            theirs = Keyed.of(found.separations[:, None], found.right_rows[:, None])
            best.merge(theirs, chosen[found.left_rows])

    improve(homes := block.route(None))
    improve(without(_route(block, separations), homes, count))
    matched = np.flatnonzero(partners < missing)
    return Matches(matched, partners[matched], separations[matched])


def _search(find: str, radius: float, shard: Shard, counts: Counts, queries: Array) -> Matches:
    radii = np.array(radius), np.array(0.0)
    with searching(shard.index, 2, counts) as params:
        found = match_with(shard.index, packed(queries, FLOAT64), radii, find, params.threads)
    return found._replace(right_rows=shard.global_rows(found.right_rows))
