"""Search on a Dask cluster. It needs the extra `bufferkdtree-rs[dask]`."""

from ._matching import match_sky
from ._tree import DistributedKDTree

__all__ = ["DistributedKDTree", "match_sky"]
