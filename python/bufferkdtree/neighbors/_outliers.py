"""The local outlier factor (Breunig, Kriegel, Ng and Sander, 2000)."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._input.arguments import Device, real_number, whole_number
from .._input.arrays import Array
from .._native.warnings import warn
from ._estimator import KNeighborsEstimator
from ._parameters import MetricLike, require_distance

# These are scikit-learn's: the first keeps the density of duplicates finite, and a factor above the
# second shows that it mattered.
_LEAST_REACH, _SUSPECT_FACTOR = 1e-10, 1e7
_AUTO_OFFSET = -1.5


def _only_if_novelty_is(wanted: bool) -> Callable[[Any], Any]:
    def check(model: "LocalOutlierFactor") -> bool:
        if bool(model.novelty) != wanted:
            raise AttributeError(f"this method needs novelty={wanted}")
        return True

    decorator: Callable[[Any], Any] = available_if(check)
    return decorator


class LocalOutlierFactor(OutlierMixin, KNeighborsEstimator):  # type: ignore[misc]
    """Scores each point by its neighbours' density over its own, as scikit-learn's class does.

    `contamination` is "auto" or the share of outliers. With `novelty` it judges new points, and
    otherwise the fitted ones. The other parameters are those of `NearestNeighbors`.
    """

    contamination: float | str
    novelty: bool

    def __init__(
        self,
        n_neighbors: int = 20,
        *,
        algorithm: str = "auto",
        leaf_size: int | None = None,
        metric: MetricLike = "minkowski",
        p: float = 2,
        metric_params: Mapping[str, Any] | None = None,
        contamination: float | str = "auto",
        novelty: bool = False,
        n_jobs: int | None = None,
        float_type: str | None = None,
        device: Device = "auto",
    ) -> None:
        self._store_parameters(locals())

    def fit(self, X: ArrayLike, y: object = None) -> "LocalOutlierFactor":
        """Sets `negative_outlier_factor_`, which is near -1 for an inlier, and `offset_`."""
        k = whole_number("n_neighbors", self.n_neighbors, 1)
        require_distance(self.metric, "an outlier factor")
        given = self.contamination
        share = None if given == "auto" else real_number("contamination", given)
        if share is not None and not 0 < share <= 0.5:
            raise ValueError(f'contamination must be "auto" or in (0, 0.5], got {share}')
        with self._restored_on_failure():
            points = self._table(X, fitting=True)
            if len(points) < 2:
                raise ValueError("an outlier factor needs 2 or more points, got n_samples = 1")
            if k > len(points):
                warn(
                    f"n_neighbors ({k}) is greater than the total number of samples "
                    f"({len(points)}). n_neighbors will be set to (n_samples - 1) for estimation."
                )
            self._build(points)
            self.n_neighbors_ = min(k, len(points) - 1)
            distances, indices = self.kneighbors(None, self.n_neighbors_)
            self._k_distances = distances[:, -1].copy()
            self._densities = self._density(distances, indices)
            scores = self.negative_outlier_factor_ = self._scores(self._densities, indices)
            self.offset_ = _AUTO_OFFSET if share is None else np.percentile(scores, 100 * share)
        if scores.min() < -_SUSPECT_FACTOR:
            warn(
                "Duplicate values are leading to incorrect results. "
                "Increase the number of neighbors for more accurate results."
            )
        return self

    def _density(self, distances: Array, indices: Array) -> Array:
        reach: Array = np.maximum(distances, self._k_distances[indices]).mean(axis=1)
        return 1 / (reach + _LEAST_REACH)

    def _scores(self, densities: Array, indices: Array) -> Array:
        return np.asarray(-self._densities[indices].mean(axis=1) / densities)

    @_only_if_novelty_is(False)
    def fit_predict(self, X: ArrayLike, y: object = None) -> Array:
        """1 for each inlier of `X`, and -1 for each outlier."""
        return np.where(self.fit(X).negative_outlier_factor_ < self.offset_, -1, 1)

    @_only_if_novelty_is(True)
    def score_samples(self, X: ArrayLike) -> Array:
        """The negative outlier factor of each new point."""
        check_is_fitted(self)
        k, queries = self._neighbor_count(self.n_neighbors_, False), self._table(X, False)
        scores = np.empty(len(queries), self._distance_type)
        for rows in self._batches(queries, k):
            distances, indices = self._find(k, queries.part(rows), True)
            assert distances is not None
            scores[rows] = self._scores(self._density(distances, indices), indices)
        return scores

    @_only_if_novelty_is(True)
    def decision_function(self, X: ArrayLike) -> Array:
        """`score_samples` less `offset_`, which is negative for an outlier."""
        return np.asarray(self.score_samples(X) - self.offset_)

    @_only_if_novelty_is(True)
    def predict(self, X: ArrayLike | None = None) -> Array:
        """1 for each inlier of `X`, and -1 for each outlier. None means the fitted points."""
        check_is_fitted(self)
        scores = self.negative_outlier_factor_ if X is None else self.score_samples(X)
        return np.where(scores < self.offset_, -1, 1)
