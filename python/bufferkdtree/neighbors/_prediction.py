"""Regression and classification by the targets of the nearest points."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._input.arguments import Device
from .._input.arrays import Array
from ._estimator import KNeighborsEstimator
from ._parameters import MetricLike
from ._targets import MAX_VOTES, Classifier, Predictor, Regressor, Weighting

# Some query rows, their neighbours, and the neighbours' weights unless they are equal.
Neighbors = tuple[slice, Array, Array | None]


class _Predictor(Predictor, KNeighborsEstimator):
    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Weighting = "uniform",
        algorithm: str = "auto",
        leaf_size: int | None = None,
        p: float = 2,
        metric: MetricLike = "minkowski",
        metric_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
        float_type: str | None = None,
        device: Device = "auto",
    ) -> None:
        self._store_parameters(locals())

    def _neighbors(self, X: ArrayLike | None) -> tuple[int, Iterator[Neighbors]]:
        """The number of queries, and their neighbours a batch at a time."""
        weighted = not self._is_uniform()
        # A weight function, or a subclass's own search, may need all queries at once.
        overridden = type(self).kneighbors is not KNeighborsEstimator.kneighbors
        if X is None or callable(self.weights) or overridden:
            found = (
                self.kneighbors(X)
                if weighted
                else (None, self.kneighbors(X, return_distance=False))
            )
            return len(found[1]), iter([self._weigh(slice(0, len(found[1])), *found)])
        k, queries = self._neighbor_count(None, False), self._table(X, fitting=False)
        return len(queries), (
            self._weigh(rows, *self._find(k, queries.part(rows), weighted))
            for rows in self._batches(queries, k)
        )

    def _weigh(self, rows: slice, distances: Array | None, indices: Array) -> Neighbors:
        if distances is None:
            return rows, indices, None
        weigh = self.weights if callable(self.weights) else _inverse_distances
        weights = np.asarray(weigh(distances.astype(np.float64, copy=False)), np.float64)
        if weights.shape != indices.shape:
            raise ValueError(f"weights: expected shape {indices.shape}, received {weights.shape}")
        if (weightless := ~weights.any(axis=1)).any():
            row = rows.start + weightless.argmax()
            raise ValueError(f"all neighbours of query row {row} have zero weights")
        return rows, indices, weights


def _inverse_distances(distances: Array) -> Array:
    """Points that coincide with the query share the whole weight."""
    with np.errstate(divide="ignore", over="ignore"):
        weights = 1 / distances
    coincident = np.isinf(weights[:, 0])
    weights[coincident] = np.isinf(weights[coincident])
    return weights


class KNeighborsRegressor(Regressor, _Predictor):
    """Predicts the mean target of the nearest points, as scikit-learn's class does.

    `weights` is "uniform", "distance", or a function from distances to weights. The other
    parameters are those of `NearestNeighbors`.
    """

    def predict(self, X: ArrayLike | None, return_std: bool = False) -> Any:
        """With None, each fitted point is predicted from the others.

        `return_std` adds the standard deviation of the neighbours' targets, under the same weights.
        """
        count, batches = self._neighbors(X)
        columns = np.atleast_2d(self._targets.T)
        # As in scikit-learn, the plain mean of float32 targets is float32.
        plain = columns.dtype.kind == "f" and self._is_uniform()
        dtype = columns.dtype.type if plain else np.result_type(columns.dtype, np.float64)
        means = np.empty((count, len(columns)), dtype)
        deviations = np.empty_like(means if return_std else means[:0])
        for rows, indices, weights in batches if count else ():
            for output, column in enumerate(columns):
                targets = column[indices]
                means[rows, output] = np.average(targets, axis=1, weights=weights)
                if return_std:
                    squares = np.subtract(targets, means[rows, output, None], dtype=np.float64) ** 2
                    deviations[rows, output] = np.average(squares, axis=1, weights=weights) ** 0.5
        if self._targets.ndim == 1:
            means, deviations = means[:, 0], deviations[:, 0]
        return (means, deviations) if return_std else means


class KNeighborsClassifier(Classifier, _Predictor):
    """Predicts by the vote of the nearest points, as scikit-learn's class does.

    A tied vote goes to the first of `classes_`. The parameters are those of `KNeighborsRegressor`.
    """

    def predict(self, X: ArrayLike | None) -> Array:
        """With None, each fitted point is predicted from the others."""
        count, batches = self._neighbors(X)
        winners = np.empty((count, len(self._outputs)), self._outputs[0][0].dtype)
        for output, rows, votes in self._votes(batches):
            winners[rows, output] = self._outputs[output][0][votes.argmax(axis=1)]
        return winners if self.outputs_2d_ else winners[:, 0]

    def predict_proba(self, X: ArrayLike | None) -> Any:
        """Each class's share of the vote; for several outputs, a list of such arrays."""
        count, batches = self._neighbors(X)
        shares = [np.empty((count, len(classes))) for classes, _ in self._outputs]
        for output, rows, votes in self._votes(batches):
            shares[output][rows] = votes / votes.sum(axis=1, keepdims=True)
        return self._per_output(shares)

    def _votes(self, batches: Iterator[Neighbors]) -> Iterator[tuple[int, slice, Array]]:
        """An output, some query rows, and their votes for each of that output's classes."""
        for rows, indices, weights in batches:
            for output, (classes, class_of_point) in enumerate(self._outputs):
                step = max(MAX_VOTES // max(len(classes), indices.shape[1]), 1)
                for start in range(0, len(indices), step):
                    chosen = class_of_point[indices[start : start + step]]
                    own = None if weights is None else weights[start : start + step].ravel()
                    count, first = len(chosen), rows.start + start
                    slots = chosen + len(classes) * np.arange(count)[:, None]
                    votes = np.bincount(slots.ravel(), own, count * len(classes))
                    yield output, slice(first, first + count), votes.reshape(count, -1)
