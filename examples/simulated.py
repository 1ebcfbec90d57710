"""Seeded data for the examples."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def stars(count: int, seed: int) -> Array:
    """Magnitudes in five bands: a brightness, a colour, and noise that grows when faint."""
    random = np.random.default_rng(seed)
    brightness = 22 - random.gamma(2, 1, (count, 1))
    redness = random.beta(2, 3, (count, 1))
    band = np.arange(-2, 3)
    magnitudes = brightness - redness * band + 0.2 * redness**2 * band**2
    noise = np.minimum(0.02 + 0.1 * 10 ** (0.4 * (magnitudes - 22)), 1)
    return np.asarray(random.normal(magnitudes, noise), np.float32)


def galaxies(count: int) -> tuple[Array, Array]:
    """Magnitudes in five bands, and redshifts, which move a break in the spectrum through them."""
    random = np.random.default_rng(1)
    redshift = random.gamma(4, 0.08, (count, 1))
    emitted = np.array([355, 475, 622, 763, 905]) / (1 + redshift)
    below_break = 1 / (1 + np.exp((emitted - 400) / 25))
    brightness = random.normal(21, 0.7, (count, 1)) + 3 * np.log10(redshift)
    magnitudes = brightness + random.uniform(1, 2, (count, 1)) * below_break
    return random.normal(magnitudes, 0.04).astype(np.float32), redshift[:, 0]


def catalogues(count: int) -> tuple[Array, Array]:
    """Two surveys as (right ascension, declination) in degrees, which share half their sources."""
    random = np.random.default_rng(1)
    sources = count * 3 // 2
    declination = np.degrees(np.arcsin(random.uniform(-0.999, 0.999, sources)))
    sky = np.column_stack((random.uniform(0, 360, sources), declination))
    error = random.normal(0, 0.3 / 3600, sky.shape)
    error[:, 0] /= np.cos(np.radians(declination))
    return sky[:count], (sky + error)[-count:]


def particles(count: int, side: float) -> Array:
    """A periodic N-body box: half the particles in halos, which lie in clumps, and half between."""
    random = np.random.default_rng(1)
    sizes = np.minimum(20 * (1 + random.pareto(0.9, count // 20)), count / 50).astype(int)
    sizes = sizes[sizes.cumsum() <= count // 2]
    clumps = random.random((60, 3))
    centres = random.normal(clumps[random.integers(len(clumps), size=len(sizes))], 0.04)
    # Inside its radius a halo has 200 times the mean density, which falls as 1 / r^2.
    radii = np.repeat((3 * sizes / (4 * np.pi * 200 * count)) ** (1 / 3), sizes)
    offsets = random.normal(size=(len(radii), 3))
    offsets *= (radii * random.random(len(radii)) / np.linalg.norm(offsets, axis=1))[:, None]
    field = random.random((count - len(radii), 3))
    return np.vstack((np.repeat(centres, sizes, axis=0) + offsets, field)) % 1 * side


def room(count: int) -> Array:
    """A scan, in metres, of a floor with five balls above it."""
    random = np.random.default_rng(1)
    floor = random.uniform((0, 0, 0), (3, 2, 0), (count // 2, 3))
    directions = random.normal(size=(count - len(floor), 3))
    centres = np.array([(0.5 + 0.5 * ball, 0.5 + ball % 2, 0.5) for ball in range(5)])
    balls = 0.25 * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    balls += centres[random.integers(5, size=len(balls))]
    return np.asarray(random.normal(np.vstack((floor, balls)), 0.001), np.float32)
