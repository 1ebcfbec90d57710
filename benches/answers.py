"""Checks our answers, and compares the peers' with them."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from contender import Answer, Array

BRUTE_FORCE_QUERIES = 64
DISPUTES_SETTLED_PER_PEER = 16
PAIRS_PER_SLAB = 1 << 18
SLABS_AT_MOST = 80


class WrongAnswerError(Exception):
    """bufferkdtree returned something other than the nearest neighbours."""


@dataclass(frozen=True)
class Disagreement:
    """The share of queries on which a peer differs from us, and its largest relative gap."""

    share: float
    largest_gap: float


def tolerance(points: Array) -> float:
    """Bounds the relative gap between two roundings of one distance, summed in any order."""
    return float((points.shape[1] + 4) * np.finfo(points.dtype).eps / 2)


def differs(distances: Array, expected: Array, relative: float) -> Array:
    """For each query, whether any distance is out of tolerance. NaN always is."""
    return np.asarray(~np.isclose(distances, expected, rtol=relative, atol=0).all(axis=1))


def refuse_any(wrong: Array | np.bool_, query_rows: Array, fault: str) -> None:
    if wrong.any():
        raise WrongAnswerError(f"query {query_rows[wrong][0]} {fault}")


def check_ours(points: Array, queries: Array, answer: Answer, seed: int) -> None:
    """The results must be consistent, and a random sample must equal brute force.

    Of a huge answer, only evenly spaced slabs are checked for consistency.
    """
    slab_rows = max(PAIRS_PER_SLAB // answer[0].shape[1], 1)
    for start in range(0, len(queries), max(slab_rows, len(queries) // SLABS_AT_MOST)):
        slab = np.arange(start, min(start + slab_rows, len(queries)))
        check_consistent(points, queries, answer, slab)
    sample = np.random.default_rng(seed).permutation(len(queries))[:BRUTE_FORCE_QUERIES]
    check_by_brute_force(points, queries, answer, sample)


def require(right: bool | np.bool_, fault: str) -> None:
    if not right:
        raise WrongAnswerError(fault)


def check_same_bits(answer: Answer, expected: Answer) -> None:
    require(all(map(np.array_equal, answer, expected)), "two of our answers differ")


def check_consistent(points: Array, queries: Array, answer: Answer, slab: Array) -> None:
    distances, rows = answer[0][slab], answer[1][slab]
    refuse_any(((rows < 0) | (rows >= len(points))).any(axis=1), slab, "has a row out of range")
    refuse_any((np.diff(np.sort(rows)) == 0).any(axis=1), slab, "has a row twice")
    refuse_any((np.diff(distances) < 0).any(axis=1), slab, "has distances out of order")
    gaps = np.subtract(points.take(rows, axis=0), queries[slab, None], dtype=np.float64)
    measured = np.sqrt(np.einsum("qkc,qkc->qk", gaps, gaps))
    wrong = differs(distances, measured, tolerance(points))
    refuse_any(wrong, slab, "has a distance that is not its row's")


def check_by_brute_force(points: Array, queries: Array, answer: Answer, sample: Array) -> None:
    distances = answer[0][sample]
    k = distances.shape[1]
    wide_points = points.astype(np.float64)
    expected = np.empty(distances.shape)
    for nearest, query in zip(expected, queries[sample], strict=True):
        nearest[:] = np.sort(np.partition(cdist(query[None], wide_points)[0], k - 1)[:k])
    refuse_any(differs(distances, expected, tolerance(points)), sample, "differs from brute force")


def compare_peer(
    points: Array, queries: Array, ours: Answer, sample: Array, peer_distances: Array
) -> Disagreement | None:
    """None if the peer agrees with us on the whole sample.

    Brute force settles the disputes in which the peer claims the largest gain over us.
    """
    distances = ours[0][sample]
    peer_distances = peer_distances.reshape(distances.shape)
    disputed = differs(peer_distances, distances, tolerance(points))
    if not disputed.any():
        return None
    distances, peer_distances = distances[disputed], peer_distances[disputed]
    scale = np.maximum(distances, peer_distances).clip(min=np.finfo(distances.dtype).tiny)
    gains = (distances - peer_distances) / scale
    strongest = sample[disputed][np.argsort(-gains.max(axis=1))[:DISPUTES_SETTLED_PER_PEER]]
    check_by_brute_force(points, queries, ours, strongest)
    return Disagreement(float(disputed.mean()), float(np.abs(gains).max()))
