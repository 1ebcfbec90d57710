"""Kernel density estimation."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn import neighbors
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from .._input.arguments import one_of, whole_number
from .._input.arrays import Array
from .._input.units import Unit
from .._native.codes import KERNELS
from . import _kernels, _parameters
from ._estimator import IndexEstimator
from ._parameters import MetricLike


class KernelDensity(IndexEstimator):
    """scikit-learn's kernel density estimate, within `atol + rtol * density` of the exact one.

    The log density stays finite far from the data under the Gaussian and exponential kernels.
    `breadth_first` has no effect. `algorithm`, `metric`, `leaf_size` and the parameters after it
    are those of `NearestNeighbors`.
    """

    bandwidth: float | str
    kernel: str
    atol: float
    rtol: float
    p = 2
    device = "cpu"
    _twin_class = neighbors.KernelDensity

    def __init__(
        self,
        *,
        bandwidth: float | str = 1.0,
        algorithm: str = "auto",
        kernel: str = "gaussian",
        metric: MetricLike = "euclidean",
        atol: float = 0,
        rtol: float = 0,
        breadth_first: bool = True,
        leaf_size: int | None = None,
        metric_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
        float_type: str | None = "double",
    ) -> None:
        self._store_parameters(locals())

    def fit(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> "KernelDensity":
        """Builds an index over a copy of `X`. No weight may be negative."""
        one_of("kernel", self.kernel, KERNELS)
        _parameters.non_negative("rtol", self.rtol)
        _parameters.non_negative("atol", self.atol)
        with self._restored_on_failure():
            points = self._table(X, fitting=True)
            self.bandwidth_ = self._bandwidth(*points.shape, points.units.length)
            self._weights = _parameters.sample_weights(sample_weight, len(points), signed=False)
            if not self._build_index(points):
                self._fit_twin(points, sample_weight=self._weights)
        return self

    def _bandwidth(self, points: int, columns: int, unit: Unit) -> float:
        if not isinstance(self.bandwidth, str):
            return _parameters.positive_length("bandwidth", self.bandwidth, unit)
        is_silverman = one_of("bandwidth", self.bandwidth, ("scott", "silverman"))
        return float(
            (points * (columns + 2) / 4 if is_silverman else points) ** (-1 / (columns + 4))
        )

    def score_samples(self, X: ArrayLike) -> Array:
        """The logarithm of the density at each query."""
        if self._twin is not None:
            return np.asarray(self._twin.score_samples(self._plain(self._table(X, fitting=False))))
        params, weights = self._search_parameters(), self._weights
        total = self.n_samples_fit_ if weights is None else weights.sum()
        queries, tolerance = self._table(X, fitting=False), (self.rtol, self.atol)
        return _kernels.log_density(
            params, queries, self.kernel, self.bandwidth_, tolerance, weights, total
        )

    def score(self, X: ArrayLike, y: object = None) -> float:
        """The log likelihood of `X`."""
        return float(self.score_samples(X).sum())

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Array:
        """Draws points from the density, for the Gaussian and tophat kernels."""
        check_is_fitted(self)
        if self._twin is not None:
            return np.asarray(self._twin.sample(n_samples, random_state))
        if self.kernel not in ("gaussian", "tophat"):
            raise NotImplementedError(
                f"sample needs a gaussian or tophat kernel, got {self.kernel}"
            )
        random, count = check_random_state(random_state), whole_number("n_samples", n_samples, 0)
        shares = None if self._weights is None else self._weights / self._weights.sum()
        centres = self._fit_X[random.choice(self.n_samples_fit_, count, p=shares)]
        offsets = random.normal(size=centres.shape)
        if self.kernel == "tophat":
            radii = random.uniform(size=(count, 1)) ** (1 / centres.shape[1])
            offsets *= radii / np.linalg.norm(offsets, axis=1, keepdims=True)
        return np.asarray(centres + self.bandwidth_ * offsets)
