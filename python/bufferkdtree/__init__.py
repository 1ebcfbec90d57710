"""Exact nearest-neighbour search for massive batches, on SIMD CPUs and OpenCL devices."""

from ._abi import library as _library
from ._calls import DeviceError
from ._kdtree import KDTree

__version__: str = _library.bkd_version().decode()

cKDTree = KDTree

__all__ = ["DeviceError", "KDTree", "cKDTree"]
