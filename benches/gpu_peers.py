"""Other libraries that search on a CUDA GPU. Queries start and answers end on the host."""

import importlib
from types import ModuleType

from contender import Answer, Array, Peer, Search

# The distances that brute force holds at once.
BLOCK_CELLS = 1 << 29


def pytorch() -> Peer:
    torch = importlib.import_module("torch")
    torch.cuda.init()

    def build(points: Array, k: int) -> Search:
        on_device = torch.from_numpy(points).cuda()

        def search(queries: Array) -> Answer:
            blocks = torch.from_numpy(queries).cuda().split(max(BLOCK_CELLS // len(points), 1))
            nearest = [torch.cdist(block, on_device).topk(k, largest=False) for block in blocks]
            distances, rows = (torch.cat(part).cpu().numpy() for part in zip(*nearest, strict=True))
            return distances, rows

        return search

    return Peer("PyTorch", version(torch), {"PyTorch brute force": build}, builds_tree=False)


def cupy_tree() -> Peer:
    cupy = importlib.import_module("cupy")
    tree_class = importlib.import_module("cupyx.scipy.spatial").KDTree

    def build(points: Array, k: int) -> Search:
        tree = tree_class(cupy.asarray(points))
        cupy.cuda.Device().synchronize()

        def search(queries: Array) -> Answer:
            distances, rows = tree.query(cupy.asarray(queries), k)
            return distances.get().reshape(-1, k), rows.get().reshape(-1, k)

        return search

    return Peer("CuPy", version(cupy), {"CuPy KDTree": build})


def version(module: ModuleType) -> str:
    return f"version {module.__version__}"


PEERS = {"PyTorch": pytorch, "CuPy": cupy_tree}
