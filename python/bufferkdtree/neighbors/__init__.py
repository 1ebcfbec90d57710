"""The scikit-learn estimators."""

from sklearn import neighbors as _sklearn

from ._prediction import KNeighborsClassifier, KNeighborsRegressor
from ._transformers import KNeighborsTransformer, RadiusNeighborsTransformer
from ._tuning import compute_optimal_tree_depth
from .base import NearestNeighbors

__all__ = [
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KNeighborsTransformer",
    "NearestNeighbors",
    "RadiusNeighborsTransformer",
    "compute_optimal_tree_depth",
]

# Libraries such as imbalanced-learn test for scikit-learn's classes with isinstance.
_sklearn.KNeighborsClassifier.register(KNeighborsClassifier)
_sklearn.KNeighborsRegressor.register(KNeighborsRegressor)
_sklearn.KNeighborsTransformer.register(KNeighborsTransformer)
_sklearn.NearestNeighbors.register(NearestNeighbors)
_sklearn.RadiusNeighborsTransformer.register(RadiusNeighborsTransformer)
