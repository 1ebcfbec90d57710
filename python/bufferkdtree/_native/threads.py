"""How many threads a call may use."""

import os
import sys

from .._input.arguments import is_whole, whole_number
from .abi import library

# Set through threadpoolctl, for the whole process.
_limit: int | None = None


def available_threads() -> int:
    """All that the process's affinity and quota allow."""
    return int(library.bkd_available_threads())


def get_limit() -> int:
    return _limit or available_threads()


def set_limit(threads: int) -> None:
    global _limit
    _limit = threads if 0 < threads < available_threads() else None


def from_n_jobs(n_jobs: int) -> int:
    """As in joblib, -1 means all cores and -2 all but one."""
    return n_jobs if n_jobs > 0 else max(available_threads() + 1 + n_jobs, 1)


def thread_count(workers: int | None) -> int:
    """The threads for `workers`, where 0 stands for all that are available."""
    if workers is None:
        limits = _limit, _openmp_limit(), _joblib_limit()
        return min(available_threads(), *filter(None, limits)) if any(limits) else 0
    if not is_whole(workers) or not (workers == -1 or workers >= 1):
        raise ValueError(f"workers must be None, -1 or a positive integer, got {workers!r}")
    return (_limit or 0) if workers == -1 else whole_number("workers", workers, 1)


def _openmp_limit() -> int | None:
    # The variable may list a count for each level of nesting.
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(outermost) if outermost.isdecimal() else None


def _joblib_limit() -> int | None:
    """The `n_jobs` of a `parallel_config` around this call. Only an imported joblib has one."""
    # joblib's public get_active_backend() builds a backend, which slows a small batch by a fifth.
    parallel = getattr(sys.modules.get("joblib"), "parallel", None)
    n_jobs = getattr(getattr(parallel, "_backend", None), "config", {}).get("n_jobs")
    return from_n_jobs(n_jobs) if isinstance(n_jobs, int) else None
