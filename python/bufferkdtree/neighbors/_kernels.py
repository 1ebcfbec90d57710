"""Kernel sums, normalised as scikit-learn does: each kernel integrates to 1 in Euclidean space."""

import math

from .. import _reductions
from .._input.arguments import one_of
from .._input.arrays import Array
from .._input.table import Table
from .._native.codes import KERNELS
from .._search import SearchParameters
from . import _parameters

# exp of this is finite. A smaller tolerance than was asked for still keeps the bound.
_LARGEST_LOG = 700.0
_COSINE_TERMS = 14


def log_density(
    params: SearchParameters,
    queries: Table,
    kernel: str,
    bandwidth: float,
    tolerance: tuple[float, float],
    weights: Array | None,
    total: float = 1.0,
) -> Array:
    """The log of each query's sum of normalised kernels over `total`. `tolerance` is rtol, atol."""
    code = one_of("kernel", kernel, KERNELS)
    rtol, atol = map(_parameters.non_negative, ("rtol", "atol"), tolerance)
    columns = params.index.columns
    log_scale = _log_integral(kernel, columns) + columns * math.log(bandwidth) + math.log(total)
    if atol:
        atol = math.exp(min(math.log(atol) + log_scale, _LARGEST_LOG))
    logs = _reductions.kernel_sum(params, queries, code, bandwidth, (rtol, atol), weights)
    logs -= log_scale
    return logs


def _log_integral(kernel: str, columns: int) -> float:
    """Of the kernel over all space, for a bandwidth of 1."""
    if kernel == "gaussian":
        return columns / 2 * math.log(2 * math.pi)
    log_ball = columns / 2 * math.log(math.pi) - math.lgamma(columns / 2 + 1)
    if kernel == "exponential":
        return log_ball + math.lgamma(columns + 1)
    # The other kernels are series in the distance u. The mean of u^n in the ball is d / (d + n).
    series: dict[int, float] = {0: 1}
    if kernel == "cosine":
        powers = range(0, 2 * _COSINE_TERMS, 2)
        series = {n: (-(math.pi**2) / 4) ** (n // 2) / math.factorial(n) for n in powers}
    elif kernel != "tophat":
        series[1 if kernel == "linear" else 2] = -1
    return log_ball + math.log(math.fsum(c * columns / (columns + n) for n, c in series.items()))
