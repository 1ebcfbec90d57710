"""Timing on a noisy machine: a quiet start, alternation, and samples of the queries."""

import math
import statistics
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from contender import Array

Outcome = TypeVar("Outcome")

IDLE_WINDOW_SECONDS = 0.01
IDLE_WINDOWS_AT_MOST = 500
FINAL_SECONDS_AT_LEAST = 1.0
FINAL_SECONDS_AT_MOST = 15.0


class Least(float):
    """The least of several times. Its spread is the share by which their median is higher."""

    spread = 0.0

    @classmethod
    def of(cls, times: Sequence[float]) -> "Least":
        least = cls(min(times))
        least.spread = statistics.median(times) / least - 1
        return least


def spread_of(*times: float) -> float | None:
    """The greatest spread, or None if each was timed once."""
    return max((time.spread for time in times if isinstance(time, Least)), default=None)


def wait_until_idle() -> None:
    """OpenMP and BLAS threads spin after a call, and would rob the next library of its cores.

    Waiting them out is fairer than forbidding the spin, which would slow their own barriers.
    """
    for _ in range(IDLE_WINDOWS_AT_MOST):
        before = time.process_time()
        time.sleep(IDLE_WINDOW_SECONDS)
        if time.process_time() - before < IDLE_WINDOW_SECONDS / 10:
            return
    raise RuntimeError("a library's idle threads keep spinning; is OMP_WAIT_POLICY set to active?")


def timed(job: Callable[[], Outcome]) -> tuple[float, Outcome]:
    """The job's seconds and its outcome, which is therefore freed off the clock."""
    wait_until_idle()
    start = time.perf_counter()
    outcome = job()
    return time.perf_counter() - start, outcome


def best_in_alternation(jobs: Sequence[Callable[[], object]], repeats: int) -> list[float]:
    """Each job's least time. They take turns, so a slow spell of the machine falls on all."""
    rounds = [[timed(job)[0] for job in jobs] for _ in range(repeats)]
    return [Least.of(times) for times in zip(*rounds, strict=True)]


def final_times(jobs: Sequence[Callable[[], object]], repeats: int) -> list[float]:
    """`best_in_alternation`, with more rounds for quick jobs and fewer for very slow ones."""
    start = time.perf_counter()
    best = [timed(job)[0] for job in jobs]
    round_seconds = time.perf_counter() - start
    rounds = max(repeats, int(FINAL_SECONDS_AT_LEAST / round_seconds))
    rounds = min(rounds, math.ceil(FINAL_SECONDS_AT_MOST / round_seconds))
    if rounds == 1:
        return best
    later = [[timed(job)[0] for job in jobs] for _ in range(rounds - 1)]
    return [Least.of(times) for times in zip(best, *later, strict=True)]


def sample_rows(total: int, wanted: int) -> Array:
    """About `wanted` rows, in evenly spaced runs: ordered queries keep their locality."""
    if wanted >= total:
        return np.arange(total)
    runs = max(math.isqrt(wanted), 1)
    starts = np.arange(runs) * total // runs
    return (starts[:, None] + np.arange(max(wanted // runs, 1))).ravel()
