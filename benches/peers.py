"""The other libraries, each with a short list of settings to choose from."""

from functools import cache, partial
from importlib.metadata import version
from typing import Any

import pykdtree.kdtree
import scipy.spatial
import threadpoolctl

from contender import Array, Build, Peer, Search
from faiss_peer import faiss_flat
from kiddo_peer import kiddo
from loops import nanoflann

SCIPY_SETTINGS: dict[str, dict[str, int | bool]] = {
    "leaf 16, midpoint": {"leafsize": 16, "balanced_tree": False},
    "leaf 48, midpoint": {"leafsize": 48, "balanced_tree": False},
    "leaf 32, median": {"leafsize": 32},
    "leaf 128, midpoint, not compact": {
        "leafsize": 128,
        "balanced_tree": False,
        "compact_nodes": False,
    },
}


@cache
def all_peers(threads: int, variant: str = "float32") -> list[Peer]:
    """`variant` names the build of kiddo. faiss has no float64."""
    peers = [
        scipy_tree(threads),
        pykdtree_tree(),
        nanoflann(threads, variant),
        kiddo(threads, variant),
    ]
    if variant != "float64":
        peers.append(faiss_flat(threads))
    # pykdtree takes its threads from OpenMP, which is loaded by now.
    threadpoolctl.threadpool_limits(threads)
    return peers


def scipy_tree(threads: int) -> Peer:
    def build(setting: str, points: Array, k: int) -> Search:
        tree = scipy.spatial.cKDTree(points, **SCIPY_SETTINGS[setting])
        return partial(tree.query, k=k, workers=threads)

    settings: dict[str, Build] = {setting: partial(build, setting) for setting in SCIPY_SETTINGS}
    return Peer("SciPy", version("scipy"), settings, only_dtype="float64")


def scipy_trees(points: Array, boxsize: float | None = None) -> dict[str, Any]:
    """A tree for each setting."""
    return {
        setting: scipy.spatial.cKDTree(points, boxsize=boxsize, **arguments)
        for setting, arguments in SCIPY_SETTINGS.items()
    }


def pykdtree_tree() -> Peer:
    def build(leaf: int, points: Array, k: int) -> Search:
        return partial(pykdtree.kdtree.KDTree(points, leafsize=leaf).query, k=k)

    settings: dict[str, Build] = {
        f"leaf {leaf}": partial(build, leaf) for leaf in (16, 32, 64, 128)
    }
    return Peer("pykdtree", version("pykdtree"), settings)
