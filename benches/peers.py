"""The other libraries, each with a short list of settings to choose from."""

from functools import partial
from importlib.metadata import version

import pykdtree.kdtree
import pynanoflann
import scipy.spatial
import threadpoolctl

from contender import Array, Build, Peer, Search
from faiss_peer import faiss_flat
from kiddo_peer import kiddo


def all_peers(threads: int, dtype: str) -> list[Peer]:
    peers = [scipy_tree(threads), pykdtree_tree(), nanoflann(threads), kiddo(threads, dtype)]
    if dtype == "float32":
        peers.append(faiss_flat(threads))
    # pykdtree and faiss take their threads from OpenMP and the BLAS, which are loaded by now.
    threadpoolctl.threadpool_limits(threads)
    return peers


def scipy_tree(threads: int) -> Peer:
    def build(leaf: int, balanced: bool, compact: bool, points: Array, k: int) -> Search:
        tree = scipy.spatial.cKDTree(points, leaf, compact_nodes=compact, balanced_tree=balanced)
        return partial(tree.query, k=k, workers=threads)

    settings: dict[str, Build] = {
        "leaf 16, midpoint": partial(build, 16, False, True),
        "leaf 48, midpoint": partial(build, 48, False, True),
        "leaf 32, median": partial(build, 32, True, True),
        "leaf 128, midpoint, not compact": partial(build, 128, False, False),
    }
    return Peer("SciPy", version("scipy"), settings, only_dtype="float64")


def pykdtree_tree() -> Peer:
    def build(leaf: int, points: Array, k: int) -> Search:
        return partial(pykdtree.kdtree.KDTree(points, leafsize=leaf).query, k=k)

    settings: dict[str, Build] = {
        f"leaf {leaf}": partial(build, leaf) for leaf in (16, 32, 64, 128)
    }
    return Peer("pykdtree", version("pykdtree"), settings)


def nanoflann(threads: int) -> Peer:
    def build(leaf: int, points: Array, k: int) -> Search:
        tree = pynanoflann.KDTree(n_neighbors=k, leaf_size=leaf)
        tree.fit(points)
        return partial(tree.kneighbors, n_jobs=threads)

    settings: dict[str, Build] = {f"leaf {leaf}": partial(build, leaf) for leaf in (10, 24, 64)}
    return Peer("nanoflann", f"(pynanoflann {version('pynanoflann')})", settings)
