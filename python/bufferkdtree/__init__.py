"""Exact nearest-neighbour search for massive batches, on SIMD CPUs and OpenCL devices."""

import importlib.util as _importlib_util
import typing as _typing

from ._calls import DeviceError
from ._devices import devices, outer_product
from ._dynamic import DynamicKDTree
from ._kdtree import KDTree

# These stay out of `__all__`, so that `import *` replaces no variable named `match`.
from ._knn_graph import knn_graph as knn_graph
from ._matching import match as match
from ._matching import match_sky as match_sky
from ._native.abi import library as _library
from ._native.imports import import_module as _import_module
from ._neighbor_list import NeighborList as NeighborList
from ._neighbor_list import neighbor_list as neighbor_list
from ._planning import CostSettings, Plan, estimate

if _typing.TYPE_CHECKING:
    from .neighbors import DBSCAN as DBSCAN
    from .neighbors import HDBSCAN as HDBSCAN
    from .neighbors import KernelDensity as KernelDensity
    from .neighbors import (
        KNeighborsClassifier,
        KNeighborsRegressor,
        KNeighborsTransformer,
        NearestNeighbors,
        RadiusNeighborsTransformer,
    )
    from .neighbors import LocalOutlierFactor as LocalOutlierFactor
    from .neighbors import RadiusNeighborsClassifier as RadiusNeighborsClassifier
    from .neighbors import RadiusNeighborsRegressor as RadiusNeighborsRegressor

# In a checkout the package runs with NumPy alone, as in `make demo`.
if _importlib_util.find_spec("threadpoolctl"):
    _import_module("._native.threadpoolctl")

__version__: str = _library.bkd_version().decode()

cKDTree = KDTree

__all__ = [
    "CostSettings",
    "DeviceError",
    "DynamicKDTree",
    "KDTree",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KNeighborsTransformer",
    "NearestNeighbors",
    "Plan",
    "RadiusNeighborsTransformer",
    "cKDTree",
    "devices",
    "estimate",
    "outer_product",
]
# These stay out of `__all__`, or a star import would shadow scikit-learn's.
_MORE_ESTIMATORS = (
    "DBSCAN",
    "HDBSCAN",
    "KernelDensity",
    "LocalOutlierFactor",
    "RadiusNeighborsClassifier",
    "RadiusNeighborsRegressor",
)


def __getattr__(name: str) -> object:
    """The estimators load on first use, because scikit-learn takes a second to import."""
    if name not in ("neighbors", *__all__, *_MORE_ESTIMATORS):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    neighbors = _import_module(".neighbors")
    return neighbors if name == "neighbors" else getattr(neighbors, name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__, *_MORE_ESTIMATORS})
