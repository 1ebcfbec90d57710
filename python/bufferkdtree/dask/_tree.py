"""`DistributedKDTree`: checks the arguments, and puts each job's graph together."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from typing import Any, Literal

import dask.array as da
import numpy as np
from dask.task_spec import TaskRef
from distributed import Client, get_client
from numpy.typing import ArrayLike, DTypeLike

from .. import _reductions, _shapes
from .._analysis import bin_edges
from .._index import Index, Placement
from .._input.arguments import Device, device_text, one_of, whole_number
from .._input.arrays import FLOAT64, INT64, Array, FloatType, float_type
from .._input.metrics import MetricParams
from .._input.table import Table
from .._input.units import NO_UNIT, Unit, Units
from .._kdtree import Invalid
from .._native import codes
from .._nearest import NearestSearch
from .._pairing import scales_between
from .._pairs import one_radius, weight_sides
from .._planning import CostSettings, Plan, estimate
from .._search import SearchParameters
from .._shapes import neighbor_count
from .._stats import Stats
from . import _metric, _nearest, _within
from ._building import Builder
from ._counting import ClusterStats, Counts, timing
from ._graph import Graph
from ._groups import add_groups
from ._layouts import Layout, Replicated, Sharded
from ._pair_counts import Bins, add_pair_counts, converted
from ._query import Call, Search
from ._rows import own_points
from ._shard import Shard
from ._space import Space
from ._tables import as_numbers, as_table, block_lengths, in_blocks, unwrap_table
from ._weights import as_weights, weighted
from ._workers import Workers, prepared

Mode = Literal["auto", "replicate", "shard"]

# The mode is chosen before any query is seen, assuming one query for each point and this k.
_ASSUMED_K = 10


class DistributedKDTree:
    """An exact nearest-neighbour index on the workers of a Dask cluster.

    Its answers are those of `KDTree`, bit for bit. It is built when the constructor returns, and
    its searches are lazy.

    Parameters
    ----------
    data
        An array or a DataFrame with one point a row. One of Dask's, or xarray's over Dask, stays on
        the workers.
    client
        By default, the current one.
    mode
        "replicate" gives each worker the whole index, and "shard" a part of the points. "auto"
        leaves the choice to the planner.
    partition
        Whether shards are made by regrouping the points. If not, each block is one, which prunes
        only if the blocks are compact already.
    device
        As for `KDTree`, on each worker.
    dtype, boxsize, metric, metric_params, invalid
        As for `KDTree`. A `V` that is taken from the points may differ from its by rounding.
    shards
        How many shards to regroup the points into, which selects that mode. By default each worker
        gets one, or several if they are large.
    """

    def __init__(
        self,
        data: Any,
        *,
        client: Client | None = None,
        mode: Mode = "auto",
        partition: bool = True,
        device: Device = "auto",
        dtype: DTypeLike | None = None,
        shards: int | None = None,
        boxsize: ArrayLike | None = None,
        metric: str = "minkowski",
        metric_params: MetricParams = None,
        invalid: Literal["raise", "skip"] = "raise",
    ) -> None:
        one_of("mode", mode, ("auto", "replicate", "shard"))
        if shards is not None:
            shards = whole_number("shards", shards, 1)
            if mode == "replicate" or not partition:
                raise ValueError('shards cannot be given with mode="replicate" or partition=False')
            mode = "shard"
        skips = bool(one_of("invalid", invalid, ("raise", "skip")))
        if metric == "inner_product":
            raise ValueError("metric must be a distance on Dask, got inner_product: use KDTree")
        placement = Placement(device_text(device))
        self._client = get_client() if client is None else client
        numbers, given = unwrap_table("data", data)
        units = Units.of_points(given, metric)
        table = as_table("data", numbers, given, units, Workers.of(self._client).count)
        # An empty index checks the options before any work is done. Only it knows the units.
        no_points = Table(
            "data", np.empty((0, table.shape[1]), float_type(None, table.dtype)), units=units
        )
        empty = Index.build(
            no_points,
            Placement("cpu"),
            dtype=dtype,
            metric=metric,
            metric_params=_metric.stand_in(metric, metric_params, table.shape[1]),
            boxsize=boxsize,
        )
        periodic = tuple(empty.sides.tolist()) if empty.sides.any() else None
        self._lengths = block_lengths(self._client, table)
        if not self.n:
            raise ValueError(f"data must hold at least one point, got shape {no_points.shape}")
        if shards is not None and shards > self.n:
            raise ValueError(f"shards must be at most the {self.n} points, got {shards}")
        if empty.metric_digest:
            empty = _metric.fitted(self._client, table, self._lengths, empty, metric, metric_params)
        self._empty = empty
        model = empty.saved_form().tobytes() if metric_params or empty.metric_digest else None
        self._space = Space(
            empty.columns,
            empty.dtype,
            empty.metric,
            periodic,
            skips,
            placement,
            empty.rounds_queries,
            model,
        )

        self._stats = ClusterStats(self._client)
        self._layout: Layout
        with prepared(self._client) as workers:
            self._mode = self._planned_mode(workers) if mode == "auto" else mode
            on_each = self.n if self._mode == "replicate" else self.n / workers.count
            if workers.lack_room_for_codes(on_each, self._space):
                self._space = replace(self._space, placement=replace(placement, low_memory=True))
            builder = Builder(self._client, table, self._lengths, self._space)
            if self._mode == "replicate":
                self._layout = Replicated(builder, self._stats)
            else:
                count = (shards or workers.shard_count(self.n, self._space)) if partition else None
                self._layout = Sharded(builder, self._stats, count)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.n} x {self.m} {self.dtype} points, {self.mode}>"

    @property
    def n(self) -> int:
        """The number of points, the skipped ones included."""
        return sum(self._lengths)

    @property
    def m(self) -> int:
        """The number of columns."""
        return self._space.columns

    @property
    def dtype(self) -> FloatType:
        """The float type of the points and of the distances."""
        return self._space.dtype

    @property
    def metric(self) -> str:
        """The metric that the tree was built with."""
        return self._space.metric

    @property
    def unit(self) -> Unit | None:
        """The astropy unit that the points gave to distances, or None."""
        return self._empty.units.of_distances

    @property
    def _length_unit(self) -> Unit:
        return self._empty.units.length

    @property
    def boxsize(self) -> Array | None:
        """The side of the periodic box in each column, or None if every column is open."""
        return None if self._space.boxsize is None else np.array(self._space.boxsize)

    @property
    def mode(self) -> str:
        """The mode in use: "replicate" or "shard"."""
        return self._mode

    @property
    def stats(self) -> Stats:
        """The workers' counters added up, and `shard_visits`. A block counts once it is done."""
        return self._stats

    def query(
        self,
        x: Any,
        k: int | Sequence[int] | Array = 1,
        *,
        p: float | None = None,
        distance_upper_bound: float = math.inf,
        invalid: Invalid = "raise",
    ) -> tuple[da.Array, da.Array]:
        """Lazy distances and int64 indices of each query's k nearest points, of shape (len(x), k).

        They have the blocks of `x`. Compute both in one call, or the search runs twice. The
        arguments are those of `KDTree.query`, but k is at most the number of points.
        """
        with self._job(p, invalid) as (graph, call):
            found, ranks = _shapes.checked_ranks(k, self.n, self.n)
            search = self._search(graph, call, self._queries(x, found))
            return self._neighbors(search, _nearest.answer, found, distance_upper_bound, ranks)

    def query_self(
        self,
        k: int | Sequence[int] | Array = 1,
        *,
        p: float | None = None,
        distance_upper_bound: float = math.inf,
    ) -> tuple[da.Array, da.Array]:
        """`query` for each point's k nearest others, in the blocks of the data."""
        with self._job(p, "pad") as (graph, call):
            found, ranks = _shapes.checked_ranks(k, self.n, self.n - 1)
            skipped = np.full(self.m, np.nan, self.dtype)
            blocks = own_points(graph, self._layout.shards(graph), self._lengths, skipped)
            search = Search(graph, call, self._layout.searched(graph), blocks, self._lengths)
            return self._neighbors(search, _nearest.answer_self, found, distance_upper_bound, ranks)

    def query_ball_point(
        self,
        x: Any,
        r: Any,
        p: float | None = None,
        *,
        return_length: bool = False,
        invalid: Invalid = "raise",
    ) -> da.Array:
        """For each query, a list of the ascending rows at most `r` from it, or their number.

        `r` is shared or given for each query, and may be lazy.
        """
        with self._job(p, invalid) as (graph, call):
            search = self._search(graph, call, table := self._queries(x))
            radii, _ = self._radii(graph, table, r)
            search.add("within", 1, _within.count if return_length else _within.row_lists, radii)
            return graph.array("within", search.lengths, (), INT64 if return_length else object)

    def query_radius(
        self, x: Any, r: Any, *, p: float | None = None, invalid: Invalid = "raise"
    ) -> Any:
        """A Dask DataFrame of (query, index, distance), for the pairs at most `r` apart.

        It has a partition for each block of `x`, ordered by query and then nearest first.
        """
        with self._job(p, invalid) as (graph, call):
            search = self._search(graph, call, table := self._queries(x))
            parts = search.add("table", 1, _within.table, self._radii(graph, table, r)[0])
            no_rows = np.empty(0, INT64)
            meta = _within.pair_frame(no_rows, no_rows, np.empty(0, self.dtype))
            return graph.frame("table", parts, meta)

    def sum_within(
        self, x: Any, r: Any, weights: Any, *, p: float | None = None, invalid: Invalid = "raise"
    ) -> da.Array:
        """Each query's float64 sum of the `weights` of the points at most `r` from it.

        `r` is as for `KDTree.sum_within`. It and the weights may be lazy.
        """
        with self._job(p, invalid) as (graph, call):
            table = self._queries(x)
            if isinstance(self._layout, Sharded):
                shards = self._weighted(graph, "weights", self._layout.shards(graph), weights)
                searched = [graph.gate("weighted", shards, Shard.describe)]
            else:
                searched = self._weighted(graph, "weights", self._layout.searched(graph), weights)
            search = Search(graph, call, searched, graph.blocks(table), table.chunks[0])
            radii, last_axis = self._radii(graph, table, r, several=True)
            add = partial(_within.add_weights, last_axis=last_axis)
            search.add("sums", 1 + len(last_axis), add, radii)
            return graph.array("sums", search.lengths, last_axis, FLOAT64)

    def pair_counts(
        self,
        bins: ArrayLike,
        other: "DistributedKDTree | None" = None,
        *,
        weights: Any = None,
        pi_bins: ArrayLike | None = None,
        mu_bins: ArrayLike | None = None,
        line_of_sight: Literal["last_column", "midpoint"] = "last_column",
        p: float | None = None,
    ) -> da.Array:
        """The lazy number of pairs in each bin, as `KDTree.pair_counts` defines it.

        `other` is on the same cluster. The weights may be lazy.
        """
        with self._job(p) as (graph, call):
            edges = (
                bin_edges("bins", bins, self._length_unit),
                None if pi_bins is None else bin_edges("pi_bins", pi_bins, self._length_unit),
                None if mu_bins is None else bin_edges("mu_bins", mu_bins, NO_UNIT),
            )
            binning = Bins(edges, one_of("line_of_sight", line_of_sight, codes.LINES_OF_SIGHT))
            sides = (weights, None)
            others = None
            their_space = self._space
            if other is not None:
                space, their_space, others = self._paired_with(graph, other)
                call = replace(call, space=space)
                sides = weight_sides(weights, other is self)
                others = other._weighted(graph, "others", others, sides[1])
            shards = self._weighted(graph, "weights", self._layout.shards(graph), sides[0])
            no_weights = np.empty(0) if any(side is not None for side in sides) else None
            blank = binning.count(
                SearchParameters(call.space.empty_index, p), None, no_weights, None
            )
            add_pair_counts(graph, call, binning, blank, shards, others, their_space)
            return graph.array("pair_counts", blank.shape[:1], blank.shape[1:], blank.dtype)

    def friends_of_friends(self, r: float, *, p: float | None = None) -> da.Array:
        """The lazy labels of `KDTree.friends_of_friends`, in the blocks of the data."""
        with self._job(p) as (graph, call):
            radius = one_radius("r", r, self._length_unit)
            _reductions.friends_of_friends(SearchParameters(self._space.empty_index, p), radius)
            add_groups(graph, call, radius, self._layout.shards(graph), self._lengths)
            return graph.array("labels", self._lengths, (), INT64)

    def explain(self, x: Any, k: int = 1, settings: CostSettings | None = None) -> Plan:
        """The plan for building and querying on the present workers, from sizes alone.

        `settings` override what is known of the workers. The tree's mode does not change.
        """
        k = neighbor_count(k, self.n, self.n)
        return self._plan(sum(block_lengths(self._client, self._queries(x, k))), k, settings)

    @contextmanager
    def _job(self, p: float | None, invalid: str = "raise") -> Iterator[tuple[Graph, Call]]:
        counts: Counts = Counter()
        with timing(counts, "task_submission"):
            params = SearchParameters(self._space.empty_index, p, invalid=invalid)
            self._check_search(params, math.inf)
            graph = Graph()
            yield (
                graph,
                Call(self._stats._name, graph.token, self._space, self.n, params.p, params.pad),
            )
        self._stats._add_counts(counts)

    def _check_search(self, params: SearchParameters, bound: float) -> None:
        """The library refuses a bad norm or bound now, and not when the result is computed."""
        NearestSearch(params, 1, bound).find(Table("x", np.empty((0, self.m), self.dtype)))

    def _search(self, graph: Graph, call: Call, table: da.Array) -> Search:
        searched = self._layout.searched(graph)
        return Search(graph, call, searched, graph.blocks(table), table.chunks[0])

    def _neighbors(
        self, search: Search, answer: Callable[..., Any], k: int, bound: Any, ranks: Array | None
    ) -> tuple[da.Array, da.Array]:
        bound = _shapes.one_length("distance_upper_bound", bound, self._length_unit)
        graph = search.graph
        self._check_search(SearchParameters(self._space.empty_index), bound)
        for number, found in enumerate(search.add("search", 1, partial(answer, k, bound, ranks))):
            graph.pick("distances", (number, 0), found, 0)
            graph.pick("indices", (number, 0), found, 1)
        shape = search.lengths, (k if ranks is None else len(ranks),)
        return graph.array("distances", *shape, self.dtype), graph.array("indices", *shape, INT64)

    def _radii(
        self, graph: Graph, table: da.Array, r: Any, several: bool = False
    ) -> tuple[list[TaskRef] | list[Array], tuple[int, ...]]:
        """Each block's radii, and their last axis if a query has `several`."""
        radii = as_numbers(self._client, "r", r, self._length_unit)
        last_axis = tuple(radii.shape[1:]) if several and radii.ndim == 2 else ()
        if 0 in last_axis:
            raise ValueError(f"r must hold at least one radius, got shape {radii.shape}")
        if radii.size == math.prod(last_axis):
            return [np.asarray(radii).reshape(last_axis)] * table.numblocks[0], last_axis
        lengths = block_lengths(self._client, table)
        if radii.shape != (shape := (sum(lengths), *last_axis)):
            sizes = f"expected one radius or shape {shape}, received shape {radii.shape}"
            raise ValueError(f"r must be shared or given for each query: {sizes}")
        return graph.blocks(in_blocks(radii, lengths)), last_axis

    def _weighted(
        self, graph: Graph, step: str, shards: list[TaskRef], weights: Any
    ) -> list[TaskRef]:
        if weights is None:
            return shards
        checked = as_weights(self._client, weights, self._lengths)
        return weighted(graph, step, self._space, shards, checked)

    def _paired_with(
        self, graph: Graph, other: "DistributedKDTree"
    ) -> tuple[Space, Space, list[TaskRef]]:
        """A space that rounds neither tree; and the other's space and shards, in these units."""
        if not isinstance(other, DistributedKDTree):
            kind = f"{type(other).__module__}.{type(other).__name__}"
            raise TypeError(f"other must be a DistributedKDTree, got {kind}")
        scales = scales_between(self._empty, other._empty)
        if self._client.id != other._client.id:
            clients = f"{self._client.id} and {other._client.id}"
            raise ValueError(f"the trees have different clients: {clients}")
        shards = other._layout.shards(graph)
        if scales is None and self._empty.metric_digest:
            scales = np.ones(self.m)  # the other's shards have a centre of their own
        if scales is None:
            space = replace(self._space, dtype=float_type(None, self.dtype, other.dtype))
            return space, other._space, shards
        space = replace(self._space, dtype=FLOAT64)
        return space, space, converted(graph, space, shards, scales)

    def _queries(self, x: Any, k: int = 1) -> da.Array:
        numbers, given = unwrap_table("x", x)
        if numbers.shape[1] != self.m:
            sizes = f"expected {self.m} columns, received {numbers.shape[1]}"
            raise ValueError(f"x must consist of vectors of length {self.m}: {sizes}")
        workers = Workers.of(self._client).count
        result_bytes = k * (self.dtype.itemsize + INT64.itemsize)
        return as_table("x", numbers, given, self._empty.units, workers, result_bytes)

    def _plan(self, queries: int, k: int, settings: CostSettings | None) -> Plan:
        if not isinstance(settings, CostSettings | None):
            raise TypeError(f"settings must be a CostSettings, got {settings!r}")
        workers = Workers.of(self._client)
        given = asdict(settings or CostSettings())
        known = CostSettings(
            bytes_per_cell=self.dtype.itemsize, threads=workers.threads, memory=workers.memory
        )
        settings = replace(known, **{name: x for name, x in given.items() if x is not None})
        sizes = {"points": self.n, "queries": queries, "columns": self.m, "k": k}
        return estimate(**sizes, workers=workers.count, settings=settings)

    def _planned_mode(self, workers: Workers) -> Mode:
        if self.n > codes.MAX_POINTS and workers.count == 1:
            return "shard"  # the planner takes one worker for one index
        try:
            plan = self._plan(self.n, min(_ASSUMED_K, self.n), None)
        except ValueError as error:
            if workers.memory is None:
                raise
            # The planner speaks of workers only if there are several.
            alone = f". The only worker has {workers.memory / 1e9:.3f} GB: add workers or memory"
            advice = 'To build all the same, pass mode="shard"; workers then spill shards to disk'
            raise ValueError(f"{error}{alone * (workers.count == 1)}. {advice}") from None
        return "shard" if plan.choice.startswith("shard") else "replicate"
