"""The scikit-learn estimators."""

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
