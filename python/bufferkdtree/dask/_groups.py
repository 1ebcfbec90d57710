"""Friends-of-friends groups. A group's root is its lowest row.

1. Each shard finds its own groups.
2. Neighbouring shards find the groups of their borders together, which links some of their roots.
3. One task joins the links. It sees only the roots of the groups that cross shards.
4. Each shard replaces those roots, and the roots go back to the blocks of the whole array.
5. Each block numbers the roots among its rows, and looks up the numbers of those in earlier blocks.
"""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from dask.task_spec import List, TaskRef
from distributed import get_worker

from .. import _reductions
from .._index import Index
from .._input.arrays import INT64, Array
from .._native.imports import import_module
from ._borders import Border, Reach, add_borders, arrivals
from ._counting import VISITS, Counts, cluster_time, send_report
from ._graph import Graph
from ._query import Call
from ._remote import Remote
from ._rows import RowValues, from_blocks, spans, to_block
from ._shard import Shard, build_index, searching

# The root and the label of a skipped point.
_NONE = -1


def add_groups(
    graph: Graph, call: Call, radius: float, shards: list[TaskRef], lengths: list[int]
) -> None:
    """Adds the step "labels", in blocks of these lengths."""
    reach = Reach(call.space, radius, call.p)
    grouped = [
        graph.resident("grouped", (n,), _group, call, reach, n, shard)
        for n, shard in enumerate(shards)
    ]
    borders, remote_borders = add_borders(graph, reach, grouped)
    links = [
        graph.add("links", (n,), _link, call, reach, remote_borders, n, border)
        for n, border in enumerate(borders)
    ]
    joined = graph.gate("joined", [graph.resident("joined", (), _join, List(*links))])
    roots = []
    for n, (shard, border) in enumerate(zip(grouped, borders, strict=True)):
        changes = graph.add("changes", (n,), _ask_for_changes, joined, border)
        roots.append(graph.resident("roots", (n,), _replace_roots, shard, changes))
    remote_roots = graph.gate("roots", roots, RowValues.span)
    blocks = [
        graph.resident("root_block", (n,), _root_block, remote_roots, start, stop)
        for n, (start, stop) in enumerate(spans(lengths))
    ]
    remote_blocks = graph.gate("root_blocks", blocks, _RootBlock.count)
    for n, block in enumerate(blocks):
        graph.add("labels", (n,), _labels, remote_blocks, block)


def _lowest(index: Index, reach: Reach, counts: Counts) -> Array:
    """For each point of an index, the first point of its group, or `_NONE`."""
    with searching(index, reach.p, counts) as params:
        labels = _reductions.friends_of_friends(params, reach.radius)
    # Groups are numbered as they first appear.
    firsts = np.flatnonzero(np.diff(np.maximum.accumulate(labels), prepend=_NONE))
    return np.append(firsts, _NONE)[labels]


def _group(call: Call, reach: Reach, number: int, shard: Shard) -> Shard:
    started = cluster_time()
    counts: Counts = Counter()
    lowest = _lowest(shard.index, reach, counts)
    roots = np.where(lowest == _NONE, _NONE, shard.global_rows(lowest).astype(INT64))
    send_report(call.listener, (call.token, 2 * number), started, counts, [get_worker().address])
    return replace(shard, values=roots)


def _link(call: Call, reach: Reach, borders: Remote, number: int, own: Border) -> Array:
    """Pairs of roots, as two rows, that connect this shard's groups with those of higher shards."""
    started = cluster_time()
    links = [np.empty((2, 0), INT64)]
    counts: Counts = Counter()
    for box, their_points, their_roots in arrivals(borders, reach, number, own.box, number + 1):
        points, own_roots = own.near(reach, box)
        assert own_roots is not None
        assert their_roots is not None
        roots = np.concatenate([own_roots, their_roots])
        both = build_index(reach.space, np.concatenate([points, their_points]))
        pairs = np.stack([roots, roots[_lowest(both, reach, counts)]])
        links.append(np.unique(pairs[:, pairs[0] != pairs[1]], axis=1))
        counts[VISITS] += len(their_points)
    part = call.token, 2 * number + 1
    send_report(call.listener, part, started, counts, [get_worker().address])
    return np.concatenate(links, axis=1)


def _join(links: list[Array]) -> RowValues:
    """The linked roots, and for each the lowest that it is connected to."""
    roots, ends = np.unique(np.concatenate(links, axis=1), return_inverse=True)
    one, other = ends.reshape(2, -1)
    sparse = import_module("scipy.sparse")
    graphs = import_module("scipy.sparse.csgraph")
    edges = sparse.coo_matrix((np.ones(len(one), bool), (one, other)), (len(roots), len(roots)))
    _, components = graphs.connected_components(edges, directed=False)
    return RowValues(roots, roots[np.unique(components, return_index=True)[1][components]])


def _ask_for_changes(joined: Remote, border: Border) -> RowValues:
    assert border.values is not None
    changes: RowValues = joined.call(_changes, {0: (np.unique(border.values),)})[0]
    return changes


def _changes(joined: RowValues, roots: Array) -> RowValues:
    places = _find(joined.rows, roots)[1]
    return RowValues(joined.rows[places], joined.values[places])


def _replace_roots(shard: Shard, changes: RowValues) -> RowValues:
    assert shard.values is not None
    roots = shard.values.copy()
    changed, places = _find(changes.rows, shard.values)
    roots[changed] = changes.values[places]
    return RowValues(shard.global_rows(), roots)


def _find(ascending: Array, wanted: Array) -> tuple[Array, Array]:
    """Which of the wanted values are present, and where those are."""
    places = ascending.searchsorted(wanted)
    is_present = np.append(ascending, _NONE - 1)[places] == wanted
    return is_present, places[is_present]


@dataclass(frozen=True)
class _RootBlock:
    # Each point's root, and the positions of the points that are roots.
    roots: Array
    own: Array

    def __sizeof__(self) -> int:
        return self.roots.nbytes + self.own.nbytes

    def count(self) -> tuple[int, int]:
        return len(self.roots), len(self.own)

    def take(self, positions: Array) -> Array:
        """The numbers of these roots within the block."""
        return self.own.searchsorted(positions)


def _root_block(shards: Remote, start: int, stop: int) -> _RootBlock:
    roots = to_block(shards, start, stop, np.array(_NONE, INT64))
    return _RootBlock(roots, np.flatnonzero(roots == np.arange(start, stop)))


def _labels(blocks: Remote, block: _RootBlock) -> Array:
    lengths, groups = np.array(blocks.notes).T
    has_root = block.roots != _NONE
    labels = np.full(len(block.roots), _NONE, INT64)
    roots, each = np.unique(block.roots[has_root], return_inverse=True)
    earlier = (groups.cumsum() - groups)[lengths.cumsum().searchsorted(roots, "right")]
    labels[has_root] = (earlier + from_blocks(blocks, lengths, roots, INT64))[each]
    return labels
