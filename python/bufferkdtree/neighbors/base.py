"""`NearestNeighbors`, in the module from which the original bufferkdtree's users import it."""

from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from .._index import Placement
from .._input.arguments import Device, whole_number
from . import _parameters
from ._estimator import KNeighborsEstimator, RadiusEstimator
from ._parameters import MetricLike

__all__ = ["NearestNeighbors"]


class NearestNeighbors(KNeighborsEstimator, RadiusEstimator):
    """Exact neighbour search: scikit-learn's estimator, with the original bufferkdtree's arguments.

    Only `float_type`, `metric`, `p` and `metric_params` change what a search finds.

    Parameters
    ----------
    n_neighbors, radius
        The defaults of the searches. Another value needs no new `fit`.
    algorithm
        "auto" or "buffer_kd_tree"; "kd_tree" or "ball_tree" for the CPU; "brute" for a scan.
    float_type
        "float" or "double". By default float32 data stays float32 and all other becomes float64.
    tree_depth, leaf_size
        The depth of the top tree, or else the fewest points in its leaves. None means choose.
    splitting_type
        How its splits pick their column: "cyclic" or "longest".
    n_train_chunks
        The smallest number of chunks in which the points pass through a device.
    plat_dev_ids
        The OpenCL devices of each platform: `{0: [0, 1]}` splits the queries over two.
    allowed_train_mem_percent_chunk, allowed_test_mem_percent
        The fractions of a device's memory for points and for queries. None means choose.
    n_jobs
        Threads. -1 means all cores, and None is as for `KDTree.query`'s `workers`.
    verbose
        1 prints a summary of the index's counters after each search, and 2 all of them.
    metric, p, metric_params
        Any of scikit-learn's. Those that `KDTree` takes are searched here, and the others by
        scikit-learn, as `engine_` then says.
    device
        As for `KDTree`. Unless it is "auto", it overrides `algorithm` and `plat_dev_ids`.
    """

    tree_depth: int | None
    splitting_type: str
    n_train_chunks: int
    plat_dev_ids: Mapping[int, Sequence[int]] | None
    allowed_train_mem_percent_chunk: float | None
    allowed_test_mem_percent: float | None
    verbose: int

    def __init__(
        self,
        n_neighbors: int = 5,
        algorithm: str = "auto",
        float_type: str | None = None,
        tree_depth: int | None = None,
        leaf_size: int | None = None,
        splitting_type: str = "longest",
        n_train_chunks: int = 1,
        plat_dev_ids: Mapping[int, Sequence[int]] | None = None,
        allowed_train_mem_percent_chunk: float | None = None,
        allowed_test_mem_percent: float | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        *,
        radius: float = 1.0,
        metric: MetricLike = "minkowski",
        p: float = 2,
        metric_params: Mapping[str, Any] | None = None,
        device: Device = "auto",
    ) -> None:
        self._store_parameters(locals())

    def fit(self, X: ArrayLike, y: object = None) -> "NearestNeighbors":
        """Builds an index over a copy of `X`. `y` is there for pipelines."""
        whole_number("verbose", self.verbose, 0)
        with self._restored_on_failure():
            self._build(self._table(X, fitting=True), self.splitting_type)
        return self

    def _placement(self, points: int) -> Placement:
        return Placement(
            _parameters.chosen_device(self.device, self.algorithm, self.plat_dev_ids),
            _parameters.schedule(self.algorithm),
            _parameters.top_depth(self.tree_depth, self.leaf_size, points),
            whole_number("n_train_chunks", self.n_train_chunks, 0),
            _parameters.memory_fraction(
                "allowed_train_mem_percent_chunk", self.allowed_train_mem_percent_chunk
            ),
            _parameters.memory_fraction("allowed_test_mem_percent", self.allowed_test_mem_percent),
        )

    def _after_search(self) -> None:
        if self.verbose:
            stats = self._index.stats
            print((stats.report() if self.verbose > 1 else stats.summary()).rstrip())
