"""What regressors and classifiers share, whichever neighbours they use: fitting their targets."""

import warnings
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length

from .._input.arguments import one_of
from .._input.arrays import Array
from .._input.containers import refuse_masked, unwrap
from .._input.table import Table
from ._estimator import IndexEstimator
from ._parameters import require_distance

Weighting = str | Callable[[Array], ArrayLike] | None
Fitted = TypeVar("Fitted", bound="Predictor")

# The most votes, one for each query and class, that are held at once.
MAX_VOTES = 2**17


class Predictor(MultiOutputMixin, IndexEstimator):  # type: ignore[misc]
    weights: Weighting

    def _check_parameters(self, points: Table) -> None:
        super()._check_parameters(points)
        if not self._is_uniform() and not callable(self.weights):
            require_distance(self.metric, 'weights="distance"')

    def _is_uniform(self) -> bool:
        if callable(self.weights):
            return False
        return self.weights is None or not one_of("weights", self.weights, ("uniform", "distance"))

    def _samples(self, X: ArrayLike, y: ArrayLike, dtype: str | None) -> tuple[Table, Array]:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        points = self._table(X, fitting=True)
        if isinstance(y, np.ndarray | list | tuple):
            refuse_masked("y", unwrap("y", y)[0])
        targets = check_array(y, dtype=dtype, ensure_2d=False, copy=True, input_name="y")
        check_consistent_length(range(len(points)), targets)
        return points, targets


class Regressor(RegressorMixin, Predictor):  # type: ignore[misc]
    _targets: Array

    def fit(self: Fitted, X: ArrayLike, y: ArrayLike) -> Fitted:
        """`y` has a target for each row of `X`, or a row of several."""
        with self._restored_on_failure():
            # Existing pickles hold `_targets`, so that name must stay.
            points, self._targets = self._samples(X, y, "numeric")
            self._build(points)
        return self


class Classifier(ClassifierMixin, Predictor):  # type: ignore[misc]
    _outputs: list[tuple[Array, Array]]

    def fit(self: Fitted, X: ArrayLike, y: ArrayLike) -> Fitted:
        """`y` has a label for each row of `X`, or a row of several."""
        with self._restored_on_failure():
            points, labels = self._samples(X, y, None)
            if labels.shape[1:] == (1,):
                message = "A column-vector y was passed when a 1d array was expected: use y.ravel()"
                warnings.warn(message, DataConversionWarning, stacklevel=2)
                labels = labels.ravel()
            check_classification_targets(labels)
            self._build(points)
            # For each output, its classes and each point's position among them. Existing pickles
            # hold `_outputs`, so that name must stay.
            self._outputs = [np.unique(one, return_inverse=True) for one in np.atleast_2d(labels.T)]
        self.outputs_2d_ = labels.ndim == 2
        self.classes_ = self._per_output([classes for classes, _ in self._outputs])
        return self

    def _per_output(self, arrays: list[Array]) -> Any:
        return arrays if self.outputs_2d_ else arrays[0]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
