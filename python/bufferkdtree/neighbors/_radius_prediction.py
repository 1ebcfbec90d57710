"""Regression and classification by the targets of the points within a radius."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .. import _shapes, _within
from .._input import table as _table
from .._input.arguments import Device
from .._input.arrays import Array
from .._native.abi import LIST_BY_ROW
from .._native.codes import LIST_ROWS_ONLY
from .._native.warnings import warn
from ._estimator import BYTES_PER_NEIGHBOR, RadiusEstimator
from ._hand_over import has_undefined_rows
from ._parameters import MetricLike
from ._targets import MAX_VOTES, Classifier, Predictor, Regressor, Weighting

# Some query rows, and a sparse matrix of the weight that each gives to each point.
Weights = tuple[slice, Any]


class _RadiusPredictor(Predictor, RadiusEstimator):
    def _weights(self, X: ArrayLike | None) -> tuple[int, Iterator[Weights]]:
        """The number of queries, and their weights a batch at a time."""
        # A weight function may need all queries at once.
        if X is not None and not callable(self.weights) and self._twin is None:
            queries = self._table(X, fitting=False)
            try:
                return self._weights_in_batches(queries)
            except ValueError:
                if not has_undefined_rows(self._index.metric, queries):
                    raise
        found = self._within(X, None, not self._is_uniform())
        count = len(found.offsets) - 1
        return count, iter([(slice(0, count), self._weigh(found))])

    def _weights_in_batches(self, queries: _table.Table) -> tuple[int, Iterator[Weights]]:
        params, uniform = self._search_parameters(), self._is_uniform()
        radius = _shapes.query_radii("radius", self.radius, (), self._index.units.length)
        # The count comes first, so that each batch's neighbours fit in memory.
        sizes = (_within.count_within(params, queries, radius) + 1) * BYTES_PER_NEIGHBOR
        starts = np.flatnonzero(np.diff(sizes.cumsum() // _table.BATCH_BYTES, prepend=-1))
        batches = (slice(*ends) for ends in pairwise([*starts.tolist(), len(queries)]))
        listing = LIST_ROWS_ONLY if uniform else LIST_BY_ROW
        return len(queries), (
            (rows, self._weigh(_within.list_within(params, queries.part(rows), radius, listing)))
            for rows in batches
        )

    def _weigh(self, found: _within.RadiusNeighbors) -> Any:
        offsets, indices, distances = found
        if self._is_uniform():
            weights = np.ones(len(indices))
        elif callable(self.weights):
            lists = _within.split(offsets, distances.astype(np.float64), np.asarray)
            weights = np.concatenate([np.empty(0), *self.weights(lists)])  # type: ignore[misc]
            if weights.shape != indices.shape:
                raise ValueError(f"weights: expected {len(indices)}, received {len(weights)}")
        else:
            weights = _inverse_distances(offsets, distances)
        return sparse.csr_matrix(
            (weights, indices, offsets), (len(offsets) - 1, self.n_samples_fit_)
        )


def _inverse_distances(offsets: Array, distances: Array) -> Array:
    """Points that coincide with the query share the whole weight."""
    with np.errstate(divide="ignore", over="ignore"):
        weights = 1 / distances.astype(np.float64)
    coincident = np.isinf(weights)
    has_one = np.zeros(len(offsets) - 1, bool)
    has_one[np.searchsorted(offsets, np.flatnonzero(coincident), "right") - 1] = True
    return np.where(np.repeat(has_one, np.diff(offsets)), coincident, weights)


class RadiusNeighborsRegressor(Regressor, _RadiusPredictor):
    """Predicts the mean target of the points within `radius`, as scikit-learn's class does.

    `weights` is "uniform", "distance", or a function from an array of each query's distances to
    their weights. The other parameters are those of `NearestNeighbors`.
    """

    def __init__(
        self,
        radius: float = 1.0,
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

    def predict(self, X: ArrayLike | None) -> Array:
        """No neighbours give NaN. With None, each fitted point is predicted from the others."""
        count, batches = self._weights(X)
        targets = self._targets.reshape(self.n_samples_fit_, -1).astype(np.float64, copy=False)
        means = np.empty((count, targets.shape[1]))
        for rows, weights in batches:
            with np.errstate(invalid="ignore"):
                means[rows] = weights @ targets / np.asarray(weights.sum(axis=1))
        if np.isnan(means).any():
            warn("One or more samples have no neighbors within specified radius; predicting NaN.")
        return means if self._targets.ndim == 2 else means[:, 0]


class RadiusNeighborsClassifier(Classifier, _RadiusPredictor):
    """Predicts by the vote of the points within `radius`, as scikit-learn's class does.

    `outlier_label` is for a query with no neighbours: a label, one for each output,
    "most_frequent", or None for an error. The others are those of `RadiusNeighborsRegressor`.
    """

    outlier_label: Any

    def __init__(
        self,
        radius: float = 1.0,
        *,
        weights: Weighting = "uniform",
        algorithm: str = "auto",
        leaf_size: int | None = None,
        p: float = 2,
        metric: MetricLike = "minkowski",
        outlier_label: Any = None,
        metric_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
        float_type: str | None = None,
        device: Device = "auto",
    ) -> None:
        self._store_parameters(locals())

    def fit(self, X: ArrayLike, y: ArrayLike) -> "RadiusNeighborsClassifier":
        """`y` has a label for each row of `X`, or a row of several."""
        with self._restored_on_failure():
            super().fit(X, y)
            self.outlier_label_ = self._outlier_labels()
        return self

    def _outlier_labels(self) -> list[Any] | None:
        given, outputs = self.outlier_label, self._outputs
        if given is None:
            return None
        if isinstance(given, str) and given == "most_frequent":
            return [classes[np.bincount(own).argmax()] for classes, own in outputs]
        is_list = np.iterable(given) and not isinstance(given, str)
        labels = list(given) if is_list else [given] * len(outputs)
        if len(labels) != len(outputs):
            raise ValueError(
                f"outlier_label: expected {len(outputs)} labels, received {len(labels)}"
            )
        for label, (classes, _) in zip(labels, outputs, strict=True):
            if np.ndim(label) or np.append(classes, label).dtype != classes.dtype:
                raise TypeError(f"outlier_label must have y's dtype {classes.dtype}, got {label!r}")
        return labels

    def predict(self, X: ArrayLike | None) -> Array:
        """With None, each fitted point is predicted from the others."""
        count, batches = self._weights(X)
        winners = np.empty((count, len(self._outputs)), self._outputs[0][0].dtype)
        for output, rows, votes, outliers in self._votes(batches):
            part = winners[rows, output]
            part[:] = self._outputs[output][0][votes.argmax(axis=1)]
            if self.outlier_label_ is not None:
                part[outliers] = self.outlier_label_[output]
        return winners if self.outputs_2d_ else winners[:, 0]

    def predict_proba(self, X: ArrayLike | None) -> Any:
        """Each class's share of the vote; for several outputs, a list of such arrays."""
        count, batches = self._weights(X)
        shares = [np.empty((count, len(classes))) for classes, _ in self._outputs]
        for output, rows, votes, outliers in self._votes(batches):
            if self.outlier_label_ is not None and outliers.any():
                votes[outliers] = self._outputs[output][0] == self.outlier_label_[output]
            totals = votes.sum(axis=1, keepdims=True)
            shares[output][rows] = votes / np.where(totals, totals, 1)
        return self._per_output(shares)

    def _votes(self, batches: Iterator[Weights]) -> Iterator[tuple[int, slice, Array, Array]]:
        """An output, some query rows, their votes for each class, and which of them have none."""
        for rows, weights in batches:
            outliers = np.asarray(weights.sum(axis=1)).ravel() == 0
            if self.outlier_label_ is None and outliers.any():
                raise ValueError(
                    f"No neighbors found for query row {rows.start + outliers.argmax()}: use a "
                    "larger radius, or give an outlier_label"
                )
            for output, (classes, class_of_point) in enumerate(self._outputs):
                labels = self.outlier_label_
                if labels and outliers.any() and not (classes == labels[output]).any():
                    warn(
                        f"Outlier label {labels[output]} is not in training classes. All class "
                        "probabilities of outliers will be assigned with 0."
                    )
                step = max(MAX_VOTES // len(classes), 1)
                for start in range(0, len(outliers), step):
                    own = weights[start : start + step]
                    count, first = own.shape[0], rows.start + start
                    # Converting to a dense array adds up the entries of one class.
                    by_class = own.data, class_of_point[own.indices], own.indptr
                    votes = sparse.csr_matrix(by_class, (count, len(classes))).toarray()
                    yield output, slice(first, first + count), votes, outliers[start : start + step]
