"""One object of each public kind that can be pickled.

Run with a release's package, this writes that release's samples:

    python python/tests/pickle_samples.py tests/saved/pickles-VERSION
"""

import pickle
import sys
from pathlib import Path

import numpy as np

import bufferkdtree as bkd
from bufferkdtree.neighbors import compute_optimal_tree_depth

POINTS = np.array([[row * 7 % 23 + 1, row * 5 % 19 + 1] for row in range(40)]) / 16
LABELS = np.arange(40) % 3

TREES = {
    "tree-f32": lambda: bkd.KDTree(POINTS.astype(np.float32), leafsize=7, device="cpu"),
    "tree-f64": lambda: bkd.KDTree(POINTS),
    "tree-periodic": lambda: bkd.KDTree(POINTS, boxsize=[1.5, 0]),
    "tree-cosine": lambda: bkd.KDTree(POINTS, metric="cosine"),
    "tree-haversine": lambda: bkd.KDTree(POINTS, metric="haversine"),
    "tree-empty": lambda: bkd.KDTree(POINTS[:0]),
    "tree-empty-cosine": lambda: bkd.KDTree(POINTS[:0], metric="cosine"),
}
ESTIMATORS = {
    "NearestNeighbors": lambda: bkd.NearestNeighbors(3, "brute", "float", 2, p=1).fit(POINTS),
    "KNeighborsRegressor": lambda: bkd.KNeighborsRegressor(weights="distance").fit(POINTS, LABELS),
    "KNeighborsClassifier": lambda: bkd.KNeighborsClassifier(3).fit(POINTS, LABELS),
    "KNeighborsTransformer": lambda: bkd.KNeighborsTransformer(n_neighbors=2).fit(POINTS),
    "RadiusNeighborsTransformer": lambda: bkd.RadiusNeighborsTransformer(radius=0.3).fit(POINTS),
}
OTHERS = {
    "CostSettings": lambda: bkd.CostSettings(threads=2, compute_rate=1e9),
    "Plan": lambda: bkd.estimate(points=1000, queries=1000, columns=3, k=2),
    "RadiusNeighbors": lambda: bkd.KDTree([[0], [1], [5]]).query_radius([[0.75]], 1),
    "DeviceInfo": lambda: type(bkd.devices()[0])("opencl:0:0", "gpu", 2**30, True, "a", "b"),
    "DeviceError": lambda: bkd.DeviceError("no such device"),
    "functions": lambda: [bkd.devices, bkd.estimate, bkd.outer_product, compute_optimal_tree_depth],
}

# These kinds came after the first release. Each has a way to ask it something.
LATER = {
    "DynamicKDTree": (lambda: bkd.DynamicKDTree(POINTS.astype(np.float32)), "query"),
    "BallTree": (lambda: bkd.neighbors.BallTree(POINTS, metric="haversine"), "query"),
    "tree-named": (lambda: bkd.KDTree(POINTS, dtype="float32", boxsize=1.7), "query"),
    "KernelDensity": (lambda: bkd.KernelDensity().fit(POINTS), "score_samples"),
    "LocalOutlierFactor": (lambda: bkd.LocalOutlierFactor(novelty=True).fit(POINTS), "predict"),
    "RadiusNeighborsRegressor": (
        lambda: bkd.RadiusNeighborsRegressor().fit(POINTS, LABELS),
        "predict",
    ),
}

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir()
    later = {name: make for name, (make, _) in LATER.items()}
    for name, make in (TREES | ESTIMATORS | OTHERS | later).items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(make(), protocol=4))
