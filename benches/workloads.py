"""Benchmark workloads: seeded synthetic data, and real data split into points and queries."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from contender import Array

CLUSTERS = 100
# The centres have a spread of 1.
CLUSTER_SPREAD = 0.25
FEWEST_ROWS = 1000


def uniform(rows: int, columns: int, seed: int) -> Array:
    """Points in the unit cube: the hardest case for pruning."""
    return np.random.default_rng(seed).random((rows, columns), dtype=np.float32)


def photometry(rows: int, columns: int, seed: int) -> Array:
    """Simulated five-band magnitudes of stars and galaxies, five columns per aperture."""
    rng = np.random.default_rng(seed)
    brightness = 22.2 - rng.gamma(2.0, 1.0, rows).clip(0, 9)
    galaxy = rng.random(rows) < 0.6
    redness = rng.beta(2, 3, rows)
    band = np.arange(5) - 2.0
    slope = np.where(galaxy, 0.35 + 0.7 * redness, 0.1 + 0.9 * redness)
    curve = np.where(galaxy, 0.12 + 0.1 * np.sin(6 * redness), 0.05 + 0.2 * redness**2)
    true = brightness[:, None] - slope[:, None] * band + curve[:, None] * band**2
    true += rng.normal(0, 0.05, true.shape)
    depth = np.array([22.0, 23.0, 22.7, 22.2, 20.7])
    noise = (0.012 + 0.12 * 10 ** (0.4 * (true - depth))).clip(0, 1.2)
    seen = true + rng.normal(size=true.shape) * noise
    extent = np.where(galaxy, rng.gamma(3, 0.25, rows), 0)[:, None]
    apertures = []
    for aperture in range(-(-columns // 5)):
        missed = extent * (1 + rng.normal(0, 0.05, true.shape)) if aperture == 0 else 0
        scatter = rng.normal(size=true.shape) * noise * (0.4 + 0.2 * aperture)
        apertures.append(seen + missed + scatter)
    return np.ascontiguousarray(np.hstack(apertures)[:, :columns], dtype=np.float32)


def clusters(rows: int, columns: int, seed: int) -> Array:
    """Round Gaussian clusters. Every seed has the same centres, so queries fall among points."""
    centres = np.random.default_rng(columns).normal(size=(CLUSTERS, columns))
    rng = np.random.default_rng(seed)
    return rng.normal(centres[rng.integers(CLUSTERS, size=rows)], CLUSTER_SPREAD).astype(np.float32)


def halos(rows: int, seed: int) -> Array:
    """An N-body snapshot in the unit box: half field, half NFW halos of 20 to rows / 50 members."""
    rng = np.random.default_rng(seed)
    low, high = 20.0**-0.9, (rows / 50) ** -0.9
    sizes = (rng.uniform(high, low, rows // 20) ** (-1 / 0.9)).astype(int)
    sizes = sizes[np.cumsum(sizes) <= rows // 2]
    reach = np.repeat((3 * sizes / (4 * np.pi * 200 * rows)) ** (1 / 3), sizes)
    fraction = np.linspace(0, 1, 2000)
    mass = np.log1p(6 * fraction) - 6 * fraction / (1 + 6 * fraction)
    radii = reach * np.interp(rng.random(len(reach)), mass / mass[-1], fraction)
    offsets = rng.normal(size=(len(radii), 3))
    offsets *= (radii / np.linalg.norm(offsets, axis=1))[:, None]
    members = np.repeat(rng.random((len(sizes), 3)), sizes, 0) + offsets
    points = np.vstack([members % 1, rng.random((rows - len(members), 3))])
    return rng.permutation(points.astype(np.float32) % np.float32(1))


def survey(rows: int, seed: int) -> Array:
    """Clustered galaxies in a wedge that reaches 200 from an observer at the origin."""
    box = halos(6 * rows, seed).astype(np.float64) * 200
    distances = np.linalg.norm(box, axis=1)
    is_seen = (distances > 20) & (distances < 200) & (box[:, 2] < 0.7 * distances)
    galaxies: Array = box[is_seen][:rows]
    return galaxies


def dense_blobs(rows_in_each: int, seed: int) -> Array:
    """12 blobs in the plane, by blob. Most of a blob lies within 40 of each of its points."""
    rng = np.random.default_rng(seed)
    blobs = rng.normal(0, 15, (12, rows_in_each, 2)) + rng.uniform(0, 20_000, (12, 1, 2))
    return blobs.astype(np.float32)


def embeddings(rows: int, columns: int, seed: int) -> Array:
    """Unit vectors whose variance falls as 1 / rank along fixed axes. No tree prunes them."""
    axes = np.linalg.qr(np.random.default_rng(columns).normal(size=(columns, columns)))[0]
    axes /= np.sqrt(np.arange(1, columns + 1))[:, None]
    weights = np.random.default_rng(seed).standard_normal((rows, columns), np.float32)
    vectors: Array = weights @ axes.astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors


def with_lengths(spread: float, rows: int, columns: int, seed: int) -> Array:
    """`embeddings` with log-normal lengths, whose logarithms have this standard deviation."""
    lengths = np.random.default_rng([seed, 1]).lognormal(0, spread, (rows, 1))
    vectors: Array = embeddings(rows, columns, seed) * lengths.astype(np.float32)
    return vectors


def cells(rows: int, columns: int, seed: int) -> Array:
    """The leading principal components of simulated single-cell counts of 400 genes in 20 types."""
    rng, genes = np.random.default_rng(seed), 400

    def sparse(count: int, scale: float, share: float) -> Array:
        return rng.normal(0, scale, (count, genes)) * (rng.random((count, genes)) < share)

    means = rng.normal(-0.5, 1, genes) + sparse(20, 0.7, 0.3)
    programs = sparse(25, 0.35, 0.2) * np.arange(1, 26)[:, None] ** -0.3
    types = rng.choice(20, rows, p=rng.dirichlet(np.full(20, 0.8)))
    rates = means[types] + rng.normal(size=(rows, 25)) @ programs + rng.normal(0, 0.3, (rows, 1))
    counts = rng.poisson(np.exp(np.minimum(rates, 6))).astype(np.float32)
    levels = np.log1p(500 * counts / counts.sum(1, keepdims=True))
    levels = (levels - levels.mean(0)) / levels.std(0)
    axes = np.linalg.eigh(levels.T @ levels)[1][:, : -columns - 1 : -1]
    return np.ascontiguousarray(levels @ axes, np.float32)


def shrunk(rows: int, scale: float) -> int:
    return min(rows, max(round(rows * scale), FEWEST_ROWS))


@dataclass(frozen=True)
class Synthetic:
    """Points and queries drawn separately from one distribution."""

    draw: Callable[[int, int, int], Array]
    points: int
    queries: int
    columns: int
    k: int = 10

    def load(self, seed: int, _data: Path, scale: float = 1) -> tuple[Array, Array]:
        return (
            self.draw(shrunk(self.points, scale), self.columns, seed),
            self.draw(shrunk(self.queries, scale), self.columns, seed + 1),
        )


@dataclass(frozen=True)
class Real:
    """A random half of a file's rows as points, the rest as queries."""

    file: str
    k: int = 10
    first_columns: int | None = None

    def load(self, seed: int, data: Path, scale: float = 1) -> tuple[Array, Array]:
        rows = np.random.default_rng(seed).permutation(np.load(data / self.file))
        rows = rows[: shrunk(len(rows), scale), : self.first_columns]
        return rows[: len(rows) // 2], rows[len(rows) // 2 :]


Workload = Synthetic | Real

WORKLOADS: dict[str, Workload] = {
    "uniform3": Synthetic(uniform, 1_000_000, 1_000_000, 3),
    "uniform3-k1": Synthetic(uniform, 1_000_000, 1_000_000, 3, k=1),
    "uniform3-k100": Synthetic(uniform, 1_000_000, 200_000, 3, k=100),
    "photometry10": Synthetic(photometry, 1_000_000, 500_000, 10),
    "uniform10": Synthetic(uniform, 1_000_000, 250_000, 10),
    "uniform27": Synthetic(uniform, 200_000, 10_000, 27),
    "sdss5": Real("sdss_dr17_ugriz.npy"),
    "lidar3": Real("lidar_isprs_city2.npy"),
    "covertype54": Real("covertype_50k.npy"),
}
# For the suites that do not run all nine.
MAIN_WORKLOADS = ["uniform3", "photometry10", "uniform10"]


def spatially_ordered(queries: Array) -> Array:
    """The queries in the leaf order of a k-d tree over them."""
    from scipy.spatial import cKDTree  # the GPU benchmark uses this module without SciPy

    ordered: Array = queries[cKDTree(queries).indices]
    return ordered
