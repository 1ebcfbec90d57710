"""Regression and classification by the targets of the nearest points."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length

from .._arguments import Device, one_of
from .._arrays import Array, refuse_masked_cells
from ._estimator import KNeighborsEstimator

Weighting = str | Callable[[Array], ArrayLike] | None


class _Predictor(MultiOutputMixin, KNeighborsEstimator):  # type: ignore[misc]
    weights: Weighting

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Weighting = "uniform",
        algorithm: str = "auto",
        leaf_size: int | None = None,
        p: float = 2,
        metric: str = "minkowski",
        metric_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
        float_type: str | None = None,
        device: Device = "auto",
    ) -> None:
        self._keep(locals())

    def _check_parameters(self, points: int) -> None:
        super()._check_parameters(points)
        self._is_uniform()

    def _is_uniform(self) -> bool:
        if callable(self.weights):
            return False
        return self.weights is None or not one_of("weights", self.weights, ("uniform", "distance"))

    def _samples(self, X: ArrayLike, y: ArrayLike, dtype: str | None) -> tuple[Array, Array]:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        points = self._table(X, fitting=True)
        refuse_masked_cells("y", y)
        targets = check_array(y, dtype=dtype, ensure_2d=False, copy=True, input_name="y")
        check_consistent_length(points, targets)
        return points, targets

    def _voters(self, X: ArrayLike | None) -> tuple[Array, Array | None]:
        """Each query's neighbours, and their weights unless they are equal."""
        if self._is_uniform():
            return self.kneighbors(X, return_distance=False), None
        distances, indices = self.kneighbors(X)
        weigh = self.weights if callable(self.weights) else _inverse_distances
        weights = np.asarray(weigh(distances.astype(np.float64, copy=False)), np.float64)
        if weights.shape != indices.shape:
            raise ValueError(f"weights: expected shape {indices.shape}, received {weights.shape}")
        if (weightless := ~weights.any(axis=1)).any():
            raise ValueError(f"all neighbours of query row {weightless.argmax()} have zero weights")
        return indices, weights


def _inverse_distances(distances: Array) -> Array:
    """Points that coincide with the query share the whole weight."""
    with np.errstate(divide="ignore", over="ignore"):
        weights = 1 / distances
    coincident = np.isinf(weights[:, 0])
    weights[coincident] = np.isinf(weights[coincident])
    return weights


class KNeighborsRegressor(RegressorMixin, _Predictor):  # type: ignore[misc]
    """Predicts the mean target of the nearest points, as scikit-learn's class does.

    `weights` is "uniform", "distance", or a function from distances to weights. The other
    parameters are those of `NearestNeighbors`.
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> "KNeighborsRegressor":
        """`y` has a target for each row of `X`, or a row of several."""
        points, targets = self._samples(X, y, "numeric")
        self._build(points)
        self._targets = targets
        return self

    def predict(self, X: ArrayLike | None) -> Array:
        """With None, each fitted point is predicted from the others."""
        indices, weights = self._voters(X)
        means = [
            np.average(column[indices], axis=1, weights=weights) if len(indices) else np.empty(0)
            for column in np.atleast_2d(self._targets.T)
        ]
        return np.column_stack(means) if self._targets.ndim == 2 else means[0]


class KNeighborsClassifier(ClassifierMixin, _Predictor):  # type: ignore[misc]
    """Predicts by the vote of the nearest points, as scikit-learn's class does.

    A tied vote goes to the first of `classes_`. The parameters are those of `KNeighborsRegressor`.
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> "KNeighborsClassifier":
        """`y` has a label for each row of `X`, or a row of several."""
        points, labels = self._samples(X, y, None)
        if labels.shape[1:] == (1,):
            message = "A column-vector y was passed when a 1d array was expected: use y.ravel()"
            warnings.warn(message, DataConversionWarning, stacklevel=2)
            labels = labels.ravel()
        check_classification_targets(labels)
        self._build(points)
        # For each output, its classes and the place of each point's among them.
        self._outputs = [np.unique(one, return_inverse=True) for one in np.atleast_2d(labels.T)]
        self.outputs_2d_ = labels.ndim == 2
        self.classes_ = self._per_output([classes for classes, _ in self._outputs])
        return self

    def predict(self, X: ArrayLike | None) -> Array:
        """With None, each fitted point is predicted from the others."""
        tallies = self._tallies(X)
        winners = [classes[votes.argmax(axis=1)] for classes, votes in tallies]
        return np.column_stack(winners) if self.outputs_2d_ else winners[0]

    def predict_proba(self, X: ArrayLike | None) -> Any:
        """Each class's share of the vote; for several outputs, a list of such arrays."""
        tallies = self._tallies(X)
        return self._per_output([votes / votes.sum(axis=1, keepdims=True) for _, votes in tallies])

    def _per_output(self, arrays: list[Array]) -> Any:
        return arrays if self.outputs_2d_ else arrays[0]

    def _tallies(self, X: ArrayLike | None) -> list[tuple[Array, Array]]:
        """For each output, its classes and each query's votes for them."""
        indices, weights = self._voters(X)
        queries, flat_weights = len(indices), None if weights is None else weights.ravel()
        tallies = []
        for classes, places in self._outputs:
            cells = places[indices] + len(classes) * np.arange(queries)[:, None]
            votes = np.bincount(cells.ravel(), flat_weights, queries * len(classes))
            tallies.append((classes, votes.reshape(queries, len(classes))))
        return tallies

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
