"""The scikit-learn estimators."""

from sklearn import neighbors as _sklearn

from ._clustering import DBSCAN as DBSCAN
from ._clustering import HDBSCAN as HDBSCAN
from ._density import KernelDensity as KernelDensity
from ._graphs import kneighbors_graph as kneighbors_graph
from ._graphs import radius_neighbors_graph as radius_neighbors_graph
from ._outliers import LocalOutlierFactor as LocalOutlierFactor
from ._prediction import KNeighborsClassifier, KNeighborsRegressor
from ._radius_prediction import RadiusNeighborsClassifier as RadiusNeighborsClassifier
from ._radius_prediction import RadiusNeighborsRegressor as RadiusNeighborsRegressor
from ._transformers import KNeighborsTransformer, RadiusNeighborsTransformer
from ._trees import BallTree as BallTree
from ._trees import KDTree as KDTree
from ._tuning import compute_optimal_tree_depth
from .base import NearestNeighbors

# The other names stay out, or a star import would shadow scikit-learn's or our own `KDTree`.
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
_sklearn.LocalOutlierFactor.register(LocalOutlierFactor)
_sklearn.NearestNeighbors.register(NearestNeighbors)
_sklearn.RadiusNeighborsClassifier.register(RadiusNeighborsClassifier)
_sklearn.RadiusNeighborsRegressor.register(RadiusNeighborsRegressor)
_sklearn.RadiusNeighborsTransformer.register(RadiusNeighborsTransformer)
