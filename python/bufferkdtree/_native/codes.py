"""The names of the header's codes, in the codes' order, and the library's limits."""

from . import abi

METRICS = (
    "minkowski",
    "cosine",
    "haversine",
    "manhattan",
    "chebyshev",
    "sqeuclidean",
    "seuclidean",
    "mahalanobis",
    "correlation",
    "inner_product",
)
SPLITTINGS = ("cyclic", "longest")
KERNELS = ("gaussian", "tophat", "epanechnikov", "exponential", "linear", "cosine")
LINES_OF_SIGHT = ("last_column", "midpoint")
SELECTIONS = ("eom", "leaf")
FINDS = ("best", "all", "mutual", "unique")

LIST_ROWS_ONLY = abi.LIST_BY_ROW | abi.LIST_NO_DISTANCES
MAX_POINTS = 2**31 - 1
MAX_COLUMNS = 4096
