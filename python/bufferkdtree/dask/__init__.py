"""Search on a Dask cluster. It needs the extra `bufferkdtree-rs[dask]`."""

from ._tree import DistributedKDTree

__all__ = ["DistributedKDTree"]
